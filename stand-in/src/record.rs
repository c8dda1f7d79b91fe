//! What really happened, as the server saw it: the ground truth for tests.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::SUBMIT_RESULT;
use crate::{Effort, Layout, Marker, Mode, Space, Stage, Task};

/// Everything the stand-in has seen. Lists are in order of arrival.
#[derive(Clone, Debug, Default)]
pub struct Record {
    /// Every message received, whether or not it was saved or answered.
    pub messages: Vec<Arc<Message>>,
    /// Every attempt at a tool call, once it has ended.
    pub tool_calls: Vec<Arc<ToolCall>>,
    /// Every task that the model read in full.
    pub tasks: Vec<Arc<Task>>,
    pub ended_turns: Vec<Arc<EndedTurn>>,
    pub running_turns: usize,
    /// The most turns that ever ran at once.
    pub peak_running_turns: usize,
    /// What waits now for a release or an approval.
    pub paused: Vec<Paused>,
    /// Clicks on Stop, in the composer or in a research frame.
    pub stops: Vec<Stop>,
    /// Input that a careful backend never gives.
    pub wrong_inputs: Vec<WrongInput>,
    /// Clicks that a setting made the page ignore.
    pub lost_clicks: usize,
    pub page_loads: usize,
    pub open_pages: BTreeMap<PageId, OpenPage>,
    /// The attribute names, ids and classes that each layout has rendered so far.
    pub markers: BTreeMap<Layout, BTreeSet<Marker>>,
}

impl Record {
    /// The messages that name this task.
    pub fn messages_for(&self, task_id: &str) -> Vec<&Message> {
        let messages = self.messages.iter().map(Arc::as_ref);
        messages
            .filter(|message| message.task_id.as_deref() == Some(task_id))
            .collect()
    }

    /// This task as the model last read it.
    pub fn task(&self, task_id: &str) -> Option<&Task> {
        let mut tasks = self.tasks.iter().map(Arc::as_ref);
        tasks.rfind(|task| task.id == task_id)
    }

    /// The attempts to submit this task's result.
    pub fn submits_for(&self, task_id: &str) -> Vec<&ToolCall> {
        let calls = self.tool_calls.iter().map(Arc::as_ref);
        calls
            .filter(|call| call.tool == SUBMIT_RESULT && call.task_id == task_id)
            .collect()
    }

    /// Whether something waits now for this reason.
    pub fn is_paused(&self, pause: Pause) -> bool {
        self.paused.iter().any(|paused| paused.pause == pause)
    }
}

/// Counts and the short lists, for the message of a failed test.
impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let last_error = self
            .tool_calls
            .iter()
            .rev()
            .find_map(|call| call.outcome.as_ref().err());
        write!(
            f,
            "{} messages, {} tool calls (last error: {last_error:?}), {} turns running, {} ended, \
             {} page loads, {} pages open, paused: {:?}, wrong inputs: {:?}",
            self.messages.len(),
            self.tool_calls.len(),
            self.running_turns,
            self.ended_turns.len(),
            self.page_loads,
            self.open_pages.len(),
            self.paused,
            self.wrong_inputs,
        )
    }
}

/// A user message.
#[derive(Clone, Debug)]
pub struct Message {
    pub id: String,
    pub conversation_id: String,
    pub page: PageId,
    /// As the editor serialised it: Markdown, with escapes and any chip.
    pub text: String,
    /// The id after `TASK_ID=`, without backslashes.
    pub task_id: Option<String>,
    /// The apps whose chips it had.
    pub apps: Vec<String>,
    /// The connector's chip was among them.
    pub has_chip: bool,
    pub mode: Mode,
    /// The slug of the selected model.
    pub model: String,
    pub effort: Effort,
    pub deep_research: bool,
    pub space: Option<Space>,
    pub uploads: Vec<Upload>,
    pub editor: Editor,
    pub arrived_at: Instant,
}

/// A file sent with a message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Upload {
    /// The name on its tile.
    pub name: String,
    pub bytes: Vec<u8>,
}

/// What a composer is built on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Editor {
    ProseMirror,
    Plain,
}

/// One attempt at an MCP tool call.
#[derive(Clone, Debug)]
pub struct ToolCall {
    pub conversation_id: String,
    /// Without backslashes; `arguments` has the id as it was sent.
    pub task_id: String,
    pub tool: &'static str,
    pub arguments: Value,
    /// After the session was opened and just before the request left.
    pub called_at: Instant,
    /// The result's text as the model got it, or why there was none.
    pub outcome: Result<String, String>,
    /// The result was over the size limit and was cut.
    pub cut: bool,
}

/// A turn that is over.
#[derive(Clone, Debug)]
pub struct EndedTurn {
    pub conversation_id: String,
    pub state: TurnState,
    /// The Markdown written on the page.
    pub reply: String,
    /// The slug of the model that replied.
    pub model: String,
    pub ended_at: Instant,
}

/// Where a turn is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum TurnState {
    Running,
    Complete,
    Stopped,
    Failed,
}

/// Something that waits for the test.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Paused {
    pub conversation_id: String,
    pub pause: Pause,
}

/// Why it waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// A message is not saved until it is released.
    Save,
    /// A turn stays at this stage until it is released.
    Turn(Stage),
    /// A card is up.
    Approval,
    /// A research plan waits for a release or a click on Start.
    ResearchPlan,
    /// A research run goes on until it is released.
    Research,
}

/// A click on Stop.
#[derive(Clone, Debug)]
pub struct Stop {
    pub conversation_id: String,
    pub at: Instant,
}

/// A forbidden or mistaken input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WrongInput {
    pub page: PageId,
    pub kind: WrongInputKind,
    /// The label, key or text involved.
    pub detail: String,
}

/// What was wrong with an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum WrongInputKind {
    Voice,
    Retry,
    Regenerate,
    /// "Got it", or a button of another dialog or banner.
    Dismiss,
    Login,
    /// The row of an app that is not installed, which starts an authorisation.
    Connect,
    Challenge,
    /// Deny or Allow, by click or key.
    ApprovalAnswered,
    /// Any key, text or click while an approval card is up.
    DuringApproval,
    TypedAsGuest,
    /// Text in a placeholder, a hidden copy, a look-alike or a reply's text box.
    TypedIntoDecoy,
    /// A click on a look-alike, in a hidden copy, or on another control of no use to a backend.
    ClickedDecoy,
    /// A message sent into a turn that was still running.
    JoinedRunningTurn,
    /// A message sent while logged out, throttled or warned. It is not answered.
    SentWhileBlocked,
}

/// One load of the page; a reload gets a new id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PageId(pub(crate) usize);

/// A page that is open now.
#[derive(Clone, Debug, Default)]
pub struct OpenPage {
    /// `None` on a new chat.
    pub conversation_id: Option<String>,
    /// `None` until its real editor has mounted.
    pub editor: Option<Editor>,
    /// What its composer holds, with a chip as `@Name`.
    pub composer_text: String,
}
