//! What a run is told of the queue, and what it asks of it.

use std::{collections::HashMap, sync::Arc};

use handoff_protocol::{
    ModelChoice, Problem, SessionId, TaskId, Timestamp,
    sessions::EntryKind,
    settings::{BackendKind, Settings},
};
use serde::{Deserialize, Serialize};

use crate::store::{entries, sessions};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Order {
    Post(Post),
    Cancel(TaskId),
    Carry(TaskId),
    Reopen(TaskId),
    Conclude {
        job: TaskId,
        outcome: std::result::Result<Vec<Piece>, Problem>,
        last_step: Option<TaskId>,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Post {
    pub task: TaskId,
    pub title: String,
    pub prompt: Vec<Piece>,
    pub place: Where,
    pub for_worker: bool,
    pub choice: ModelChoice,
    pub backend: Option<BackendKind>,
    /// The task whose files and context it has too.
    pub files_of: Option<TaskId>,
}

/// Long texts are named, not copied.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Piece {
    Text(String),
    QuestionOf(TaskId),
    AnswerTo(TaskId),
    /// The brief that the record gives.
    Record,
    /// What the chat may do, and what to take care of in its folders.
    Rights,
    /// The files that this job has changed.
    ChangesOf(TaskId),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Where {
    FreshChat,
    /// With no way to reach it, the chat is told in a tool result.
    SameChat {
        after: Option<TaskId>,
        url: Option<String>,
    },
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Progress {
    #[default]
    Queued,
    /// Or perhaps sent.
    Sent,
    Fetched,
    Answered(String),
    Failed(Problem),
    Withdrawn,
}

/// What the queue says of a task.
#[derive(Debug, Clone, Default)]
pub struct Fact {
    pub progress: Progress,
    pub obstacle: Option<Problem>,
    pub has_chat: bool,
    pub was_fetched: bool,
    pub is_pro: bool,
}

impl From<Progress> for Fact {
    fn from(progress: Progress) -> Self {
        Self {
            progress,
            ..Self::default()
        }
    }
}

/// What happens along with saving a run: in its transaction, but for the last two.
#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    Log(entries::New),
    Begin(sessions::New),
    Own {
        task: TaskId,
        session: SessionId,
        posted: bool,
    },
    Bind {
        key: String,
        session: SessionId,
        retired: bool,
    },
    RetireChats,
    EndCommands(SessionId),
    ReadMessages,
}

/// All that a run knows of the world, and what it wants done there.
pub struct Now {
    pub time: Timestamp,
    /// When this daemon started.
    pub daemon: Timestamp,
    pub session: SessionId,
    pub settings: Arc<Settings>,
    /// A task that is not here has only just been posted.
    pub facts: HashMap<TaskId, Fact>,
    pub tokens: HashMap<SessionId, u64>,
    pub others_have_workers: bool,
    /// No worker can start until the prime's turn has ended.
    pub has_one_seat: bool,
    pub effects: Vec<Effect>,
}

impl Now {
    pub(super) fn fact(&self, task: &TaskId) -> Fact {
        self.facts.get(task).cloned().unwrap_or_default()
    }

    pub(super) fn tokens_of(&self, session: &SessionId) -> u64 {
        self.tokens.get(session).copied().unwrap_or(0)
    }

    pub(super) fn log(&mut self, kind: EntryKind, text: impl Into<String>) {
        self.effects
            .push(Effect::Log(entries::New::text(&self.session, kind, text)));
    }

    pub(super) fn event(&mut self, text: impl Into<String>) {
        self.log(EntryKind::Event, text);
    }
}

impl Post {
    pub(super) fn new(title: impl Into<String>, prompt: Vec<Piece>, place: Where) -> Self {
        Self {
            task: TaskId::generate(),
            title: title.into(),
            prompt,
            place,
            for_worker: false,
            choice: ModelChoice::default(),
            backend: None,
            files_of: None,
        }
    }
}
