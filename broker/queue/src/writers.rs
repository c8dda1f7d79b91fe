//! One writer in a checkout: the tasks that may change files take turns, oldest first.

use handoff_protocol::{Problem, Reason, TaskId, Workspace, changes::one_line};

use crate::{
    Queue, Result,
    store::{Db, tasks, tasks::Header},
};

/// An open task that may change files.
#[derive(Debug, Clone)]
pub struct Writer {
    pub task: TaskId,
    pub title: String,
    pub workspace: Workspace,
}

impl Writer {
    /// The reason shown by work that waits for this writer.
    pub fn problem(&self) -> Problem {
        let note = format!("{}, \"{}\"", self.task, one_line(&self.title));
        Problem::with_note(Reason::CheckoutBusy, note).with_action(&format!(
            "Wait for it, or run `handoff cancel {}`. To work side by side, ask from a worktree (`git worktree add`).",
            self.task
        ))
    }
}

/// The earlier writer that this task must wait for before it changes anything.
pub async fn ahead_of(db: &mut Db, header: &Header) -> Result<Option<Writer>> {
    if !header.write {
        return Ok(None);
    }
    let writers = tasks::open_writers(db).await?.into_iter();
    let mut earlier = writers.take_while(|writer| writer.task != header.id);
    Ok(earlier.find(|writer| writer.workspace.overlaps(&header.workspace)))
}

impl Queue {
    pub async fn open_writers(&self) -> Result<Vec<Writer>> {
        Ok(tasks::open_writers(&mut *self.store.read().await?).await?)
    }

    /// The task for which this one must wait before it changes anything.
    pub async fn writer_ahead_of(&self, id: &TaskId) -> Result<Option<Writer>> {
        let mut db = self.store.read().await?;
        match tasks::find(&mut db, id).await? {
            Some(task) if task.state.status.is_open() => ahead_of(&mut db, &task.header).await,
            _ => Ok(None),
        }
    }
}
