//! What each chat of a run may do at the moment.

use handoff_protocol::{SessionId, settings::Right};
use handoff_workbench::Withheld;

use super::{Context, Member, Progress, Run};
use crate::store::steps::Author;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// The chat may do all that its grant and the settings allow.
    Open,
    /// The chat's task is a question, which did not ask to change anything.
    Question,
    /// The chat's work was asked in read-only mode.
    ReadOnly,
    /// The job continues, but the chat has answered its latest task.
    BetweenTurns,
    Ended,
}

impl Standing {
    pub fn of_work(read_only: bool, write: bool) -> Self {
        match (read_only, write) {
            (true, _) => Self::ReadOnly,
            (_, true) => Self::Open,
            _ => Self::Question,
        }
    }

    /// The rights that a chat with this standing lacks, and the refusal to give it. `prime` is the
    /// session that the user could admit. `sandbox` says whether commands are sandboxed.
    pub fn withheld(self, prime: &SessionId, sandbox: bool) -> Withheld {
        let refusal = match self {
            Self::Open => return Withheld::default(),
            Self::Question => "READ_ONLY_TASK: This task is a question, so you can change nothing. Say in your answer what you would change. To have it changed, the user can ask with `handoff ask --write` or `handoff work`.".into(),
            Self::ReadOnly => "TOOL_DISABLED: This work was asked in read-only mode, so you can change nothing and run no command. Say in your answer what you would change.".into(),
            Self::BetweenTurns => "NO_OPEN_TASK: You have answered your task, so you can change nothing and run no command until you have fetched the next.".into(),
            Self::Ended => format!(
                "NO_OPEN_TASK: This chat's work has ended, so you can change nothing more and run no command. If you still owe an answer, submit it. Then end your turn. To go on here by hand, the user can run `handoff chats admit {prime}`."
            ),
        };
        Withheld {
            rights: self.lacks(sandbox),
            refusal,
        }
    }

    pub fn lacks(self, sandbox: bool) -> Vec<Right> {
        let mut rights: Vec<_> = Right::that_change_things().collect();
        match self {
            Self::Open => rights.clear(),
            // A sandboxed command without `write` can write only to its scratch folder, so it is
            // safe to allow.
            Self::Question if sandbox => {
                rights.retain(|right| ![Right::Command, Right::Network].contains(right))
            }
            Self::Ended => rights.push(Right::Agents),
            _ => {}
        }
        rights
    }
}

impl Member {
    /// Whether the chat has been given a task that is still open.
    fn is_at_work(&self, context: &Context) -> bool {
        let progress = self.turn.as_ref().map(|turn| context.fact(turn).progress);
        matches!(progress, Some(Progress::Sent | Progress::Fetched))
    }
}

impl Run {
    /// The author of any change that the chat of `member` makes now.
    pub fn author(&self, prime: &SessionId, member: &SessionId) -> Author {
        let asked = self.prime.turn.as_ref().filter(|_| self.turn_is_asked);
        let work = self.job.as_ref().map(|job| &job.task).or(asked);
        let worker = (self.workers.iter()).find(|worker| worker.session == *member);
        let task = worker.map_or(&self.prime.last, |worker| &worker.member.turn);
        let has_work = work.is_some() || self.prime.turn.is_some();
        Author {
            session: prime.clone(),
            work: work.map_or_else(|| prime.to_string(), ToString::to_string),
            task: task.clone().filter(|_| has_work),
            turn: self.job.as_ref().map_or(0, |job| job.turns),
        }
    }

    /// The standing of the run's current work while a task is open.
    pub fn standing_at_work(&self) -> Standing {
        Standing::of_work(self.read_only, !self.only_reads)
    }

    /// What the chat of `member` may do now. The right to change things belongs to an open task,
    /// or to a prime that the user has admitted and has not stopped since.
    pub fn standing(&self, member: &SessionId, is_admitted: bool, context: &Context) -> Standing {
        let has_work = self.job.is_some() || self.prime.turn.is_some();
        let needs_no_task = is_admitted || self.told_to_go_on;
        let goes_on = has_work || (needs_no_task || self.wakes_on_reports) && !self.cut_short;
        let worker = (self.workers.iter()).find(|worker| worker.session == *member);
        let may_change = match worker {
            Some(worker) => goes_on && worker.member.is_at_work(context),
            None if *member != context.session => false,
            None => self.prime.is_at_work(context) || needs_no_task && goes_on,
        };
        match may_change {
            true if has_work || !is_admitted => self.standing_at_work(),
            true => Standing::Open,
            false if has_work => Standing::BetweenTurns,
            false => Standing::Ended,
        }
    }
}
