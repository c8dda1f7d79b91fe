//! Asks git which files it tracks. These are searched whatever the ignore rules or folder names
//! say.

use std::{
    io::Read,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::mpsc,
    thread,
};

use super::LONGEST_SEARCH;
use crate::files::trusted_program;

const MOST_BYTES: u64 = 64 << 20;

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
    let names = listing
        .iter()
        .flat_map(|bytes| bytes.split(|byte| *byte == 0));
    names
        .filter_map(|name| str::from_utf8(name).ok())
        .map(Path::new)
        .filter(|name| name.file_name().is_some() && name.components().all(is_plain))
        .map(|name| folder.join(name))
        .collect()
}

fn is_plain(component: std::path::Component) -> bool {
    matches!(component, std::path::Component::Normal(_))
}

/// This reads only the index. With the file monitor off, the repository's settings run no program.
fn list(folder: &Path, roots: &[PathBuf]) -> Option<Vec<u8>> {
    // Git runs outside the sandbox, so it must not be a program that a chat could have written.
    let mut git = Command::new(trusted_program("git", roots)?);
    for (name, _) in std::env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"GIT_") {
            git.env_remove(name);
        }
    }
    git.args([
        "-c",
        "core.fsmonitor=false",
        "-c",
        "safe.bareRepository=explicit",
    ])
    .args(["ls-files", "--cached", "-z"])
    .env("GIT_NO_LAZY_FETCH", "1")
    .current_dir(folder);
    let piped = git.stdin(Stdio::null()).stdout(Stdio::piped());
    let mut child = piped.stderr(Stdio::null()).spawn().ok()?;
    let (output, (sender, listed)) = (child.stdout.take(), mpsc::channel());
    thread::spawn(move || {
        let mut bytes = Vec::new();
        output?.take(MOST_BYTES).read_to_end(&mut bytes).ok()?;
        sender.send(bytes).ok()
    });
    let listing = listed.recv_timeout(LONGEST_SEARCH / 2).ok();
    // It has mostly ended already.
    let _ = child.kill();
    let _ = child.wait();
    listing
}
