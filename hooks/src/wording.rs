//! What hooks say to the agent.
//!
//! The agent treats this text as the user's. So it holds only ids and fixed sentences, and never a
//! title, a detail or anything that ChatGPT wrote.

use handoff_protocol::{Problem, Status, TaskId, TaskView, api::Announcement};

/// Some hosts do not mark a subagent's payload, so this note also says what a subagent must do.
pub fn bound(id: &TaskId) -> String {
    format!(
        "Handoff's hook will resume this conversation when {id} has an outcome, so do not poll: finish any other work, then end your turn. \
         But if you are a subagent, or in a one-shot run, nothing can resume you: wait for the answer yourself with handoff_get_result."
    )
}

/// A subagent cannot be resumed after its turn ends; only its parent can.
pub fn bound_in_subagent(id: &TaskId) -> String {
    format!(
        "You are a subagent, which Handoff's hook cannot resume. If you need the answer, wait for {id} with handoff_get_result. \
         Otherwise name that taskId in your report: the main conversation is resumed with the outcome."
    )
}

pub fn wait_yourself(id: &TaskId) -> String {
    format!(
        "You are a subagent, and no hook will resume you or your parent for {id}. \
         Wait for the answer yourself: call handoff_get_result with this taskId and waitSeconds 50 until it has an outcome, and name the taskId in your report."
    )
}

/// The message that resumes the agent, or `None` if no task has an outcome.
pub fn announce(Announcement { outcomes, open }: &Announcement) -> Option<String> {
    if outcomes.is_empty() {
        return None;
    }
    let mut paragraphs: Vec<String> = outcomes.iter().map(outcome).collect();
    if !open.is_empty() {
        let ids: Vec<&str> = open.iter().map(|task| task.task_id.as_str()).collect();
        paragraphs.push(format!(
            "Still open: {}. Do not poll; this conversation is resumed again after you end your turn.",
            ids.join(", ")
        ));
    }
    Some(paragraphs.join("\n\n"))
}

fn outcome(task: &TaskView) -> String {
    let (id, status) = (&task.task_id, task.status);
    if !task.addenda.is_empty() {
        let ended = match status {
            Status::Completed => "completed".into(),
            status => format!("ended with status {status}"),
        };
        return format!(
            "External ChatGPT handoff {id} {ended}, and ChatGPT has since sent an addendum, which may correct what it said. Call handoff_get_result with this taskId even if you have before, read every page, and check your work against the addenda."
        );
    }
    if status == Status::Completed {
        return format!(
            "External ChatGPT handoff {id} completed. Call handoff_get_result with this taskId, read every page, weigh the answer against the code, and carry on with the work."
        );
    }
    let why = task.problem.as_ref().map_or_else(String::new, |problem| {
        let fixed = Problem::from(problem.reason).for_task(id);
        format!(
            " {}: {} The user's next step: {}",
            fixed.reason, fixed.detail, fixed.action
        )
    });
    format!(
        "External ChatGPT handoff {id} ended with status {status}.{why} Call handoff_get_result with this taskId, tell the user, and do not hand the question off again unless they ask."
    )
}

#[cfg(test)]
mod tests {
    use handoff_protocol::Reason;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_failure_is_told_in_fixed_words() {
        let task = serde_json::from_value(json!({
            "taskId": "ho_1", "type": "research", "title": "FOREIGN", "status": "TIMED_OUT",
            "reason": "NOT_SUBMITTED", "detail": "FOREIGN", "action": "FOREIGN",
            "workspace": { "root": "/FOREIGN", "repository": "/FOREIGN" }, "chatUrl": "FOREIGN",
            "requested": {}, "fetched": false, "createdAt": "2026-01-02T03:04:05.678Z",
        }));
        let announcement = Announcement {
            outcomes: vec![task.unwrap()],
            open: Vec::new(),
        };
        let message = announce(&announcement).unwrap();
        assert!(message.starts_with(
            "External ChatGPT handoff ho_1 ended with status TIMED_OUT. NOT_SUBMITTED"
        ));
        assert!(message.contains(Reason::NotSubmitted.sentence()));
        assert!(message.contains("`handoff recover ho_1`"));
        assert!(!message.contains("FOREIGN"));
    }
}
