//! What a follow-up carries of the tasks before it: each of their files that has changed since.

use std::{
    io,
    path::{Path, PathBuf},
};

use handoff_protocol::{
    Attachment, DIFF_PATH, DiffSource, Error, FileDetails, FileInfo, MediaType, Question,
    Workspace, limits, text,
};

use super::{Collector, policy::Refusal, select::Scope};
use crate::disk::{read_start, sha256};

const CHANGED: &str = "changed since the earlier task, whose copy is out of date";
const DELETED: &str = "deleted since the earlier task";

/// The newest copy of everything that a chat was given from disk.
#[derive(Debug, Clone, Default)]
pub struct Earlier {
    /// Each with its whole path.
    files: Vec<(PathBuf, FileInfo)>,
    /// With the root of the workspace that it was taken in.
    pub(crate) diff: Option<(String, DiffSource)>,
    /// One of the chat's tasks was removed, so its files and those before it are unknown.
    pub(crate) is_partly_removed: bool,
}

impl Earlier {
    /// Call with the newest task first.
    pub fn add(&mut self, workspace: &Workspace, question: Question) {
        if self.diff.is_none() {
            let source = question.context.diff_source;
            self.diff = source.map(|source| (workspace.root.clone(), source));
        }
        let newer = self.files.len();
        for file in question.files {
            let path = Path::new(&workspace.root).join(&file.relative_path);
            let was_on_disk = file.details.is_from_disk() || says_deleted(&file);
            let is_replaced = self.files[..newer].iter().any(|(known, copy)| {
                let first_line = |file: &FileInfo| file.details.lines.map(|lines| lines.first);
                *known == path && [None, first_line(&file)].contains(&first_line(copy))
            });
            if was_on_disk && !is_replaced && file.relative_path != DIFF_PATH {
                self.files.push((path, file));
            }
        }
    }
}

/// Whether it stands for a file that a follow-up found deleted.
fn says_deleted(file: &FileInfo) -> bool {
    file.details.generated && file.sha256.is_empty()
}

impl Collector {
    pub(super) fn add_changed(
        &mut self,
        scope: &Scope<'_>,
        earlier: &Earlier,
    ) -> Result<(), Error> {
        let asked_for = self.files.len();
        for (path, old) in &earlier.files {
            let name = scope.name_of(path).unwrap_or(old.relative_path.clone());
            let is_attached = self.files[..asked_for].iter().any(|file| {
                file.relative_path == name
                    && [None, old.details.lines].contains(&file.details.lines)
            });
            if is_attached || scope.excludes(path) {
                continue;
            }
            match self.changed(scope, path, old) {
                Ok(None) => {}
                Ok(Some(file)) => self.push(file)?,
                Err(Refusal::Unreadable(error)) if error.kind() == io::ErrorKind::NotFound => {
                    if !says_deleted(old) && !self.files.iter().any(|it| it.relative_path == name) {
                        self.push(deleted(name))?;
                    }
                }
                Err(refusal) => {
                    let mut skipped = refusal.skip(&name);
                    skipped.why += ", so the earlier task's copy was not brought up to date";
                    self.skipped.push(skipped);
                }
            }
        }
        Ok(())
    }

    fn changed(
        &mut self,
        scope: &Scope<'_>,
        path: &Path,
        old: &FileInfo,
    ) -> Result<Option<Attachment>, Refusal> {
        let file = scope.judge_named(path)?;
        let bytes = read_start(&file.real_path, limits::SOURCE_FILE_BYTES + 1)?;
        if sha256(&bytes) == old.sha256 {
            // What this file showed to be a credential must stay masked in the others.
            if old.media_type == MediaType::Text && !text::is_binary(&bytes) {
                self.mask.learn_from(&text::decode(&bytes).text);
            }
            return Ok(None);
        }
        let takes_media = old.media_type != MediaType::Text || old.details.extracted;
        let mut file = self.snapshot(&file.name, &bytes, old.details.lines, takes_media)?;
        file.details.add_note(CHANGED);
        Ok(Some(file))
    }
}

fn deleted(name: String) -> Attachment {
    Attachment {
        relative_path: name,
        content: format!("[This file was {DELETED}.]\n"),
        details: FileDetails {
            generated: true,
            note: Some(DELETED.into()),
            ..FileDetails::default()
        },
        ..Attachment::default()
    }
}
