//! Removing a task, with its parts and what its backend has stored of them.

use handoff_protocol::{Error, TaskId, Timestamp, api::Removed};
use handoff_settings::Kept;

use crate::{
    Queue, Result,
    store::{
        self, Db, backup, bindings, chats, removal, search,
        tasks::{self, Task},
    },
};

/// What a removal would take.
#[derive(Debug, Clone)]
pub struct Removal {
    /// The task, and then its parts.
    pub tasks: Vec<TaskId>,
    pub finished_at: Timestamp,
}

fn check_ended(task: &Task) -> Result<Timestamp> {
    let (id, status) = (&task.header.id, task.state.status);
    task.state.finished_at.ok_or_else(|| {
        Error::conflict(format!(
            "{id} is still {status}. Run `handoff cancel {id}` first."
        ))
    })
}

/// A follow-up that is still queued needs the chat that a removal would take.
async fn check_follow_ups(db: &mut Db, removal: &Removal) -> store::Result<()> {
    let id = &removal.tasks[0];
    for task in &removal.tasks {
        if let Some(other) = removal::open_follow_up(db, task, id).await? {
            let message = format!(
                "{other} follows up {id}, and has not ended. Wait for it, or run `handoff cancel {other}` first."
            );
            return Err(Error::conflict(message).into());
        }
    }
    Ok(())
}

impl Queue {
    /// Fails unless the task may be removed.
    pub async fn removal(&self, id: &TaskId) -> Result<Removal> {
        let task = self.stored(id).await?;
        let finished_at = check_ended(&task)?;
        let mut db = self.store.read().await?;
        if let Some(parent) = &task.part_of
            && (tasks::find(&mut db, parent).await?)
                .is_some_and(|parent| parent.state.status.is_open())
        {
            return Err(Error::conflict(format!(
                "{id} is part of {parent}, which is still at work. Run `handoff cancel {parent}` first."
            )));
        }
        let tasks = [vec![id.clone()], removal::parts_of(&mut db, id).await?].concat();
        let removal = Removal { tasks, finished_at };
        check_follow_ups(&mut db, &removal).await?;
        Ok(removal)
    }

    pub async fn remove(&self, id: &TaskId) -> Result<Removed> {
        let mut removed = self.remove_all(&[self.removal(id).await?]).await?;
        Ok(removed.pop().unwrap_or_default())
    }

    /// The rows go last, so that a removal that was cut short can be repeated.
    pub async fn remove_all(&self, removals: &[Removal]) -> Result<Vec<Removed>> {
        let named = removals.to_vec();
        let all = Vec::from_iter(removals.iter().flat_map(|removal| removal.tasks.clone()));
        for task in &all {
            self.remove_from_backend(task, &all).await?;
        }
        self.write(move |write| {
            Box::pin(async move {
                for removal in &named {
                    check_ended(&write.task(&removal.tasks[0]).await?)?;
                    check_follow_ups(&mut write.db, removal).await?;
                }
                for id in all.iter().rev() {
                    // A part may also have been named by itself.
                    let Some(task) = tasks::find(&mut write.db, id).await? else {
                        continue;
                    };
                    let conversations = bindings::conversations(&mut write.db, id).await?;
                    write.touch_conversations(conversations);
                    write.touch(id);
                    removal::delete(&mut write.db, &task).await?;
                }
                search::erase_outdated(&mut write.db).await?;
                removal::delete_unused_blobs(&mut write.db).await
            })
        })
        .await?;
        self.store.compact().await?;
        let (folder, mut removed) = (self.deps.home.path(Kept::Backups), Vec::new());
        for Removal { tasks, .. } in removals {
            removed.push(Removed {
                parts: tasks[1..].to_vec(),
                backups: backup::holding(&folder, &tasks[0]).await,
            });
        }
        Ok(removed)
    }

    async fn remove_from_backend(&self, id: &TaskId, all: &[TaskId]) -> Result<()> {
        let mut db = self.store.read().await?;
        let Some(chat) = tasks::get(&mut db, id).await?.chat else {
            return Ok(());
        };
        let is_shared = chats::has_other_tasks(&mut db, chat, all).await?;
        let chat = chats::get(&mut db, chat).await?;
        drop(db);
        // If the turn ended before the chat got a URL, its handle identifies it.
        if let (Ok(backend), Some(url)) = (
            self.backend(chat.backend),
            chat.place.url.or(chat.place.handle),
        ) {
            match is_shared {
                true => backend.forget_task(&url, id).await,
                false => backend.forget(&url).await,
            }
        }
        Ok(())
    }

    pub async fn was_removed(&self, id: &TaskId) -> Result<bool> {
        Ok(removal::was_removed(&mut *self.store.read().await?, id).await?)
    }
}
