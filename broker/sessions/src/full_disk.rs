//! Lets the user stop work when the home's disk is full.

use std::time::Duration;

use handoff_protocol::{SessionId, reserve};

use crate::{Sessions, store::sessions};

const COMMANDS_END_WITHIN: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_millis(20);

impl Sessions {
    /// Call before a stop is stored. `name` is a session's id or a task's. On a full disk its
    /// commands end first, as they may be what fills it, and then some of the reserve is freed.
    pub async fn make_room_to_stop(&self, name: &str) {
        if !reserve::disk_is_full(&self.parts.home) {
            return;
        }
        let family = async {
            let id = self.resolve(name).await?;
            crate::Result::Ok(sessions::family(&mut *self.store.read().await?, &id).await?)
        };
        for (id, _) in family.await.unwrap_or_default() {
            self.end_commands_and_wait(&id, "the user stopped it").await;
        }
        reserve::release(&self.parts.home);
    }

    /// A deletion is written to the database's log before it frees anything.
    pub fn make_room_to_remove(&self) {
        if reserve::disk_is_full(&self.parts.home) {
            reserve::release_spare(&self.parts.home);
        }
    }

    /// Those of the session's chat, and its check.
    pub(crate) async fn end_commands_and_wait(&self, session: &SessionId, why: &str) {
        let workbench = &self.parts.workbench;
        let owners = || {
            let all = workbench.running().into_iter().map(|command| command.owner);
            all.filter(|owner| owner.starts_with(session.as_str()))
        };
        owners().for_each(|owner| workbench.end_commands(&owner, why));
        let ended = async {
            while owners().next().is_some() {
                tokio::time::sleep(LOOK_EVERY).await;
            }
        };
        let _ = tokio::time::timeout(COMMANDS_END_WITHIN, ended).await;
    }
}
