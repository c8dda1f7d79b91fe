//! Moving unsent tasks to the API while ChatGPT is limited or logged out, if the user allows it.

use std::time::Duration;

use handoff_protocol::{Reason, settings::BackendKind};
use handoff_settings::Fallback;
use tokio::time::Instant;

use crate::{Queue, Result, store::routes};

/// After the API could not take a task, tasks wait for ChatGPT alone for this long.
const REST: Duration = Duration::from_secs(5 * 60);

#[derive(Default)]
pub struct ApiFallback {
    /// The value of `chat.fallback` at the last check.
    setting: Option<Fallback>,
    closed_until: Option<Instant>,
}

impl ApiFallback {
    /// Lets the API be tried again at once, as the new settings may have fixed it.
    pub fn settings_changed(&mut self) {
        self.closed_until = None;
    }

    pub fn opens_in(&self) -> Option<Duration> {
        let wait = self.closed_until?.checked_duration_since(Instant::now());
        wait.filter(|wait| !wait.is_zero())
    }

    /// Returns unsent tasks to ChatGPT once the API is blocked or the fallback is turned off.
    pub async fn take_back(&mut self, queue: &Queue) -> Result<()> {
        let setting = queue.settings().chat.fallback;
        let is_due = match setting {
            Fallback::Api => queue.blocker(BackendKind::Api).is_some(),
            Fallback::None => self.setting != Some(setting),
        };
        if is_due {
            let moved = queue.write(move |write| {
                Box::pin(async move {
                    let moved = routes::undo_fall_back(&mut write.db).await?;
                    moved.iter().for_each(|id| write.touch(id));
                    Ok(moved.len())
                })
            });
            if moved.await? > 0 {
                self.closed_until = Some(Instant::now() + REST);
            }
        }
        self.setting = Some(setting);
        Ok(())
    }

    /// Moves as many tasks to the API as it can start now. The rest stay, in case ChatGPT comes
    /// back.
    pub async fn divert(&self, queue: &Queue) -> Result<()> {
        let chat = &queue.settings().chat;
        let cause = queue.blocker(chat.backend).map(|problem| problem.reason);
        if chat.fallback != Fallback::Api
            || matches!(chat.backend, BackendKind::Api | BackendKind::Manual)
            || !matches!(cause, Some(Reason::RateLimited | Reason::SessionNotReady))
            || queue.blocker(BackendKind::Api).is_some()
            || self.opens_in().is_some()
        {
            return Ok(());
        }
        let chat_limit = queue.chat_limit(BackendKind::Api);
        let moving = queue.write(move |write| {
            Box::pin(async move {
                for id in routes::fall_back(&mut write.db, chat_limit).await? {
                    tracing::info!(task = %id, ?cause, "task falls back on the API");
                    write.touch(&id);
                    write.reschedule();
                }
                Ok(())
            })
        });
        moving.await
    }
}
