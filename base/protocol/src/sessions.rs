//! Local sessions, which outlive their chats: their routes in the local API, and their wire types.
//!
//! `{id}` is the id of a session, or of one of its tasks.
//!
//! | Route | In | Out |
//! |---|---|---|
//! | `GET /v1/sessions` | query [`SessionQuery`] | a list of [`SessionView`], latest first |
//! | `GET /v1/sessions/{id}` | - | [`SessionDetail`] |
//! | `DELETE /v1/sessions/{id}` | - | `()` |
//! | `GET /v1/sessions/{id}/entries` | query [`EntryQuery`] | a list of [`Entry`], oldest first |
//! | `GET /v1/sessions/{id}/brief` | - | a string of Markdown |
//! | `POST /v1/sessions/{id}/steer` | [`Steer`] | [`SessionDetail`] |
//! | `GET /v1/entries/{number}/images/{index}` | - | the image |

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use crate::{SessionId, TaskId, Timestamp, Workspace};

/// Why a session's chat has the tools that it has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Access {
    /// It fetched a task, and has that task's repository.
    Task,
    /// The user began it by hand, and has not admitted it.
    Unbound,
    /// It may change things with no open task: in all roots, or in its workspace if it has one.
    Admitted,
    /// Holds the calls that named no chat.
    Unattributed,
    /// It judges a goal, and has no local tools.
    Judge,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionView {
    pub id: SessionId,
    pub title: String,
    pub access: Access,
    pub blocked: bool,
    /// A call was refused because the user has not run `handoff chats admit`.
    pub awaits_admission: bool,
    /// A job, a move or a worker is under way.
    pub at_work: bool,
    /// The open task that its chat is answering.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub open_task: Option<TaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<Workspace>,
    /// The session that this worker or judge serves.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prime: Option<SessionId>,
    pub calls: u64,
    pub errors: u64,
    /// An estimate, for its present chat.
    pub tokens: u64,
    /// The chat's own messages are not counted, as the page is not read.
    pub tokens_are_lower_bound: bool,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionDetail {
    #[serde(flatten)]
    pub session: SessionView,
    /// The latest task of its present chat.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chat_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<JobView>,
    pub paused: bool,
    /// How far its move to a fresh chat is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moving: Option<String>,
    /// How often it has moved.
    pub moves: u32,
    pub compact_at: u32,
    /// Messages that its chat has yet to get.
    pub waiting: usize,
    pub workers: Vec<WorkerView>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JobView {
    pub task: TaskId,
    pub mode: JobMode,
    pub turns: u32,
    pub most_turns: u32,
    pub judging: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum WorkerState {
    Invited,
    Active,
    Waking,
    Sleeping,
    Finished,
    Failed,
}

impl WorkerState {
    /// Whether the worker chat counts against the limit on worker chats.
    pub fn is_awake(self) -> bool {
        matches!(self, Self::Invited | Self::Active | Self::Waking)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WorkerView {
    pub id: String,
    pub label: String,
    pub state: WorkerState,
    pub revivable: bool,
    /// Messages that it has yet to get.
    pub waiting: usize,
    /// The start of its latest report.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
    /// Why it is held up, or why its latest task failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<crate::Reason>,
    pub recording: SessionId,
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, Display, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum JobMode {
    #[default]
    Once,
    Goal,
    Loop,
}

/// Makes a task a job: work of several turns and chats, whose outcome is the task's.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct JobPlan {
    /// `once` ends with the first answer, `goal` when the objective is met, and `loop` when its budget is spent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<JobMode>,
    /// A shell command, such as `cargo test`, that succeeds when the goal is met. It implies `goal`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    /// The most turns. Unless given, as in the user's settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = crate::limits::JOB_TURNS))]
    pub max_turns: Option<u32>,
    /// The most time. Unless given, as in the user's settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = crate::limits::JOB_SECONDS))]
    pub max_seconds: Option<u32>,
    /// An existing session to do it in.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub session: Option<SessionId>,
}

impl JobPlan {
    pub fn mode(&self) -> JobMode {
        match (self.mode.unwrap_or_default(), &self.check) {
            (JobMode::Once, Some(_)) => JobMode::Goal,
            (mode, _) => mode,
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionQuery {
    /// Words that its record must hold.
    pub query: Option<String>,
    pub repository: Option<String>,
    /// 30 unless given; at most 1,000.
    pub limit: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum EntryKind {
    User,
    Assistant,
    Tool,
    /// A message between a prime and a worker.
    Agent,
    /// Something that Handoff did or decided.
    Event,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Running,
    Ok,
    ProcessExitNonzero,
    ToolRejected,
    ToolInternalError,
    /// The daemon ended during the call.
    Interrupted,
}

/// One item of a session's record.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    /// Rises with time, across all sessions.
    pub number: i64,
    pub at: Timestamp,
    pub kind: EntryKind,
    /// One line.
    pub headline: String,
    /// The message, or the call's result.
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch: Option<String>,
    /// Its patch has not been undone.
    pub undoable: bool,
    pub images: u32,
}

/// The newest entries in the range; with `after`, the oldest.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct EntryQuery {
    pub before: Option<i64>,
    pub after: Option<i64>,
    /// 50 unless given; at most 200.
    pub limit: Option<u32>,
    /// How long to wait for a first entry, and for the session itself.
    pub wait_ms: Option<u32>,
}

/// What the user can do to a session. A goal is a task whose [`JobPlan`] names the session.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "camelCase")]
pub enum Steer {
    /// Also lifts a block.
    Admit,
    Block,
    Say {
        text: String,
    },
    Compact,
    CancelMove,
    Pause,
    Resume,
    Stop,
    /// Names the address of a chat that was begun by hand.
    Attach {
        url: String,
    },
}
