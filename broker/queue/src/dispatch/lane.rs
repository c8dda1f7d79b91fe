//! A lane: the async task that takes one task from the queue, or from where a crash left it, until
//! its chat is free again.

use std::{sync::Arc, time::Duration};

use handoff_protocol::{
    Error, ErrorCode, Problem, Reason, Status, TaskId,
    backend::{Backend, Chat, Observation, Readiness},
};
use handoff_settings::Settings;
use tokio::sync::{broadcast, watch};

use super::{pacing::Pacer, watching::Sent};
use crate::{
    Change, Queue, backoff::Backoff, lifecycle::Event, next_change, sending::ChatAssignment,
    store::tasks::Task, wait_reasons::storage_problem,
};

/// A wait shorter than this shows no reason.
pub const SLOW: Duration = Duration::from_secs(2);
const STORAGE_RETRY: Duration = Duration::from_secs(1);

/// The lane has nothing more to do. If its task is still open, it gets another.
#[derive(Debug)]
pub struct LaneEnded;

pub type Step<T> = Result<T, LaneEnded>;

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
    /// The task as it was last read from the store.
    pub task: Task,
    pub assignment: ChatAssignment,
    /// The settings under which the chat was assigned.
    pub assigned_under: Arc<Settings>,
    /// How many tool calls ChatGPT has made for the task since the lane began.
    pub calls: u32,
    pub open: Option<OpenChat>,
    /// How often the page has refused a message.
    pub refusals: u32,
    /// How long to wait before the next attempt to send.
    pub retry_delay: Backoff,
    changes: broadcast::Receiver<Change>,
}

impl Lane {
    pub fn new(queue: Queue, pacer: Arc<Pacer>, task: Task, assignment: ChatAssignment) -> Self {
        Self {
            changes: queue.changes.subscribe(),
            id: task.header.id.clone(),
            assigned_under: queue.settings(),
            calls: 0,
            queue,
            pacer,
            task,
            assignment,
            open: None,
            refusals: 0,
            retry_delay: Backoff::new(Duration::from_millis(250), Duration::from_secs(120)),
        }
    }

    pub async fn run(mut self) {
        let Err(LaneEnded) = self.work().await;
        self.close_chat().await;
    }

    async fn work(&mut self) -> Step<std::convert::Infallible> {
        self.reload().await?;
        let mut messages = self.retry_storage(|| self.queue.messages(&self.id)).await?;
        let mut sent = match (messages.pop(), self.task.state.status) {
            (None, Status::Queued) => self.send_first().await?,
            (None, Status::Failed) => return Err(LaneEnded),
            // The daemon crashed before the fence, so the task goes back to the queue.
            (None, Status::Dispatching) => return self.end_with(Event::Release).await,
            (message, _) => Sent::recovered(&self.queue, message, messages.is_empty()),
        };
        loop {
            let outgoing = self.watch(sent).await?;
            let deadline = self.queue.settings().timeouts.answer;
            sent = match tokio::time::timeout(deadline, self.send(outgoing)).await {
                Ok(sent) => sent?,
                Err(_) => {
                    return self
                        .end_with(Event::TimeOut(Problem::with_note(
                            self.missing_step(),
                            "it could not be asked again in time",
                        )))
                        .await;
                }
            };
        }
    }

    /// Ends the lane if there is no backend, as for a task that was sent by hand.
    pub fn backend(&self) -> Step<Arc<dyn Backend>> {
        self.queue
            .backend(self.assignment.backend)
            .map_err(|_| LaneEnded)
    }

    /// Whether the chat is ChatGPT's, with its connector and its limits.
    pub fn in_chatgpt(&self) -> bool {
        self.backend()
            .is_ok_and(|backend| backend.capabilities().chatgpt)
    }

    pub fn pause(&self) -> Option<Problem> {
        self.queue.pause_of(self.assignment.backend)
    }

    /// Retries a database step for as long as storage fails. Any other error means that the task's
    /// state has changed, and ends the lane.
    pub async fn retry_storage<T, Attempt>(&self, attempt: impl Fn() -> Attempt) -> Step<T>
    where
        Attempt: Future<Output = Result<T, Error>>,
    {
        let mut has_failed = false;
        let outcome = loop {
            match attempt().await {
                Err(error)
                    if matches!(error.code, ErrorCode::Unavailable | ErrorCode::Internal) =>
                {
                    self.queue.set_wait_reason(
                        &self.id,
                        storage_problem(&error),
                        Some(self.assignment.backend),
                    );
                    has_failed = true;
                    tokio::time::sleep(STORAGE_RETRY).await;
                }
                outcome => break outcome.map_err(|_| LaneEnded),
            }
        };
        if has_failed {
            self.queue.clear_wait_reason(&self.id);
        }
        outcome
    }

    pub async fn reload(&mut self) -> Step<()> {
        self.task = self.retry_storage(|| self.queue.stored(&self.id)).await?;
        Ok(())
    }

    /// Returns whether the lifecycle allowed the event. Either way `self.task` is up to date.
    pub async fn apply(&mut self, event: Event) -> Step<bool> {
        match self
            .retry_storage(|| self.queue.apply(&self.id, event.clone()))
            .await
        {
            Ok(task) => {
                self.task = task;
                Ok(true)
            }
            Err(LaneEnded) => self.reload().await.map(|()| false),
        }
    }

    pub async fn end_with<T>(&mut self, event: Event) -> Step<T> {
        self.apply(event).await?;
        Err(LaneEnded)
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

    /// Shows `problem` as the reason if `work` is slow. Of the reasons already shown, it replaces
    /// only `PAGE_LOADING`.
    pub fn explain_if_slow<Work: Future>(
        &self,
        problem: Problem,
        work: Work,
    ) -> impl Future<Output = Work::Output> + use<Work> {
        let (queue, id) = (self.queue.clone(), self.id.clone());
        // Codex and an API have no page to wait for, and Codex takes seconds for every start.
        let applies = problem.reason != Reason::PageLoading || self.in_chatgpt();
        async move {
            if !applies {
                return work.await;
            }
            tokio::pin!(work);
            if let Ok(value) = tokio::time::timeout(SLOW, &mut work).await {
                return value;
            }
            if (queue.wait_reasons.of(&id)).is_none_or(|shown| shown.reason == Reason::PageLoading)
            {
                queue.set_wait_reason(&id, problem, None);
            }
            work.await
        }
    }

    /// Sets or clears the task's wait reason, without blocking other tasks.
    pub fn show(&self, problem: Option<Problem>) {
        match problem {
            // A session-owned task gets its reason from its session.
            _ if self.task.session_owned => {}
            Some(problem) => self.queue.set_wait_reason(&self.id, problem, None),
            None => self.queue.clear_wait_reason(&self.id),
        }
    }

    pub async fn close_chat(&mut self) {
        if let Some(open) = self.open.take() {
            open.chat.close().await;
        }
    }
}
