//! What a piece of work changed on disk, by Handoff's own snapshots, and taking it back.
//!
//! `{id}` is the id of a task, of one of a job's turns, of a session or of an undo.
//!
//! | Route | In | Out |
//! |---|---|---|
//! | `GET /v1/changes/{id}` | query [`ChangeQuery`] | [`Changes`], or `null` for work that could change nothing |
//! | `GET /v1/changes/{id}/patch` | query [`ChangeQuery`] | [`Patch`] |
//! | `POST /v1/undo` | [`Undo`] | [`Undone`] |

use std::fmt;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use strum::Display;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Change {
    Added,
    Changed,
    Deleted,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lines {
    pub added: u64,
    pub removed: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileChange {
    /// Relative to [`Changes::folder`]. A folder's ends in `/`.
    pub path: String,
    pub change: Change,
    /// Unset for a binary file, and for what has no copy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lines: Option<Lines>,
    /// Git ignores it.
    pub ignored: bool,
    /// The snapshots have a copy of the file, so the change is in the patch and can be undone.
    pub has_copy: bool,
}

impl FileChange {
    /// Such as `+3 -1`.
    pub fn extent(&self) -> String {
        match self.lines {
            _ if !self.has_copy => "no copy".into(),
            Some(Lines { added, removed }) => format!("+{added} -{removed}"),
            None => "binary".into(),
        }
    }
}

impl fmt::Display for FileChange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = one_line(&self.path);
        write!(formatter, "{} {path} ({})", self.change, self.extent())
    }
}

/// Replaces control characters, so that a name that a chat chose cannot fake a row of a list.
pub fn one_line(path: &str) -> String {
    path.replace(char::is_control, "\u{fffd}")
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Omission {
    LargeFolder,
    TooLarge,
    Unreadable,
}

/// A file or folder of which a snapshot holds no copy.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeftOut {
    pub path: String,
    pub why: Omission,
    /// Git ignores the path. If it does not, no work starts until the path can be saved.
    pub ignored: bool,
}

impl fmt::Display for LeftOut {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = one_line(&self.path);
        match self.why {
            Omission::LargeFolder => write!(formatter, "{path}/"),
            Omission::TooLarge => {
                let most = crate::limits::SNAPSHOT_FILE_BYTES >> 30;
                write!(formatter, "{path} (over {most} GiB)")
            }
            Omission::Unreadable => write!(formatter, "{path} (unreadable)"),
        }
    }
}

/// The first few of `items`, and how many more there are.
pub fn some_of(items: &[impl fmt::Display]) -> String {
    list_at_most(12, items, ", ")
}

/// The first `most` of `items` on one line, and how many more there are.
pub fn list_at_most(most: usize, items: &[impl fmt::Display], separator: &str) -> String {
    let first = items.iter().take(most);
    let more = (items.len() > most).then(|| format!("and {} more", items.len() - most));
    let parts = first.map(|item| one_line(&item.to_string())).chain(more);
    parts.collect::<Vec<_>>().join(separator)
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Changes {
    /// The folder that the paths are relative to.
    pub folder: String,
    /// Deletions come first and ignored files last, so that a truncated list keeps what matters.
    pub files: Vec<FileChange>,
    /// Changes inside these are not known.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<LeftOut>,
    /// Sentences about the files that the sandbox quarantined during the work.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The undo that took all of it back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undone_by: Option<String>,
    /// Why the list may lack something.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

impl Changes {
    /// Such as `Changed 2 files (+3 -1)`.
    pub fn headline(&self) -> String {
        let lines = self.files.iter().filter_map(|file| file.lines);
        let (added, removed) = lines.fold((0, 0), |(added, removed), lines| {
            (added + lines.added, removed + lines.removed)
        });
        match (self.files.len(), &self.problem) {
            (0, Some(_)) => "The changes are not known".into(),
            (0, None) => "Changed no file".into(),
            (1, _) => format!("Changed 1 file (+{added} -{removed})"),
            (count, _) => format!("Changed {count} files (+{added} -{removed})"),
        }
    }

    /// For a model: a line each for as many files as fit in `budget` bytes.
    pub fn lines(&self, budget: usize) -> Vec<String> {
        let mut used = 0;
        let fits = |line: &String| {
            used += line.len() + 8;
            used <= budget
        };
        let all = self.files.iter().map(ToString::to_string);
        let mut lines: Vec<_> = all.take_while(fits).collect();
        if lines.len() < self.files.len() {
            lines.push(format!("and {} more", self.files.len() - lines.len()));
        }
        lines
    }
}

/// As `git apply` takes it. It need not be UTF-8.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Patch {
    base64: String,
}

impl Patch {
    pub fn of(bytes: &[u8]) -> Self {
        Self {
            base64: BASE64_STANDARD.encode(bytes),
        }
    }

    pub fn bytes(&self) -> Result<Vec<u8>, crate::Error> {
        (BASE64_STANDARD.decode(&self.base64))
            .map_err(|_| crate::Error::invalid("The daemon's patch is garbled; try again"))
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ChangeQuery {
    /// Only this turn of a job.
    pub turn: Option<u32>,
}

/// With neither `work` nor `patch`, the latest patch that is not undone.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Undo {
    /// The id of a task, a turn, a session or an undo.
    pub work: Option<String>,
    pub turn: Option<u32>,
    pub patch: Option<String>,
    /// The latest patch is sought among those that changed something in this folder.
    pub folder: Option<String>,
    /// Whole paths of files and folders to leave as they are.
    pub keep: Vec<String>,
    /// A new folder, into which the saved copies of conflicting files are written.
    pub save: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Undone {
    /// Undoing this id brings the change back. Unset for a patch from before there were snapshots.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undo: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch: Option<String>,
    pub files: Vec<String>,
    /// Those of `files` that no patch named. They changed while a command ran, perhaps by the user's hand.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub during_commands: Vec<String>,
    /// What was changed but has no copy, and so stays as it is.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub without_copy: Vec<String>,
}
