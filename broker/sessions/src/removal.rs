//! Deletes a removed task from the sessions that worked on it.

use handoff_protocol::{ErrorCode, SessionId};
use handoff_queue::Removal;

use crate::{Result, Sessions, store::removal};

impl Sessions {
    /// Has the runs that worked on the task forget it, and returns their sessions.
    async fn remove_from_runs(&self, removal: &Removal) -> Result<Vec<SessionId>> {
        let involved = removal::sessions_of(&mut *self.store.read().await?, &removal.tasks).await?;
        // This also brings each run up to date, so that it cannot record anything about the task
        // later.
        for (_, prime) in &involved {
            let steered = self.update_run(prime, |run, _| {
                run.forget(&removal.tasks);
                Ok(())
            });
            match steered.await {
                Err(error) if error.code != ErrorCode::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(involved.into_iter().map(|(id, _)| id).collect())
    }

    pub(crate) async fn remove_from_record(&self, removals: &[Removal]) -> Result<()> {
        let (mut ids, mut work) = (Vec::new(), Vec::new());
        for removal in removals {
            let sessions = self.remove_from_runs(removal).await?;
            ids.extend_from_slice(&sessions);
            work.push((removal.clone(), sessions));
        }
        let alone = self.run_lock.lock().await;
        self.delete(move |db| {
            Box::pin(async move {
                let mut count = 0;
                for (removal, sessions) in &work {
                    count += removal::delete(db, removal, sessions).await?;
                }
                Ok(count)
            })
        })
        .await?;
        drop(alone);

        let gone = removal::gone(&mut *self.store.read().await?, &ids).await?;
        for id in &gone {
            self.end_commands_and_wait(id, "its task was removed").await;
        }
        let sweep = self.deps.workbench.begin_sweep();
        let tidy =
            move || sweep.finish(|owner| !gone.iter().any(|id| owner.starts_with(id.as_str())));
        let _ = tokio::task::spawn_blocking(tidy).await;
        Ok(())
    }
}
