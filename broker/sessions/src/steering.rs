//! The operations with which the user lists, reads, steers and removes sessions.

use std::{collections::HashMap, time::Duration};

use handoff_protocol::{
    Error, ErrorCode, NewTask, SessionId, TaskId, limits,
    sessions::{
        Access, Entry, EntryKind, EntryQuery, SessionDetail, SessionQuery, SessionView, Steer,
    },
    tools::Image,
};

use crate::{
    Result, Sessions,
    store::{entries, retention, sessions},
};

impl Sessions {
    pub async fn list(&self, query: &SessionQuery) -> Result<Vec<SessionView>> {
        let filter = sessions::Filter {
            words: query.query.as_deref(),
            repository: query.repository.as_deref(),
            below: None,
            limit: query.limit.unwrap_or(30).min(1_000),
        };
        let found = sessions::list(&mut *self.store.read().await?, filter).await?;
        let mut open_tasks = self.open_tasks().await?;
        let with_task = |sessions::Session { view, .. }| SessionView {
            open_task: open_tasks.remove(&view.id),
            ..view
        };
        Ok(found.into_iter().map(with_task).collect())
    }

    /// The latest open task of each session that has one.
    async fn open_tasks(&self) -> Result<HashMap<SessionId, TaskId>> {
        let running = self.deps.queue.running_tasks().await?;
        let (mut db, mut open) = (self.store.read().await?, HashMap::new());
        for task in running {
            if let Some((session, _)) = sessions::of_task(&mut db, &task).await? {
                open.insert(session.view.id, task);
            }
        }
        Ok(open)
    }

    /// Finds a session by its own id or by the id of one of its tasks.
    pub async fn resolve(&self, name: &str) -> Result<SessionId> {
        let Ok(task) = name.parse::<TaskId>() else {
            return name.parse();
        };
        let found = sessions::of_task(&mut *self.store.read().await?, &task).await?;
        let none = || {
            Error::new(
                ErrorCode::NotFound,
                format!("{task} has no session: no chat has fetched it, or its record is gone."),
            )
        };
        Ok(found.ok_or_else(none)?.0.view.id)
    }

    pub async fn detail(&self, id: &SessionId) -> Result<SessionDetail> {
        let sessions::Session { view, run, .. } =
            sessions::get(&mut *self.store.read().await?, id).await?;
        let context = self.look(id, &run).await?;
        let last = match &run.prime.last {
            Some(task) => self.deps.queue.task_info(task).await?,
            None => None,
        };
        Ok(SessionDetail {
            session: SessionView {
                open_task: self.open_tasks().await?.remove(id),
                ..view
            },
            task: run.prime.last.clone(),
            chat_url: last.and_then(|last| last.view.chat_url).or(run.url.clone()),
            job: run.job.as_ref().map(|job| job.view()),
            paused: run.paused_at.is_some(),
            moving: run.moving.as_ref().map(|moving| moving.stage().into()),
            moves: run.moves,
            compact_at: context.settings.work.compact_at,
            waiting: run.prime.waiting(&context).count(),
            workers: run.worker_views(&context),
        })
    }

    pub async fn entries(&self, id: &SessionId, query: &EntryQuery) -> Result<Vec<Entry>> {
        let mut db = self.store.read().await?;
        sessions::get(&mut db, id).await?;
        Ok(entries::list(&mut db, id, query).await?)
    }

    /// Lists the entries of the session `name`. Waits up to `query.wait_ms` for the session to
    /// exist and have a matching entry.
    pub async fn await_entries(&self, name: &str, query: &EntryQuery) -> Result<Vec<Entry>> {
        let wait = Duration::from_millis(query.wait_ms.unwrap_or(0).into());
        let (mut changes, until) = (self.changes(), tokio::time::Instant::now() + wait);
        loop {
            let found = async { self.entries(&self.resolve(name).await?, query).await }.await;
            let is_missing = |error: &Error| error.code == ErrorCode::NotFound;
            if !found.as_ref().map_or_else(is_missing, Vec::is_empty) {
                return found;
            }
            let news = tokio::time::timeout_at(until, changes.changed());
            if !matches!(self.closing.run_until_cancelled(news).await, Some(Ok(_))) {
                return found;
            }
        }
    }

    /// Whether `task` would continue work that was asked in read-only mode.
    pub async fn inherits_read_only(&self, task: &NewTask) -> Result<bool> {
        if let Some(earlier) = &task.follow_up_to {
            let info = self.deps.queue.task_info(earlier).await?;
            return Ok(info.is_some_and(|info| info.view.read_only));
        }
        let Some(id) = task.job.as_ref().and_then(|job| job.session.as_ref()) else {
            return Ok(false);
        };
        let session = sessions::get(&mut *self.store.read().await?, id).await?;
        Ok(session.run.read_only)
    }

    pub async fn image(&self, entry: i64, index: u32) -> Result<Image> {
        let found = entries::image(&mut *self.store.read().await?, entry, index).await?;
        found.ok_or_else(|| Error::new(ErrorCode::NotFound, "The record has no such image."))
    }

    pub async fn remove(&self, id: &SessionId) -> Result<()> {
        let _alone = self.run_lock.lock().await;
        let mut db = self.store.read().await?;
        let session = sessions::get(&mut db, id).await?.view;
        let prime = session.prime.unwrap_or(session.id);
        if sessions::live(&mut db)
            .await?
            .iter()
            .any(|live| live.view.id == prime)
        {
            return Err(Error::conflict(format!(
                "{prime} is at work. Run `handoff sessions stop {prime}` first."
            )));
        }
        drop(db);
        self.deps
            .workbench
            .end_commands(id.as_str(), "its session was removed");
        let (sweep, removed) = (self.deps.workbench.begin_sweep(), id.to_string());
        let clear_scratch = move || sweep.finish(|owner| !owner.starts_with(&removed));
        let _ = tokio::task::spawn_blocking(clear_scratch).await;
        let id = id.clone();
        self.delete(move |db| Box::pin(async move { retention::drop_session(db, &id).await }))
            .await
    }

    /// Applies a user's command to a session. A retry with the same `key` has no further effect.
    pub async fn act(
        &self,
        id: &SessionId,
        mut action: Steer,
        key: Option<String>,
    ) -> Result<SessionDetail> {
        let view = sessions::get(&mut *self.store.read().await?, id)
            .await?
            .view;
        match &action {
            Steer::Admit | Steer::Block => {
                self.set_access(view.clone(), action == Steer::Block)
                    .await?
            }
            Steer::Say { text } if text.trim().is_empty() => {
                return Err(Error::invalid(
                    "The message is empty; write what to tell the chat.",
                ));
            }
            Steer::Say { text } => limits::check_length("The message", text, limits::MESSAGE)?,
            Steer::Attach { url } => limits::check_length("The address", url, limits::PATH)?,
            _ => {}
        }
        if let Steer::Say { text } = &mut action {
            self.mask_of(view.workspace.as_ref()).apply(text);
        }
        match (&view.prime, view.access, &action) {
            (Some(_), _, Steer::Admit | Steer::Block) | (_, Access::Unattributed, Steer::Admit) => {
            }
            (Some(prime), ..) => {
                return Err(Error::conflict(format!(
                    "{id} serves {prime}; steer that one."
                )));
            }
            (_, Access::Unattributed, Steer::Block | Steer::Stop) => self
                .deps
                .workbench
                .end_commands(id.as_str(), "the user stopped it"),
            (_, Access::Unattributed, _) => {
                return Err(Error::conflict(format!(
                    "{id} is no chat; it holds the calls that named none."
                )));
            }
            (_, _, Steer::Say { .. } | Steer::Compact | Steer::Resume) if view.blocked => {
                return Err(Error::conflict(format!(
                    "{id} is blocked. Run `handoff chats admit {id}` first."
                )));
            }
            _ => {
                self.update_run(id, |run, context| run.apply_command(&action, key, context))
                    .await?
            }
        }
        if let Steer::Attach { .. } = action {
            self.read_messages(id).await?;
        }
        self.detail(id).await
    }

    async fn set_access(&self, mut view: SessionView, blocked: bool) -> Result<()> {
        if !blocked && !view.blocked && view.access == Access::Unattributed {
            return Err(Error::conflict(
                "Calls that name no chat cannot be admitted. To let them in, set `workbench.unbound` to \"allow\".",
            ));
        }
        // Lifting a block only restores what a task's chat had before. It does not admit the chat.
        let outlives_its_task =
            view.access == Access::Task && view.prime.is_none() && !view.blocked;
        if !blocked && (view.access == Access::Unbound || outlives_its_task) {
            view.access = Access::Admitted;
        }
        (view.blocked, view.awaits_admission) = (blocked, false);
        let (id, now) = (view.id.clone(), self.now());
        let event = entries::New::text(
            self.secrets(),
            &id,
            EntryKind::Event,
            if blocked {
                "The user blocked this chat."
            } else {
                "The user admitted this chat."
            },
        );
        let stored = view.clone();
        let written = self.write(move |db| {
            Box::pin(async move {
                sessions::set_access(db, &stored).await?;
                entries::insert(db, &event, now).await
            })
        });
        written.await?;
        if blocked {
            self.deps
                .workbench
                .end_commands(id.as_str(), "the user blocked this chat");
            self.close_chats_of(&view).await?;
        }
        Ok(())
    }
}
