//! The queue's interface for sessions. A session's messages to its chats are tasks, sent like any
//! other. Each call here is idempotent, so a session can repeat it after a crash.

use handoff_protocol::{
    Answer, ErrorCode, NewTask, Problem, TaskId, TaskView, Via, sessions::JobPlan,
    settings::BackendKind,
};
use strum::{Display, EnumString};
use tokio::sync::broadcast;

use crate::{
    Change, Queue, Result,
    asking::Request,
    lifecycle::Event,
    next_change,
    store::{contents, tasks},
};

/// The kind of a task that a session posts: a turn of its main chat, or of a worker chat.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Part {
    Step,
    Worker,
}

/// What a session needs to know of a task.
#[derive(Debug, Clone)]
pub struct TaskInfo {
    pub view: TaskView,
    pub job: Option<JobPlan>,
    /// The backend that the asker named.
    pub backend: Option<BackendKind>,
    /// The task's message may have been sent.
    pub fenced: bool,
    /// The task has had an outcome, even if a late fetch has reopened it.
    pub has_ended: bool,
}

/// How to send another message to a task's chat.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ChatRoute {
    FollowUp(TaskId),
    /// No message was sent, so there is no chat yet.
    Fresh,
    Unknown,
}

#[derive(Debug, PartialEq, Eq)]
pub enum QueueEvent {
    Task(TaskId),
    JobAsked,
    Anything,
}

pub struct Changes(broadcast::Receiver<Change>);

impl Changes {
    /// Cancel safe.
    pub async fn next(&mut self) -> QueueEvent {
        match next_change(&mut self.0, |change| {
            matches!(change, Change::Task(_) | Change::JobAsked)
        })
        .await
        {
            Change::Task(id) => QueueEvent::Task(id),
            Change::JobAsked => QueueEvent::JobAsked,
            _ => QueueEvent::Anything,
        }
    }
}

impl Queue {
    pub fn changes(&self) -> Changes {
        Changes(self.changes.subscribe())
    }

    pub async fn task_info(&self, id: &TaskId) -> Result<Option<TaskInfo>> {
        let mut db = self.store.read().await?;
        let Some(task) = tasks::find(&mut db, id).await? else {
            return Ok(None);
        };
        Ok(Some(TaskInfo {
            job: task.header.job.clone(),
            backend: task.header.backend,
            fenced: task.state.fenced,
            has_ended: task.state.outcome > 0,
            view: self.view(&mut db, task).await?,
        }))
    }

    /// If the task ended without being sent, this uses the chat of the task that it followed up.
    pub async fn route_to_chat(&self, id: &TaskId) -> Result<ChatRoute> {
        let mut db = self.store.read().await?;
        let mut next = tasks::find(&mut db, id).await?;
        while let Some(task) = next {
            next = match &task.header.follow_up_to {
                _ if task.has_chat() => return Ok(ChatRoute::FollowUp(task.header.id)),
                Some(earlier) => tasks::find(&mut db, earlier).await?,
                None if task.manual || task.state.fetched() || task.continues_a_chat() => None,
                None => return Ok(ChatRoute::Fresh),
            };
        }
        Ok(ChatRoute::Unknown)
    }

    /// Whether only one chat can work at a time on this backend.
    pub fn runs_one_chat(&self, backend: Option<BackendKind>) -> bool {
        self.limit_chats(backend.unwrap_or(self.settings().chat.backend), usize::MAX) == 1
    }

    /// The task's answer. A damaged answer reads as a sentence that says so, which lets its session
    /// go on.
    pub async fn answer(&self, id: &TaskId) -> Result<Option<String>> {
        match self.stored_answer(id).await {
            Err(error) if error.code == ErrorCode::Conflict => Ok(Some(error.message)),
            answer => Ok(answer?.map(|answer| answer.result)),
        }
    }

    pub async fn open_jobs(&self) -> Result<Vec<TaskId>> {
        Ok(tasks::open_jobs(&mut *self.store.read().await?).await?)
    }

    /// Queues a session's message as a task. With `by_hand`, Handoff cannot reach the chat, so the
    /// user sends it. Removing the task `part_of` removes this one too.
    pub async fn post(
        &self,
        id: &TaskId,
        part: Part,
        task: NewTask,
        by_hand: bool,
        part_of: Option<TaskId>,
    ) -> Result<()> {
        let request = Request {
            task,
            manual: by_hand,
            retry_of: None,
            key: Some(id.to_string()),
            part: Some((id.clone(), part)),
            part_of,
        };
        self.enqueue(request).await.map(drop)
    }

    /// Makes the task session-owned. From then on the end of its turn neither ends it nor causes a
    /// reminder.
    pub async fn hand_to_session(&self, id: &TaskId) -> Result<()> {
        let id = id.clone();
        self.write(move |write| {
            Box::pin(async move {
                write.touch(&id);
                write.reschedule();
                tasks::set_session_owned(&mut write.db, &id).await
            })
        })
        .await
    }

    /// Lets a job that has failed be concluded again.
    pub async fn reopen(&self, job: &TaskId) -> Result<()> {
        self.apply(job, Event::Reopen).await.map(drop)
    }

    /// Gives a session-owned task its outcome. Follow-ups go to the chat of `last_step`.
    pub async fn conclude(
        &self,
        id: &TaskId,
        outcome: std::result::Result<String, Problem>,
        last_step: Option<TaskId>,
    ) -> Result<()> {
        let task_id = id.clone();
        let written = self.write(move |write| {
            Box::pin(async move {
                let mut task = write.task(&task_id).await?;
                let step = match last_step {
                    Some(step) => tasks::find(&mut write.db, &step).await?,
                    None => None,
                };
                if let Some(step) = step.as_ref().filter(|step| step.chat.is_some()) {
                    tasks::set_chat(
                        &mut write.db,
                        &task_id,
                        step.chat,
                        step.answered_by.as_ref(),
                    )
                    .await?;
                }
                if let Some(step) = step.as_ref().filter(|step| step.addenda > 0) {
                    write.copy_addenda(&step.header.id, &task_id).await?;
                }
                match outcome {
                    Err(problem) => write.apply(&mut task, &Event::Fail(problem)).await,
                    Ok(result) => {
                        write.apply(&mut task, &Event::Submit).await?;
                        let last = match &step {
                            Some(step) => contents::answer(&mut write.db, &step.header.id)
                                .await
                                .ok()
                                .flatten(),
                            None => None,
                        };
                        let answer = Answer {
                            findings: last.and_then(|answer| answer.findings),
                            returned_files: contents::files_returned_by_steps(
                                &mut write.db,
                                &task_id,
                            )
                            .await?,
                            ..Answer::from(result)
                        };
                        let via = step.and_then(|step| step.via).unwrap_or(Via::Mcp);
                        contents::insert_answer(&mut write.db, &task_id, &answer, via).await
                    }
                }
            })
        });
        self.clear_wait_reason(id);
        match written.await {
            // The task has an outcome already.
            Err(error) if error.code == ErrorCode::Conflict => Ok(()),
            written => written,
        }
    }

    /// Sets or clears the wait reason of a session-owned task.
    pub fn explain(&self, id: &TaskId, problem: Option<Problem>) {
        match problem {
            Some(problem) => self.set_wait_reason(id, problem, None),
            None => self.clear_wait_reason(id),
        }
    }
}
