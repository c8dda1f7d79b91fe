//! A task for a blocked chat ends with that reason, rather than wait for a fetch that is refused.

use handoff_protocol::{Error, NewTask, Problem, Reason, SessionId, sessions::SessionView};
use handoff_queue::Glance;

use crate::{Result, Sessions, store::sessions};

fn blocked(session: &SessionId) -> Problem {
    Problem::from(Reason::ChatBlocked).with_action(&format!(
        "Ask in a new chat, or lift the block with `handoff chats admit {session}`."
    ))
}

impl Sessions {
    /// Refuses a task that would go to a blocked chat.
    pub async fn check_chat_of(&self, task: &NewTask) -> Result<()> {
        let mut earlier = self.parts.queue.predecessors(task).await?.into_iter();
        // Only a task that its chat has made a call for has a session.
        let owner = loop {
            let Some(id) = earlier.next() else {
                return Ok(());
            };
            if let Some((owner, _)) = sessions::of_task(&mut *self.store.read().await?, &id).await?
            {
                break owner;
            }
        };
        let mut db = self.store.read().await?;
        let holder = match &owner.view.prime {
            Some(prime) if !owner.view.blocked => sessions::get(&mut db, prime).await?.view,
            _ => owner.view,
        };
        match holder.blocked {
            true => Err(Error::conflict(blocked(&holder.id).to_string())),
            false => Ok(()),
        }
    }

    /// Call before the session's own turn is cancelled, which would let the next task into its chat.
    pub(crate) async fn close_chats_of(&self, session: &SessionView) -> Result<()> {
        let queue = &self.parts.queue;
        let tasks = sessions::tasks_of(&mut *self.store.read().await?, &session.id).await?;
        queue.close_chats_of(tasks.clone()).await?;
        // A worker or a judge has no run of its own to stop.
        for task in tasks.iter().filter(|_| session.prime.is_some()) {
            if (queue.glance(task).await?).is_some_and(|glance| !glance.has_ended) {
                queue
                    .conclude(task, Err(blocked(&session.id)), None)
                    .await?;
            }
        }
        Ok(())
    }

    /// A blocked chat has asked for a task. If Handoff sent it there, no other chat will.
    pub(super) async fn fail_in_blocked_chat(&self, session: &SessionId, glance: &Glance) {
        if glance.fenced && glance.view.processing_at.is_none() {
            let failing =
                (self.parts.queue).conclude(&glance.view.task_id, Err(blocked(session)), None);
            // At worst the task times out.
            let _ = failing.await;
        }
    }
}
