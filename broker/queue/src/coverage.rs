//! Records what the model fetches of a task, and works out what it never saw.
//!
//! A retry or follow-up is a new task, with a record of its own. A job's turns and the chats that
//! it moves to hold copies of its files, and what they fetch counts for the job.

use handoff_protocol::{
    FileInfo, MediaType, Status, TaskId, Via,
    coverage::{Coverage, PagesFetched, PartlyFetched},
};

use crate::{
    Part, Queue, Result,
    store::{
        self, Db, fetches,
        fetches::{Delivery, Fetch},
        files, tasks,
        tasks::Task,
    },
    uploads,
};

impl Queue {
    /// Call before the parts are given out, so that the record never shows less than the model saw.
    /// `by_id`: a backend that was given the whole task has told its model only the id.
    pub async fn record_fetches(&self, id: &TaskId, parts: Vec<Fetch>, by_id: bool) -> Result<()> {
        if parts.is_empty() && !by_id {
            return Ok(());
        }
        let id = id.clone();
        let written = self.write(move |write| {
            Box::pin(async move {
                if by_id {
                    fetches::set_delivery(&mut write.db, &id, Delivery::ById).await?;
                }
                let owner = owner(&mut write.db, &id).await?;
                let answers = usize::from(owner.via.is_some()) + owner.addenda;
                let is_own = owner.header.id == id;
                for part in parts.iter().filter(|part| is_own || part.file.is_some()) {
                    fetches::insert(&mut write.db, &owner.header.id, part, answers).await?;
                }
                Ok(())
            })
        });
        self.note_failed_call(written.await)
    }

    /// All that has been fetched until now.
    pub async fn coverage_so_far(&self, id: &TaskId) -> Option<Coverage> {
        self.read_coverage(id, false).await
    }

    /// What had been fetched when the answer came.
    pub(crate) async fn coverage_of_outcome(&self, id: &TaskId) -> Option<Coverage> {
        self.read_coverage(id, true).await
    }

    /// A record that cannot be read must not cost the answer.
    async fn read_coverage(&self, id: &TaskId, at_answer: bool) -> Option<Coverage> {
        let mut db = self.store.read().await.ok()?;
        coverage(&mut db, id, at_answer).await.ok()?
    }
}

/// The task whose record holds the fetches of `id`.
async fn owner(db: &mut Db, id: &TaskId) -> store::Result<Task> {
    let task = tasks::get(db, id).await?;
    match (task.header.part, &task.part_of) {
        (Some(Part::Step), Some(job)) if !files::list(db, id).await?.is_empty() => {
            Ok(tasks::find(db, job).await?.unwrap_or(task))
        }
        _ => Ok(task),
    }
}

/// `None`: the record cannot tell, or there was nothing to miss.
async fn coverage(db: &mut Db, id: &TaskId, at_answer: bool) -> store::Result<Option<Coverage>> {
    let task = owner(db, id).await?;
    let id = &task.header.id;
    let (files, record) = (files::list(db, id).await?, fetches::all(db, id).await?);
    // Nobody knows where a pasted answer came from.
    let is_from_its_chat = task.state.status == Status::Completed && task.via != Some(Via::Pasted);
    if record.is_empty() && (files.is_empty() || at_answer && !is_from_its_chat) {
        return Ok(None);
    }
    let had_to_fetch = |(delivery, sent_whole): (Option<Delivery>, bool)| match delivery {
        None => false,
        Some(Delivery::Usual) => !sent_whole,
        Some(Delivery::Copied) => task.via == Some(Via::Mcp),
        Some(Delivery::ById) => true,
    };
    let deliveries = fetches::deliveries(db, id).await?;
    if !deliveries.into_iter().all(had_to_fetch) {
        return Ok(None);
    }
    let messages = fetches::first_messages(db, id).await?;
    let was_uploaded = |media_type| {
        (messages.iter()).any(|(backend, whole)| {
            uploads::is_uploaded(media_type, backend.capabilities(), *whole)
        })
    };
    let until = |most_answers: usize| {
        let parts = record
            .iter()
            .filter(|(_, answers)| *answers <= most_answers);
        tally(
            &files,
            &parts.map(|(part, _)| part).collect::<Vec<_>>(),
            &was_uploaded,
        )
    };
    let mut coverage = until(if at_answer { 0 } else { usize::MAX });
    coverage.fetched_by_last_addendum =
        Some(until(task.addenda).fetched.len()).filter(|later| *later > coverage.fetched.len());
    Ok((!files.is_empty() || !coverage.is_complete()).then(|| coverage.summarized()))
}

/// `parts` are in order of file and start. An upload counts as fetched.
fn tally(
    files: &[FileInfo],
    parts: &[&Fetch],
    was_uploaded: &impl Fn(MediaType) -> bool,
) -> Coverage {
    let covered = |file: Option<usize>| {
        let first = parts.partition_point(|part| part.file < file);
        let (mut amount, mut reached, mut total) = (0, 0, None);
        for part in parts[first..].iter().take_while(|part| part.file == file) {
            amount += part.range.end.saturating_sub(part.range.start.max(reached));
            (reached, total) = (reached.max(part.range.end), Some(part.total));
        }
        total.map(|total| (amount, total))
    };
    let mut coverage = Coverage {
        question_pages: covered(None)
            .filter(|(fetched, total)| fetched < total)
            .map(|(fetched, total)| PagesFetched { fetched, total }),
        ..Coverage::default()
    };
    for (position, file) in files.iter().enumerate() {
        let path = match file.details.lines {
            Some(lines) => format!("{}:{lines}", file.relative_path),
            None => file.relative_path.clone(),
        };
        match covered(Some(position)) {
            _ if was_uploaded(file.media_type) => coverage.fetched.push(path),
            Some((amount, total)) if amount >= total => coverage.fetched.push(path),
            Some((amount @ 1.., total)) => coverage.partly_fetched.push(PartlyFetched {
                path,
                percent: (amount.saturating_mul(100) / total).clamp(1, 99) as u8,
            }),
            _ => coverage.not_fetched.push(path),
        }
    }
    coverage
}
