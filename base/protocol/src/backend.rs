//! The traits that a backend implements, and the types that it exchanges with the queue.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tokio::{sync::watch, time::Instant};

use crate::{
    Media, ModelChoice, Problem, Reason, TaskId, Usage,
    api::Diagnosis,
    settings::{BackendKind, Capabilities},
    tools::ToolHost,
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChatSummary {
    pub title: String,
    /// The address to put in [`ChatPlace::url`] to open this chat.
    pub url: String,
}

/// The prefix of the address of a chat in the desktop app.
pub const APP_SCHEME: &str = "chatgpt-app://";

/// Newest first.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChatList {
    pub chats: Vec<ChatSummary>,
    /// The list may be incomplete.
    pub partial: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Speaker {
    User,
    Assistant,
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChatMessage {
    pub speaker: Speaker,
    /// Markdown.
    pub text: String,
}

/// Oldest first.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transcript {
    pub messages: Vec<ChatMessage>,
    /// Messages may be missing, or the last one unfinished.
    pub partial: bool,
}

/// Identifies a chat by its title or address.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ChatQuery {
    /// If unset, the backend that `chat` is an address of, or else `chat.backend`.
    pub backend: Option<BackendKind>,
    /// Its title, a part of that, or its address. A list ignores it.
    pub chat: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FoundChat {
    pub backend: BackendKind,
    #[serde(flatten)]
    pub summary: ChatSummary,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ReadChat {
    #[serde(flatten)]
    pub chat: FoundChat,
    #[serde(flatten)]
    pub transcript: Transcript,
}

/// How to find a chat again. With neither field, it is a new chat.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ChatPlace {
    /// The saved conversation. Never a provisional address.
    pub url: Option<String>,
    /// The backend's own name for the open chat, such as a tab's id. It outlives the daemon.
    pub handle: Option<String>,
}

/// A message before it is sent.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Draft {
    /// The message's first line. The backend also uses it to recognise the message in the chat.
    pub line: String,
    pub mention: Option<String>,
    /// When ChatGPT first listed the tools at the connector's present address. A page that was
    /// loaded before then may offer an app that has been removed.
    pub app_added_at: Option<Instant>,
    pub choice: ModelChoice,
    /// The whole task. It is put after the line, or is uploaded if it is long.
    pub document: Option<Document>,
    /// Only of the types that the backend's [`Capabilities`] allow.
    pub uploads: Vec<Upload>,
}

/// An image or a PDF that goes with a message.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Upload {
    /// A plain file name that no other upload of the message has, with its type's extension.
    pub name: String,
    pub media: Media,
    /// A PDF's text, for a model that turns out to refuse the file. Empty for an image or a scan.
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Document {
    pub name: String,
    pub text: String,
}

/// A prepared message. It is stored before the send, and recovery after a crash relies on it alone.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Intent {
    /// A unique id for this attempt to send.
    pub token: String,
    pub line: String,
    /// The saved conversation that it goes to, if any.
    pub url: Option<String>,
    /// The ids of the chat's latest turns before the send, oldest first.
    pub earlier_turns: Vec<String>,
    /// The model and effort that were selected, as read back from the backend.
    pub selected: ModelChoice,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Delivery {
    /// The message shows in the chat.
    Sent,
    /// There is proof that nothing was sent: no click got through, or the reloaded chat still ends
    /// where it did.
    NotSent(Problem),
    Unknown,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Readiness {
    #[default]
    Loading,
    Ready,
    Blocked(Problem),
    /// The tab or the browser has closed, so this `Chat` can no longer be used.
    Gone,
}

/// The turn that the followed message began.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum TurnState {
    #[default]
    Unseen,
    Running,
    /// The page shows neither that the turn is running nor that it has ended.
    Silent,
    /// The page lost the stream; the work may go on.
    Interrupted,
    /// The page marks it finished. `size` changes if the reply still grows.
    Ended {
        size: u64,
        notice: Option<Reason>,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Observation {
    pub place: ChatPlace,
    pub readiness: Readiness,
    /// The followed message shows in the chat.
    pub receipt: bool,
    pub turn: TurnState,
    /// The name that the model picker shows.
    pub picked_model: Option<String>,
    pub reply_model: Option<String>,
    pub downgraded: bool,
    pub usage: Option<Usage>,
    /// For [`crate::AnsweredBy::warnings`].
    pub warnings: Vec<String>,
}

impl Observation {
    pub fn blocked_by(&self) -> Option<Reason> {
        match &self.readiness {
            Readiness::Blocked(problem) => Some(problem.reason),
            _ => None,
        }
    }
}

#[async_trait]
pub trait Backend: Send + Sync + 'static {
    fn kind(&self) -> BackendKind;

    fn capabilities(&self) -> Capabilities {
        self.kind().capabilities()
    }

    /// Fails if the backend can never work on this machine.
    fn check_system(&self) -> Result<(), Problem> {
        Ok(())
    }

    /// Gives the connector's tools to a backend that runs the model itself. This comes after its
    /// construction, because the tools need the queue and the queue needs its backends.
    fn offer_tools(&self, _tools: Arc<dyn ToolHost>) {}

    /// Called once when the daemon starts, possibly after other methods. `in_use` lists the chats
    /// that the last daemon left working. Any other chat that it left open may be closed.
    async fn start(&self, in_use: Vec<ChatPlace>);

    /// Opens a chat to send a message in.
    async fn open(&self, place: &ChatPlace) -> Result<Arc<dyn Chat>, Problem>;

    /// Finds a chat as it was left, to watch it. Returns `None` if the chat was never saved and is
    /// gone.
    async fn reattach(&self, place: &ChatPlace) -> Result<Option<Arc<dyn Chat>>, Problem>;

    async fn list_chats(&self) -> Result<ChatList, Problem>;

    /// Reads a chat without sending anything or disturbing a running turn.
    async fn read_chat(&self, url: &str) -> Result<Transcript, Problem>;

    /// Deletes what the backend has stored of a chat that no task needs any more.
    async fn forget(&self, _url: &str) {}

    /// Deletes what the backend has stored of a removed task whose chat has other tasks.
    async fn forget_task(&self, _url: &str, _task: &TaskId) {}

    /// Shows the chat to the user, or any blocked chat if there is no handle. Returns whether one
    /// was shown.
    async fn bring_forward(&self, _place: &ChatPlace) -> bool {
        false
    }

    async fn diagnose(&self) -> Diagnosis;

    /// Closes all but the chats that are still `in_use`, which the next daemon will want.
    async fn shut_down(&self, in_use: Vec<ChatPlace>);
}

/// One open chat. The backend must put a deadline on every call.
#[async_trait]
pub trait Chat: Send + Sync {
    fn observe(&self) -> watch::Receiver<Observation>;

    /// Writes the message without sending it. It is safe to call this again.
    async fn prepare(&self, draft: &Draft) -> Result<Intent, Problem>;

    /// Sends the prepared message, and starts to `follow` it. It is called at most once for an
    /// intent.
    async fn commit(&self, intent: &Intent) -> Delivery;

    /// Removes the prepared message without sending it, and restores the user's own model and
    /// effort.
    async fn abandon(&self) {}

    /// Starts reporting this message and its turn through `observe`.
    async fn follow(&self, intent: &Intent);

    /// Finds out what became of the followed message, which may have been committed. Never sends.
    async fn verify(&self, intent: &Intent) -> Delivery;

    /// Loads the chat again, unless a person is using it or an approval is awaited.
    async fn refresh(&self);

    /// Stops the followed turn if it is running, and no other.
    async fn stop(&self);

    /// The followed turn's reply, as Markdown.
    async fn read_reply(&self) -> Result<String, Problem>;

    /// Releases the chat, and clears any message that was prepared but not sent.
    async fn close(&self);
}
