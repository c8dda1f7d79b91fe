//! What a run's chats may do now.

use handoff_protocol::{SessionId, settings::Right};
use handoff_workbench::Withheld;

use super::{Member, Now, Progress, Run};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// It has all that its grant and the settings allow.
    Open,
    /// Its work was asked in read-only mode.
    ReadOnly,
    /// Its job goes on, but the chat has answered its latest task.
    BetweenTurns,
    Ended,
}

impl Standing {
    /// `prime` is the session that the user would admit.
    pub fn withheld(self, prime: &SessionId) -> Withheld {
        let refusal = match self {
            Self::Open => return Withheld::default(),
            Self::ReadOnly => "TOOL_DISABLED: This work was asked in read-only mode, so you can change nothing and run no command. Say in your answer what you would change.".into(),
            Self::BetweenTurns => "NO_OPEN_TASK: You have answered your task, so you can change nothing and run no command until you have fetched the next.".into(),
            Self::Ended => format!(
                "NO_OPEN_TASK: This chat's work has ended, so you can change nothing more and run no command. If you still owe an answer, submit it. Then end your turn. To go on here by hand, the user can run `handoff chats admit {prime}`."
            ),
        };
        let mut rights: Vec<_> = Right::that_change_things().collect();
        rights.extend((self == Self::Ended).then_some(Right::Agents));
        Withheld { rights, refusal }
    }
}

impl Member {
    /// Whether the chat has been given a task that is still open.
    fn is_at_work(&self, now: &Now) -> bool {
        let progress = self.turn.as_ref().map(|turn| now.fact(turn).progress);
        matches!(progress, Some(Progress::Sent | Progress::Fetched))
    }
}

impl Run {
    /// What the chat of `member` may do now. The right to change things belongs to an open task,
    /// or to a prime that the user has admitted and has not stopped since.
    pub fn standing(&self, member: &SessionId, is_admitted: bool, now: &Now) -> Standing {
        let has_work = self.job.is_some() || self.prime.turn.is_some();
        let needs_no_task = is_admitted || self.told_to_go_on;
        let goes_on = has_work || (needs_no_task || self.wakes_on_reports) && !self.cut_short;
        let worker = (self.workers.iter()).find(|worker| worker.session == *member);
        let may_change = match worker {
            Some(worker) => goes_on && worker.member.is_at_work(now),
            None if *member != now.session => false,
            None => self.prime.is_at_work(now) || needs_no_task && goes_on,
        };
        match may_change {
            true if self.read_only && (has_work || !is_admitted) => Standing::ReadOnly,
            true => Standing::Open,
            false if has_work => Standing::BetweenTurns,
            false => Standing::Ended,
        }
    }
}
