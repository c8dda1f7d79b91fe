//! The "model": it runs turns on the server and calls the connector as ChatGPT does.

mod checkpoint;
mod connector;
mod fetch;
mod hands;
mod listing;
mod research;
mod task_id;
mod turn;
mod work;

use std::sync::Arc;

pub use connector::{http_client, list_tools};
pub use hands::{Agent, Hands};
pub use research::{ResearchCommand, ResearchRun};
pub use task_id::TaskId;
pub use turn::run_turn;

use crate::Task;

const GET_TASK: &str = "handoff_get_task";
pub const SUBMIT_RESULT: &str = "handoff_submit_result";

/// What a conversation remembers of a task, so that a reminder does only what is missing.
#[derive(Clone, Default)]
pub struct Progress {
    task: Option<Arc<Task>>,
    answer: Option<String>,
    submitted: bool,
}
