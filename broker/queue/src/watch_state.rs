//! Decides what a lane does next while it watches a sent message, and which reason the task shows
//! meanwhile. Pure: `dispatch/watching.rs` gathers the facts and carries out the actions.

#[cfg(test)]
mod tests;

use std::time::Duration;

use handoff_protocol::{
    Problem, Reason, Status,
    backend::{Observation, Readiness, TurnState},
};
use handoff_settings::Timeouts;
use tokio::time::Instant;

use crate::{
    backoff::Backoff,
    lifecycle::Event,
    obstacle::{Effect, effect},
    turn::{TurnFacts, TurnTimer, Verdict},
};

const LONGEST_RELOAD_GAP: Duration = Duration::from_secs(15 * 60);

/// What the lane knows at one step.
#[derive(Debug, Clone)]
pub struct Facts {
    pub status: Status,
    pub fetched: bool,
    /// How many tool calls ChatGPT has made for the task.
    pub calls: u32,
    pub session_owned: bool,
    pub posted_by_session: bool,
    /// The chat's lasting address is stored.
    pub has_url: bool,
    /// `seen` says something about the chat's address or model that is not stored yet.
    pub has_chat_news: bool,
    /// Sending is paused for the account.
    pub is_paused: bool,
    /// The machine has slept since the last step.
    pub has_slept: bool,
    /// What the chat shows, or `None` if the lane has no chat open.
    pub seen: Option<Observation>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    /// Give back a chat whose tab or browser is gone.
    CloseChat,
    /// Find the chat again, then call [`WatchState::reattached`].
    Reattach,
    /// Load the page again, then call [`WatchState::reloaded`].
    ReloadPage,
    RecordReceipt,
    RecordChat,
    Apply(Event),
    PauseAccount(Reason),
    /// Have the backend find out whether the message was sent, then call [`WatchState::verified`].
    Verify,
    /// Time the task out: its chat is lost, and no tool call has proved that the message arrived.
    GiveUpOnReceipt,
    /// Stop ChatGPT's turn and end the lane.
    StopTurn,
    /// Apply the event and end the lane.
    EndWith(Event),
    /// The turn ended without an answer, perhaps with a notice on the page.
    TurnEnded(Option<Reason>),
    /// End the lane, which has nothing more to watch.
    Leave,
    /// Show `reason` until the task or the chat changes, or until the time comes.
    Wait {
        until: Instant,
        reason: Option<Problem>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Receipt {
    /// ChatGPT fetched a task for which Handoff sent no message.
    NoMessage,
    Awaited,
    Received,
}

pub enum Reattached {
    Found,
    /// The chat was never saved, and its tab is gone.
    Lost,
    Failed(Problem),
}

/// What the watch remembers from one step to the next.
pub struct WatchState {
    timeouts: Timeouts,
    /// The message is the one that hands the task over.
    first: bool,
    /// The message contains the whole task.
    whole: bool,
    receipt: Receipt,
    turn: TurnTimer,
    is_verifying: bool,
    /// When to stop waiting for a tool call as the receipt, once the chat is lost.
    give_up_at: Option<Instant>,
    reattach_delay: Backoff,
    /// When to look for the chat next, or `None` if it cannot be found again.
    reattach_at: Option<Instant>,
    /// Why the last search for the chat failed.
    reattach_problem: Option<Problem>,
    /// When to check next whether the page is out of date.
    check_at: Instant,
    slept_since_check: bool,
    reload_delay: Backoff,
    /// The earliest time for reloading a page that may be out of date.
    reload_at: Instant,
    blocked_by: Option<Reason>,
    /// When a turn that stays silent is reported to the user.
    silence_ends: Option<Instant>,
}

fn check_interval(timeouts: &Timeouts) -> Duration {
    timeouts.save.max(Duration::from_secs(1))
}

fn shows_approval(seen: &Observation) -> bool {
    seen.blocked_by() == Some(Reason::ApprovalNeeded)
}

impl WatchState {
    pub fn new(
        timeouts: Timeouts,
        receipt: Receipt,
        first: bool,
        whole: bool,
        now: Instant,
    ) -> Self {
        Self {
            timeouts,
            first,
            whole,
            receipt,
            turn: TurnTimer::new(timeouts, now),
            is_verifying: false,
            give_up_at: None,
            reattach_delay: Backoff::new(Duration::from_millis(100), Duration::from_secs(5)),
            reattach_at: (receipt != Receipt::NoMessage).then_some(now),
            reattach_problem: None,
            check_at: now + check_interval(&timeouts),
            slept_since_check: false,
            reload_delay: Backoff::new(check_interval(&timeouts), LONGEST_RELOAD_GAP),
            reload_at: now,
            blocked_by: None,
            silence_ends: None,
        }
    }

    /// Gives the most urgent action. The lane carries it out, and asks again with fresh facts.
    pub fn next(&mut self, facts: &Facts, now: Instant) -> Action {
        let verdict = self.turn.observe(self.turn_facts(facts), now);
        self.keep_chat_open(facts, now)
            .or_else(|| self.record(facts, now))
            .or_else(|| self.leave_if_ended(facts))
            .or_else(|| self.confirm_delivery(facts, now))
            .unwrap_or_else(|| self.follow_verdict(verdict, facts, now))
    }

    pub fn reattached(&mut self, outcome: Reattached, now: Instant) {
        (self.reattach_problem, self.reattach_at) = match outcome {
            Reattached::Found => (None, Some(now)),
            Reattached::Lost => (Some(Reason::ChatLost.into()), None),
            Reattached::Failed(problem) => (Some(problem), Some(now + self.reattach_delay.next())),
        };
    }

    pub fn reloaded(&mut self, now: Instant) {
        self.reload_at = now + self.reload_delay.next();
        self.check_at = now + check_interval(&self.timeouts);
    }

    pub fn verified(&mut self, was_sent: bool) {
        self.is_verifying = false;
        if was_sent {
            self.receipt = Receipt::Received;
        }
    }

    /// Whether the result of the last [`Action::Verify`] is still wanted.
    pub fn is_verifying(&self) -> bool {
        self.is_verifying
    }

    pub fn approval_unused(&self) -> bool {
        self.turn.approval_unused()
    }

    fn turn_facts(&self, facts: &Facts) -> TurnFacts {
        let answered = facts.status == Status::Completed;
        // Without a receipt, the turn on the page may be somebody else's.
        let is_ours = self.receipt != Receipt::Awaited || answered;
        let seen = facts.seen.as_ref();
        TurnFacts {
            has_task: facts.fetched || self.whole,
            calls: facts.calls,
            answered,
            approval: seen.is_some_and(shows_approval),
            turn: (seen.filter(|_| is_ours)).map_or(TurnState::Unseen, |seen| seen.turn),
            saved: facts.has_url,
        }
    }

    /// Replaces a chat that is gone, and reloads a page that may be out of date.
    fn keep_chat_open(&mut self, facts: &Facts, now: Instant) -> Option<Action> {
        self.slept_since_check |= facts.has_slept;
        let Some(seen) = &facts.seen else {
            // A session needs the address of an answered task's chat, to send its next message.
            let is_needed =
                facts.status != Status::Completed || facts.posted_by_session && !facts.has_url;
            let is_due = self.reattach_at.is_some_and(|due| due <= now);
            return (is_needed && is_due).then_some(Action::Reattach);
        };
        if seen.readiness == Readiness::Gone {
            self.is_verifying = false;
            self.reattach_at = Some(now + self.reattach_delay.next());
            return Some(Action::CloseChat);
        }
        if now < self.check_at {
            return None;
        }
        self.check_at = now + check_interval(&self.timeouts);
        // A verification reloads the page itself.
        let shows_nothing = seen.turn == TurnState::Unseen
            && seen.readiness != Readiness::Ready
            && !self.is_verifying;
        let is_doubtful =
            shows_nothing || matches!(seen.turn, TurnState::Interrupted | TurnState::Silent);
        let is_due =
            std::mem::take(&mut self.slept_since_check) || is_doubtful && self.reload_at <= now;
        (is_due && !facts.is_paused).then_some(Action::ReloadPage)
    }

    /// Stores what is new: the receipt, the chat's address, an approval card or a throttle.
    fn record(&mut self, facts: &Facts, now: Instant) -> Option<Action> {
        let seen = facts.seen.as_ref();
        // A card in the message's own turn shows that it arrived, even if its text is not drawn.
        let has_card = |seen: &Observation| shows_approval(seen) && seen.turn != TurnState::Unseen;
        let has_arrived = seen.is_some_and(|seen| seen.receipt)
            || self.first && (facts.fetched || seen.is_some_and(has_card));
        if has_arrived && self.receipt == Receipt::Awaited {
            self.verified(true);
            return Some(Action::RecordReceipt);
        }
        let seen = seen.filter(|_| self.receipt != Receipt::NoMessage)?;
        if facts.has_chat_news {
            return Some(Action::RecordChat);
        }
        if self.receipt == Receipt::Received && seen.readiness != Readiness::Loading {
            match (facts.status, shows_approval(seen)) {
                (Status::Dispatched | Status::Processing, true) => {
                    return Some(Action::Apply(Event::ApprovalShown));
                }
                (Status::WaitingApproval, false) => {
                    return Some(Action::Apply(Event::ApprovalCleared));
                }
                _ => {}
            }
        }
        self.silence_ends = match seen.turn {
            TurnState::Silent if !shows_approval(seen) => {
                self.silence_ends.or(Some(now + self.timeouts.save))
            }
            TurnState::Unseen => self.silence_ends,
            _ => None,
        };
        let earlier = std::mem::replace(&mut self.blocked_by, seen.blocked_by());
        (self.blocked_by)
            .filter(|reason| earlier != Some(*reason) && effect(*reason) == Effect::PausesAccount)
            .map(Action::PauseAccount)
    }

    fn leave_if_ended(&self, facts: &Facts) -> Option<Action> {
        let is_lost = facts.seen.is_none() && self.reattach_at.is_none();
        match (facts.status, facts.seen.is_some()) {
            (Status::Cancelled, true) => Some(Action::StopTurn),
            (Status::Completed, false)
            | (Status::Cancelled | Status::Failed | Status::TimedOut, _) => Some(Action::Leave),
            _ if facts.session_owned && self.receipt == Receipt::NoMessage => Some(Action::Leave),
            // The answer to a whole task can only be read from its chat.
            _ if is_lost && self.whole && self.receipt == Receipt::Received => {
                let note = "its tab was lost before the chat had an address";
                let problem = Problem::with_note(Reason::ReplyUnreadable, note);
                Some(Action::EndWith(Event::Fail(problem)))
            }
            _ => None,
        }
    }

    /// Finds out what became of a message that has no receipt.
    fn confirm_delivery(&mut self, facts: &Facts, now: Instant) -> Option<Action> {
        if self.receipt != Receipt::Awaited || facts.status == Status::Completed {
            (self.is_verifying, self.give_up_at) = (false, None);
            return None;
        }
        if facts.seen.is_some() {
            return (!std::mem::replace(&mut self.is_verifying, true)).then_some(Action::Verify);
        }
        // With the chat lost for good, only a tool call can still prove that the message arrived.
        if self.reattach_at.is_none() {
            self.give_up_at.get_or_insert(now + self.timeouts.save);
        }
        let due = self.give_up_at.take_if(|due| *due <= now);
        due.map(|_| Action::GiveUpOnReceipt)
    }

    fn follow_verdict(&self, verdict: Verdict, facts: &Facts, now: Instant) -> Action {
        let time_out = |reason: Reason| Action::EndWith(Event::TimeOut(reason.into()));
        match verdict {
            Verdict::WaitUntil(deadline) => {
                let chat_is_due = match facts.seen {
                    Some(_) => Some(self.check_at),
                    None => self.reattach_at,
                };
                let silence_ends = self.silence_ends.filter(|end| *end > now);
                let timers = [chat_is_due, silence_ends, self.give_up_at];
                Action::Wait {
                    until: timers.into_iter().flatten().fold(deadline, Instant::min),
                    reason: self.wait_reason(facts, now),
                }
            }
            Verdict::Free => Action::Leave,
            _ if facts.session_owned => Action::Leave,
            Verdict::Overdue(_) if self.first && self.receipt == Receipt::Awaited => {
                time_out(Reason::DeliveryUnknown)
            }
            Verdict::Overdue(reason) => time_out(reason),
            Verdict::Ended(notice) => Action::TurnEnded(notice),
        }
    }

    /// Why a task whose message is out is not moving. Nothing else in the watch sets a reason.
    fn wait_reason(&self, facts: &Facts, now: Instant) -> Option<Problem> {
        let no_receipt = (self.receipt == Receipt::Awaited).then(|| Reason::NoReceipt.into());
        let Some(seen) = &facts.seen else {
            return self.reattach_problem.clone().or(no_receipt);
        };
        if let Readiness::Blocked(problem) = &seen.readiness {
            let is_shown = match problem.reason {
                // The status says that an approval is awaited, and our own turn makes the chat busy.
                Reason::ApprovalNeeded | Reason::ChatBusy => false,
                Reason::ChoiceNeeded if facts.status.is_open() => true,
                reason => effect(reason) == Effect::PausesAccount || seen.turn == TurnState::Unseen,
            };
            if is_shown {
                return Some(problem.clone());
            }
        }
        if self.silence_ends.is_some_and(|end| end <= now) {
            return Some(Reason::TurnSilent.into());
        }
        let is_interrupted = seen.turn == TurnState::Interrupted;
        no_receipt.or_else(|| is_interrupted.then(|| Reason::ConnectionInterrupted.into()))
    }
}
