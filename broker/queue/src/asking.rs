//! What an asker can do with a task: create it, retry it, cancel it, or send it by hand.

mod enqueue;

use handoff_protocol::{
    Attachment, Error, ModelChoice, NewTask, Problem, Question, Status, TaskId, TaskView,
    api::{Created, Paste, Retry},
    limits,
    message::MessageKind,
    settings::BackendKind,
};
use handoff_settings::{ReplyMode, deny, reserve};

use self::enqueue::enqueue;
pub use self::enqueue::{Request, title};
use crate::{
    Change, Queue, Result, document,
    lifecycle::Event,
    store::{self, fetches, fetches::Delivery, tasks, tasks::Header},
    transition::Write,
    uploads,
};

impl Queue {
    pub async fn create(&self, mut task: NewTask, key: Option<String>) -> Result<Created> {
        task.check()?;
        task.choice.model.take_if(|model| model.trim().is_empty());
        if task.job.is_some() && (task.chat.is_some() || task.follow_up_to.is_some()) {
            return Err(Error::invalid(
                "A job starts in a chat of its own; leave out the chat or the task to follow up.",
            ));
        }
        if task.chat.is_some() {
            if task.follow_up_to.is_some() {
                return Err(Error::invalid(
                    "Both a chat and a task to follow up are given; pass one of them.",
                ));
            }
            // A chat's address belongs to one backend, so the task must stay on it.
            task.backend.get_or_insert(self.settings().chat.backend);
        }
        if task.backend.is_none()
            && task.follow_up_to.is_none()
            && !self.settings().chat.is_set_up(&self.deps.home)
        {
            return Err(Error::conflict(
                "Handoff is not set up yet, so nothing was asked. Run `handoff setup` in a terminal; with Codex it takes a minute.",
            ));
        }
        self.enqueue(Request {
            task,
            key,
            ..Request::default()
        })
        .await
    }

    /// Asks the same question again, with the files as they were, as a new task.
    pub async fn retry(&self, id: &TaskId, retry: Retry, key: Option<String>) -> Result<Created> {
        let status = self.stored(id).await?.state.status;
        if status.is_open() {
            return Err(Error::conflict(format!(
                "{id} is still {status}. Wait for it, or run `handoff cancel {id}` first."
            )));
        }
        let task = self.as_retried(id, &retry).await?;
        self.enqueue(Request {
            task,
            manual: retry.manual,
            retry_of: Some(id.clone()),
            key,
            part: None,
            part_of: None,
        })
        .await
    }

    /// The task that a retry would ask.
    pub async fn as_retried(&self, id: &TaskId, retry: &Retry) -> Result<NewTask> {
        let mut task = self.as_asked(id).await?;
        task.read_only |= retry.read_only;
        // The task that it followed up is gone, but this one knows the same chat.
        if let Some(earlier) = &task.follow_up_to
            && self.was_removed(earlier).await?
        {
            task.follow_up_to = Some(id.clone());
        }
        let before = task.backend.unwrap_or(self.settings().chat.backend);
        if let Some(other) = retry.backend.filter(|kind| *kind != before) {
            let in_session = task.job.as_ref().is_some_and(|job| job.session.is_some());
            if task.chat.is_some() || in_session {
                return Err(Error::conflict(format!(
                    "{id} continued a chat on the {before} backend, so it cannot go to {other}. Leave the backend out, or ask a new question."
                )));
            }
            // Only ChatGPT's backends share their models' names.
            if !before.capabilities().chatgpt || !other.capabilities().chatgpt {
                task.choice = ModelChoice::default();
            }
        }
        let model = retry.model.clone().filter(|name| !name.trim().is_empty());
        limits::check_length(
            "model",
            model.as_deref().unwrap_or_default(),
            limits::MODEL_NAME,
        )?;
        task.choice.model = model.or(task.choice.model);
        task.choice.effort = retry.effort.or(task.choice.effort);
        task.backend = retry.backend.or(task.backend);
        Ok(task)
    }

    pub async fn as_asked(&self, id: &TaskId) -> Result<NewTask> {
        let (question, files) = self.question_and_files(id).await?;
        let old = self.stored(id).await?;
        let Header {
            kind,
            title,
            workspace,
            requested,
            follow_up_to,
            backend,
            in_chat,
            job,
            read_only,
            write,
            ..
        } = old.header;
        Ok(NewTask {
            kind,
            prompt: question.prompt,
            workspace,
            title: Some(title),
            context: question.context,
            brief: question.brief,
            files,
            conversation: None,
            follow_up_to,
            choice: requested,
            backend: backend.filter(|kind| *kind != BackendKind::Manual),
            chat: in_chat,
            job,
            read_only,
            write,
            ..NewTask::default()
        })
    }

    pub(crate) async fn enqueue(&self, mut request: Request) -> Result<Created> {
        request.task.read_only |=
            request.part.is_none() && self.settings().workbench.read_only_by_variable;
        deny::drop_denied_instructions(&self.settings().chat.deny, &mut request.task);
        let (chat, task) = (&self.settings().chat, &mut request.task);
        // Here and not in `create`, so that a retry finds a browser that was added meanwhile.
        if task.backend.is_none() && task.follow_up_to.is_none() && request.part.is_none() {
            task.backend = chat.pro_backend_for(&task.choice);
        }
        deny::check_task(&chat.deny, task)?;
        let kind = task.backend.unwrap_or(chat.backend);
        request.manual |= kind == BackendKind::Manual;
        if let (Ok(backend), false) = (self.backend(kind), request.manual) {
            let refusal = |problem: Problem| {
                Error::conflict(format!("{} {}", problem.detail, problem.action))
            };
            backend.check_system().map_err(refusal)?;
            // Where a follow-up or a job's turn goes is known only when it is sent.
            if task.follow_up_to.is_none() && task.job.is_none() && request.part.is_none() {
                let can = backend.capabilities();
                let reads_page = chat.reply == ReplyMode::Page && !task.write;
                let whole = !can.chatgpt || reads_page || task.choice.deep_research;
                uploads::check(&task.files, can, whole).map_err(refusal)?;
            }
        }
        let is_job = request.task.job.is_some();
        request.manual |= is_job;
        let (id, existing) = self
            .write(move |write| Box::pin(enqueue(write, request)))
            .await?;
        tracing::info!(task = %id, existing, "task asked");
        reserve::refill(&self.deps.home);
        if is_job {
            self.publish(Change::JobAsked);
        }
        Ok(Created {
            task: self.task(&id).await?,
            existing,
            notes: Vec::new(),
        })
    }

    pub async fn cancel(&self, id: &TaskId) -> Result<TaskView> {
        self.apply(id, Event::Cancel).await?;
        self.task(id).await
    }

    /// The text to send by hand. From here on Handoff never sends this task itself.
    pub async fn paste(&self, id: &TaskId, whole: bool) -> Result<Paste> {
        self.check_intact(id).await?;
        self.check_allowed(id).await?;
        let owned = id.clone();
        self.write(move |write| {
            Box::pin(async move {
                if whole {
                    fetches::set_delivery(&mut write.db, &owned, Delivery::Copied).await?;
                }
                make_manual(write, &owned).await
            })
        })
        .await?;
        let text = if whole {
            self.document(id).await?
        } else {
            let mention = self
                .settings()
                .chat
                .app
                .as_ref()
                .map(|app| format!("@{app} "))
                .unwrap_or_default();
            mention + &MessageKind::Dispatch.line(id)
        };
        let mut files = self.attachments(id).await?;
        files.retain(|file| {
            file.media.is_some()
                && file.content.is_empty()
                && (whole || !file.media_type().is_image())
        });
        Ok(Paste {
            attach_by_hand: files.into_iter().map(|file| file.relative_path).collect(),
            task: self.task(id).await?,
            text,
            continues_chat: false,
        })
    }

    pub(crate) async fn document(&self, id: &TaskId) -> Result<String> {
        let (question, files) = self.question_and_files(id).await?;
        Ok(document::compose(&question, &files, &[]))
    }

    pub(crate) async fn question_and_files(
        &self,
        id: &TaskId,
    ) -> Result<(Question, Vec<Attachment>)> {
        let question = self.check_intact(id).await?;
        Ok((question, self.attachments(id).await?))
    }
}

async fn make_manual(write: &mut Write, id: &TaskId) -> store::Result<()> {
    let mut task = write.task(id).await?;
    if task.header.job.is_some() {
        return Err(Error::conflict(format!(
            "{id} is a job, and has no turn to send just now. `handoff show {id}` says what it waits for."
        ))
        .into());
    }
    if task.manual && task.state.status.is_open() {
        return Ok(());
    }
    if task.state.status == Status::Dispatching && !task.state.fenced {
        write.apply(&mut task, &Event::Release).await?;
    }
    if task.state.status != Status::Queued {
        let first = if task.state.status.is_open() {
            format!("`handoff cancel {id}`, then ")
        } else {
            String::new()
        };
        return Err(Error::conflict(format!(
            "{id} is {}. To ask it again by hand, run {first}`handoff retry {id} --manual`.",
            task.state.status
        ))
        .into());
    }
    write.touch(id);
    tasks::set_manual(&mut write.db, id).await
}
