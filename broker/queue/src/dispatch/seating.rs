//! Which chat a task goes to, and whether that chat is free.

use std::time::Duration;

use handoff_protocol::{
    TaskId,
    backend::ChatPlace,
    settings::{BackendKind, ChatSettings, Reuse, Settings},
};

use crate::{
    Result,
    sending::Seat,
    store::{Db, chats, chats::ChatRow, tasks, tasks::Task},
};

impl From<ChatRow> for Seat {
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
pub async fn former_seat(db: &mut Db, task: &Task) -> Result<Seat> {
    Ok(match task.chat {
        Some(chat) => chats::get(db, chat).await?.into(),
        None => Seat::in_new_chat(BackendKind::Manual),
    })
}

pub fn is_free<'a>(seat: &Seat, mut taken: impl Iterator<Item = &'a (TaskId, Seat)>) -> bool {
    taken.all(|(_, other)| {
        (seat.chat.is_none() || other.chat != seat.chat)
            && (seat.place.url.is_none() || other.place.url != seat.place.url)
    })
}

/// Whether a seat that was given under `then` stands under `now`. A change of pace is no reason to
/// give it up: the task would have to open a chat again, and a later one could overtake it.
pub fn still_holds(then: &Settings, now: &Settings) -> bool {
    let at_any_pace = |chat: &ChatSettings| ChatSettings {
        min_send_gap: Duration::ZERO,
        backoff: Vec::new(),
        ..chat.clone()
    };
    (&now.browser, &now.macos, &now.api) == (&then.browser, &then.macos, &then.api)
        && (now.chat == then.chat || at_any_pace(&now.chat) == at_any_pace(&then.chat))
}

pub struct Seating<'a> {
    pub backend: BackendKind,
    pub settings: &'a ChatSettings,
    pub taken: Vec<&'a (TaskId, Seat)>,
}

impl Seating<'_> {
    /// `None`: its chat is in use.
    pub async fn seat_for(&self, db: &mut Db, task: &Task) -> Result<Option<Seat>> {
        let seat = match (&task.header.follow_up_to, self.pool(task)) {
            (Some(parent), _) => match tasks::find(db, parent).await? {
                Some(parent) if self.is_at_work(&parent) => return Ok(None),
                Some(parent) if parent.chat.is_some() => former_seat(db, &parent).await?,
                _ => Seat::in_new_chat(self.backend),
            },
            (None, _) if let Some(url) = &task.header.in_chat => {
                let known = chats::at(db, self.backend, url).await?;
                let mut seat = known.map_or_else(|| self.seat_at(None), Seat::from);
                seat.place.url.get_or_insert_with(|| url.clone());
                seat
            }
            (None, Some(pool)) if self.pool_is_taken(&pool) => return Ok(None),
            (None, Some(pool)) => self.seat_in_pool(db, pool).await?,
            (None, None) => Seat::in_new_chat(self.backend),
        };
        Ok(is_free(&seat, self.taken.iter().copied()).then_some(seat))
    }

    fn is_at_work(&self, task: &Task) -> bool {
        task.state.status.is_open() && !task.manual && !task.carried
            || self.taken.iter().any(|(id, _)| *id == task.header.id)
    }

    fn pool(&self, task: &Task) -> Option<String> {
        // Reuse spares approvals, which an API does not ask for; there it would only cost tokens.
        let reuse = self.settings.reuse == Reuse::Workspace && self.backend.capabilities().chatgpt;
        let pool = (self.pinned()).or_else(|| reuse.then(|| task.header.workspace.root.clone()));
        // A session shares its chats with nobody.
        pool.filter(|_| task.header.part.is_none())
    }

    fn pinned(&self) -> Option<String> {
        (self.settings.worker_url.clone()).filter(|_| self.backend.capabilities().web_page)
    }

    fn seat_at(&self, url: Option<String>) -> Seat {
        Seat {
            place: ChatPlace { url, handle: None },
            ..Seat::in_new_chat(self.backend)
        }
    }

    fn pool_is_taken(&self, pool: &str) -> bool {
        self.taken
            .iter()
            .any(|(_, seat)| seat.backend == self.backend && seat.pool.as_deref() == Some(pool))
    }

    async fn seat_in_pool(&self, db: &mut Db, pool: String) -> Result<Seat> {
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
        Ok(Seat {
            pool: Some(pool),
            ..self.seat_at(url)
        })
    }
}
