//! Which chat a task goes to, and whether that chat is free.

use handoff_protocol::{
    TaskId,
    backend::ChatPlace,
    settings::{ChatSettings, Reuse},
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
            by_hand: false,
        }
    }
}

/// The chat that a task was sent to, if any.
pub async fn former_seat(db: &mut Db, task: &Task) -> Result<Seat> {
    Ok(match task.chat {
        Some(chat) => chats::get(db, chat).await?.into(),
        None => Seat {
            by_hand: task.manual,
            ..Seat::default()
        },
    })
}

pub fn is_free<'a>(seat: &Seat, mut taken: impl Iterator<Item = &'a (TaskId, Seat)>) -> bool {
    seat.chat.is_none() || taken.all(|(_, other)| other.chat != seat.chat)
}

pub struct Seating<'a> {
    pub settings: &'a ChatSettings,
    pub taken: Vec<&'a (TaskId, Seat)>,
}

impl Seating<'_> {
    /// `None`: its chat is in use.
    pub async fn seat_for(&self, db: &mut Db, task: &Task) -> Result<Option<Seat>> {
        let seat = match (&task.header.follow_up_to, self.pool(task)) {
            (Some(parent), _) => match tasks::find(db, parent).await? {
                Some(parent) if self.is_at_work(&parent) => return Ok(None),
                Some(parent) => former_seat(db, &parent).await?,
                None => Seat::default(),
            },
            (None, Some(pool)) if self.pool_is_taken(&pool) => return Ok(None),
            (None, Some(pool)) => self.seat_in_pool(db, pool).await?,
            (None, None) => Seat::default(),
        };
        Ok(is_free(&seat, self.taken.iter().copied()).then_some(seat))
    }

    fn is_at_work(&self, task: &Task) -> bool {
        task.state.status.is_open() && !task.manual
            || self.taken.iter().any(|(id, _)| *id == task.header.id)
    }

    fn pool(&self, task: &Task) -> Option<String> {
        match (&self.settings.worker_url, self.settings.reuse) {
            (Some(url), _) => Some(url.clone()),
            (None, Reuse::Workspace) => Some(task.header.workspace.root.clone()),
            (None, Reuse::Never) => None,
        }
    }

    fn pool_is_taken(&self, pool: &str) -> bool {
        self.taken
            .iter()
            .any(|(_, seat)| seat.pool.as_deref() == Some(pool))
    }

    async fn seat_in_pool(&self, db: &mut Db, pool: String) -> Result<Seat> {
        let url = match chats::newest_in_pool(db, &pool).await? {
            Some(chat)
                if !chat.retired
                    && chat.tasks < self.settings.max_tasks_per_chat
                    && chat.place.url.is_some() =>
            {
                return Ok(chat.into());
            }
            Some(_) => None,
            None => self.settings.worker_url.clone(),
        };
        Ok(Seat {
            pool: Some(pool),
            chat: None,
            place: ChatPlace { url, handle: None },
            by_hand: false,
        })
    }
}
