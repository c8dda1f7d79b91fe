//! Telling agents' conversations of their tasks' outcomes.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
};

use handoff_protocol::{
    Error, ErrorCode, Status, TaskId, Timestamp,
    api::{Announcement, HookWait},
    limits,
};
use tokio::{sync::oneshot, time::Instant};
use tokio_util::sync::CancellationToken;

use crate::{
    Change, Queue, Result,
    dispatch::outage::Checkpoint,
    next_change,
    store::{self, bindings, tasks, tasks::Task},
    transition::Write,
    viewing,
};

struct Waiter {
    /// When the hook started, by the wall clock.
    since: Timestamp,
    entered: Checkpoint,
    /// Cancelled when the hook leaves, or when a newer one replaces it.
    ended: CancellationToken,
}

/// The newest stop hook of each conversation. An older hook belongs to a turn that is over.
#[derive(Default)]
pub struct Waiters(Mutex<HashMap<String, Waiter>>);

fn is_open(task: &Task) -> bool {
    task.state.status.is_open()
}

impl Waiters {
    /// Returns a token that is cancelled when a newer hook replaces this one, or `None` if a newer
    /// hook is waiting already.
    fn enter(
        &self,
        queue: &Queue,
        conversation: &str,
        since: Timestamp,
    ) -> Option<CancellationToken> {
        let mut waiters = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        waiters.retain(|_, waiter| !waiter.ended.is_cancelled());
        if waiters
            .get(conversation)
            .is_some_and(|newest| newest.since > since && !newest.entered.was_set_back(queue))
        {
            return None;
        }
        let ended = CancellationToken::new();
        let waiter = Waiter {
            since,
            entered: Checkpoint::now(queue),
            ended: ended.clone(),
        };
        if let Some(older) = waiters.insert(conversation.into(), waiter) {
            older.ended.cancel();
        }
        Some(ended)
    }
}

impl Queue {
    pub async fn bind(&self, conversation: &str, id: &TaskId) -> Result<()> {
        limits::check_length("conversation", conversation, limits::CONVERSATION_ID)?;
        let (conversation, id) = (conversation.trim().to_owned(), id.clone());
        if conversation.is_empty() {
            return Err(Error::invalid(
                "conversation is empty; pass the coding agent's conversation id",
            ));
        }
        self.write(move |write| {
            Box::pin(async move {
                let task = write.task(&id).await?;
                if task.state.status == Status::Queued
                    && bindings::conversations(&mut write.db, &id)
                        .await?
                        .is_empty()
                {
                    tasks::assign_round(&mut write.db, &id, &conversation).await?;
                    write.touch(&id);
                }
                bindings::bind(&mut write.db, &conversation, &id, true).await?;
                write.update_bindings(&id).await
            })
        })
        .await
    }

    /// The asker has seen the outcome `status`, with this many addenda.
    pub async fn outcome_fetched(&self, id: &TaskId, status: Status, addenda: usize) -> Result<()> {
        let id = id.clone();
        self.write(move |write| {
            Box::pin(async move {
                let task = write.task(&id).await?;
                if (task.state.status, task.addenda) == (status, addenda) && !status.is_open() {
                    tasks::set_outcome_fetched(&mut write.db, &id).await?;
                    write.update_bindings(&id).await?;
                }
                Ok(())
            })
        })
        .await
    }

    /// Waits until the conversation has an outcome to hear of or no open task, or until the hook's
    /// time is up.
    pub async fn await_announcement(&self, hook: &HookWait) -> Result<Announcement> {
        let deadline = viewing::wait_deadline(hook.wait_ms);
        let conversation = hook.conversation.trim();
        let Some(replaced) = self.hook_waiters.enter(self, conversation, hook.since) else {
            return Ok(Announcement::default());
        };
        let _leave = replaced.clone().drop_guard();
        let mut changes = self.changes.subscribe();
        let is_ours =
            |change: &Change| matches!(change, Change::Conversation(name) if name == conversation);
        let has_nothing_yet = |pending: &[Task]| {
            !pending.is_empty() && pending.iter().all(is_open) && Instant::now() < deadline
        };
        let mut pending = self.announce_pending(conversation).await?;
        if has_nothing_yet(&pending) {
            tracing::info!("hook waiting");
        }
        while has_nothing_yet(&pending) {
            tokio::select! {
                biased;
                () = replaced.cancelled() => return Ok(Announcement::default()),
                () = self.closing.cancelled() => return Err(viewing::closing()),
                _ = next_change(&mut changes, is_ours) => {}
                () = tokio::time::sleep_until(deadline) => {}
            }
            pending = self.announce_pending(conversation).await?;
        }
        self.announcement(pending).await
    }

    /// Runs [`take_pending`] in a write of its own. The error's code tells the hook whether to retry.
    async fn announce_pending(&self, conversation: &str) -> Result<Vec<Task>> {
        let (conversation, (began, mut has_begun)) = (conversation.to_owned(), oneshot::channel());
        let written = self.write(move |write| {
            let _ = began.send(());
            Box::pin(take_pending(write, conversation))
        });
        written.await.map_err(
            |error| match (self.closing.is_cancelled(), has_begun.try_recv()) {
                (true, _) => viewing::closing(),
                // The write itself failed, as on a full disk. The hook lets the coding agent go on, and the
                // coding agent's next stop hears the outcome.
                (false, Ok(())) => Error::new(ErrorCode::Internal, error.message),
                // Another program has locked the database, so the hook tries again.
                (false, Err(_)) => error,
            },
        )
    }

    async fn announcement(&self, pending: Vec<Task>) -> Result<Announcement> {
        let mut db = self.store.read().await?;
        let mut announcement = Announcement::default();
        for task in pending {
            let list = if is_open(&task) {
                &mut announcement.open
            } else {
                &mut announcement.outcomes
            };
            list.push(self.view(&mut db, task).await?);
        }
        Ok(announcement)
    }
}

/// The conversation's pending tasks, with each outcome among them counted as announced.
async fn take_pending(write: &mut Write, conversation: String) -> store::Result<Vec<Task>> {
    let pending = tasks::pending(&mut write.db, &conversation).await?;
    for task in pending.iter().filter(|task| !is_open(task)) {
        let id = &task.header.id;
        bindings::count_announcement(&mut write.db, &conversation, id, task.state.outcome).await?;
        write.update_bindings(id).await?;
    }
    if pending.is_empty() {
        // This removes a marker file that a failed commit left behind.
        write.touch_conversations(vec![conversation]);
    }
    Ok(pending)
}
