//! Lets the user stop work when the home's disk is full.

use std::time::Duration;

use handoff_protocol::SessionId;
use handoff_settings::reserve;

use crate::{Sessions, store::sessions};

const COMMANDS_END_WITHIN: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_millis(20);

impl Sessions {
    /// Frees space on a full disk so that a stop can be stored. `name` is a session id or task id.
    /// The session's commands end first, as they may be filling the disk; then part of the reserve
    /// is released.
    pub async fn make_room_to_stop(&self, name: &str) {
        if !reserve::disk_is_full(&self.deps.home) {
            return;
        }
        let family = async {
            let id = self.resolve(name).await?;
            crate::Result::Ok(sessions::family(&mut *self.store.read().await?, &id).await?)
        };
        for (id, _) in family.await.unwrap_or_default() {
            self.end_commands_and_wait(&id, "the user stopped it").await;
        }
        reserve::release(&self.deps.home);
    }

    /// Frees space on a full disk for a removal, because SQLite logs a deletion before it frees
    /// anything.
    pub fn make_room_to_remove(&self) {
        if reserve::disk_is_full(&self.deps.home) {
            reserve::release_spare(&self.deps.home);
        }
    }

    /// Ends the commands of the session's chat and its check, and waits briefly for them to exit.
    pub(crate) async fn end_commands_and_wait(&self, session: &SessionId, why: &str) {
        let workbench = &self.deps.workbench;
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
