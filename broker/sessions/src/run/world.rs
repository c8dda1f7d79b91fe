//! A run's inputs and outputs: facts about its tasks, orders for the queue, and effects to store.

use std::{collections::HashMap, sync::Arc};

use handoff_protocol::{
    ModelChoice, Problem, SessionId, TaskId, Timestamp, sessions::EntryKind, settings::BackendKind,
};
use handoff_secrets::KnownSecrets;
use handoff_settings::Settings;
use serde::{Deserialize, Serialize};

use crate::store::{entries, sessions};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Order {
    Post(Post),
    Cancel(TaskId),
    /// Makes the task session-owned. Stored runs have it under the name `Carry`.
    #[serde(rename = "Carry")]
    HandToSession(TaskId),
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
    /// The task whose files and context this task also gets.
    pub files_of: Option<TaskId>,
}

/// One part of a prompt or result. Long texts are stored as references and resolved when the order
/// is executed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Piece {
    Text(String),
    QuestionOf(TaskId),
    AnswerTo(TaskId),
    /// A brief built from the session's record.
    Record,
    /// The chat's rights, with warnings about its folders.
    Rights,
    /// The files that this job has changed.
    ChangesOf(TaskId),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Where {
    FreshChat,
    /// The current chat. If Handoff cannot send to it, the task is announced in a tool result.
    SameChat {
        after: Option<TaskId>,
        url: Option<String>,
    },
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Progress {
    #[default]
    Queued,
    /// The message was sent, or may have been.
    Sent,
    Fetched,
    Answered(String),
    Failed(Problem),
    Withdrawn,
}

/// A task's state in the queue, as a run sees it.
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

/// A side effect of saving a run. All but `EndCommands` and `ReadMessages` happen in the same
/// transaction.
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

/// The context of one decision: everything that a run may read, and the effects that it produces.
pub struct Context {
    pub time: Timestamp,
    /// When this daemon started.
    pub daemon: Timestamp,
    pub session: SessionId,
    pub settings: Arc<Settings>,
    pub secrets: KnownSecrets,
    /// The state of each awaited task. A missing task has only just been posted, and counts as
    /// queued.
    pub facts: HashMap<TaskId, Fact>,
    pub tokens: HashMap<SessionId, u64>,
    pub others_have_workers: bool,
    /// Only one chat can work at a time, so no worker starts until the prime's turn has ended.
    pub runs_one_chat: bool,
    pub effects: Vec<Effect>,
}

impl Context {
    pub(super) fn fact(&self, task: &TaskId) -> Fact {
        self.facts.get(task).cloned().unwrap_or_default()
    }

    pub(super) fn tokens_of(&self, session: &SessionId) -> u64 {
        self.tokens.get(session).copied().unwrap_or(0)
    }

    pub(super) fn log(&mut self, kind: EntryKind, text: impl Into<String>) {
        self.effects.push(Effect::Log(entries::New::text(
            &self.secrets,
            &self.session,
            kind,
            text,
        )));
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
