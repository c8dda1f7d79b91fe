//! Telling IDE conversations of their tasks' outcomes.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
};

use handoff_protocol::{
    Error, Status, TaskId, Timestamp,
    api::{Announcement, HookWait},
    limits,
};
use tokio_util::sync::CancellationToken;

use crate::{
    Change, Queue, Result, next_change,
    store::{self, bindings, tasks, tasks::Task},
    transition::Write,
    viewing,
};

/// The newest stop hook of each conversation; an older one belongs to a turn that is over.
#[derive(Default)]
pub struct Waiters(Mutex<HashMap<String, (Timestamp, CancellationToken)>>);

impl Waiters {
    /// The token is cancelled when the hook is displaced. `None`: a newer hook is waiting.
    fn enter(&self, conversation: &str, since: Timestamp) -> Option<CancellationToken> {
        let mut waiters = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        waiters.retain(|_, (_, token)| !token.is_cancelled());
        if waiters
            .get(conversation)
            .is_some_and(|(newest, _)| *newest > since)
        {
            return None;
        }
        let token = CancellationToken::new();
        if let Some((_, older)) = waiters.insert(conversation.into(), (since, token.clone())) {
            older.cancel();
        }
        Some(token)
    }
}

impl Queue {
    pub async fn bind(&self, conversation: &str, id: &TaskId) -> Result<()> {
        limits::check_length("conversation", conversation, limits::CONVERSATION_ID)?;
        let (conversation, id) = (conversation.trim().to_owned(), id.clone());
        if conversation.is_empty() {
            return Err(Error::invalid(
                "conversation is empty; pass the IDE's conversation id",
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
                    tasks::line_up(&mut write.db, &id, &conversation).await?;
                    write.touch(&id);
                }
                bindings::bind(&mut write.db, &conversation, &id, true).await?;
                write.reckon(&id).await
            })
        })
        .await
    }

    /// The asker has seen the outcome `status`.
    pub async fn outcome_fetched(&self, id: &TaskId, status: Status) -> Result<()> {
        let id = id.clone();
        self.write(move |write| {
            Box::pin(async move {
                if write.task(&id).await?.state.status == status && !status.is_open() {
                    tasks::set_outcome_fetched(&mut write.db, &id).await?;
                    write.reckon(&id).await?;
                }
                Ok(())
            })
        })
        .await
    }

    pub async fn await_announcement(&self, hook: &HookWait) -> Result<Announcement> {
        let deadline = viewing::wait_deadline(hook.wait_ms);
        let conversation = hook.conversation.trim();
        let Some(displaced) = self.hook_waiters.enter(conversation, hook.since) else {
            return Ok(Announcement::default());
        };
        let _leave = displaced.clone().drop_guard();
        let mut changes = self.changes.subscribe();
        loop {
            let owned = conversation.to_owned();
            let pending = self
                .write(move |write| Box::pin(take_pending(write, owned)))
                .await?;
            if pending.is_empty() || pending.iter().any(|task| !task.state.status.is_open()) {
                return self.announcement(pending).await;
            }
            tracing::info!(tasks = pending.len(), "hook waiting");
            tokio::select! {
                biased;
                () = displaced.cancelled() => return Ok(Announcement::default()),
                () = self.closing.cancelled() => return Err(viewing::closing()),
                _ = next_change(&mut changes, |change| matches!(change, Change::Conversation(name) if **name == *conversation)) => {}
                () = tokio::time::sleep_until(deadline) => return self.announcement(pending).await,
            }
        }
    }

    async fn announcement(&self, pending: Vec<Task>) -> Result<Announcement> {
        let mut db = self.store.read().await?;
        let mut announcement = Announcement::default();
        for task in pending {
            let list = if task.state.status.is_open() {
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
    let mut pending = Vec::new();
    for id in bindings::pending(&mut write.db, &conversation).await? {
        let task = write.task(&id).await?;
        if !task.state.status.is_open() {
            bindings::count_announcement(&mut write.db, &conversation, &id, task.state.outcome)
                .await?;
            write.reckon(&id).await?;
        }
        pending.push(task);
    }
    Ok(pending)
}
