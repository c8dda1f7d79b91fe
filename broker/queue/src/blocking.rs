//! Keeps tasks out of a chat that the user has blocked. The block itself belongs to the chat's session.

use handoff_protocol::{NewTask, Reason, TaskId};

use crate::{
    Queue, Result,
    lifecycle::Event,
    store::{chats, routes, tasks},
};

impl Queue {
    /// The earlier tasks of the chat that `task` would continue, latest first.
    pub async fn predecessors(&self, task: &NewTask) -> Result<Vec<TaskId>> {
        let backend = task.backend.unwrap_or(self.settings().chat.backend);
        let mut db = self.store.read().await?;
        let chat = match (&task.follow_up_to, &task.chat) {
            (Some(id), _) => tasks::find(&mut db, id).await?.and_then(|task| task.chat),
            (_, Some(url)) => chats::at(&mut db, backend, url).await?.map(|chat| chat.id),
            _ => None,
        };
        Ok(match chat {
            Some(chat) => chats::tasks_in(&mut db, chat).await?,
            None => task.follow_up_to.iter().cloned().collect(),
        })
    }

    /// Fails the unsent tasks that wait for the chats of `earlier`, and takes those chats out of their pools.
    pub async fn close_chats_of(&self, earlier: Vec<TaskId>) -> Result<()> {
        self.write(move |write| {
            Box::pin(async move {
                for id in &earlier {
                    let Some(task) = tasks::find(&mut write.db, id).await? else {
                        continue;
                    };
                    if let Some(chat) = task.chat {
                        chats::retire(&mut write.db, chat).await?;
                    }
                    let url = task.chat_url.as_deref();
                    for waiting in routes::waiting_for_chat(&mut write.db, id, url).await? {
                        let mut waiting = write.task(&waiting).await?;
                        let blocked = Event::Fail(Reason::ChatBlocked.into());
                        write.apply(&mut waiting, &blocked).await?;
                    }
                }
                Ok(())
            })
        })
        .await
    }
}
