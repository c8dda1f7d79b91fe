//! Decides what to do when a turn has ended without an answer. Pure.

use handoff_protocol::{Reason, message::MessageKind};

/// Bounds the reminders when outages keep coming.
const MAX_REMINDERS_AFTER_OUTAGES: usize = 5;

#[derive(Debug, Clone, Default)]
pub struct TurnOutcome {
    pub notice: Option<Reason>,
    /// The message contained the whole task.
    pub whole: bool,
    pub fetched: bool,
    /// For part of this turn a tool call could not have reached us.
    pub outage: bool,
    pub approval_unused: bool,
    pub reminded: bool,
    pub reminders_after_outages: usize,
    /// The settings allow reading the reply off the page.
    pub may_read_page: bool,
    /// The work needs the local tools, which a message with the whole task does not give.
    pub needs_connector: bool,
    /// Any other chat would do for this task.
    pub movable: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Next {
    Send {
        kind: MessageKind,
        after_outage: bool,
    },
    ReadReply,
    /// ChatGPT wrote its answer in the chat instead of submitting it, so read it from there.
    ReadUnsubmitted,
    Move,
    Fail(Reason),
    TimeOut(Reason),
}

const SEND_WHOLE: Next = Next::Send {
    kind: MessageKind::Whole,
    after_outage: false,
};

impl TurnOutcome {
    pub fn next(&self) -> Next {
        let remind = |after_outage| Next::Send {
            kind: MessageKind::Reminder,
            after_outage,
        };
        let may_send_whole = self.may_read_page && !self.needs_connector;
        match self.notice {
            Some(Reason::ChatFull) if self.movable && !self.fetched => Next::Move,
            // A whole task uses no tools, so words about a refused tool are part of the answer.
            None | Some(Reason::ToolsRefused | Reason::SafetyBlock | Reason::CallRefused)
                if self.whole =>
            {
                Next::ReadReply
            }
            Some(Reason::ToolsRefused) if may_send_whole => SEND_WHOLE,
            None | Some(Reason::CallRefused) if self.approval_unused => {
                Next::Fail(Reason::ApprovalNotGiven)
            }
            // During an outage tool calls fail, and ChatGPT's reply may then read like a refusal.
            None | Some(Reason::CallRefused)
                if self.outage && self.reminders_after_outages < MAX_REMINDERS_AFTER_OUTAGES =>
            {
                remind(true)
            }
            // The connector has just worked, so a word such as "safety" may be part of the answer.
            Some(Reason::CallRefused) if self.fetched && !self.reminded => remind(false),
            Some(reason) => Next::Fail(reason),
            None if !self.fetched && may_send_whole => SEND_WHOLE,
            // Asking again would be the same message a second time.
            None if !self.fetched => Next::TimeOut(Reason::NotFetched),
            None if !self.reminded => remind(false),
            None if self.may_read_page => Next::ReadUnsubmitted,
            None => Next::TimeOut(Reason::NotSubmitted),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_safety_block_or_a_denial_is_never_worked_round() {
        for bits in 0..32 {
            let bit = |index: u8| bits >> index & 1 == 1;
            let outcome = TurnOutcome {
                fetched: bit(0),
                reminded: bit(1),
                may_read_page: bit(2),
                movable: bit(3),
                outage: bit(4),
                ..TurnOutcome::default()
            };
            let denied = TurnOutcome {
                approval_unused: true,
                ..outcome.clone()
            };
            assert_eq!(denied.next(), Next::Fail(Reason::ApprovalNotGiven));
            let blocked = TurnOutcome {
                notice: Some(Reason::SafetyBlock),
                ..outcome
            };
            assert_eq!(blocked.next(), Next::Fail(Reason::SafetyBlock));
        }
    }

    #[test]
    fn an_outage_earns_a_reminder_of_its_own_a_few_times() {
        let outcome = |reminders_after_outages| TurnOutcome {
            fetched: true,
            reminded: true,
            outage: true,
            reminders_after_outages,
            ..TurnOutcome::default()
        };
        assert_eq!(
            outcome(4).next(),
            Next::Send {
                kind: MessageKind::Reminder,
                after_outage: true
            }
        );
        assert_eq!(outcome(5).next(), Next::TimeOut(Reason::NotSubmitted));
    }

    #[test]
    fn a_reply_that_only_sounds_like_a_refusal_earns_one_reminder_once_the_task_is_fetched() {
        let next = |fetched, reminded| {
            let outcome = TurnOutcome {
                notice: Some(Reason::CallRefused),
                may_read_page: true,
                fetched,
                reminded,
                ..TurnOutcome::default()
            };
            outcome.next()
        };
        let reminder = Next::Send {
            kind: MessageKind::Reminder,
            after_outage: false,
        };
        assert_eq!(next(true, false), reminder);
        assert_eq!(next(true, true), Next::Fail(Reason::CallRefused));
        assert_eq!(next(false, false), Next::Fail(Reason::CallRefused));
    }

    #[test]
    fn work_that_needs_the_connector_fails_rather_than_go_without_it() {
        for (notice, next) in [
            (None, Next::TimeOut(Reason::NotFetched)),
            (Some(Reason::ToolsRefused), Next::Fail(Reason::ToolsRefused)),
        ] {
            let mut outcome = TurnOutcome {
                notice,
                may_read_page: true,
                ..TurnOutcome::default()
            };
            assert_eq!(outcome.next(), SEND_WHOLE);
            outcome.needs_connector = true;
            assert_eq!(outcome.next(), next);
        }
    }

    #[test]
    fn a_full_chat_gives_up_only_what_it_never_fetched() {
        let full = TurnOutcome {
            notice: Some(Reason::ChatFull),
            movable: true,
            ..TurnOutcome::default()
        };
        assert_eq!(full.next(), Next::Move);
        assert_eq!(
            TurnOutcome {
                fetched: true,
                ..full
            }
            .next(),
            Next::Fail(Reason::ChatFull)
        );
    }
}
