//! Which chat a task goes to, and whether that chat is free.

use std::time::Duration;

use handoff_protocol::{TaskId, backend::ChatPlace, settings::BackendKind};
use handoff_settings::{ChatSettings, Reuse, Settings};

use crate::{
    Result,
    sending::ChatAssignment,
    store::{
        Db,
        chats::{self, ChatRow},
        tasks::{self, Task},
    },
};

impl From<ChatRow> for ChatAssignment {
    fn from(chat: ChatRow) -> Self {
        Self {
            pool: chat.pool,
            chat: Some(chat.id),
            place: chat.place,
            backend: chat.backend,
        }
    }
}

/// The chat that Handoff sent a task to, if any.
pub async fn stored_assignment(db: &mut Db, task: &Task) -> Result<ChatAssignment> {
    Ok(match task.chat {
        Some(chat) => chats::get(db, chat).await?.into(),
        None => ChatAssignment::in_new_chat(BackendKind::Manual),
    })
}

pub fn is_free<'a>(
    assignment: &ChatAssignment,
    mut taken: impl Iterator<Item = &'a (TaskId, ChatAssignment)>,
) -> bool {
    taken.all(|(_, other)| {
        (assignment.chat.is_none() || other.chat != assignment.chat)
            && (assignment.place.url.is_none() || other.place.url != assignment.place.url)
    })
}

/// Whether an assignment made under `then` is still valid under `now`. A change of pacing does not
/// count: the task would have to open a chat again, and a later task could overtake it.
pub fn is_still_valid(then: &Settings, now: &Settings) -> bool {
    let at_any_pace = |chat: &ChatSettings| ChatSettings {
        min_send_gap: Duration::ZERO,
        backoff: Vec::new(),
        ..chat.clone()
    };
    (&now.browser, &now.macos, &now.api) == (&then.browser, &then.macos, &then.api)
        && (now.chat == then.chat || at_any_pace(&now.chat) == at_any_pace(&then.chat))
}

pub struct Assigner<'a> {
    pub backend: BackendKind,
    pub settings: &'a ChatSettings,
    pub taken: Vec<&'a (TaskId, ChatAssignment)>,
}

impl Assigner<'_> {
    /// Chooses the task's chat, or gives `None` if that chat is in use.
    pub async fn assign(&self, db: &mut Db, task: &Task) -> Result<Option<ChatAssignment>> {
        let assignment = match (&task.header.follow_up_to, self.pool(task)) {
            (Some(parent), _) => match tasks::find(db, parent).await? {
                Some(parent) if self.is_at_work(&parent) => return Ok(None),
                Some(parent) if parent.chat.is_some() => stored_assignment(db, &parent).await?,
                _ => ChatAssignment::in_new_chat(self.backend),
            },
            (None, _) if let Some(url) = &task.header.in_chat => {
                let known = chats::at(db, self.backend, url).await?;
                let mut assignment =
                    known.map_or_else(|| self.assign_url(None), ChatAssignment::from);
                assignment.place.url.get_or_insert_with(|| url.clone());
                assignment
            }
            (None, Some(pool)) if self.pool_is_taken(&pool) => return Ok(None),
            (None, Some(pool)) => self.assign_in_pool(db, pool).await?,
            (None, None) => ChatAssignment::in_new_chat(self.backend),
        };
        Ok(is_free(&assignment, self.taken.iter().copied()).then_some(assignment))
    }

    fn is_at_work(&self, task: &Task) -> bool {
        task.state.status.is_open() && !task.manual && !task.session_owned
            || self.taken.iter().any(|(id, _)| *id == task.header.id)
    }

    fn pool(&self, task: &Task) -> Option<String> {
        // Reusing a chat saves approvals. An API asks for none, so there it would only cost tokens.
        let reuse = self.settings.reuse == Reuse::Workspace && self.backend.capabilities().chatgpt;
        let pool = (self.pinned()).or_else(|| reuse.then(|| task.header.workspace.root.clone()));
        // A session shares its chats with nobody.
        pool.filter(|_| task.header.part.is_none())
    }

    fn pinned(&self) -> Option<String> {
        (self.settings.worker_url.clone()).filter(|_| self.backend.capabilities().web_page)
    }

    fn assign_url(&self, url: Option<String>) -> ChatAssignment {
        ChatAssignment {
            place: ChatPlace { url, handle: None },
            ..ChatAssignment::in_new_chat(self.backend)
        }
    }

    fn pool_is_taken(&self, pool: &str) -> bool {
        self.taken.iter().any(|(_, assignment)| {
            assignment.backend == self.backend && assignment.pool.as_deref() == Some(pool)
        })
    }

    async fn assign_in_pool(&self, db: &mut Db, pool: String) -> Result<ChatAssignment> {
        let url = match chats::newest_in_pool(db, self.backend, &pool).await? {
            Some(chat)
                if !chat.retired
                    && chat.tasks < self.settings.max_tasks_per_chat
                    && chat.place.url.is_some() =>
            {
                return Ok(chat.into());
            }
            Some(_) => None,
            None => self.pinned(),
        };
        Ok(ChatAssignment {
            pool: Some(pool),
            ..self.assign_url(url)
        })
    }
}
