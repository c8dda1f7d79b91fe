//! Keeps the deny list, also for tasks that were asked before their repository was put on it.

use handoff_protocol::{TaskId, deny};

use crate::{
    Queue, Result,
    store::{contents, tasks},
};

impl Queue {
    /// Call before any of a task's contents leave the machine.
    pub(crate) async fn check_allowed(&self, id: &TaskId) -> Result<()> {
        let denied = &self.settings().chat.deny;
        if denied.is_empty() {
            return Ok(());
        }
        let mut db = self.store.read().await?;
        let workspace = tasks::get(&mut db, id).await?.header.workspace;
        let files = contents::question(&mut db, id).await?.files;
        let paths = files.iter().map(|file| file.relative_path.as_str());
        deny::check(denied, &workspace, paths)
    }
}
