//! What a session needs of the queue. Whatever it has to say to a chat is a task, sent like any other.
//! Each call here can be repeated, so that a session can finish after a crash what it had begun.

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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Part {
    Step,
    Worker,
}

#[derive(Debug, Clone)]
pub struct Glance {
    pub view: TaskView,
    pub job: Option<JobPlan>,
    /// As the asker named it.
    pub backend: Option<BackendKind>,
    /// Its message may have been sent.
    pub fenced: bool,
    /// It has had an outcome, even if a late fetch has opened it again.
    pub has_ended: bool,
}

/// How a task's chat can be spoken to again.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Way {
    FollowUp(TaskId),
    /// No message ever went, so there is no chat yet.
    Fresh,
    Unknown,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Heard {
    Task(TaskId),
    JobAsked,
    Anything,
}

pub struct Changes(broadcast::Receiver<Change>);

impl Changes {
    /// Cancel safe.
    pub async fn next(&mut self) -> Heard {
        match next_change(&mut self.0, |change| {
            matches!(change, Change::Task(_) | Change::JobAsked)
        })
        .await
        {
            Change::Task(id) => Heard::Task(id),
            Change::JobAsked => Heard::JobAsked,
            _ => Heard::Anything,
        }
    }
}

impl Queue {
    pub fn changes(&self) -> Changes {
        Changes(self.changes.subscribe())
    }

    pub async fn glance(&self, id: &TaskId) -> Result<Option<Glance>> {
        let mut db = self.store.read().await?;
        let Some(task) = tasks::find(&mut db, id).await? else {
            return Ok(None);
        };
        Ok(Some(Glance {
            job: task.header.job.clone(),
            backend: task.header.backend,
            fenced: task.state.fenced,
            has_ended: task.state.outcome > 0,
            view: self.view(&mut db, task).await?,
        }))
    }

    /// A task that ended unsent is passed over for the one that it followed up.
    pub async fn way_to_chat(&self, id: &TaskId) -> Result<Way> {
        let mut db = self.store.read().await?;
        let mut next = tasks::find(&mut db, id).await?;
        while let Some(task) = next {
            next = match &task.header.follow_up_to {
                _ if task.has_chat() => return Ok(Way::FollowUp(task.header.id)),
                Some(earlier) => tasks::find(&mut db, earlier).await?,
                None if task.manual || task.state.fetched() || task.continues_a_chat() => None,
                None => return Ok(Way::Fresh),
            };
        }
        Ok(Way::Unknown)
    }

    /// Whether a turn under way keeps every other chat on this backend waiting.
    pub fn has_one_seat(&self, backend: Option<BackendKind>) -> bool {
        self.at_most(backend.unwrap_or(self.settings().chat.backend), usize::MAX) == 1
    }

    /// For a damaged answer it gives words that say so, as its session must be able to go on.
    pub async fn answer(&self, id: &TaskId) -> Result<Option<String>> {
        match self.stored_answer(id).await {
            Err(error) if error.code == ErrorCode::Conflict => Ok(Some(error.message)),
            answer => Ok(answer?.map(|answer| answer.result)),
        }
    }

    pub async fn open_jobs(&self) -> Result<Vec<TaskId>> {
        Ok(tasks::open_jobs(&mut *self.store.read().await?).await?)
    }

    /// `by_hand`: its chat is one that Handoff cannot reach. It is removed with `part_of`.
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

    /// From here on the end of the task's turn is not the end of the task, and earns no reminder.
    pub async fn carry(&self, id: &TaskId) -> Result<()> {
        let id = id.clone();
        self.write(move |write| {
            Box::pin(async move {
                write.touch(&id);
                write.reschedule();
                tasks::set_carried(&mut write.db, &id).await
            })
        })
        .await
    }

    /// Lets a job that has failed be concluded again.
    pub async fn reopen(&self, job: &TaskId) -> Result<()> {
        self.apply(job, Event::Reopen).await.map(drop)
    }

    /// Gives a carried task its outcome, and the chat of its `last_step` for any follow-up.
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
                        let via = step.and_then(|step| step.via).unwrap_or(Via::Mcp);
                        contents::insert_answer(
                            &mut write.db,
                            &task_id,
                            &Answer {
                                result,
                                metadata: None,
                            },
                            via,
                        )
                        .await
                    }
                }
            })
        });
        self.release_hold(id);
        match written.await {
            // It has its outcome already.
            Err(error) if error.code == ErrorCode::Conflict => Ok(()),
            written => written,
        }
    }

    /// Says why a carried task is not moving.
    pub fn explain(&self, id: &TaskId, problem: Option<Problem>) {
        match problem {
            Some(problem) => self.hold(id, problem, None),
            None => self.release_hold(id),
        }
    }
}
