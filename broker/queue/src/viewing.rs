//! Looking at tasks, and waiting for them to move.

use std::time::Duration;

use handoff_protocol::{
    Answer, Error, Question, Status, TaskId, TaskView,
    api::{ListQuery, Progress, QueueStatus, WaitQuery},
    settings::BackendKind,
};
use tokio::time::Instant;

use crate::{
    Change, Queue, Result, next_change,
    store::{Db, contents, tasks, tasks::Task},
    wait_reasons::{Causes, shown_reason},
    writers,
};

const LONGEST_WAIT: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub fn wait_deadline(wait_ms: u64) -> Instant {
    Instant::now() + Duration::from_millis(wait_ms).min(LONGEST_WAIT)
}

pub fn closing() -> Error {
    Error::unavailable(
        "The daemon is stopping. Your tasks are stored, and carry on when it starts again.",
    )
}

impl Queue {
    pub async fn task(&self, id: &TaskId) -> Result<TaskView> {
        let mut db = self.store.read().await?;
        if let Some(task) = tasks::find(&mut db, id).await? {
            return self.view(&mut db, task).await;
        }
        drop(db);
        let task = self.find_lost(id).await?;
        self.view(&mut *self.store.read().await?, task).await
    }

    pub(crate) async fn stored(&self, id: &TaskId) -> Result<Task> {
        let task = tasks::get(&mut *self.store.read().await?, id).await?;
        self.end_if_damaged(task).await
    }

    pub(crate) async fn stored_answer(&self, id: &TaskId) -> Result<Option<Answer>> {
        let read = contents::answer(&mut *self.store.read().await?, id).await;
        self.fail_if_damaged(id, read).await
    }

    pub async fn list(&self, query: &ListQuery) -> Result<Vec<TaskView>> {
        let mut db = self.store.read().await?;
        let mut views = Vec::new();
        for task in tasks::list(&mut db, query).await? {
            views.push(self.view(&mut db, task).await?);
        }
        Ok(views)
    }

    pub async fn question(&self, id: &TaskId) -> Result<Question> {
        let read = contents::question(&mut *self.store.read().await?, id).await;
        self.fail_if_damaged(id, read).await
    }

    pub async fn status(&self) -> Result<QueueStatus> {
        let (queued, running) = tasks::counts(&mut *self.store.read().await?).await?;
        let default = self.settings().chat.backend;
        let others = self.deps.backends.iter().map(|backend| backend.kind());
        let mut backends = std::iter::once(default).chain(others);
        Ok(QueueStatus {
            queued,
            running,
            workers: self.chat_limit(default) as u32,
            blocked: backends.find_map(|kind| self.shown_blocker(kind)),
            pro: self.pro_usage().await?,
            page_only: self.page_only_models().await?,
        })
    }

    pub async fn wait(&self, id: &TaskId, query: &WaitQuery) -> Result<Progress> {
        let deadline = wait_deadline(query.wait_ms);
        let mut changes = self.changes.subscribe();
        let mut task = loop {
            let task = self.task(id).await?;
            let moved = query
                .seen
                .as_ref()
                .is_some_and(|seen| *seen != task.progress());
            if moved || !task.status.is_open() || Instant::now() >= deadline {
                break task;
            }
            // The task's place in the queue, or among its checkout's writers, changes when other
            // tasks do.
            let any_task = query.seen.is_some() && (task.queue_position.is_some() || task.write);
            tokio::select! {
                _ = next_change(&mut changes, |change| matches!(change, Change::Task(changed) if any_task || changed == id)) => {}
                () = tokio::time::sleep_until(deadline) => {}
                () = self.closing.cancelled() => return Err(closing()),
            }
        };
        if !task.status.is_open() {
            task.coverage = self.coverage_of_outcome(id).await;
        }
        let answer = match task.status {
            Status::Completed if query.answer => {
                let answer = self.stored_answer(id).await?;
                Some(answer.ok_or_else(|| Error::task_not_found(id))?)
            }
            _ => None,
        };
        Ok(Progress {
            task,
            answer,
            changes: None,
            thread: Vec::new(),
        })
    }

    pub(crate) async fn view(&self, db: &mut Db, mut task: Task) -> Result<TaskView> {
        if task.damage.is_some() {
            // A damaged task is shown as ended even if the disk is too full to store that.
            task = self.end_if_damaged(task.clone()).await.unwrap_or(task);
        }
        let addenda = match task.addenda {
            0 => Vec::new(),
            _ => contents::addenda(db, &task.header.id).await?,
        };
        let chat = &self.settings().chat;
        let backend = task.destination(chat);
        let Task { header, state, .. } = task;
        let queued = state.status == Status::Queued;
        let by_hand = backend == BackendKind::Manual;
        // Of the tasks that have been reopened, only a job can still change files, by its check.
        let writer = match state.status.is_open() && (state.outcome == 0 || header.job.is_some()) {
            true => writers::ahead_of(db, &header).await?,
            false => None,
        };
        let causes = Causes {
            stored: state.problem,
            is_manual: by_hand,
            earlier_writer: writer.map(|writer| writer.problem()),
            own: self.wait_reasons.of(&header.id),
            backend: self.shown_blocker(backend),
        };
        let problem = shown_reason(state.status, causes);
        let queue_position = if queued && !by_hand {
            Some(
                tasks::queue_position(db, &header.id, backend, chat.backend)
                    .await?
                    .max(1),
            )
        } else {
            None
        };
        let waits_for_chat = queue_position.is_some()
            && problem.is_none()
            && self.wait_reasons.lacks_free_chat(&header.id, backend);
        Ok(TaskView {
            problem: problem.map(|problem| problem.for_task(&header.id)),
            task_id: header.id,
            kind: header.kind,
            title: header.title,
            status: state.status,
            queue_position,
            waits_for_chat,
            excerpt: None,
            workspace: header.workspace,
            chat_url: task.chat_url,
            requested: header.requested,
            answered_by: task.answered_by,
            via: task.via,
            retry_of: header.retry_of,
            follow_up_to: header.follow_up_to,
            read_only: header.read_only,
            is_job: header.job.is_some(),
            write: header.write,
            fetched: !state.status.is_open() && task.fetched_outcome == state.outcome,
            created_at: header.created_at,
            dispatched_at: state.dispatched_at,
            processing_at: state.processing_at,
            finished_at: state.finished_at,
            addenda,
            coverage: None,
        })
    }
}
