//! Linked git worktrees.

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use crate::files::Place;

/// The git folder that a linked worktree shares with its repository. The repository must name the
/// worktree too, as anyone who can write a file can make it claim to be one.
pub fn shared_git_folder(checkout: &Path) -> Option<PathBuf> {
    let own = named_git_folder(checkout)?;
    let linked_back = follow(&own, "gitdir", "")? == checkout.join(".git");
    let shared = own
        .parent()
        .filter(|list| list.ends_with("worktrees"))?
        .parent()?;
    (linked_back && shared.join("objects").is_dir()).then(|| shared.into())
}

/// Whether the nearest checkout that holds `folder` is one.
pub fn is_linked_worktree(folder: &Path) -> bool {
    let checkout = folder.ancestors().find(|top| top.join(".git").exists());
    checkout.and_then(shared_git_folder).is_some()
}

/// What a `.git` that is a file points at.
pub fn named_git_folder(checkout: &Path) -> Option<PathBuf> {
    follow(checkout, ".git", "gitdir:")
}

fn follow(folder: &Path, file: &str, label: &str) -> Option<PathBuf> {
    let mut text = String::new();
    let file = Place::at(folder).join(file).open_file().ok()?;
    file.take(8192).read_to_string(&mut text).ok()?;
    folder
        .join(text.strip_prefix(label)?.trim())
        .canonicalize()
        .ok()
}
