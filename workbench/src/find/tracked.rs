//! Asks git which files it tracks. These are searched whatever the ignore rules or folder names
//! say.

use std::path::{Path, PathBuf};

use super::LONGEST_SEARCH;
use crate::{files::trusted_program, user_git};

const MAX_BYTES: usize = 64 << 20;

pub fn is_in_repository(path: &Path) -> bool {
    // An empty `.git` folder is only the sandbox's placeholder.
    let is_gits = |git: PathBuf| git.is_file() || git.join("HEAD").exists();
    path.ancestors().any(|folder| is_gits(folder.join(".git")))
}

/// The tracked paths below `folder`, including any that are missing from the disk. Empty if git
/// cannot list them.
pub fn tracked_below(folder: &Path, roots: &[PathBuf]) -> Vec<PathBuf> {
    let listing = is_in_repository(folder)
        .then(|| list(folder, roots))
        .flatten();
    (listing.iter().flatten())
        .filter_map(|name| str::from_utf8(name).ok())
        .map(Path::new)
        .filter(|name| name.file_name().is_some() && name.components().all(is_plain))
        .map(|name| folder.join(name))
        .collect()
}

fn is_plain(component: std::path::Component) -> bool {
    matches!(component, std::path::Component::Normal(_))
}

/// The names in git's index, up to [`MAX_BYTES`] of them.
fn list(folder: &Path, roots: &[PathBuf]) -> Option<Vec<Vec<u8>>> {
    let mut git = user_git::in_folder(&trusted_program("git", roots)?, folder);
    git.args(["ls-files", "--cached", "-z"]);
    let mut bytes = 0;
    let fits = move |name: &[u8]| {
        bytes += name.len() + 1;
        bytes <= MAX_BYTES
    };
    let printed = user_git::read(&mut git, LONGEST_SEARCH / 2, 0, fits).ok()?;
    printed.is_success.then_some(printed.records)
}
