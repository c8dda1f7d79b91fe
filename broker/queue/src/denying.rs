//! Enforces the deny list, also for tasks that were asked before their repository was put on it.

use handoff_protocol::TaskId;
use handoff_settings::deny;

use crate::{Queue, Result, damage};

impl Queue {
    /// Call before any of a task's contents leave the machine.
    pub(crate) async fn check_allowed(&self, id: &TaskId) -> Result<()> {
        let denied = &self.settings().chat.deny;
        if denied.is_empty() {
            return Ok(());
        }
        let task = self.stored(id).await?;
        // A damaged task may have lost its workspace, so the list cannot be checked.
        if let Some(found) = &task.damage {
            return Err(damage::refusal(id, &found.problem));
        }
        let workspace = task.header.workspace;
        let question = self.question(id).await?;
        let paths = (question.files.iter()).map(|file| file.relative_path.as_str());
        let paths = paths.chain(question.context.diff_paths());
        deny::check(denied, &workspace, paths.chain(question.brief.paths()))
    }
}
