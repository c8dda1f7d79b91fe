//! Finds which of a task's attachments no longer match the disk.

use std::path::Path;

use handoff_protocol::{Question, Workspace};
use handoff_secrets::masking::Mask;
use serde::Serialize;

use crate::{
    attachments::diff::{self, Wanted},
    disk::sha256,
    workspace::{Change, Changed, changed_files},
};

/// What has changed on disk since a task was asked.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Drift {
    pub changed: Vec<String>,
    pub deleted: Vec<String>,
    /// The same diff, taken now, would differ.
    pub diff_changed: bool,
}

impl Drift {
    /// Blocks on the disk and on git. It is empty if the workspace is not on this machine.
    pub fn since(workspace: &Workspace, question: &Question) -> Self {
        let (root, mut drift) = (Path::new(&workspace.root), Self::default());
        if !root.is_dir() {
            return drift;
        }
        for Changed { path, change } in changed_files(workspace, &question.files) {
            match change {
                Change::Modified => drift.changed.push(path),
                Change::Missing => drift.deleted.push(path),
            }
        }
        drift.diff_changed = question.context.diff_source.as_ref().is_some_and(|source| {
            let (wanted, mask) = (Wanted::Again(&source.revisions), Mask::default());
            diff::take(
                workspace,
                wanted,
                &source.exclusions,
                &mask,
                &mut Vec::new(),
            )
            .is_ok_and(|(text, _)| sha256(text.as_bytes()) != source.sha256)
        });
        drift
    }
}
