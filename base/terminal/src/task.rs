//! The words in which the terminal describes an open task.

use handoff_protocol::{AnsweredBy, Status, TaskView, settings::BackendKind};

pub fn status_of(task: &TaskView) -> String {
    let status = task.status;
    match (&task.problem, task.queue_position, status) {
        (Some(problem), ..) => format!("{status} ({})", problem.reason),
        (_, Some(position), _) if task.waits_for_chat => {
            format!("{status}: waiting for a free chat, number {position} in the queue")
        }
        (_, Some(position), _) => format!("{status}: number {position} in the queue"),
        (.., Status::Dispatching) => format!("{status}: sending the message"),
        (.., Status::Dispatched | Status::Processing) if let Some((_, name)) = by_another(task) => {
            format!("{status}: {name}'s model is working on it")
        }
        (.., Status::Dispatched) => format!("{status}: the message is in the chat"),
        // No chat is assigned: this is a job that is starting, or a task that was sent by hand.
        (.., Status::Processing) if task.answered_by.is_none() => format!("{status}: under way"),
        (.., Status::Processing) => format!("{status}: ChatGPT is working on it"),
        _ => status.to_string(),
    }
}

/// Who answers and that backend's name, if it is not ChatGPT.
pub fn by_another(task: &TaskView) -> Option<(&AnsweredBy, &'static str)> {
    let by = task.answered_by.as_ref()?;
    let backend: BackendKind = by.backend.parse().ok()?;
    (!backend.capabilities().chatgpt).then_some((by, backend.wording()?.name))
}
