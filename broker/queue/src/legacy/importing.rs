//! Takes old tasks in as history. None of them is ever sent; `retry` makes a new task.

use handoff_protocol::{
    FileId, Problem, Status, Via,
    import::{Effect, Ending, Imported, OldTask},
};

use crate::{
    Queue, Result, asking,
    lifecycle::State,
    store::{self, bindings, contents, files, legacy, removal, tasks, tasks::Header},
    transition::Write,
};

impl Queue {
    /// All or none, in one transaction.
    pub async fn import(&self, old: Vec<OldTask>) -> Result<Vec<Imported>> {
        self.write(move |write| {
            Box::pin(async move {
                let mut imported = Vec::new();
                for task in &old {
                    imported.push(import(write, task).await?);
                }
                Ok(imported)
            })
        })
        .await
    }
}

async fn import(write: &mut Write, old: &OldTask) -> store::Result<Imported> {
    let id = &old.id;
    if removal::was_removed(&mut write.db, id).await? {
        return Ok(Imported {
            effect: Effect::Unchanged,
            missing_files: Vec::new(),
        });
    }
    let is_new = tasks::find(&mut write.db, id).await?.is_none();
    if is_new {
        insert(write, old).await?;
    }
    let gained_files = legacy::add_files(&mut write.db, id, &old.files).await?;
    let present = files::list(&mut write.db, id).await?;
    let missing_files: Vec<_> = (old.files.iter().map(|file| file.id.clone()))
        .filter(|id| present.iter().all(|file| file.file_id != *id))
        .collect();

    let mut task = write.task(id).await?;
    // ChatGPT has fetched it from us since the last import, so somebody may be waiting.
    let awaited = !is_new && task.state.status.is_open();
    let moved = write.import(&mut task, state(old, &missing_files)).await?;
    let mut effect = match moved || gained_files {
        true => Effect::Updated,
        false => Effect::Unchanged,
    };
    if let Ending::Answered { answer, chat } = &old.ending {
        if moved {
            contents::insert_answer(&mut write.db, id, answer, Via::Mcp).await?;
            if let Some(url) = chat {
                legacy::place_in_chat(&mut write.db, id, url).await?;
            }
            effect = Effect::Answered;
        } else if (contents::answer(&mut write.db, id).await?)
            .is_none_or(|ours| ours.result != answer.result)
        {
            effect = Effect::Conflict;
        }
    }
    if moved && !awaited {
        if old.fetched {
            tasks::set_outcome_fetched(&mut write.db, id).await?;
        }
        bindings::mark_fully_announced(&mut write.db, id, task.state.outcome).await?;
        write.update_bindings(id).await?;
    }
    Ok(Imported {
        effect: if is_new { Effect::Added } else { effect },
        missing_files,
    })
}

async fn insert(write: &mut Write, old: &OldTask) -> store::Result<()> {
    let asked = &old.asked;
    let header = Header {
        part: None,
        job: None,
        read_only: false,
        write: false,
        id: old.id.clone(),
        kind: asked.kind,
        title: asking::title(asked),
        workspace: asked.workspace.clone(),
        requested: asked.choice.clone(),
        retry_of: None,
        follow_up_to: None,
        backend: None,
        in_chat: None,
        created_at: old.created_at,
    };
    // The task is marked manual, so it is not sent even if a late fetch reopens it. It has no
    // fingerprint, so no new question is merged into it.
    tasks::insert(&mut write.db, &header, "", true, None).await?;
    legacy::backdate(&mut write.db, &old.id, old.created_at).await?;
    contents::insert_question(&mut write.db, &old.id, asked).await?;
    if let Some(conversation) = &asked.conversation {
        bindings::bind(&mut write.db, conversation, &old.id, false).await?;
    }
    Ok(())
}

fn state(old: &OldTask, missing: &[FileId]) -> State {
    let (status, problem) = match &old.ending {
        Ending::Answered { .. } => (Status::Completed, None),
        Ending::Cancelled => (Status::Cancelled, None),
        Ending::Unanswered { status, problem } => {
            (*status, Some(naming_missing_files(problem, old, missing)))
        }
    };
    State {
        status,
        problem,
        fenced: old.dispatched_at.is_some(),
        outcome: 0,
        timed_out: status == Status::TimedOut,
        dispatched_at: old.dispatched_at,
        processing_at: old.processing_at,
        finished_at: Some(old.finished_at),
    }
}

fn naming_missing_files(problem: &Problem, old: &OldTask, missing: &[FileId]) -> Problem {
    let names: Vec<_> = (old.files.iter())
        .filter(|file| missing.contains(&file.id))
        .map(|file| file.relative_path.as_str())
        .collect();
    let mut problem = problem.clone();
    if !names.is_empty() {
        problem.detail += &format!(" A retry would go without {}.", names.join(", "));
    }
    problem
}
