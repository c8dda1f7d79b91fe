//! The text that a run gives its chats. It is fetched as a task or attached to a tool result, never
//! typed into the page.

use handoff_protocol::{TaskId, sessions::JobMode};

pub const CARRY_ON: &str = "Carry on from where the work stopped.";
pub const ASK_FOR_MORE: &str = "After that, call session_finish, which gives you any next task.";
pub const UNREAD: &str = "## A task that the earlier chat never read";
pub const ONE_CHAT: &str =
    "Only one chat can work at a time just now, so workers start once you have ended your turn.";
pub const OBJECTIVE: &str = "## The objective";
pub const RESUMED: &str = "You are taking over work from an earlier chat, which grew too long. \
    Its folders, running commands and workers are now yours. Its brief follows.";
const BRIEF: &str = "the task and the user's requirements; what is done, in progress, planned and failed; the files that matter; \
    how to verify; running commands and workers; what comes next; and what not to redo";

pub fn end_of_turn(in_job: bool) -> String {
    let next = if in_job {
        " If there is more to do, you will get another task."
    } else {
        ""
    };
    format!(
        "When you have done what you can, call handoff_submit_result for this task, saying what you did and how things stand.{next}"
    )
}

pub fn terms(mode: JobMode, check: Option<&str>) -> String {
    match (mode, check) {
        (JobMode::Once, _) => String::new(),
        (JobMode::Goal, Some(check)) => {
            format!("The goal is met when this command succeeds: {check}")
        }
        (JobMode::Goal, None) => {
            "Another model will judge from your report whether the goal is met.".into()
        }
        (JobMode::Loop, _) => {
            "This work is open-ended: make one sound improvement in each turn.".into()
        }
    }
}

pub fn brief_request() -> String {
    format!(
        "This work is moving to a fresh chat, which will know only what you write now. Write it a full brief: {BRIEF}. Submit the brief with handoff_submit_result, and do nothing else."
    )
}

pub fn brief_request_in_turn(task: &TaskId) -> String {
    format!(
        "COMPACTION_IN_PROGRESS: This call did not run, as the work is moving to a fresh chat, which will know only what you write now. \
         Write it a full brief: {BRIEF}. Pass the brief to handoff_submit_result with taskId {task}, submit nothing else, and end your turn."
    )
}

pub const MOVING: &str = "COMPACTION_IN_PROGRESS: This call did not run, as the work is moving to a fresh chat. End your turn.";

pub fn worker_terms(name: &str) -> String {
    format!(
        "You are {name}, working for another chat, the prime. When you are done, call handoff_submit_result for this task with your report. \
         To tell the prime something sooner, use the agents tool, action message, to prime."
    )
}

pub fn judge_request(mode: JobMode, nudge: Option<&str>) -> String {
    let choice = match mode {
        JobMode::Loop => {
            "The work is open-ended, so the action must be \"continue\": name the most useful next step."
        }
        _ => {
            "Stop if the report shows that the objective is met. Otherwise continue, and say what is still missing."
        }
    };
    format!(
        "You stand in for the user of another chat, whose objective, record and latest report follow. {choice} \
         Answer with one JSON object and nothing else: {{\"action\": \"stop\" or \"continue\", \"reason\": \"why\", \"reply\": \"your next message to that chat\"}}. {}",
        nudge.unwrap_or_default()
    )
}
