//! What an answerer can do with a task: fetch it, read its files, hand in the answer.

use std::sync::atomic::Ordering;

use handoff_protocol::{
    Addendum, Answer, Attachment, Error, ErrorCode, FileId, FileInfo, Question, Status, TaskId,
    TaskType, Via, limits, message::MessageKind,
};

use crate::{
    Change, Part, Queue, Result,
    lifecycle::Event,
    returned_files::Blobs,
    store::{self, contents, files, returned_files, tasks, tasks::Task},
    transition::Write,
};

#[derive(Debug)]
pub struct FetchedTask {
    pub kind: TaskType,
    pub status: Status,
    /// The task had timed out, but an answer is still accepted.
    pub late: bool,
    pub follow_up_to: Option<TaskId>,
    pub question: Question,
}

#[derive(Debug)]
pub struct FilePart {
    pub info: FileInfo,
    /// Its index among the task's files.
    pub position: usize,
    pub offset: u64,
    pub total: u64,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Accepted {
    /// The same text had been submitted before.
    pub repeated: bool,
    pub late: bool,
    /// The text was stored as an addendum, and the task's outcome is unchanged.
    pub addendum: bool,
    pub status: Status,
}

impl Queue {
    pub async fn fetch(&self, id: &TaskId) -> Result<FetchedTask> {
        // The deny list's error names a folder, which the model must not learn.
        self.check_allowed(id)
            .await
            .map_err(|error| withheld(id, error))?;
        let task = self.note_failed_call(self.apply(id, Event::Fetch).await)?;
        self.publish(Change::Called(id.clone()));
        refuse_cancelled(id, task.state.status)?;
        Ok(FetchedTask {
            kind: task.header.kind,
            status: task.state.status,
            late: task.state.timed_out && task.state.status != Status::Completed,
            follow_up_to: task.header.follow_up_to,
            question: self.check_intact(id).await?,
        })
    }

    /// Empty if there is no such task.
    pub async fn files(&self, id: &TaskId) -> Result<Vec<FileInfo>> {
        let read = files::list(&mut *self.store.read().await?, id).await;
        self.fail_if_damaged(id, read).await
    }

    pub async fn attachments(&self, id: &TaskId) -> Result<Vec<Attachment>> {
        let read = files::whole(&mut *self.store.read().await?, id).await;
        self.fail_if_damaged(id, read).await
    }

    /// As [`Queue::file_part`], for an answerer's call that has not been through [`Queue::fetch`].
    pub async fn read_file(
        &self,
        task: &TaskId,
        file: &FileId,
        offset: u64,
        length: u32,
    ) -> Result<Option<FilePart>> {
        let Some(part) = self.file_part(task, file, offset, length).await? else {
            return Ok(None);
        };
        self.check_allowed(task)
            .await
            .map_err(|error| withheld(task, error))?;
        self.publish(Change::Called(task.clone()));
        refuse_cancelled(task, self.stored(task).await?.state.status)?;
        Ok(Some(part))
    }

    /// Up to `length` bytes, but at least one character and never part of one. An offset inside a
    /// character moves back to its start. `None`: no such task, or no such file on it.
    pub async fn file_part(
        &self,
        task: &TaskId,
        file: &FileId,
        offset: u64,
        length: u32,
    ) -> Result<Option<FilePart>> {
        const SLACK: u32 = 4;
        let wanted = u32::try_from(offset).unwrap_or(u32::MAX);
        let from = wanted.saturating_sub(SLACK);
        let read = files::part(
            &mut *self.store.read().await?,
            task,
            file,
            from,
            length.saturating_add(2 * SLACK),
        )
        .await;
        let read = self.fail_if_damaged(task, read).await?;
        let Some(files::FileBytes {
            info,
            position,
            total,
            bytes,
        }) = read
        else {
            return Ok(None);
        };
        let is_boundary = |index: &usize| bytes.get(*index).is_none_or(|byte| byte & 0xC0 != 0x80);
        let start = (0..=((wanted - from) as usize).min(bytes.len()))
            .rfind(is_boundary)
            .unwrap_or(0);
        let within = (start + 1..=(start + length as usize).min(bytes.len())).rfind(is_boundary);
        let end = within
            .or_else(|| (start + 1..=bytes.len()).find(is_boundary))
            .unwrap_or(start);
        let text = String::from_utf8_lossy(&bytes[start..end]).into_owned();
        Ok(Some(FilePart {
            info,
            position,
            offset: (u64::from(from) + start as u64).min(total),
            total,
            text,
        }))
    }

    /// The first answer never changes. Another, or one to a cancelled task, is kept as an addendum.
    pub async fn submit(&self, id: &TaskId, answer: Answer, via: Via) -> Result<Accepted> {
        Ok(self.submit_with_files(id, answer, Vec::new(), via).await?.0)
    }

    pub(crate) async fn accept(
        &self,
        id: &TaskId,
        answer: Answer,
        blobs: Blobs,
        via: Via,
    ) -> Result<Accepted> {
        answer.check(via)?;
        // Refuse the question itself as an answer: an old clipboard would complete the task for good.
        let text = answer.result.trim();
        if via == Via::Pasted
            && (text.ends_with(&MessageKind::Dispatch.line(id))
                || (self.document(id).await).is_ok_and(|document| text == document.trim()))
        {
            return Err(Error::invalid(
                "That is the question, not an answer. Copy ChatGPT's reply, and run this again.",
            ));
        }
        let id = id.clone();
        let written = self.write(move |write| {
            Box::pin(async move {
                let mut task = write.task(&id).await?;
                let is_final = is_final(&task);
                let repeated =
                    is_final && contents::has_all_of(&mut write.db, &id, &answer).await?;
                for (sha256, data) in blobs.iter() {
                    returned_files::insert(&mut write.db, &id, sha256, data).await?;
                }
                if !is_final {
                    write.apply(&mut task, &Event::Submit).await?;
                    contents::insert_answer(&mut write.db, &id, &answer, via).await?;
                    write.pass_on_late_report(&task, answer).await?;
                } else if !repeated {
                    write.take_addendum(&mut task, answer).await?;
                }
                Ok(Accepted {
                    repeated,
                    late: !is_final && task.state.timed_out,
                    addendum: is_final && !repeated,
                    status: task.state.status,
                })
            })
        });
        self.note_failed_call(written.await)
    }

    /// Counts a tool call that Handoff could not serve. That is an outage, after which ChatGPT is
    /// reminded.
    pub(crate) fn note_failed_call<T>(&self, outcome: Result<T>) -> Result<T> {
        if outcome
            .as_ref()
            .is_err_and(|error| error.code == ErrorCode::Unavailable)
        {
            self.failed_calls.fetch_add(1, Ordering::Relaxed);
        }
        outcome
    }
}

/// Whether the task's outcome can no longer change.
fn is_final(task: &Task) -> bool {
    matches!(task.state.status, Status::Completed | Status::Cancelled)
}

impl Write {
    async fn take_addendum(&mut self, task: &mut Task, answer: Answer) -> store::Result<()> {
        if task.addenda >= limits::ADDENDA {
            return Err(Error::conflict(format!(
                "{} has {} addenda, and takes no more. Do not submit again.",
                task.header.id, task.addenda
            ))
            .into());
        }
        let addendum = Addendum {
            answer,
            added_at: self.now,
        };
        self.add(task, &addendum).await?;
        // The asker reads the job, not its turns, so the job gets the addendum too. An open job
        // gets it when it ends.
        match self.job_of(task).await? {
            Some(mut job) if !job.state.status.is_open() => self.add(&mut job, &addendum).await,
            _ => Ok(()),
        }
    }

    /// Adds a turn's late answer to its job as an addendum, if the job's outcome is final. A failed
    /// job is decided again by its session instead.
    async fn pass_on_late_report(&mut self, turn: &Task, answer: Answer) -> store::Result<()> {
        let Some(mut job) = self.job_of(turn).await?.filter(is_final) else {
            return Ok(());
        };
        if contents::has_all_of(&mut self.db, &job.header.id, &answer).await? {
            return Ok(());
        }
        let addendum = Addendum {
            answer,
            added_at: self.now,
        };
        self.add(&mut job, &addendum).await
    }

    async fn job_of(&mut self, turn: &Task) -> store::Result<Option<Task>> {
        match (turn.header.part, &turn.part_of) {
            (Some(Part::Step), Some(job)) => tasks::find(&mut self.db, job).await,
            _ => Ok(None),
        }
    }

    async fn add(&mut self, task: &mut Task, addendum: &Addendum) -> store::Result<()> {
        contents::insert_addendum(&mut self.db, &task.header.id, addendum).await?;
        self.touch(&task.header.id);
        self.apply(task, &Event::Addendum).await
    }

    pub(crate) async fn copy_addenda(&mut self, from: &TaskId, to: &TaskId) -> store::Result<()> {
        for addendum in contents::addenda(&mut self.db, from).await? {
            if !contents::has_all_of(&mut self.db, to, &addendum.answer).await? {
                contents::insert_addendum(&mut self.db, to, &addendum).await?;
            }
        }
        Ok(())
    }
}

fn withheld(id: &TaskId, error: Error) -> Error {
    match error.code {
        ErrorCode::Conflict => Error::conflict(format!(
            "The user's settings keep {id} from being shared, so there is nothing to do."
        )),
        _ => error,
    }
}

fn refuse_cancelled(id: &TaskId, status: Status) -> Result<()> {
    match status {
        Status::Cancelled => Err(Error::conflict(format!(
            "{id} is CANCELLED: its asker withdrew it, so there is nothing to do."
        ))),
        _ => Ok(()),
    }
}
