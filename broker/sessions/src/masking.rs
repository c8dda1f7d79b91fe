//! Teaches a repository's mask the values that a task's client masked, and applies that mask to
//! what sessions send.

use std::collections::BTreeSet;

use handoff_protocol::{NewTask, Workspace};
use handoff_secrets::masking::Mask;
use handoff_workbench::Grant;

use crate::{Result, Sessions, binding::Caller, store::sessions};

impl Sessions {
    pub(crate) fn mask_of(&self, workspace: Option<&Workspace>) -> Mask {
        let grant = workspace.cloned().map_or(Grant::AllRoots, Grant::Workspace);
        self.deps.workbench.masks.of(&grant)
    }

    /// Scans the attached files of the caller's tasks for values to mask. Masks live only in
    /// memory, so they must be rebuilt after a restart.
    pub(crate) async fn learn_from_attached(&self, caller: &Caller, grant: &Grant) -> Result<()> {
        let session = &caller.prime.view.id;
        let tasks = sessions::tasks_of(&mut *self.store.read().await?, session).await?;
        let mut learned = self.learned_tasks.lock().await;
        let mut paths = BTreeSet::new();
        for task in tasks
            .into_iter()
            .filter(|task| learned.insert(task.clone()))
        {
            // A task that has been removed has no files.
            let question = self.deps.queue.question(&task).await;
            let files = question.into_iter().flat_map(|question| question.files);
            paths.extend(files.map(|file| file.relative_path));
        }
        self.deps.workbench.learn_from_files(grant, paths).await;
        Ok(())
    }

    /// Moves a task's masked values into its repository's mask. Call this before storing the task,
    /// so that the values never reach the disk.
    pub fn take_masked_values(&self, task: &mut NewTask) {
        let values = std::mem::take(&mut task.masked_values);
        self.mask_of(Some(&task.workspace)).learn(values);
    }
}
