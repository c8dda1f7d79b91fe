//! Where a checkout keeps its git folders, when that is not simply `.git`.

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

/// Whether the nearest checkout that contains `folder` is a linked worktree.
pub fn is_linked_worktree(folder: &Path) -> bool {
    let checkout = folder.ancestors().find(|top| top.join(".git").exists());
    checkout.and_then(shared_git_folder).is_some()
}

/// The folder that a `.git` file points to.
pub fn named_git_folder(checkout: &Path) -> Option<PathBuf> {
    follow(checkout, ".git", "gitdir:")
}

/// A checkout's own git folder, and the one with its objects. They differ in a linked worktree.
pub fn git_folders(checkout: &Path) -> Option<(PathBuf, PathBuf)> {
    let own = named_git_folder(checkout).or_else(|| checkout.join(".git").canonicalize().ok())?;
    let common = follow(&own, "commondir", "").unwrap_or_else(|| own.clone());
    (common.join("objects").is_dir()).then_some((own, common))
}

/// The folders that git reads for a checkout, and that may lie outside it: a linked worktree's, a
/// submodule's, one from `--separate-git-dir`, and the objects borrowed by `--reference`.
pub fn outside_git_folders(checkout: &Path) -> Vec<PathBuf> {
    let Some((own, common)) = git_folders(checkout) else {
        return Vec::new();
    };
    let config = text_of(&common, "config").unwrap_or_default();
    let setting = |name: &str| {
        let mut pairs = config.lines().filter_map(|line| line.split_once('='));
        let (_, value) = pairs.find(|(key, _)| key.trim().eq_ignore_ascii_case(name))?;
        Some(value.trim().trim_matches('"'))
    };
    let belongs_here = match setting("worktree") {
        _ if own != common => shared_git_folder(checkout).is_some_and(|shared| shared == common),
        _ if common.starts_with(checkout) => true,
        Some(named) => (common.join(named).canonicalize()).is_ok_and(|named| named == checkout),
        // A git folder named `.git` belongs to the checkout that contains it, not to this one.
        None => setting("bare") == Some("false") && !common.ends_with(".git"),
    };
    if !belongs_here {
        return Vec::new();
    }
    let mut stores = vec![common.join("objects")];
    let mut next = 0;
    while let Some(store) = stores.get(next).cloned() {
        let listed = text_of(&store, "info/alternates").unwrap_or_default();
        for line in listed.lines() {
            let borrowed = store.join(line).canonicalize().ok();
            let is_store = |path: &PathBuf| path.ends_with("objects") && path.join("pack").is_dir();
            stores.extend(borrowed.filter(|path| is_store(path) && !stores.contains(path)));
        }
        next += 1;
    }
    stores[0] = common;
    stores.retain(|folder| !folder.starts_with(checkout));
    stores
}

fn text_of(folder: &Path, file: &str) -> Option<String> {
    let mut text = String::new();
    let file = Place::at(folder).join(file).open_file().ok()?;
    file.take(1 << 20).read_to_string(&mut text).ok()?;
    Some(text)
}

fn follow(folder: &Path, file: &str, label: &str) -> Option<PathBuf> {
    folder
        .join(text_of(folder, file)?.strip_prefix(label)?.trim())
        .canonicalize()
        .ok()
}
