//! Fails the tasks of a blocked chat at once. Otherwise they would wait for a fetch that is always
//! refused.

use handoff_protocol::{Error, NewTask, Problem, Reason, SessionId, sessions::SessionView};
use handoff_queue::TaskInfo;

use crate::{Result, Sessions, store::sessions};

fn blocked(session: &SessionId) -> Problem {
    Problem::from(Reason::ChatBlocked).with_action(&format!(
        "Ask in a new chat, or lift the block with `handoff chats admit {session}`."
    ))
}

impl Sessions {
    /// Refuses a task that would go to a blocked chat.
    pub async fn check_chat_of(&self, task: &NewTask) -> Result<()> {
        let mut earlier = self.deps.queue.predecessors(task).await?.into_iter();
        // A task has a session only once its chat has made a call for it, so look further back
        // until one has.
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

    /// Stops the queue from sending to a blocked session's chats. Call this before cancelling the
    /// session's turn, because that would let the next task into the chat.
    pub(crate) async fn close_chats_of(&self, session: &SessionView) -> Result<()> {
        let queue = &self.deps.queue;
        let tasks = sessions::tasks_of(&mut *self.store.read().await?, &session.id).await?;
        queue.close_chats_of(tasks.clone()).await?;
        // A worker or judge has no run that would end its tasks, so they are failed here.
        for task in tasks.iter().filter(|_| session.prime.is_some()) {
            if (queue.task_info(task).await?).is_some_and(|info| !info.has_ended) {
                queue
                    .conclude(task, Err(blocked(&session.id)), None)
                    .await?;
            }
        }
        Ok(())
    }

    /// Fails a task that a blocked chat tried to fetch, if Handoff sent it to that chat. No other
    /// chat would fetch it.
    pub(super) async fn fail_in_blocked_chat(&self, session: &SessionId, info: &TaskInfo) {
        if info.fenced && info.view.processing_at.is_none() {
            let failing =
                (self.deps.queue).conclude(&info.view.task_id, Err(blocked(session)), None);
            // If this fails, the task times out instead.
            let _ = failing.await;
        }
    }
}
