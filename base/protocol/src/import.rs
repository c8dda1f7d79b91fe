//! The wire types of `POST /v1/import`, which takes over the tasks of chatgpt-mcp.

use serde::{Deserialize, Serialize};

use crate::{Answer, FileId, NewTask, Problem, Status, TaskId, Timestamp};

/// A task that has ended, with the ids and times that it had.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OldTask {
    pub id: TaskId,
    /// Without its files.
    pub asked: NewTask,
    pub files: Vec<OldFile>,
    pub ending: Ending,
    /// The asker has already fetched this outcome.
    pub fetched: bool,
    pub created_at: Timestamp,
    pub dispatched_at: Option<Timestamp>,
    pub processing_at: Option<Timestamp>,
    pub finished_at: Timestamp,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OldFile {
    pub id: FileId,
    pub relative_path: String,
    pub size: u64,
    pub sha256: String,
    /// The text, or why it cannot be had.
    pub content: Result<String, String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Ending {
    Answered {
        answer: Answer,
        chat: Option<String>,
    },
    Unanswered {
        status: Status,
        problem: Problem,
    },
    Cancelled,
}

/// What became of one [`OldTask`].
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Imported {
    pub effect: Effect,
    /// The files that neither this import nor an earlier one has brought.
    pub missing_files: Vec<FileId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Effect {
    Added,
    /// The task was imported earlier, and this import added its answer.
    Answered,
    /// The task was imported earlier, and this import added files or a later state.
    Updated,
    Unchanged,
    /// The task was cancelled or answered differently in Handoff, so the old answer is ignored.
    Conflict,
}
