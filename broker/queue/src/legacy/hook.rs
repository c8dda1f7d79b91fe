//! The old stop hook looks, waits and acknowledges in three calls, where ours makes one.

use handoff_protocol::{Status, TaskId};

use crate::{
    Queue, Result,
    store::{bindings, legacy},
};

impl Queue {
    /// The conversation's tasks that are open, or have an outcome that it has neither fetched nor
    /// been told of. Oldest first.
    pub async fn untold(&self, conversation: &str) -> Result<Vec<(TaskId, Status)>> {
        Ok(legacy::untold(&mut *self.store.read().await?, conversation).await?)
    }

    /// True once for each outcome, so a late result is told although its timeout was.
    pub async fn claim_announcement(&self, id: &TaskId) -> Result<bool> {
        let id = id.clone();
        self.write(move |write| {
            Box::pin(async move {
                let state = write.task(&id).await?.state;
                if state.status.is_open()
                    || bindings::was_announced(&mut write.db, &id, state.outcome).await?
                {
                    return Ok(false);
                }
                let conversations = bindings::conversations(&mut write.db, &id).await?;
                for conversation in &conversations {
                    bindings::count_announcement(&mut write.db, conversation, &id, state.outcome)
                        .await?;
                }
                write.update_bindings(&id).await?;
                Ok(!conversations.is_empty())
            })
        })
        .await
    }
}
