//! Finds which of a task's attachments no longer match the disk.

use std::{io, path::Path};

use handoff_protocol::{Question, Workspace, limits};
use handoff_secrets::masking::Mask;
use serde::Serialize;

use crate::{
    attachments::diff::{self, Wanted},
    disk::{read_start, sha256},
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
        for file in question.files.iter().filter(|file| !file.details.generated) {
            let name = &file.relative_path;
            let list = match read_start(&root.join(name), limits::SOURCE_FILE_BYTES + 1) {
                Ok(bytes) if sha256(&bytes) == file.sha256 => continue,
                Err(error) if error.kind() == io::ErrorKind::NotFound => &mut drift.deleted,
                _ => &mut drift.changed,
            };
            // A task may hold several ranges of one file.
            if !list.contains(name) {
                list.push(name.clone());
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
