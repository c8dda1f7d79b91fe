//! Where a task was asked, and what has changed there since.

pub(crate) mod git;

use std::path::{Path, PathBuf};

use handoff_protocol::{Error, FileInfo, Workspace};
use serde::Serialize;

use crate::disk;

/// Reads git's own files, as starting git would cost more than the rest of creating a task.
pub fn describe(root: &Path) -> Result<Workspace, Error> {
    let unusable = |why: &dyn std::fmt::Display| {
        Error::invalid(format!(
            "the workspace {} cannot be used: {why}; give the path of your project's folder",
            root.display()
        ))
    };
    let root = root.canonicalize().map_err(|error| unusable(&error))?;
    if !root.is_dir() {
        return Err(unusable(&"it is not a folder"));
    }
    let name = root
        .to_str()
        .ok_or_else(|| unusable(&"its path is not UTF-8"))?;
    let mut workspace = Workspace {
        root: name.into(),
        repository: name.into(),
        ..Workspace::default()
    };
    if let Some(checkout) = Checkout::holding(&root) {
        workspace.repository = checkout.repository().to_string_lossy().into();
        workspace.worktree = Some(checkout.worktree.to_string_lossy().into());
        (workspace.branch, workspace.commit) = checkout.branch_and_commit();
    }
    Ok(workspace)
}

/// The git worktree that holds `folder`, else `folder`.
pub fn enclosing(folder: &Path) -> PathBuf {
    let checkout = folder.canonicalize().ok();
    let checkout = checkout.and_then(|folder| Checkout::holding(&folder));
    checkout.map_or_else(|| folder.into(), |checkout| checkout.worktree)
}

pub(crate) fn in_repository(canonical: &Path) -> bool {
    Checkout::holding(canonical).is_some()
}

/// The URL of `origin`, else of the first remote, which may hold a login. Every task needs it, so
/// git is not started.
pub(crate) fn remote_url(checkout: &Path) -> Option<String> {
    let config = read_trimmed(&Checkout::at(checkout)?.common_dir.join("config"))?;
    let (mut section, mut first) = ("", None);
    for line in config.lines().map(str::trim) {
        if line.starts_with('[') {
            section = line;
        } else if let Some((key, value)) = line.split_once('=')
            && section.starts_with("[remote ")
            && key.trim().eq_ignore_ascii_case("url")
        {
            let url = value.split_whitespace().next()?.trim_matches('"');
            if section.starts_with(r#"[remote "origin"]"#) {
                return Some(url.into());
            }
            first.get_or_insert(url);
        }
    }
    first.map(Into::into)
}

struct Checkout {
    worktree: PathBuf,
    /// Holds this worktree's `HEAD`.
    git_dir: PathBuf,
    /// Holds the refs; it differs from `git_dir` in a linked worktree.
    common_dir: PathBuf,
}

fn read_trimmed(path: &Path) -> Option<String> {
    let bytes = disk::read_start(path, handoff_protocol::limits::FILE_BYTES).ok()?;
    Some(str::from_utf8(&bytes).ok()?.trim().into())
}

impl Checkout {
    fn holding(canonical: &Path) -> Option<Self> {
        canonical.ancestors().find_map(Self::at)
    }

    fn at(worktree: &Path) -> Option<Self> {
        let mut git_dir = worktree.join(".git");
        if let Some(pointer) = read_trimmed(&git_dir) {
            git_dir = worktree.join(pointer.strip_prefix("gitdir:")?.trim());
        }
        let common_dir = match read_trimmed(&git_dir.join("commondir")) {
            Some(path) => git_dir.join(path).canonicalize().ok()?,
            None => git_dir.clone(),
        };
        git_dir.join("HEAD").is_file().then(|| Self {
            worktree: worktree.into(),
            git_dir,
            common_dir,
        })
    }

    fn repository(&self) -> &Path {
        match self.common_dir.parent() {
            _ if self.common_dir == self.git_dir => &self.worktree,
            Some(main_checkout) if self.common_dir.ends_with(".git") => main_checkout,
            _ => &self.common_dir,
        }
    }

    fn branch_and_commit(&self) -> (Option<String>, Option<String>) {
        // The reftable format is binary, so git has to read it.
        if self.common_dir.join("reftable").is_dir() {
            let ask = |arguments: &[&str]| {
                let output = git::run(&self.worktree, arguments).ok()?;
                Some(String::from_utf8_lossy(&output).trim().to_owned())
            };
            return (
                ask(&["symbolic-ref", "--quiet", "--short", "HEAD"]),
                ask(&["rev-parse", "--quiet", "--verify", "HEAD"]),
            );
        }
        let head = read_trimmed(&self.git_dir.join("HEAD")).unwrap_or_default();
        let (branch, commit) = match head.strip_prefix("ref:").map(str::trim) {
            Some(name) => (name.strip_prefix("refs/heads/"), self.resolve(name)),
            None => (None, Some(head.clone())),
        };
        let is_hash =
            |id: &String| matches!(id.len(), 40 | 64) && id.bytes().all(|b| b.is_ascii_hexdigit());
        (branch.map(Into::into), commit.filter(is_hash))
    }

    fn resolve(&self, name: &str) -> Option<String> {
        read_trimmed(&self.common_dir.join(name)).or_else(|| {
            let packed = read_trimmed(&self.common_dir.join("packed-refs"))?;
            let mut lines = packed.lines().filter_map(|line| line.split_once(' '));
            lines.find_map(|(id, packed_name)| (packed_name == name).then(|| id.into()))
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Modified,
    Missing,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Changed {
    pub path: String,
    pub change: Change,
}

/// The attachments that are no longer on disk as they were when the task was created.
pub fn changed_files(workspace: &Workspace, files: &[FileInfo]) -> Vec<Changed> {
    let change = |file: &FileInfo| {
        let path = Path::new(&workspace.root).join(&file.relative_path);
        match disk::read_start(&path, file.size.saturating_add(1)) {
            Ok(bytes) if disk::sha256(&bytes) == file.sha256 => None,
            Ok(_) => Some(Change::Modified),
            Err(_) => Some(Change::Missing),
        }
    };
    let mut changed: Vec<_> = files
        .iter()
        .filter(|file| file.details.is_from_disk() && !file.relative_path.starts_with(".git/"))
        .filter_map(|file| {
            Some(Changed {
                change: change(file)?,
                path: file.relative_path.clone(),
            })
        })
        .collect();
    // A task may hold several ranges of one file.
    changed.dedup();
    changed
}

#[cfg(test)]
pub(crate) mod tests;
