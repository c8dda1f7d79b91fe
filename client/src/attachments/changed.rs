//! Attaches the files that a diff changes, as far as they fit in one chat.

use std::path::Path;

use handoff_protocol::{Attachment, limits};

use super::{
    Collector, Reach,
    diff::{ChangeKind, Comparison},
    select::Scope,
};
use crate::{
    disk::{read_start, sha256},
    workspace::git,
};

/// A larger file is mostly generated, and would crowd out the others.
const LARGEST_FILE: u64 = 256 << 10;
/// The commit messages and a long diff are attachments too.
const MAX_FILES: usize = limits::FILES - 2;

impl Collector {
    /// Adds changed files until `room` bytes are used. Returns those that only the diff shows.
    pub fn add_files_of_diff(
        &mut self,
        root: &Path,
        diff: &Comparison,
        mut room: usize,
    ) -> Vec<String> {
        let mut changed: Vec<_> = (diff.files.iter())
            .filter(|file| file.is_text() && file.kind != ChangeKind::Deleted)
            .collect();
        // The diff holds a new file whole, so those come last.
        changed.sort_by_key(|file| file.kind == ChangeKind::Added);
        let (head, mut left_out) = (diff.revisions.head.as_deref(), Vec::new());
        let guessed_in_diff = self.guessed.len();
        for (index, file) in changed.into_iter().enumerate() {
            let is_whole =
                |it: &Attachment| it.relative_path == file.path && it.details.lines.is_none();
            if self.files.iter().any(is_whole) {
                continue;
            }
            let may_fit = index < MAX_FILES && self.files.len() < MAX_FILES;
            let attachment = (may_fit.then(|| content(root, head, &file.path)).flatten())
                .filter(|bytes| bytes.len() as u64 <= LARGEST_FILE && bytes.len() <= room)
                .and_then(|bytes| self.snapshot(&file.path, &bytes, None, false).ok());
            match attachment {
                Some(mut attachment) => {
                    attachment.details.from_commit = head.is_some()
                        && content(root, None, &file.path)
                            .is_none_or(|bytes| sha256(&bytes) != attachment.sha256);
                    room = room.saturating_sub(attachment.content.len());
                    self.files.push(attachment);
                }
                None if file.kind == ChangeKind::Added => {}
                None => left_out.push(file.path.clone()),
            }
        }
        let mut again = self.guessed.split_off(guessed_in_diff);
        again.retain(|guess| !self.guessed.contains(guess));
        self.guessed.extend(again);
        left_out
    }
}

/// The file as commit `head` has it, or else as it is on disk.
fn content(root: &Path, head: Option<&str>, name: &str) -> Option<Vec<u8>> {
    if let Some(head) = head {
        return git::run(root, &["cat-file", "blob", &format!("{head}:./{name}")]).ok();
    }
    let path = root.join(name);
    // The diff shows where a link leads. The file there has not changed.
    if path.is_symlink() {
        return None;
    }
    let scope = Scope::new(root, root, Reach::Workspace, &[]).ok()?;
    read_start(&scope.judge_named(&path).ok()?.real_path, LARGEST_FILE + 1).ok()
}
