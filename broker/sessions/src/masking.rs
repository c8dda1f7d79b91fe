//! Gives a repository's mask what a task's client masked, and applies it to what sessions send.

use std::collections::BTreeSet;

use handoff_protocol::{NewTask, Workspace, masking::Mask};
use handoff_workbench::Grant;

use crate::{Result, Sessions, binding::Caller, store::sessions};

impl Sessions {
    pub(crate) fn mask_of(&self, workspace: Option<&Workspace>) -> Mask {
        let grant = workspace.cloned().map_or(Grant::AllRoots, Grant::Workspace);
        self.parts.workbench.masks.of(&grant)
    }

    /// A mask lives in memory, so after a restart it learns again from the files that were attached.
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
            let question = self.parts.queue.question(&task).await;
            let files = question.into_iter().flat_map(|question| question.files);
            paths.extend(files.map(|file| file.relative_path));
        }
        self.parts.workbench.learn_from_files(grant, paths).await;
        Ok(())
    }

    /// Before the task is stored, so that they are not.
    pub fn take_masked_values(&self, task: &mut NewTask) {
        let values = std::mem::take(&mut task.masked_values);
        self.mask_of(Some(&task.workspace)).learn(values);
    }
}
