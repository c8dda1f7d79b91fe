//! Every write goes through here, and only [`Write`] changes a task's state.

use std::collections::BTreeSet;

use futures::future::BoxFuture;
use handoff_protocol::{Error, ErrorCode, Status, TaskId, Timestamp};

use crate::{
    Change, Queue, Result,
    lifecycle::{Event, State},
    markers,
    store::{self, Transaction, bindings, tasks, tasks::Task},
};

/// One transaction, and whom to tell once it is durable.
pub struct Write {
    pub db: Transaction,
    pub now: Timestamp,
    moves: Vec<(Task, Status)>,
    tasks: BTreeSet<TaskId>,
    conversations: BTreeSet<String>,
    reschedule: bool,
}

impl Write {
    /// Reads a task. If it is damaged, this write also stores it as ended.
    pub async fn task(&mut self, id: &TaskId) -> store::Result<Task> {
        let mut task = tasks::get(&mut self.db, id).await?;
        if let Some(damage) = task.damage.as_mut().filter(|damage| !damage.is_stored) {
            damage.is_stored = true;
            task.state.finished_at = Some(self.now);
            tasks::save_state(&mut self.db, id, &task.state).await?;
            self.update_bindings(id).await?;
            self.touch(id);
            self.reschedule = true;
            self.moves.push((task.clone(), task.state.status));
        }
        Ok(task)
    }

    /// A refused event is a `Conflict`, and changes nothing.
    pub async fn apply(&mut self, task: &mut Task, event: &Event) -> store::Result<()> {
        let (id, before) = (task.header.id.clone(), task.state.clone());
        // A lane may not know yet that the user has chosen to send the task by hand.
        if task.manual && matches!(event, Event::Claim | Event::Fence | Event::FenceAgain) {
            return Err(Error::conflict(format!("{id} is sent by hand")).into());
        }
        let next = before
            .step(event, self.now)
            .ok_or_else(|| refusal(&id, &before, event))?;
        if next == before {
            return Ok(());
        }
        tasks::save_state(&mut self.db, &id, &next).await?;
        task.state = next;
        if (before.finished_at.is_some(), before.outcome)
            != (task.state.finished_at.is_some(), task.state.outcome)
        {
            self.update_bindings(&id).await?;
            self.reschedule = true;
        }
        // A task that was fetched without being sent needs someone to watch its deadline.
        self.reschedule |=
            before.status == Status::Queued && task.state.status == Status::Processing;
        if before.status != task.state.status || *event == Event::Addendum {
            self.moves.push((task.clone(), before.status));
        }
        self.touch(&id);
        Ok(())
    }

    /// Returns whether the task's state changed. An imported outcome is old, so it raises no alert.
    pub async fn import(&mut self, task: &mut Task, old: State) -> store::Result<bool> {
        let Some(next) = task.state.import(old) else {
            return Ok(false);
        };
        let id = &task.header.id;
        tasks::save_state(&mut self.db, id, &next).await?;
        store::failures::dismiss(&mut self.db, id).await?;
        task.state = next;
        self.update_bindings(id).await?;
        self.touch(id);
        self.reschedule = true;
        Ok(true)
    }

    pub fn touch(&mut self, id: &TaskId) {
        self.tasks.insert(id.clone());
    }

    pub fn touch_conversations(&mut self, conversations: Vec<String>) {
        self.conversations.extend(conversations);
    }

    pub fn reschedule(&mut self) {
        self.reschedule = true;
    }

    /// Call this after any change to what the task's conversations are waiting for.
    pub async fn update_bindings(&mut self, id: &TaskId) -> store::Result<()> {
        let conversations = bindings::update_bindings(&mut self.db, id).await?;
        self.touch_conversations(conversations);
        Ok(())
    }
}

fn refusal(id: &TaskId, state: &State, event: &Event) -> Error {
    let status = state.status;
    Error::conflict(match event {
        Event::Cancel => format!(
            "Cannot cancel {id}: it is {status}. Read its answer, or remove it with `handoff rm {id}`."
        ),
        _ => format!("{id} is {status}, and has moved on"),
    })
}

impl Queue {
    /// Runs `work` in one durable transaction, then wakes whoever waits. It runs on a task of its
    /// own, so a caller that hangs up cannot leave a commit unannounced.
    pub(crate) async fn write<T, Work>(&self, work: Work) -> Result<T>
    where
        T: Send + 'static,
        Work: for<'a> FnOnce(&'a mut Write) -> BoxFuture<'a, store::Result<T>> + Send + 'static,
    {
        let queue = self.clone();
        let written = tokio::spawn(async move {
            let _alone = queue.writing.lock().await;
            let outcome = queue.transact(work).await.map_err(Error::from);
            if outcome
                .as_ref()
                .is_err_and(|error| error.code == ErrorCode::Unavailable)
            {
                queue.store.reset_writer().await;
            }
            outcome
        });
        written
            .await
            .map_err(|_| Error::unavailable("The daemon could not finish this write; try again."))?
    }

    async fn transact<T>(
        &self,
        work: impl for<'a> FnOnce(&'a mut Write) -> BoxFuture<'a, store::Result<T>>,
    ) -> store::Result<T> {
        let db = self.store.begin().await?;
        let mut write = Write {
            db,
            now: self.now(),
            moves: Vec::new(),
            tasks: BTreeSet::new(),
            conversations: BTreeSet::new(),
            reschedule: false,
        };
        let value = work(&mut write).await?;
        let mut done = Vec::new();
        for conversation in &write.conversations {
            // A marker is set before the commit and cleared after it, so a crash can leave a
            // needless marker but never lose one.
            if bindings::has_pending(&mut write.db, conversation).await? {
                markers::set(&self.deps.home, conversation, true);
            } else {
                done.push(conversation);
            }
        }
        self.store.commit(write.db).await?;

        for conversation in done {
            markers::set(&self.deps.home, conversation, false);
        }
        for conversation in write.conversations {
            self.publish(Change::Conversation(conversation));
        }
        write
            .tasks
            .into_iter()
            .for_each(|id| self.publish(Change::Task(id)));
        if write.reschedule {
            self.reschedule.notify_one();
        }
        for (task, from) in write.moves {
            let reason = task
                .state
                .problem
                .as_ref()
                .map(|problem| problem.reason.to_string());
            tracing::info!(task = %task.header.id, %from, to = %task.state.status, reason, "task moved");
            self.alert_after_move(task);
        }
        Ok(value)
    }

    pub(crate) async fn apply(&self, id: &TaskId, event: Event) -> Result<Task> {
        let id = id.clone();
        self.write(move |write| {
            Box::pin(async move {
                let mut task = write.task(&id).await?;
                write.apply(&mut task, &event).await?;
                Ok(task)
            })
        })
        .await
    }
}
