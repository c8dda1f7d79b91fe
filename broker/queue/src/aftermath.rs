//! What to do when a turn has ended and no answer is in. Pure.

use handoff_protocol::{Reason, message::MessageKind};

/// Bounds the reminders when outages keep coming.
const MOST_REMINDERS_AFTER_OUTAGES: usize = 5;

#[derive(Debug, Clone, Default)]
pub struct Ending {
    pub notice: Option<Reason>,
    /// The message carried the task itself.
    pub whole: bool,
    pub fetched: bool,
    /// For part of this turn a tool call could not have reached us.
    pub outage: bool,
    pub approval_unused: bool,
    pub reminded: bool,
    pub reminders_after_outages: usize,
    /// The user lets us fall back on the page.
    pub may_read_page: bool,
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
    /// Take the answer that was written in the chat.
    Rescue,
    Move,
    Fail(Reason),
    TimeOut(Reason),
}

const SEND_WHOLE: Next = Next::Send {
    kind: MessageKind::Whole,
    after_outage: false,
};

impl Ending {
    pub fn next(&self) -> Next {
        let remind = |after_outage| Next::Send {
            kind: MessageKind::Reminder,
            after_outage,
        };
        match self.notice {
            Some(Reason::ChatFull) if self.movable && !self.fetched => Next::Move,
            // An answer may well speak of refusals; with no tools in play, none can have happened.
            None | Some(Reason::ToolsRefused | Reason::SafetyBlock | Reason::CallRefused)
                if self.whole =>
            {
                Next::ReadReply
            }
            Some(Reason::ToolsRefused) if self.may_read_page => SEND_WHOLE,
            None | Some(Reason::CallRefused) if self.approval_unused => {
                Next::Fail(Reason::ApprovalNotGiven)
            }
            // An outage explains a reply that only sounds like a refusal.
            None | Some(Reason::CallRefused)
                if self.outage && self.reminders_after_outages < MOST_REMINDERS_AFTER_OUTAGES =>
            {
                remind(true)
            }
            Some(reason) => Next::Fail(reason),
            None if !self.fetched && self.may_read_page => SEND_WHOLE,
            // Asking again would be the same message a second time.
            None if !self.fetched => Next::TimeOut(Reason::NotFetched),
            None if !self.reminded => remind(false),
            None if self.may_read_page => Next::Rescue,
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
            let ending = Ending {
                fetched: bit(0),
                reminded: bit(1),
                may_read_page: bit(2),
                movable: bit(3),
                outage: bit(4),
                ..Ending::default()
            };
            let denied = Ending {
                approval_unused: true,
                ..ending.clone()
            };
            assert_eq!(denied.next(), Next::Fail(Reason::ApprovalNotGiven));
            let blocked = Ending {
                notice: Some(Reason::SafetyBlock),
                ..ending
            };
            assert_eq!(blocked.next(), Next::Fail(Reason::SafetyBlock));
        }
    }

    #[test]
    fn an_outage_earns_a_reminder_of_its_own_a_few_times() {
        let ending = |reminders_after_outages| Ending {
            fetched: true,
            reminded: true,
            outage: true,
            reminders_after_outages,
            ..Ending::default()
        };
        assert_eq!(
            ending(4).next(),
            Next::Send {
                kind: MessageKind::Reminder,
                after_outage: true
            }
        );
        assert_eq!(ending(5).next(), Next::TimeOut(Reason::NotSubmitted));
    }

    #[test]
    fn a_full_chat_gives_up_only_what_it_never_fetched() {
        let full = Ending {
            notice: Some(Reason::ChatFull),
            movable: true,
            ..Ending::default()
        };
        assert_eq!(full.next(), Next::Move);
        assert_eq!(
            Ending {
                fetched: true,
                ..full
            }
            .next(),
            Next::Fail(Reason::ChatFull)
        );
    }
}
