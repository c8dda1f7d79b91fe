//! Tells a run at once when one of its tasks has ended. The driver watches only live runs, so it
//! misses a chat that answers a plain question or still owes a late report.

use std::{collections::BTreeSet, convert::Infallible};

use handoff_protocol::{
    Answer, Error, SessionId, Status, TaskId, Via,
    returned_files::{ChatFile, ReturnedFile},
    settings::Right,
};
use handoff_queue::{Accepted, QueueEvent};

use crate::{Result, Sessions, store::sessions};

impl Sessions {
    pub(super) async fn follow_endings(&self) -> Infallible {
        let (mut changes, mut event) = (self.deps.queue.changes(), QueueEvent::Anything);
        loop {
            // The store logs any error. Rights do not depend on this loop, because each tool call
            // checks its task again.
            match event {
                QueueEvent::Task(task) => self.settle_task(&task).await,
                QueueEvent::Anything => drop(self.settle_all_at_rest().await),
                QueueEvent::JobAsked => {}
            }
            event = changes.next().await;
        }
    }

    /// Accepts a chat's answer, and forwards a worker's addendum to its prime. This is not
    /// cancel-safe, so call it through [`crate::run_to_completion`].
    pub async fn submit(
        &self,
        task: &TaskId,
        answer: Answer,
        files: &[ChatFile],
    ) -> Result<(Accepted, Vec<ReturnedFile>)> {
        let (queue, text) = (&self.deps.queue, answer.text());
        if !files.is_empty() {
            // Nothing is fetched for an answer that would be refused.
            answer.check(Via::Mcp)?;
            queue.task(task).await?;
        }
        let downloads = self.deps.workbench.download_returned(files).await;
        let (accepted, files) = queue
            .submit_with_files(task, answer, downloads, Via::Mcp)
            .await?;
        if accepted.addendum && accepted.status == Status::Completed {
            // The addendum is already stored, and the store logs any error.
            let _ = self.pass_on_addendum(task, &text).await;
        }
        Ok((accepted, files))
    }

    async fn pass_on_addendum(&self, task: &TaskId, text: &str) -> Result<()> {
        let owner = sessions::of_task(&mut *self.store.read().await?, task).await?;
        let Some((Some(prime), worker)) = owner.map(|(owner, _)| (owner.view.prime, owner.view.id))
        else {
            return Ok(());
        };
        let told = self.update_run(&prime, |run, context| {
            run.pass_on_addendum(&worker, task, text, context);
            Ok(())
        });
        told.await
    }

    /// If `task` has ended, ends its commands and tells its job. This is not cancel-safe, so call
    /// it through [`crate::run_to_completion`].
    pub async fn settle_task(&self, task: &TaskId) {
        if let Ok(Some(prime)) = self.prime_to_tell(task).await {
            let _ = self.update_run(&prime, |_, _| Ok(())).await;
            // A second chat that took the task over has its own session, whose commands must end
            // too.
            self.settle_each(self.with_running_commands()).await;
        }
    }

    async fn prime_to_tell(&self, task: &TaskId) -> Result<Option<SessionId>> {
        let owner = sessions::of_task(&mut *self.store.read().await?, task).await?;
        let Some((owner, _)) = owner else {
            return Ok(None);
        };
        // Without local tools, a plain question leaves nothing to end, so skip the commit.
        let matters = owner.view.at_work
            || owner.view.prime.is_some()
            || owner.run.lapsed_turn().is_some()
            || self.settings().workbench.is_in_use()
            || self.settings().workbench.allow.contains(&Right::Control);
        if !matters {
            return Ok(None);
        }
        let info = self.deps.queue.task_info(task).await?;
        let has_ended = info.is_none_or(|info| info.has_ended);
        Ok(has_ended.then(|| owner.view.prime.unwrap_or(owner.view.id)))
    }

    /// Catches up on task endings that were missed, as over a restart.
    async fn settle_all_at_rest(&self) -> Result<()> {
        self.settle_each(self.with_running_commands()).await;
        let lapsed = sessions::with_lapsed_job(&mut *self.store.read().await?).await?;
        self.settle_each(lapsed).await;
        Ok(())
    }

    fn with_running_commands(&self) -> Vec<SessionId> {
        let running = self.deps.workbench.running().into_iter();
        let owners: BTreeSet<_> = running.map(|command| command.owner).collect();
        (owners.iter().filter_map(|owner| owner.parse().ok())).collect()
    }

    async fn settle_each(&self, ids: Vec<SessionId>) {
        for id in ids {
            let _ = self.update_run(&id, |_, _| Ok(())).await;
        }
    }

    /// Whether a session posted `task` to a chat that already exists.
    pub async fn continues_a_chat(&self, task: &TaskId) -> Result<bool> {
        let owner = sessions::of_task(&mut *self.store.read().await?, task).await?;
        Ok(owner.is_some_and(|(owner, posted)| {
            let moving = owner.run.moving.as_ref();
            posted && owner.view.calls > 0 && !moving.is_some_and(|moving| moving.opens_with(task))
        }))
    }

    /// The task that a chat must answer for `task`: a job's current turn, or else `task` itself.
    pub async fn turn_of(&self, task: TaskId) -> Result<TaskId> {
        let info = self.deps.queue.task_info(&task).await?;
        if info.is_none_or(|info| info.job.is_none()) {
            return Ok(task);
        }
        // The driver may not have started a new job yet.
        let is_open = self.deps.queue.open_jobs().await?.contains(&task);
        if is_open {
            self.adopt(&task).await?;
        }
        let owner = sessions::of_task(&mut *self.store.read().await?, &task).await?;
        let turn = match owner {
            Some((owner, _)) => {
                let turn = self.update_run(&owner.view.id, |run, _| Ok(run.turn_of_job(&task)));
                turn.await?
            }
            None => None,
        };
        match turn {
            // Answering the job's own task would complete it without its check.
            None if is_open => Err(Error::conflict(format!(
                "{task} is a job with no turn open just now. `handoff show {task}` says what it waits for; run this again when it has one."
            ))),
            turn => Ok(turn.unwrap_or(task)),
        }
    }
}
