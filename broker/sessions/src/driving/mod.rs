//! The driver: advances every live run when the queue reports a change or one of the run's
//! deadlines passes.

mod endings;
mod orders;
mod update;

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    time::Duration,
};

use handoff_protocol::{
    ErrorCode, Problem, Reason, SessionId, TaskId, Timestamp,
    sessions::{Access, EntryKind, SessionView},
    settings::Right,
};
use handoff_queue::{QueueEvent, TaskInfo};
use handoff_workbench::{self as workbench, Caller};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Result, Sessions,
    run::Findings,
    store::{
        entries,
        sessions::{self, New},
        steps::Author,
    },
};

const RETRY_AFTER_FAULT: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Watch {
    tasks: HashSet<TaskId>,
    /// The writing tasks that jobs are waiting for, before they can start or run a check.
    writers: HashSet<TaskId>,
    wake_at: Option<Timestamp>,
    /// The running checks, by job and turn. They are not stored, so a check runs again after a
    /// crash.
    checks: HashMap<(TaskId, u32), AbortOnDropHandle<()>>,
}

impl Sessions {
    pub async fn drive(&self) -> Infallible {
        tokio::select! {
            never = self.advance_runs_forever() => never,
            never = self.pass_on_warnings() => never,
            never = self.follow_endings() => never,
            never = async {
                // The store logs any error. A step that stays open is closed when it is next
                // needed.
                let _ = self.recover_steps().await;
                self.keep_pruned().await
            } => never,
        }
    }

    async fn advance_runs_forever(&self) -> Infallible {
        let (mut changes, mut watch) = (self.deps.queue.changes(), Watch::default());
        loop {
            let wake_in = match self.advance_runs(&mut watch).await {
                Ok(()) => watch.wake_at.map(|at| at.since(self.now())),
                Err(_) => Some(RETRY_AFTER_FAULT),
            };
            let news = async {
                loop {
                    match changes.next().await {
                        QueueEvent::Task(task)
                            if !watch.tasks.contains(&task) && !watch.writers.contains(&task) => {}
                        _ => return,
                    }
                }
            };
            tokio::select! {
                () = news => {}
                () = self.run_changed.notified() => {}
                () = tokio::time::sleep(wake_in.unwrap_or_default()), if wake_in.is_some() => {}
            }
        }
    }

    async fn advance_runs(&self, watch: &mut Watch) -> Result<()> {
        let mut writers = HashSet::new();
        for job in self.deps.queue.open_jobs().await? {
            if !watch.tasks.contains(&job) {
                writers.extend(self.adopt(&job).await?);
            }
        }
        let live = sessions::live(&mut *self.store.read().await?).await?;
        let (mut next, mut fault) = (
            Watch {
                writers,
                ..Watch::default()
            },
            Ok(()),
        );
        for sessions::Session { view, .. } in live {
            let run = match self.update_run(&view.id, |run, _| Ok(run.clone())).await {
                Ok(run) => run,
                // An error in one session must not hold up the others.
                Err(error) => {
                    fault = Err(error);
                    continue;
                }
            };
            next.tasks.extend(run.awaited());
            next.wake_at = next.wake_at.into_iter().chain(run.wake_at()).min();
            if let Some((turn, command)) = run.to_check() {
                // The check of a late report waits for any other work that has since started in the
                // checkout.
                if command.is_some()
                    && let Ok(Some(writer)) = self.deps.queue.writer_ahead_of(&turn.0).await
                {
                    next.writers.insert(writer.task);
                    continue;
                }
                let start = || {
                    AbortOnDropHandle::new(tokio::spawn(self.clone().check(
                        run.author(&view.id, &view.id),
                        view.clone(),
                        turn.clone(),
                        command,
                    )))
                };
                let running = watch.checks.remove(&turn).unwrap_or_else(start);
                next.checks.insert(turn, running);
            }
        }
        *watch = next;
        fault
    }

    /// Starts a new job. If another task is writing in its checkout, returns that task instead.
    async fn adopt(&self, task: &TaskId) -> Result<Option<TaskId>> {
        match self.deps.queue.writer_ahead_of(task).await? {
            Some(writer) if !self.is_for_session_of(task, &writer.task).await? => {
                Ok(Some(writer.task))
            }
            _ => self.give_session(task).await.map(|()| None),
        }
    }

    /// Whether `job` asks for the session that is running `other`. Such a job is refused at once
    /// instead of waiting.
    async fn is_for_session_of(&self, job: &TaskId, other: &TaskId) -> Result<bool> {
        let info = self.deps.queue.task_info(job).await?;
        let wanted = info.and_then(|info| info.job?.session);
        let owner = sessions::of_task(&mut *self.store.read().await?, other).await?;
        Ok(
            owner
                .is_some_and(|(owner, _)| owner.run.job.is_some() && Some(owner.view.id) == wanted),
        )
    }

    async fn give_session(&self, task: &TaskId) -> Result<()> {
        let Some(TaskInfo {
            view,
            job: Some(plan),
            backend,
            ..
        }) = self.deps.queue.task_info(task).await?
        else {
            return Ok(());
        };
        // A request and the driver may try to start the same job at once.
        let alone = self.binding_lock.lock().await;
        let known = sessions::of_task(&mut *self.store.read().await?, task).await?;
        let id = match known
            .map(|(session, _)| session.view.id)
            .or(plan.session.clone())
        {
            Some(id) => id,
            None => {
                let new = New::titled(&view.title, Access::Task, Some(view.workspace.clone()));
                let id = new.id.clone();
                self.begin_session(new, None, Some(task.clone())).await?;
                id
            }
        };
        drop(alone);
        let found = sessions::get(&mut *self.store.read().await?, &id)
            .await
            .map_err(handoff_protocol::Error::from);
        let problem = match found {
            Err(error) if error.code != ErrorCode::NotFound => return Err(error),
            Ok(session)
                if session.view.prime.is_none()
                    && !session.view.blocked
                    && session.view.access != Access::Unattributed =>
            {
                let unfit = plan
                    .check
                    .as_ref()
                    .and_then(|_| self.may_check(&session.view).err());
                self.update_run(&id, |run, context| {
                    let read_only = view.read_only || run.read_only;
                    let no_commands = (read_only && plan.check.is_some())
                        .then(|| "read-only work runs no command, so it can have no check".into());
                    let unfit = (no_commands.or(unfit.map(|error| error.message)))
                        .map(|why| Problem::with_note(Reason::JudgeFailed, why));
                    let problem =
                        run.start_job(task, &plan, &view.requested, backend, unfit, context);
                    run.read_only |= read_only && problem.is_none();
                    Ok(problem)
                })
                .await?
            }
            _ => Some(Reason::SessionBusy.into()),
        };
        match problem {
            Some(problem) => self.deps.queue.conclude(task, Err(problem), None).await,
            None => Ok(()),
        }
    }

    fn may_check(&self, session: &SessionView) -> Result<()> {
        workbench::allows(&self.settings().workbench, Right::Command)?;
        self.deps
            .workbench
            .start_folder(&self.grant_of(session)?)
            .map(drop)
    }

    async fn check(
        self,
        author: Author,
        session: SessionView,
        turn: (TaskId, u32),
        command: Option<String>,
    ) {
        let workbench = &self.deps.workbench;
        let grant = self.grant_of(&session);
        // Take the fingerprint first, because the check may write files itself.
        let before = match &grant {
            Ok(grant) => workbench.fingerprint(grant).await,
            Err(_) => None,
        };
        let checked = match (command, &grant) {
            (None, _) => None,
            (Some(_), Err(refusal)) => Some(Err(refusal.message.clone())),
            (Some(command), Ok(grant)) => {
                let caller = Caller::new(
                    grant.clone(),
                    check_owner(&session.id),
                    std::time::Instant::now(),
                );
                let event = format!("The check is running: {command}");
                let _ = self
                    .record(vec![entries::New::text(
                        self.secrets(),
                        &session.id,
                        EntryKind::Event,
                        event,
                    )])
                    .await;
                let checked = self.check_with_snapshots(author, caller, command).await;
                Some(
                    checked
                        .map(|checked| (checked.exit_code, checked.output))
                        .map_err(|error| error.message),
                )
            }
        };
        let after = match (&checked, &grant) {
            (Some(_), Ok(grant)) => workbench.fingerprint(grant).await,
            _ => before,
        };
        let findings = Findings {
            files_before: before,
            files_after: after,
            checked,
        };
        let report = crate::run_to_completion(async move {
            loop {
                let told = self.update_run(&session.id, |run, context| {
                    run.checked(&turn, findings.clone(), context);
                    Ok(())
                });
                match told.await {
                    Err(error) if error.code == ErrorCode::Unavailable => {
                        tokio::time::sleep(RETRY_AFTER_FAULT).await
                    }
                    told => return told,
                }
            }
        });
        // The session may have been removed meanwhile.
        let _ = report.await;
    }
}

/// The owner of a session's check command. It differs from the chat's owner name, so the chat can
/// neither see nor end the check.
fn check_owner(session: &SessionId) -> String {
    format!("{session}-check")
}
