//! Fails a damaged task, so that it holds up no other and can be listed and removed.

use handoff_protocol::{Error, ErrorCode, Problem, Question, Reason, TaskId};

use crate::{
    Queue, Result,
    lifecycle::Event,
    store::{self, contents, damage, files, tasks, tasks::Task},
};

pub fn refusal(id: &TaskId, problem: &Problem) -> Error {
    Error::conflict(format!("{id}: {}", problem.clone().for_task(id)))
}

impl Queue {
    /// Takes the outcome of reading a task's contents. If they are damaged, the task fails, and the
    /// error is a `Conflict`.
    pub(crate) async fn fail_if_damaged<T>(
        &self,
        id: &TaskId,
        read: store::Result<T>,
    ) -> Result<T> {
        let cause = match read.map_err(Error::from) {
            Err(error) if error.code == ErrorCode::Internal => error.message,
            read => return read,
        };
        let problem = Problem::with_note(Reason::TaskDamaged, cause);
        match self.apply(id, Event::Fail(problem.clone())).await {
            // For example, the task was removed meanwhile. A conflict only means that it had ended
            // already.
            Err(error) if error.code != ErrorCode::Conflict => Err(error),
            _ => Err(refusal(id, &problem)),
        }
    }

    /// Gives the question, or fails the task if any of it is lost. Call this before the task is
    /// sent or fetched.
    pub(crate) async fn check_intact(&self, id: &TaskId) -> Result<Question> {
        if let Some(damage) = self.stored(id).await?.damage {
            return Err(refusal(id, &damage.problem));
        }
        let read = async {
            let mut db = self.store.read().await?;
            files::check_lengths(&mut db, id).await?;
            contents::question(&mut db, id).await
        };
        self.fail_if_damaged(id, read.await).await
    }

    /// A damaged task is read as ended. This stores that state, if it is not stored yet.
    pub(crate) async fn end_if_damaged(&self, task: Task) -> Result<Task> {
        if task.damage.as_ref().is_none_or(|damage| damage.is_stored) {
            return Ok(task);
        }
        let id = task.header.id;
        self.write(move |write| Box::pin(async move { write.task(&id).await }))
            .await
    }

    /// Gives a task whose row is lost a new one, if anything else is left of it.
    pub(crate) async fn find_lost(&self, id: &TaskId) -> Result<Task> {
        if !damage::has_contents(&mut *self.store.read().await?, id).await? {
            return Err(Error::task_not_found(id));
        }
        self.replace_row(id.clone()).await
    }

    async fn replace_row(&self, id: TaskId) -> Result<Task> {
        self.write(move |write| {
            Box::pin(async move {
                damage::replace_row(&mut write.db, &id, write.now).await?;
                write.task(&id).await
            })
        })
        .await
    }

    /// Ends the damaged tasks that no scheduling or listing would come across.
    pub(crate) async fn end_damaged_tasks(&self) -> Result<()> {
        let mut db = self.store.read().await?;
        for seq in damage::without_id(&mut db).await? {
            self.write(move |write| {
                Box::pin(async move {
                    damage::replace_id(&mut write.db, seq, &TaskId::generate()).await
                })
            })
            .await?;
        }
        for task in tasks::open_and_damaged(&mut db).await? {
            self.end_if_damaged(task).await?;
        }
        for id in damage::without_row(&mut db).await? {
            self.replace_row(id).await?;
        }
        Ok(())
    }
}
