//! The local API: its routes and wire types.
//!
//! Every route takes `Authorization: Bearer <token>`. A failure is an [`Error`](crate::Error) as
//! JSON. `()` is JSON `null`, and `-` is no body.
//!
//! | Route | In | Out |
//! |---|---|---|
//! | `GET /v1/daemon` | - | [`DaemonInfo`] |
//! | `POST /v1/daemon/stop` | [`Stop`] | `()` |
//! | `GET /v1/status` | - | [`DaemonStatus`] |
//! | `GET /v1/connector` | - | [`ConnectorUrls`] |
//! | `POST /v1/connector/check` | - | [`ConnectorStatus`], after a new look at the tunnel |
//! | `POST /v1/connector/wait` | [`ConnectorWait`] | [`ConnectorStatus`] |
//! | `POST /v1/connector/rotate` | - | `()` |
//! | `POST /v1/resume` | - | `()` |
//! | `DELETE /v1/page-only` | - | `()`, once no model is a [`PageOnlyModel`] |
//! | `GET /v1/diagnosis` | - | [`Diagnosis`] |
//! | `POST /v1/tasks` | [`NewTask`](crate::NewTask) | [`Created`] |
//! | `GET /v1/tasks` | query [`ListQuery`] | a list of [`TaskView`], newest first |
//! | `GET /v1/tasks/{id}` | query [`WaitQuery`] | [`Progress`] |
//! | `DELETE /v1/tasks/{id}` | - | [`Removed`] |
//! | `POST /v1/removals` | a list of task ids | a list of [`Removed`], one for each |
//! | `GET /v1/ids/{part}` | - | the id of the one task that has this part in its id |
//! | `GET /v1/tasks/{id}/question` | - | [`Question`](crate::Question) |
//! | `POST /v1/tasks/{id}/fetched` | [`Fetched`] | `()` |
//! | `POST /v1/tasks/{id}/cancel` | - | [`TaskView`] |
//! | `POST /v1/tasks/{id}/retry` | [`Retry`] | [`Created`] |
//! | `POST /v1/tasks/{id}/paste` | [`PasteRequest`] | [`Paste`] |
//! | `POST /v1/tasks/{id}/answer` | [`Answer`] | [`TaskView`] |
//! | `POST /v1/tasks/{id}/recover` | - | [`Progress`] |
//! | `GET /v1/tasks/{id}/files/{file}` | - | [`FileText`] |
//! | `GET /v1/tasks/{id}/returned-files/{sha256}` | - | [`ReturnedBytes`](crate::returned_files::ReturnedBytes) |
//! | `POST /v1/tasks/{id}/forward` | - | `()`, once its tab is in front |
//! | `GET /v1/search` | query [`TaskSearch`] | a list of [`TaskView`], newest first |
//! | `GET /v1/activity` | - | [`Activity`] |
//! | `POST /v1/activity/dismiss` | [`Dismiss`] | `()` |
//! | `GET /v1/days` | query [`DayQuery`] | a list of [`Day`] |
//! | `POST /v1/dashboard/link` | - | a link that lets one browser in |
//! | `POST /v1/import` | a list of [`OldTask`](crate::import::OldTask) | a list of [`Imported`](crate::import::Imported) |
//! | `POST /v1/hooks/bind` | [`Bind`] | `()` |
//! | `POST /v1/hooks/wait` | [`HookWait`] | [`Announcement`] |

mod connector;
mod overview;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::{connector::*, overview::*};
use crate::{Answer, Effort, Problem, Status, TaskId, TaskView, Timestamp, settings::BackendKind};

/// Raised only by a change that older clients cannot work with.
pub const API_VERSION: u32 = 1;
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Marks the connector endpoint's own 404, which tells it from a tunnel's.
pub const CONNECTOR_HEADER: &str = "x-handoff-connector";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DaemonInfo {
    pub pid: u32,
    pub port: u16,
    pub version: String,
    pub api: u32,
    pub started_at: Timestamp,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Stop {
    /// Another daemon is about to take over, so this one leaves the browser open and writes no
    /// stopped marker.
    pub replace: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DaemonStatus {
    pub daemon: DaemonInfo,
    #[serde(flatten)]
    pub queue: QueueStatus,
    pub connector: ConnectorStatus,
    #[serde(flatten)]
    pub settings: SettingsReport,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct QueueStatus {
    pub queued: u32,
    /// Sent or being sent, and not yet answered.
    pub running: u32,
    /// How many chats may work at once now; fewer than the setting after a throttle.
    pub workers: u32,
    /// What holds the whole queue back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked: Option<Problem>,
    #[serde(default)]
    pub pro: ProUsage,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub page_only: Vec<PageOnlyModel>,
}

/// A model whose questions skip the connector, because its last answer came only by the page.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PageOnlyModel {
    pub model: String,
    pub until: Timestamp,
}

/// Counts only Handoff's own messages: ChatGPT shows no count of the user's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProUsage {
    /// The Pro messages of the last 7 days.
    pub this_week: u32,
    /// `chat.pro_per_week`.
    pub per_week: Option<u32>,
}

impl std::fmt::Display for ProUsage {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} sent in the last 7 days", self.this_week)?;
        match self.per_week {
            Some(most) => write!(formatter, ", of at most {most}"),
            None => Ok(()),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SettingsReport {
    pub settings: Vec<SettingSource>,
    /// Why the present `config.toml` was not applied, or which settings need a restart.
    pub warnings: Vec<String>,
    /// For each of Handoff's own key variables that is set, enough of a digest to tell two keys apart.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub key_variables: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SettingSource {
    /// Such as `chat.workers`.
    pub key: String,
    pub value: String,
    /// `default`, `config.toml`, or the name of a variable or flag.
    pub source: String,
}

impl SettingSource {
    pub fn is_from_variable(&self) -> bool {
        !matches!(self.source.as_str(), "default" | "config.toml")
    }
}

/// A backend's report on whether it can send. It holds none of the text of ChatGPT's page.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Diagnosis {
    /// Why no message could be sent now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<Problem>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layout: Option<String>,
    /// A warning about something that may keep a task from working.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubt: Option<String>,
    /// The model and effort of a task that names neither, if the backend can tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selected: Option<crate::ModelChoice>,
    pub selectors: Vec<SelectorMatch>,
    pub outline: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SelectorMatch {
    pub name: String,
    pub selector: String,
    pub matches: u32,
    pub visible: u32,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Created {
    pub task: TaskView,
    /// An identical request was still open, and this is its task.
    pub existing: bool,
    /// What the user should know of work that may change files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ListQuery {
    /// Equal to [`Workspace::repository`](crate::Workspace::repository).
    pub repository: Option<String>,
    pub conversation: Option<String>,
    pub status: Option<Status>,
    /// Leave out what sessions post: turns, judges, briefs and workers' tasks.
    pub asked_only: bool,
    /// 20 unless given; at most 1,000.
    pub limit: Option<u32>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct WaitQuery {
    /// How long to wait for an outcome.
    pub wait_ms: u64,
    /// Also return as soon as [`TaskView::progress`] differs from this.
    pub seen: Option<String>,
    /// Include the answer and the changes, if there are any.
    pub answer: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Progress {
    pub task: TaskView,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<Answer>,
    /// Comes with the outcome of a task that could change files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<crate::changes::Changes>,
    /// The task with its follow-ups, retries and turns, and those that led to it, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub thread: Vec<ThreadEntry>,
}

/// The asker has fetched the outcome, so hooks need not announce it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Fetched {
    /// The outcome that the asker saw. It is ignored if the task has changed since.
    pub status: Status,
    /// How many addenda the asker saw.
    #[serde(default)]
    pub addenda: usize,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Removed {
    /// The turns, judges and workers' tasks that went with the task.
    pub parts: Vec<TaskId>,
    /// The paths of the backups that still hold it.
    pub backups: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Retry {
    pub manual: bool,
    /// Make the new task read-only even if the old one was not.
    #[serde(rename = "readOnly")]
    pub read_only: bool,
    /// This and the next two fields ask for a second opinion. An unset one keeps the old task's
    /// value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<Effort>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backend: Option<BackendKind>,
}

/// Asking for the text takes a queued task out of automatic sending, so that it cannot go twice.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PasteRequest {
    /// The prompt and files themselves, for a chat with no connector.
    pub whole: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Paste {
    pub task: TaskView,
    pub text: String,
    /// It is a later turn or message of a chat, and makes no sense in a new one.
    #[serde(default)]
    pub continues_chat: bool,
    /// The images and scans that the text cannot hold, which the user must attach.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attach_by_hand: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Bind {
    pub conversation: String,
    pub task_id: TaskId,
}

/// Returns when there is something to announce, nothing left to wait for, a newer waiter for the
/// same conversation, or no time left.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HookWait {
    pub conversation: String,
    pub wait_ms: u64,
    /// When this hook began. It stays the same over a reconnect, so an old hook never displaces a new one.
    pub since: Timestamp,
}

/// With no outcomes, the hook has nothing to say.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Announcement {
    /// Oldest first.
    pub outcomes: Vec<TaskView>,
    /// The conversation's tasks that are still open.
    pub open: Vec<TaskView>,
}
