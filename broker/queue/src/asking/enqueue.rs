//! Writes a request as a new task, unless it was made before or its question is still open.

use handoff_protocol::{Error, NewTask, TaskId};
use sha2::{Digest, Sha256};

use crate::{
    Part,
    lifecycle::Event,
    store::{self, bindings, contents, fetches, tasks, tasks::Header},
    transition::Write,
};

const TITLE_CHARACTERS: usize = 80;

#[derive(Default)]
pub struct Request {
    pub task: NewTask,
    pub manual: bool,
    pub retry_of: Option<TaskId>,
    /// The same key always gives the same task.
    pub key: Option<String>,
    /// Set for a task that a session posts, with the id that the session chose for it.
    pub part: Option<(TaskId, Part)>,
    /// The task that the session posts it for.
    pub part_of: Option<TaskId>,
}

pub async fn enqueue(write: &mut Write, request: Request) -> store::Result<(TaskId, bool)> {
    if let Some(key) = &request.key
        && let Some(earlier) = tasks::for_request(&mut write.db, key).await?
    {
        return Ok(earlier);
    }
    let fingerprint = match &request.part {
        Some((id, _)) => id.to_string(),
        None => fingerprint(&request.task),
    };
    let conversation = request
        .task
        .conversation
        .as_deref()
        .map(str::trim)
        .filter(|name| !name.is_empty());
    let (id, existing) = match tasks::open_with_fingerprint(&mut write.db, &fingerprint).await? {
        Some(id) => (id, true),
        None => {
            let id = insert(write, &request, &fingerprint).await?;
            let inherited = match &request.retry_of {
                Some(old) => bindings::conversations(&mut write.db, old).await?.pop(),
                None => None,
            };
            let asker = conversation
                .or(inherited.as_deref())
                .unwrap_or(&request.task.workspace.repository);
            tasks::assign_round(&mut write.db, &id, asker).await?;
            (id, false)
        }
    };
    if let Some(key) = &request.key {
        tasks::record_request(&mut write.db, key, &id, existing).await?;
    }
    if let Some(conversation) = conversation {
        bindings::bind(&mut write.db, conversation, &id, false).await?;
    }
    if let Some(old) = &request.retry_of {
        bindings::inherit(&mut write.db, old, &id).await?;
    }
    // Asking again deals with an earlier failure.
    for old in request.retry_of.iter().chain(&request.task.follow_up_to) {
        store::failures::dismiss(&mut write.db, old).await?;
    }
    write.update_bindings(&id).await?;
    write.touch(&id);
    write.reschedule();
    Ok((id, existing))
}

async fn insert(write: &mut Write, request: &Request, fingerprint: &str) -> store::Result<TaskId> {
    let task = &request.task;
    let (mut route, mut read_only) = (task.backend, task.read_only);
    if let Some(earlier) = &task.follow_up_to {
        let parent = write.task(earlier).await?;
        // A follow-up inherits read-only. A session sets that itself for the tasks that it posts.
        read_only |= parent.header.read_only && request.part.is_none();
        if parent.header.job.is_some() && parent.state.status.is_open() {
            return Err(Error::conflict(format!("{earlier} is a job that is still at work. Wait for it, or send it a message with `handoff sessions say {earlier} TEXT`.")).into());
        }
        if !parent.has_chat() && !request.manual {
            return Err(Error::conflict(format!("Handoff knows of no chat for {earlier}, so it cannot follow it up. Ask it as a new question, with the context that it needs.")).into());
        }
        if let (Some(named), Some(its)) = (task.backend, parent.chat_backend.or(parent.route))
            && named != its
            && !request.manual
        {
            return Err(Error::conflict(format!("{earlier} went to the {its} backend, so its follow-up cannot go to {named}. Leave the backend out, or ask a new question.")).into());
        }
        route = parent.chat_backend.or(parent.route);
    }
    let header = Header {
        id: (request.part.as_ref()).map_or_else(TaskId::generate, |(id, _)| id.clone()),
        part: request.part.as_ref().map(|(_, part)| *part),
        job: task.job.clone(),
        read_only,
        write: (task.write || task.job.is_some()) && !read_only,
        kind: task.kind,
        title: title(task),
        workspace: task.workspace.clone(),
        requested: task.choice.clone(),
        retry_of: request.retry_of.clone(),
        follow_up_to: task.follow_up_to.clone(),
        backend: task.backend,
        in_chat: task.chat.clone(),
        created_at: write.now,
    };
    tasks::insert(&mut write.db, &header, fingerprint, request.manual, route).await?;
    contents::insert_question(&mut write.db, &header.id, task).await?;
    fetches::start_record(&mut write.db, &header.id).await?;
    if let Some(parent) = &request.part_of {
        tasks::set_part_of(&mut write.db, &header.id, parent).await?;
    }
    if header.job.is_some() {
        tasks::set_session_owned(&mut write.db, &header.id).await?;
        let mut job = write.task(&header.id).await?;
        write.apply(&mut job, &Event::Fetch).await?;
    }
    Ok(header.id)
}

pub fn title(task: &NewTask) -> String {
    if let Some(title) = task
        .title
        .as_deref()
        .map(str::trim)
        .filter(|title| !title.is_empty())
    {
        return title.into();
    }
    let line = task.prompt.trim().lines().next().unwrap_or_default();
    match line.char_indices().nth(TITLE_CHARACTERS) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.into(),
    }
}

/// Equal for requests that ask the same thing in the same place, whoever asks and under what title.
fn fingerprint(task: &NewTask) -> String {
    let files: Vec<_> = task
        .files
        .iter()
        .map(|file| (&file.relative_path, &file.sha256, file.details.lines))
        .collect();
    let identity = serde_json::json!([
        task.kind,
        task.prompt,
        task.context,
        files,
        task.workspace.root,
        task.follow_up_to,
        task.choice,
        task.backend,
        task.chat,
        task.job
    ]);
    let mode = match (task.read_only, task.write && task.job.is_none()) {
        (true, _) => "read-only",
        (_, true) => "write",
        _ => "",
    };
    hex::encode(Sha256::digest(format!("{identity}{mode}")))
}
