//! One task's way from the queue, or from where a crash left it, until its chat is free.

use std::{sync::Arc, time::Duration};

use handoff_protocol::{
    Error, ErrorCode, Problem, Reason, Status, TaskId,
    backend::{Backend, Chat, Observation, Readiness},
    settings::Settings,
};
use tokio::sync::{broadcast, watch};

use super::{pacing::Pacer, supervise::Sent};
use crate::{
    Change, Queue, holds::storage_problem, lifecycle::Event, next_change, sending::Seat,
    store::tasks::Task,
};

/// A wait shorter than this is not worth a reason.
pub const SLOW: Duration = Duration::from_secs(2);
const STORAGE_RETRY: Duration = Duration::from_secs(1);

/// The lane has nothing more to do. If its task is still open, it gets another.
#[derive(Debug)]
pub struct Over;

pub type Step<T> = Result<T, Over>;

/// Waits that double, up to a limit.
pub struct Backoff {
    next: Duration,
    longest: Duration,
}

impl Backoff {
    pub fn new(first: Duration, longest: Duration) -> Self {
        Self {
            next: first,
            longest,
        }
    }

    pub fn next(&mut self) -> Duration {
        let wait = self.next;
        self.next = (wait * 2).min(self.longest);
        wait
    }
}

/// An open chat, and what it shows.
#[derive(Clone)]
pub struct OpenChat {
    pub chat: Arc<dyn Chat>,
    pub observations: watch::Receiver<Observation>,
}

impl OpenChat {
    pub fn new(chat: Arc<dyn Chat>) -> Self {
        Self {
            observations: chat.observe(),
            chat,
        }
    }

    pub fn look(&mut self) -> Observation {
        let mut seen = self.observations.borrow_and_update().clone();
        if self.observations.has_changed().is_err() {
            seen.readiness = Readiness::Gone;
        }
        seen
    }

    pub async fn changed(&mut self) {
        // `look` reports a closed channel as a chat that is gone.
        let _ = self.observations.changed().await;
    }
}

pub struct Lane {
    pub queue: Queue,
    pub pacer: Arc<Pacer>,
    pub id: TaskId,
    /// As last read.
    pub task: Task,
    pub seat: Seat,
    /// The settings by which the seat was chosen.
    pub seated_by: Arc<Settings>,
    /// How many tool calls for the task have been heard of.
    pub calls: u32,
    pub open: Option<OpenChat>,
    /// How often the page has refused a message, and how long to wait before the next try.
    pub refusals: u32,
    pub retry: Backoff,
    changes: broadcast::Receiver<Change>,
}

impl Lane {
    pub fn new(queue: Queue, pacer: Arc<Pacer>, task: Task, seat: Seat) -> Self {
        Self {
            changes: queue.changes.subscribe(),
            id: task.header.id.clone(),
            seated_by: queue.settings(),
            calls: 0,
            queue,
            pacer,
            task,
            seat,
            open: None,
            refusals: 0,
            retry: Backoff::new(Duration::from_millis(250), Duration::from_secs(120)),
        }
    }

    pub async fn run(mut self) {
        let Err(Over) = self.work().await;
        self.close_chat().await;
    }

    async fn work(&mut self) -> Step<std::convert::Infallible> {
        self.reload().await?;
        let mut messages = self.persist(|| self.queue.messages(&self.id)).await?;
        let mut sent = match (messages.pop(), self.task.state.status) {
            (None, Status::Queued) => self.send_first().await?,
            (None, Status::Failed) => return Err(Over),
            // A crash came before the fence. The queue finds it a seat again.
            (None, Status::Dispatching) => return self.end_with(Event::Release).await,
            (message, _) => Sent::recovered(&self.queue, message, messages.is_empty()),
        };
        loop {
            let outgoing = self.supervise(sent).await?;
            let patience = self.queue.settings().timeouts.answer;
            sent = match tokio::time::timeout(patience, self.send(outgoing)).await {
                Ok(sent) => sent?,
                Err(_) => {
                    return self
                        .end_with(Event::TimeOut(Problem::with_note(
                            self.missing(),
                            "it could not be asked again in time",
                        )))
                        .await;
                }
            };
        }
    }

    /// A lane for a task that was sent by hand has none, and never needs one.
    pub fn backend(&self) -> Step<Arc<dyn Backend>> {
        self.queue.backend(self.seat.backend).map_err(|_| Over)
    }

    /// Whether the chat is ChatGPT's, with its connector and its limits.
    pub fn in_chatgpt(&self) -> bool {
        self.backend()
            .is_ok_and(|backend| backend.capabilities().chatgpt)
    }

    pub fn pause(&self) -> Option<Problem> {
        self.queue.pause_of(self.seat.backend)
    }

    /// Repeats a database step until the disk takes it. A refusal means that the task has moved on.
    pub async fn persist<T, Attempt>(&self, attempt: impl Fn() -> Attempt) -> Step<T>
    where
        Attempt: Future<Output = Result<T, Error>>,
    {
        let mut held = false;
        let outcome = loop {
            match attempt().await {
                Err(error)
                    if matches!(error.code, ErrorCode::Unavailable | ErrorCode::Internal) =>
                {
                    self.queue
                        .hold(&self.id, storage_problem(&error), Some(self.seat.backend));
                    held = true;
                    tokio::time::sleep(STORAGE_RETRY).await;
                }
                outcome => break outcome.map_err(|_| Over),
            }
        };
        if held {
            self.queue.release_hold(&self.id);
        }
        outcome
    }

    pub async fn reload(&mut self) -> Step<()> {
        self.task = self.persist(|| self.queue.stored(&self.id)).await?;
        Ok(())
    }

    /// Whether the task took the event. Either way `self.task` is up to date.
    pub async fn apply(&mut self, event: Event) -> Step<bool> {
        match self
            .persist(|| self.queue.apply(&self.id, event.clone()))
            .await
        {
            Ok(task) => {
                self.task = task;
                Ok(true)
            }
            Err(Over) => self.reload().await.map(|()| false),
        }
    }

    pub async fn end_with<T>(&mut self, event: Event) -> Step<T> {
        self.apply(event).await?;
        Err(Over)
    }

    /// Cancel safe. Follow it with [`Lane::reload`].
    pub async fn task_changed(&mut self) {
        let matters = |change: &Change| matches!(change, Change::Task(id) | Change::Called(id) if *id == self.id);
        let change = next_change(&mut self.changes, matters).await;
        self.calls += u32::from(matches!(change, Change::Called(_)));
    }

    /// Runs `work` to its end, unless the task first comes to a state that makes it `pointless`.
    pub async fn unless<T>(
        &mut self,
        pointless: impl Fn(&Task) -> bool,
        work: impl Future<Output = T>,
    ) -> Step<Option<T>> {
        tokio::pin!(work);
        while !pointless(&self.task) {
            tokio::select! {
                biased;
                value = &mut work => return Ok(Some(value)),
                () = self.task_changed() => self.reload().await?,
            }
        }
        Ok(None)
    }

    /// Gives `problem` as the reason if `work` takes a while, unless the task shows a weightier one.
    pub fn explain_if_slow<Work: Future>(
        &self,
        problem: Problem,
        work: Work,
    ) -> impl Future<Output = Work::Output> + use<Work> {
        let (queue, id) = (self.queue.clone(), self.id.clone());
        async move {
            tokio::pin!(work);
            if let Ok(value) = tokio::time::timeout(SLOW, &mut work).await {
                return value;
            }
            if (queue.holds.on(&id)).is_none_or(|shown| shown.reason == Reason::PageLoading) {
                queue.hold(&id, problem, None);
            }
            work.await
        }
    }

    /// Says why the task waits, without holding other tasks back.
    pub fn show(&self, problem: Option<Problem>) {
        match problem {
            // Its session speaks for it.
            _ if self.task.carried => {}
            Some(problem) => self.queue.hold(&self.id, problem, None),
            None => self.queue.release_hold(&self.id),
        }
    }

    pub async fn close_chat(&mut self) {
        if let Some(open) = self.open.take() {
            open.chat.close().await;
        }
    }
}
