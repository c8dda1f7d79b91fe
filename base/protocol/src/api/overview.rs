//! The wire types for searching and summarising many tasks.

use serde::{Deserialize, Serialize};

use crate::{Status, TaskId, TaskType, TaskView, Timestamp};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TaskSearch {
    /// Each word must be in the title, the question, the answer or the id. Without `repository`, it
    /// may be in the repository's name instead.
    pub words: String,
    /// Equal to [`Workspace::repository`](crate::Workspace::repository).
    pub repository: Option<String>,
    /// Only tasks that ended before this time and that no open task needs, without their parts.
    pub removable_before: Option<Timestamp>,
    pub status: Option<Status>,
    #[serde(rename = "type")]
    pub kind: Option<TaskType>,
    /// Only tasks older than this one.
    pub before: Option<TaskId>,
    /// 50 unless given; at most 1,000.
    pub limit: Option<u32>,
}

/// Why a task is in its thread.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "kebab-case")]
pub enum Relation {
    Question,
    Job,
    FollowUp,
    Retry,
    /// A session posted it: a job's turn or judge, or a worker's task.
    Turn,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ThreadEntry {
    pub id: TaskId,
    pub title: String,
    pub state: Status,
    pub relation: Relation,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Activity {
    /// The open tasks that wait for the user, followed by the latest of the `failures`.
    pub need_user: Vec<TaskView>,
    /// How many failed tasks the user has not yet retried, followed up or dismissed.
    #[serde(default)]
    pub failures: u32,
    /// The running tasks, followed by the first queued ones.
    pub open: Vec<TaskView>,
    /// When the back-off after a throttle ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paused_until: Option<Timestamp>,
}

/// The failed tasks that no longer need the user.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Dismiss {
    Task(TaskId),
    /// Every task that had failed by this time.
    Until(Timestamp),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DayQuery {
    /// When the first day begins, which depends on the reader's time zone.
    pub from: Timestamp,
    /// At most 366.
    pub days: u32,
}

/// The tasks that were asked within 24 hours.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Day {
    pub start: Timestamp,
    pub asked: u32,
    pub answered: u32,
    /// From the question to the answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mean_wait_ms: Option<f64>,
}

/// An attachment as it was sent.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FileText {
    pub text: String,
    /// The file is longer than `text`.
    pub partial: bool,
}
