//! What a session does before and after a call that fetches or answers a task.

use handoff_protocol::{
    Error, TaskId,
    sessions::EntryKind,
    tools::{Output, ToolCall},
};
use handoff_queue::TaskInfo;
use handoff_workbench::{Done, Grant};

use super::Caller;
use crate::{Result, Sessions, run::Standing, store::entries};

const FETCH: &str = "handoff_get_task";
const SUBMIT: &str = "handoff_submit_result";

/// A call to one of the tools that fetch and answer tasks.
pub struct TaskCall {
    /// `None` if the sessions database cannot be written. The call still goes ahead, so that no
    /// answer is lost.
    caller: Option<Caller>,
    task: Option<TaskId>,
    /// The task's workspace, as the path that the chat uses for it.
    pub workspace: Option<String>,
    /// A description, for the chat, of what it may do in the workspace.
    pub rights: String,
}

impl Sessions {
    pub async fn begin_task_call(&self, call: &ToolCall) -> Result<TaskCall> {
        let task = call
            .arguments
            .get("taskId")
            .and_then(|id| id.as_str()?.parse::<TaskId>().ok());
        let fetched = task.as_ref().filter(|_| call.name == FETCH);
        let identify = async {
            if let Some(task) = fetched {
                self.bind_to_task(call, task).await?;
            }
            self.bind_to_served_task(call).await?;
            self.caller(call).await
        };
        let caller = identify.await;
        let info = match &task {
            Some(task) => self.deps.queue.task_info(task).await.ok().flatten(),
            None => None,
        };
        let mut begun = TaskCall {
            caller: caller.ok(),
            task: task.clone(),
            workspace: None,
            rights: String::new(),
        };
        let refusal = match (&begun.caller, &info) {
            (_, Some(TaskInfo { job: Some(_), .. })) => Err(Error::invalid(
                "That is the id of the whole job. Use the id after TASK_ID= in your message.",
            )),
            (Some(caller), _) => caller.check_blocked(),
            (None, _) => Ok(()),
        };
        if let Err(refusal) = refusal {
            if let (Some(caller), Some(info), Some(_)) = (&begun.caller, &info, fetched) {
                self.fail_in_blocked_chat(&caller.prime.view.id, info).await;
            }
            self.end_task_call(begun, call, &Err(refusal.clone())).await;
            return Err(refusal);
        }
        if let Some(caller) = begun
            .caller
            .as_ref()
            .filter(|caller| !caller.retired && caller.prime.run.has_offers())
        {
            let _ = self.acknowledge(caller).await;
        }
        if let Some(info) =
            info.filter(|_| fetched.is_some() && !self.settings().workbench.roots.is_empty())
        {
            let view = &info.view;
            let standing = match &begun.caller {
                _ if info.has_ended => Standing::Ended,
                Some(caller) if caller.is_attributed() => caller.prime.run.standing_at_work(),
                _ => Standing::of_work(view.read_only, view.write),
            };
            let at_start = view.write && call.arguments.get("page").is_none_or(|page| page == 1);
            let grant = match &begun.caller {
                Some(caller) if caller.is_attributed() => self.grant(caller).await.ok(),
                _ => Some(Grant::Workspace(info.view.workspace)),
            };
            if let Some(grant) = &grant {
                begun.rights = self.describe_rights(grant, standing, at_start).await;
            }
            begun.workspace = grant.and_then(|grant| self.deps.workbench.start_folder(&grant).ok());
        }
        Ok(begun)
    }

    pub async fn end_task_call(&self, begun: TaskCall, call: &ToolCall, outcome: &Result<Output>) {
        let Some(caller) = begun.caller else { return };
        // A late answer must not bring a removed task's text back into the record.
        if let (Some(task), Err(_)) = (&begun.task, outcome)
            && self.deps.queue.was_removed(task).await == Ok(true)
        {
            return;
        }
        let id = &caller.session.view.id;
        let done = outcome.clone().map(Done::from);
        let mut new = vec![entries::New {
            task: begun.task.clone(),
            ..self.entry_of_call(id, call, Some(&done), None)
        }];
        let answer = call
            .arguments
            .get("result")
            .and_then(|result| result.as_str())
            .filter(|_| call.name == SUBMIT && outcome.is_ok());
        new.extend(answer.zip(begun.task.as_ref()).map(|(answer, task)| {
            entries::New::of_task(self.secrets(), id, EntryKind::Assistant, task, answer)
        }));
        // The store has already logged any error.
        let _ = self.record(new).await;
        if let (Some(_), Some(task)) = (answer, &begun.task) {
            self.settle_task(task).await;
            self.close_steps_of(&caller.prime.view.id).await;
        }
    }
}
