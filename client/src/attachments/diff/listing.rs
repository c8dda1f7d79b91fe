//! Reads git's list of changed files.

use crate::workspace::git;

const SUBMODULE_MODE: &str = "160000";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
    Renamed { from: String },
}

/// What a diff shows of a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Shown {
    Lines,
    Binary,
    Submodule,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ChangedFile {
    pub path: String,
    pub kind: ChangeKind,
    pub(super) shown: Shown,
}

impl ChangedFile {
    /// It is neither a binary file nor a submodule.
    pub fn is_text(&self) -> bool {
        self.shown == Shown::Lines
    }
}

/// Parses the output of `git diff --raw --numstat -z`: each file's status, then each file's counts.
pub(super) fn parse(listed: &[u8]) -> Vec<ChangedFile> {
    let mut fields = git::fields(listed).map(String::from_utf8_lossy).peekable();
    let mut files = Vec::new();
    while let Some(entry) = fields.next_if(|field| field.starts_with(':')) {
        let words: Vec<_> = entry[1..].split(' ').collect();
        let mut next_path = || fields.next().unwrap_or_default().into_owned();
        let kind = match words.last().and_then(|status| status.chars().next()) {
            Some('A') => ChangeKind::Added,
            Some('D') => ChangeKind::Deleted,
            Some('R') => ChangeKind::Renamed { from: next_path() },
            _ => ChangeKind::Modified,
        };
        files.push(ChangedFile {
            path: next_path(),
            kind,
            shown: match words.contains(&SUBMODULE_MODE) {
                true => Shown::Submodule,
                false => Shown::Lines,
            },
        });
    }
    while let Some(counts) = fields.next() {
        let path = match counts.splitn(3, '\t').nth(2).unwrap_or_default() {
            // A rename's two paths follow as fields of their own.
            "" => fields.nth(1).unwrap_or_default().into_owned(),
            path => path.into(),
        };
        if counts.starts_with("-\t")
            && let Some(file) = files.iter_mut().find(|file| file.path == path)
        {
            file.shown = Shown::Binary;
        }
    }
    files
}
