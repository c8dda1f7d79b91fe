//! The only way to change a run: read the queue's state, decide, save in one transaction, then
//! execute the orders.

use std::collections::HashMap;

use handoff_protocol::{Reason, SessionId, Status, TaskId};
use handoff_queue::{ChatRoute, TaskInfo};

use crate::{
    Result, Sessions,
    run::{Context, Effect, Fact, Progress, Run},
    store::{entries, sessions},
};

impl Sessions {
    /// Applies `change` to a session's run and saves it. If `change` fails, nothing is saved. This
    /// is not cancel-safe, so call it through [`crate::run_to_completion`].
    pub(crate) async fn update_run<T>(
        &self,
        id: &SessionId,
        change: impl FnOnce(&mut Run, &mut Context) -> Result<T>,
    ) -> Result<T> {
        let _alone = self.run_lock.lock().await;
        let mut run = self.settle(id).await?;
        let (before, mut context) = (run.clone(), self.look(id, &run).await?);
        let value = change(&mut run, &mut context)?;
        run.advance(&mut context);
        if self.save(&before, &run, context).await? {
            // The change is durable. If its orders fail now, the driver retries them.
            let _ = self.settle(id).await;
        }
        Ok(value)
    }

    /// Brings the stored run up to date with the queue.
    async fn settle(&self, id: &SessionId) -> Result<Run> {
        let session = sessions::get(&mut *self.store.read().await?, id).await?;
        let mut run = session.run.clone();
        loop {
            let before = run.clone();
            let refused = self.execute_orders(&session.view, &mut run).await?;
            let mut context = self.look(id, &run).await?;
            context.facts.extend(refused);
            run.advance(&mut context);
            if let Some(job) = run.job.as_ref().or(before.job.as_ref()) {
                self.deps.queue.explain(&job.task, run.obstacle(&context));
            }
            self.save(&before, &run, context).await?;
            if run.orders.is_empty() {
                return Ok(run);
            }
        }
    }

    pub(crate) async fn look(&self, id: &SessionId, run: &Run) -> Result<Context> {
        let mut facts = HashMap::new();
        for (task, is_awaited) in (run.prime.last.iter().map(|task| (task.clone(), false)))
            .chain(run.awaited().map(|task| (task, true)))
        {
            facts.insert(task.clone(), self.fact(&task, is_awaited).await?);
        }
        let mut db = self.store.read().await?;
        let rivals = sessions::live(&mut db).await?;
        Ok(Context {
            secrets: self.secrets().clone(),
            time: self.now(),
            daemon: self.opened_at,
            session: id.clone(),
            settings: self.settings(),
            facts,
            tokens: sessions::family(&mut db, id).await?.into_iter().collect(),
            others_have_workers: rivals
                .iter()
                .any(|other| other.view.id != *id && other.run.awake() > 0),
            runs_one_chat: self.deps.queue.runs_one_chat(run.backend),
            effects: Vec::new(),
        })
    }

    async fn fact(&self, task: &TaskId, with_answer: bool) -> Result<Fact> {
        let Some(TaskInfo { view, fenced, .. }) = self.deps.queue.task_info(task).await? else {
            return Ok(Progress::Withdrawn.into());
        };
        let progress = match view.status {
            Status::Cancelled => Progress::Withdrawn,
            Status::Completed if with_answer => {
                Progress::Answered(self.deps.queue.answer(task).await?.unwrap_or_default())
            }
            Status::Completed => Progress::Answered(String::new()),
            Status::Failed | Status::TimedOut => {
                Progress::Failed(view.problem.clone().unwrap_or(Reason::TurnFailed.into()))
            }
            _ if view.processing_at.is_some() => Progress::Fetched,
            _ if fenced => Progress::Sent,
            _ => Progress::Queued,
        };
        let choices = [
            Some(&view.requested),
            view.answered_by.as_ref().map(|by| &by.selected),
        ];
        Ok(Fact {
            progress,
            has_chat: self.deps.queue.route_to_chat(task).await? != ChatRoute::Unknown,
            was_fetched: view.processing_at.is_some(),
            is_pro: choices.iter().flatten().any(|choice| choice.is_pro()),
            obstacle: view.problem.filter(|_| view.status.is_open()),
        })
    }

    /// Saves the run with its effects. Returns whether there was anything to save.
    async fn save(&self, before: &Run, run: &Run, context: Context) -> Result<bool> {
        if before == run && context.effects.is_empty() {
            return Ok(false);
        }
        let Context {
            session: id,
            time,
            effects,
            ..
        } = context;
        // End commands before the write, so that they end even if the disk is full.
        for effect in &effects {
            if let Effect::EndCommands(owner) = effect {
                (self.deps.workbench).end_commands(owner.as_str(), "its work has ended");
            }
        }
        let (stored, to_store, session) = (run.dated(time), effects.clone(), id.clone());
        let wakes_driver = before.is_live() || run.is_live();
        let written = self.write(move |db| {
            Box::pin(async move {
                let workspace = sessions::get(db, &session).await?.view.workspace;
                for effect in to_store {
                    match effect {
                        Effect::Log(entry) => drop(entries::insert(db, &entry, time).await?),
                        Effect::Begin(new) => {
                            sessions::insert(
                                db,
                                &sessions::New {
                                    workspace: workspace.clone(),
                                    ..new
                                },
                                time,
                            )
                            .await?
                        }
                        Effect::Own {
                            task,
                            session,
                            posted,
                        } => sessions::bind_task(db, &task, &session, posted).await?,
                        Effect::Bind {
                            key,
                            session,
                            retired,
                        } => sessions::bind_chat(db, &key, &session, retired).await?,
                        Effect::RetireChats => sessions::retire_chats(db, &session).await?,
                        Effect::EndCommands(_) | Effect::ReadMessages => {}
                    }
                }
                sessions::save_run(db, &session, &stored, time).await
            })
        });
        written.await?;
        if wakes_driver {
            self.run_changed.notify_one();
            tracing::info!(session = %id, "run saved");
        }
        if effects.contains(&Effect::ReadMessages) {
            self.read_messages_soon(&id);
        }
        Ok(true)
    }
}
