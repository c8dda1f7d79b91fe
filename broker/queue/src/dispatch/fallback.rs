//! Moving unsent tasks to the API while ChatGPT is limited or logged out, if the user allows it.

use handoff_protocol::{
    Reason,
    settings::{BackendKind, Fallback},
};

use crate::{Queue, Result, store::routes};

impl Queue {
    /// Moves no more than the API can start on now, so that the rest stay for ChatGPT's return.
    pub(super) async fn fall_back(&self) -> Result<()> {
        let chat = &self.settings().chat;
        let cause = self.blocker(chat.backend).map(|problem| problem.reason);
        if chat.fallback != Fallback::Api
            || matches!(chat.backend, BackendKind::Api | BackendKind::Manual)
            || !matches!(cause, Some(Reason::RateLimited | Reason::SessionNotReady))
            || self.blocker(BackendKind::Api).is_some()
        {
            return Ok(());
        }
        let workers = self.workers(BackendKind::Api);
        self.write(move |write| {
            Box::pin(async move {
                for id in routes::fall_back(&mut write.db, workers).await? {
                    tracing::info!(task = %id, ?cause, "task falls back on the API");
                    write.touch(&id);
                    write.reschedule();
                }
                Ok(())
            })
        })
        .await
    }

    /// Once the user has turned the fallback off, what it has not yet sent goes back.
    pub(super) async fn heed_fallback_setting(&self) -> Result<()> {
        if self.settings().chat.fallback == Fallback::Api {
            return Ok(());
        }
        self.write(move |write| {
            Box::pin(async move {
                for id in routes::undo_fall_back(&mut write.db).await? {
                    write.touch(&id);
                }
                Ok(())
            })
        })
        .await
    }
}
