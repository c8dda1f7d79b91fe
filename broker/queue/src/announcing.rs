//! Telling IDE conversations of their tasks' outcomes.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use handoff_protocol::{
    Error, ErrorCode, Status, TaskId, Timestamp,
    api::{Announcement, HookWait},
    limits,
};
use tokio::sync::oneshot::{self, error::TryRecvError};

use crate::{
    Queue, Result,
    dispatch::outage::Start,
    store::{self, bindings, tasks, tasks::Task},
    transition::Write,
    viewing,
};

/// A conversation's pending tasks, when there is an outcome among them or none is left.
type News = Result<Vec<Task>>;

struct Waiter {
    since: Timestamp,
    entered: Start,
    reply: oneshot::Sender<News>,
}

/// The newest stop hook of each conversation; an older one belongs to a turn that is over.
#[derive(Default)]
pub struct Waiters(Mutex<HashMap<String, Waiter>>);

fn is_open(task: &Task) -> bool {
    task.state.status.is_open()
}

impl Waiters {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, Waiter>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The channel closes when the hook is displaced. `None`: a newer hook is waiting.
    fn enter(
        &self,
        queue: &Queue,
        conversation: &str,
        since: Timestamp,
    ) -> Option<oneshot::Receiver<News>> {
        let mut waiters = self.lock();
        waiters.retain(|_, waiter| !waiter.reply.is_closed());
        if waiters
            .get(conversation)
            .is_some_and(|newest| newest.since > since && !newest.entered.was_set_back(queue))
        {
            return None;
        }
        let (reply, news) = oneshot::channel();
        let waiter = Waiter {
            since,
            entered: Start::now(queue),
            reply,
        };
        waiters.insert(conversation.into(), waiter);
        Some(news)
    }

    fn has(&self, conversation: &str) -> bool {
        (self.lock().get(conversation)).is_some_and(|waiter| !waiter.reply.is_closed())
    }

    /// Counts the announcements in the write that brings the outcomes, which spares a commit.
    pub async fn gather(&self, write: &mut Write) -> store::Result<Vec<(String, News)>> {
        let mut all = Vec::new();
        for conversation in write.conversations.clone() {
            if !self.has(&conversation) {
                continue;
            }
            match take_pending(write, &conversation).await {
                Ok(pending) if !pending.is_empty() && pending.iter().all(is_open) => {}
                Err(fault) if fault.0.code == ErrorCode::Unavailable => return Err(fault),
                // Told at once, as a bad page also fails the commit. The next try has no hook to serve.
                Err(fault) => self.tell(vec![(conversation, Err(fault.into()))]),
                Ok(pending) => all.push((conversation, Ok(pending))),
            }
        }
        Ok(all)
    }

    /// Once that write is durable.
    pub fn tell(&self, all: Vec<(String, News)>) {
        for (conversation, news) in all {
            if let Some(waiter) = self.lock().remove(&conversation) {
                // An error only says that the hook has gone.
                let _ = waiter.reply.send(news);
            }
        }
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

    /// The asker has seen the outcome `status`, with this many addenda.
    pub async fn outcome_fetched(&self, id: &TaskId, status: Status, addenda: usize) -> Result<()> {
        let id = id.clone();
        self.write(move |write| {
            Box::pin(async move {
                let task = write.task(&id).await?;
                if (task.state.status, task.addenda) == (status, addenda) && !status.is_open() {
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
        let conversation = hook.conversation.trim().to_owned();
        let Some(mut news) = self.hook_waiters.enter(self, &conversation, hook.since) else {
            return Ok(Announcement::default());
        };
        // What is there already reaches the hook in the same way as what comes later.
        let (touched, (began, mut has_begun)) = (vec![conversation.clone()], oneshot::channel());
        self.write(move |write| {
            let _ = began.send(());
            write.touch_conversations(touched);
            Box::pin(async { Ok(()) })
        })
        .await
        .map_err(
            |error| match (self.closing.is_cancelled(), has_begun.try_recv()) {
                (true, _) => viewing::closing(),
                // The IDE is not held until the disk has room: its next stop hears the outcome.
                (false, Ok(())) => Error::new(ErrorCode::Internal, error.message),
                // Another program has the database, and the hook tries again.
                (false, Err(_)) => error,
            },
        )?;
        if news.is_empty() {
            tracing::info!("hook waiting");
        }
        let pending = tokio::select! {
            biased;
            news = &mut news => news.unwrap_or(Ok(Vec::new())),
            () = self.closing.cancelled() => Err(viewing::closing()),
            () = tokio::time::sleep_until(deadline) => {
                self.write(move |write| Box::pin(last_look(write, conversation, news))).await
            }
        };
        self.announcement(pending?).await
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

/// Inside a write, so that no news is on its way meanwhile.
async fn last_look(
    write: &mut Write,
    conversation: String,
    mut news: oneshot::Receiver<News>,
) -> store::Result<Vec<Task>> {
    match news.try_recv() {
        Ok(news) => Ok(news?),
        Err(TryRecvError::Closed) => Ok(Vec::new()),
        Err(TryRecvError::Empty) => take_pending(write, &conversation).await,
    }
}

/// The conversation's pending tasks, with each outcome among them counted as announced.
async fn take_pending(write: &mut Write, conversation: &str) -> store::Result<Vec<Task>> {
    let pending = tasks::pending(&mut write.db, conversation).await?;
    for task in pending.iter().filter(|task| !is_open(task)) {
        let id = &task.header.id;
        bindings::count_announcement(&mut write.db, conversation, id, task.state.outcome).await?;
        write.reckon(id).await?;
    }
    Ok(pending)
}
