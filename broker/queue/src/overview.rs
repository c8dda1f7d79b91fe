//! What a person looks at: what is going on, figures per day, a task's files and its tab.

use std::time::Duration;

use handoff_protocol::{
    Error, ErrorCode, FileId, Media, Reason, TaskId, TaskView,
    api::{Activity, Day, DayQuery, Dismiss, FileText},
    backend::ChatPlace,
};

use crate::{
    Queue, Result,
    obstacle::needs_person,
    store::{Db, chats, failures, files, overview, tasks},
};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_SHOWN: u32 = 50;
const MAX_FAILURES: u32 = 5;
const FILE_BYTES: u32 = 256 * 1024;

impl Queue {
    pub async fn activity(&self) -> Result<Activity> {
        let mut db = self.store.read().await?;
        let now = self.now();
        let open = overview::open(&mut db, MAX_SHOWN).await?;
        let open = self.views(&mut db, open).await?;
        let failed = failures::list(&mut db, MAX_FAILURES).await?;
        let is_stuck = |task: &&TaskView| {
            let reason = task.problem.as_ref().map(|problem| problem.reason);
            reason.is_some_and(|reason| needs_person(reason) || reason == Reason::AccountWarning)
        };
        let mut need_user: Vec<_> = open.iter().filter(is_stuck).cloned().collect();
        need_user.extend(self.views(&mut db, failed).await?);
        let paused_until = Some(self.account.borrow().throttled_until).filter(|end| *end > now);
        Ok(Activity {
            need_user,
            failures: failures::count(&mut db).await?,
            open,
            paused_until,
        })
    }

    /// Takes failed tasks out of [`Activity::need_user`].
    pub async fn dismiss(&self, which: Dismiss) -> Result<()> {
        self.write(move |write| {
            Box::pin(async move {
                let dismissed = match which {
                    Dismiss::Task(id) => {
                        failures::dismiss(&mut write.db, &id).await?;
                        vec![id]
                    }
                    Dismiss::Until(time) => failures::dismiss_until(&mut write.db, time).await?,
                };
                for id in &dismissed {
                    write.touch(id);
                }
                Ok(())
            })
        })
        .await
    }

    /// The open tasks that have left the queue, oldest first.
    pub async fn running_tasks(&self) -> Result<Vec<TaskId>> {
        Ok(overview::running(&mut *self.store.read().await?).await?)
    }

    pub async fn days(&self, query: &DayQuery) -> Result<Vec<Day>> {
        let mut db = self.store.read().await?;
        let mut days = Vec::new();
        for number in 0..query.days.min(366) {
            let start = query.from.after(DAY * number);
            days.push(overview::day(&mut db, start, start.after(DAY)).await?);
        }
        Ok(days)
    }

    /// Unlike ChatGPT's read of a file, this says nothing about the task's delivery.
    pub async fn file_text(&self, id: &TaskId, file: &FileId) -> Result<FileText> {
        let read = files::part(&mut *self.store.read().await?, id, file, 0, FILE_BYTES).await;
        let found = (self.fail_if_damaged(id, read).await?)
            .ok_or_else(|| Error::new(ErrorCode::NotFound, format!("{id} has no file {file}.")))?;
        let whole_characters = found.bytes.utf8_chunks().next().map(|chunk| chunk.valid());
        Ok(FileText {
            text: whole_characters.unwrap_or_default().into(),
            partial: found.total > FILE_BYTES.into(),
        })
    }

    /// The image or PDF itself. `None`: the task has no such file, or it is only text.
    pub async fn file_media(&self, id: &TaskId, file: &FileId) -> Result<Option<Media>> {
        let read = files::media(&mut *self.store.read().await?, id, file).await;
        self.fail_if_damaged(id, read).await
    }

    pub async fn bring_forward(&self, id: &TaskId) -> Result<()> {
        let task = self.stored(id).await?;
        let (kind, place) = match task.chat {
            Some(chat) => {
                let chat = chats::get(&mut *self.store.read().await?, chat).await?;
                (chat.backend, chat.place)
            }
            None => (
                task.destination(&self.settings().chat),
                ChatPlace::default(),
            ),
        };
        match self.backend(kind) {
            Ok(backend) if backend.bring_forward(&place).await => Ok(()),
            _ => Err(Error::conflict(match place.url {
                Some(url) => format!("Handoff has no tab open for this task. Its chat is at {url}"),
                None => "Handoff has no tab open for this task. Switch to ChatGPT yourself.".into(),
            })),
        }
    }

    /// The views of these tasks, without any that were removed meanwhile.
    pub(crate) async fn views(&self, db: &mut Db, ids: Vec<TaskId>) -> Result<Vec<TaskView>> {
        let mut views = Vec::new();
        for id in ids {
            if let Some(task) = tasks::find(db, &id).await? {
                views.push(self.view(db, task).await?);
            }
        }
        Ok(views)
    }
}
