//! Who gets a grant, as pure functions. [`binding_on_fetch`] decides whether fetching a task gives a
//! chat that task's session, and [`grant_for`] decides which folders a session has.

use handoff_protocol::{Error, SessionId, Workspace, sessions::Access};
use handoff_settings::Unbound;
use handoff_workbench::Grant;

/// The chat that is fetching a task.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fetcher {
    /// A chat that is new, or that has no workspace and no work in progress.
    Free,
    /// A prime that already has a workspace or work in progress.
    Occupied,
    /// A worker or a judge.
    Helper,
    Blocked,
}

/// The task that is being fetched.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fetched {
    /// A job's own task, which no chat answers.
    Job,
    /// Completed or cancelled. A task that failed still accepts an answer, so it is not closed.
    Closed,
    Answerable,
}

/// The session that already has the task.
#[derive(Debug, Clone, Copy)]
pub struct Owner {
    /// The session posted the task itself, as a turn or for a worker or judge.
    pub posted: bool,
    /// It is the fetching chat's own session.
    pub is_fetcher: bool,
    pub is_blocked: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    /// The chat keeps the session and the rights that it had.
    Unchanged,
    /// The chat joins the session that posted the task.
    JoinOwner,
    /// The chat gets a session in the task's workspace.
    TakeTask,
}

/// What a chat gains by fetching a task.
pub fn binding_on_fetch(chat: Fetcher, task: Fetched, owner: Option<Owner>) -> Binding {
    if chat == Fetcher::Blocked || task == Fetched::Job {
        return Binding::Unchanged;
    }
    let is_free = chat == Fetcher::Free;
    match owner {
        // The session's run then decides whether this chat is current or retired.
        Some(owner) if owner.posted && (owner.is_fetcher || is_free) => Binding::JoinOwner,
        // Fetching a completed or cancelled task grants no access.
        _ if task == Fetched::Closed => Binding::Unchanged,
        // A chat that already has a task gains no access by fetching another chat's task. A free
        // chat may take the task over, as when the user pastes it again.
        Some(owner) if !is_free || owner.is_blocked => Binding::Unchanged,
        _ if chat == Fetcher::Helper => Binding::Unchanged,
        _ => Binding::TakeTask,
    }
}

/// Why a session has no grant.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    Judge,
    /// `workbench.unbound` is `deny`.
    TaskRequired,
    /// The call names no chat.
    Unidentified,
    NotAdmitted,
}

/// The folders that a session may use. `unbound` is the setting `workbench.unbound`.
pub fn grant_for(
    access: Access,
    workspace: Option<&Workspace>,
    unbound: Unbound,
) -> Result<Grant, Refusal> {
    match (access, workspace, unbound) {
        (Access::Judge, ..) => Err(Refusal::Judge),
        (_, Some(workspace), _) => Ok(Grant::Workspace(workspace.clone())),
        (_, None, Unbound::Deny) => Err(Refusal::TaskRequired),
        (_, None, Unbound::Allow) | (Access::Admitted, None, Unbound::Ask) => Ok(Grant::AllRoots),
        (Access::Unattributed, None, Unbound::Ask) => Err(Refusal::Unidentified),
        (Access::Task | Access::Unbound, None, Unbound::Ask) => Err(Refusal::NotAdmitted),
    }
}

impl Refusal {
    /// What the chat of `session` is told.
    pub fn into_error(self, session: &SessionId) -> Error {
        Error::conflict(match self {
            Self::Judge => "TOOL_DISABLED: A judge has no local tools. Decide from what the task holds.".into(),
            Self::TaskRequired => "CHAT_NOT_ADMITTED: The user lets only chats that have fetched a task use local tools (`workbench.unbound`).".into(),
            Self::Unidentified => "UNIDENTIFIED_CALLER: This call names no chat, so it cannot be admitted. The user can set `workbench.unbound` to \"allow\".".into(),
            Self::NotAdmitted => format!("CHAT_NOT_ADMITTED: This chat has fetched no task. Ask the user to run `handoff chats admit {session}`, then try again."),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fetch_binds_only_a_chat_that_is_entitled_to_the_task() {
        use super::{
            Binding::{JoinOwner as Join, TakeTask as Take, Unchanged as Same},
            Fetched::{Answerable, Closed, Job},
        };
        let owner = |posted, is_fetcher, is_blocked| {
            Some(Owner {
                posted,
                is_fetcher,
                is_blocked,
            })
        };
        let (posted_by_own, posted_by_other) =
            (owner(true, true, false), owner(true, false, false));
        let (held_by_own, held_by_other) = (owner(false, true, false), owner(false, false, false));
        let held_by_blocked = owner(false, false, true);
        let chats = [
            Fetcher::Free,
            Fetcher::Occupied,
            Fetcher::Helper,
            Fetcher::Blocked,
        ];
        for (task, owner, expected) in [
            (Answerable, None, [Take, Take, Same, Same]),
            (Answerable, held_by_own, [Take, Same, Same, Same]),
            (Answerable, held_by_other, [Take, Same, Same, Same]),
            (Answerable, held_by_blocked, [Same; 4]),
            (Answerable, posted_by_own, [Join, Join, Join, Same]),
            (Answerable, posted_by_other, [Join, Same, Same, Same]),
            (Closed, None, [Same; 4]),
            (Closed, held_by_other, [Same; 4]),
            (Closed, posted_by_own, [Join, Join, Join, Same]),
            (Closed, posted_by_other, [Join, Same, Same, Same]),
            (Job, None, [Same; 4]),
            (Job, held_by_own, [Same; 4]),
        ] {
            let bindings = chats.map(|chat| binding_on_fetch(chat, task, owner));
            assert_eq!(bindings, expected, "{task:?} {owner:?}");
        }
    }

    #[test]
    fn a_grant_follows_from_access_workspace_and_the_setting() {
        use super::Refusal::{Judge, NotAdmitted, TaskRequired, Unidentified};
        const ALL: Result<Grant, Refusal> = Ok(Grant::AllRoots);
        let workspace = Workspace::default();
        let own = || [(); 3].map(|()| Ok(Grant::Workspace(workspace.clone())));
        let none = || [Judge; 3].map(Err);
        let settings = [Unbound::Ask, Unbound::Allow, Unbound::Deny];
        for (access, workspace, expected) in [
            (Access::Task, Some(&workspace), own()),
            (Access::Admitted, Some(&workspace), own()),
            (Access::Judge, Some(&workspace), none()),
            (Access::Judge, None, none()),
            (Access::Admitted, None, [ALL, ALL, Err(TaskRequired)]),
            (
                Access::Task,
                None,
                [Err(NotAdmitted), ALL, Err(TaskRequired)],
            ),
            (
                Access::Unbound,
                None,
                [Err(NotAdmitted), ALL, Err(TaskRequired)],
            ),
            (
                Access::Unattributed,
                None,
                [Err(Unidentified), ALL, Err(TaskRequired)],
            ),
        ] {
            let grants = settings.map(|unbound| grant_for(access, workspace, unbound));
            assert_eq!(grants, expected, "{access} {workspace:?}");
        }
    }
}
