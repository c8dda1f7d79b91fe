//! The watch's decisions, with no backend, database or clock.

use Reason::*;

use super::*;

struct Case {
    state: WatchState,
    facts: Facts,
    now: Instant,
}

impl Case {
    /// A first message, in an open chat that shows `turn`.
    fn new(receipt: Receipt, turn: TurnState) -> Self {
        let now = Instant::now();
        let status = match receipt {
            Receipt::Awaited => Status::Dispatching,
            _ => Status::Dispatched,
        };
        Self {
            state: WatchState::new(Timeouts::default(), receipt, true, false, now),
            facts: Facts {
                status,
                fetched: false,
                calls: 0,
                session_owned: false,
                posted_by_session: false,
                has_url: true,
                has_chat_news: false,
                is_paused: false,
                has_slept: false,
                seen: Some(Observation {
                    readiness: Readiness::Ready,
                    turn,
                    ..Observation::default()
                }),
            },
            now,
        }
    }

    fn running() -> Self {
        Self::new(Receipt::Received, TurnState::Running)
    }

    fn show(&mut self, readiness: Readiness) {
        self.facts.seen.as_mut().unwrap().readiness = readiness;
    }

    fn next(&mut self) -> Action {
        self.state.next(&self.facts, self.now)
    }

    /// Expects a wait, lets it run out, and gives the reason that it showed.
    #[track_caller]
    fn wait(&mut self) -> Option<Reason> {
        let action = self.next();
        let Action::Wait { until, reason } = action else {
            panic!("{action:?}");
        };
        assert!(until > self.now);
        self.now = until;
        reason.map(|problem| problem.reason)
    }

    fn lose_tab(&mut self) {
        self.show(Readiness::Gone);
        assert_eq!(self.next(), Action::CloseChat);
        self.facts.seen = None;
        self.wait();
        assert_eq!(self.next(), Action::Reattach);
    }
}

#[test]
fn a_message_without_a_receipt_is_verified_once_and_a_fetch_ends_that() {
    let mut case = Case::new(Receipt::Awaited, TurnState::Unseen);
    assert_eq!(case.next(), Action::Verify);
    assert_eq!([case.wait(), case.wait()], [Some(NoReceipt); 2]);
    case.facts.fetched = true;
    assert_eq!(case.next(), Action::RecordReceipt);
    assert!(!case.state.is_verifying());
    assert_eq!(case.wait(), None);
}

#[test]
fn a_lost_chat_without_a_receipt_waits_for_a_tool_call_and_then_gives_up() {
    let mut case = Case::new(Receipt::Awaited, TurnState::Unseen);
    case.lose_tab();
    let failed = Reattached::Failed(BrowserUnreachable.into());
    case.state.reattached(failed, case.now);
    assert_eq!(case.wait(), Some(BrowserUnreachable));
    assert_eq!(case.next(), Action::Reattach);
    case.state.reattached(Reattached::Lost, case.now);
    let lost_at = case.now;
    assert_eq!(case.wait(), Some(ChatLost));
    assert_eq!(case.now - lost_at, Timeouts::default().save);
    assert_eq!(case.next(), Action::GiveUpOnReceipt);
}

#[test]
fn a_whole_task_fails_when_its_chat_is_lost() {
    let mut case = Case::running();
    case.state.whole = true;
    case.lose_tab();
    case.state.reattached(Reattached::Lost, case.now);
    assert!(
        matches!(case.next(), Action::EndWith(Event::Fail(problem)) if problem.reason == ReplyUnreadable)
    );
}

#[test]
fn an_approval_card_changes_the_status_and_is_no_wait_reason() {
    let mut case = Case::running();
    case.show(Readiness::Blocked(ApprovalNeeded.into()));
    assert_eq!(case.next(), Action::Apply(Event::ApprovalShown));
    case.facts.status = Status::WaitingApproval;
    assert_eq!(case.wait(), None);
    case.show(Readiness::Loading);
    assert_eq!(case.wait(), None);
    case.show(Readiness::Ready);
    assert_eq!(case.next(), Action::Apply(Event::ApprovalCleared));
}

#[test]
fn a_throttle_pauses_the_account_once_and_is_shown() {
    let mut case = Case::running();
    case.show(Readiness::Blocked(RateLimited.into()));
    assert_eq!(case.next(), Action::PauseAccount(RateLimited));
    assert_eq!([case.wait(), case.wait()], [Some(RateLimited); 2]);
}

#[test]
fn a_silent_turn_is_reloaded_and_then_reported() {
    let mut case = Case::new(Receipt::Received, TurnState::Silent);
    assert_eq!(case.wait(), None);
    assert_eq!(case.next(), Action::ReloadPage);
    case.state.reloaded(case.now);
    assert_eq!(case.wait(), Some(TurnSilent));
}

#[test]
fn the_page_is_reloaded_after_a_sleep_unless_the_account_is_paused() {
    for is_paused in [false, true] {
        let mut case = Case::running();
        (case.facts.has_slept, case.facts.is_paused) = (true, is_paused);
        case.wait();
        case.facts.has_slept = false;
        assert_eq!(case.next() == Action::ReloadPage, !is_paused);
    }
}

#[test]
fn the_chats_address_is_stored_before_a_cancelled_turn_is_stopped() {
    let mut case = Case::running();
    (case.facts.status, case.facts.has_chat_news) = (Status::Cancelled, true);
    assert_eq!(case.next(), Action::RecordChat);
    case.facts.has_chat_news = false;
    assert_eq!(case.next(), Action::StopTurn);
}

#[test]
fn the_end_of_a_turn_is_left_to_the_session_that_owns_the_task() {
    let ended = TurnState::Ended {
        size: 1,
        notice: None,
    };
    for (session_owned, action) in [(false, Action::TurnEnded(None)), (true, Action::Leave)] {
        let mut case = Case::new(Receipt::Received, ended);
        case.facts.session_owned = session_owned;
        case.wait();
        assert_eq!(case.next(), action);
    }
}
