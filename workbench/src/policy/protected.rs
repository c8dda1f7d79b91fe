//! The places in which a file makes git or a coding agent run a program, outside the sandbox.

use std::path::{Component, Path, PathBuf};

use handoff_secrets::secret_files::folded;
use serde::{Deserialize, Serialize};

pub const MAX_LINKS: usize = 40;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Protected {
    /// Protected in any folder.
    pub names: Vec<String>,
    /// Protected absolute paths, case-folded.
    paths: Vec<String>,
}

/// Whether `path` is `folder` or lies in it. Both must be case-folded.
pub(super) fn holds(folder: &str, path: &str) -> bool {
    (path.strip_prefix(folder)).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

impl Protected {
    pub fn new(names: Vec<String>, paths: impl Iterator<Item = PathBuf>) -> Self {
        let paths = paths.map(|path| folded(&path)).collect();
        Self { names, paths }
    }

    /// Protects a path. Returns whether it was unprotected before.
    pub fn add(&mut self, path: &Path) -> bool {
        let path = folded(path);
        let is_new = !self.covers(&path);
        if is_new {
            self.paths.push(path);
        }
        is_new
    }

    /// Whether a path is protected. `path` must be absolute and case-folded.
    pub fn covers(&self, path: &str) -> bool {
        let begins = |rest: &str, name: &String| {
            // Agents keep their checkouts in `worktrees`, and those are ordinary projects.
            holds(name, rest) && (name == ".git" || !rest[name.len()..].starts_with("/worktrees/"))
        };
        let mut rests = path.match_indices('/').map(|(at, _)| &path[at + 1..]);
        rests.any(|rest| self.names.iter().any(|name| begins(rest, name)))
            || self.paths.iter().any(|place| holds(place, path))
    }

    /// The rest of a protected name that starts with `folded_name`. For a link called `.github`
    /// this is `hooks`, which is protected wherever the link leads.
    pub fn rest_after(&self, folded_name: &str) -> Option<&str> {
        (self.names.iter()).find_map(|name| name.strip_prefix(folded_name)?.strip_prefix('/'))
    }
}

/// The links that `path` passes through, followed by its final target or the first name that does
/// not exist. Changing any of them changes what `path` holds. Empty if the path has no link.
pub fn link_chain(path: &Path) -> Vec<PathBuf> {
    let (mut chain, mut at, mut rest) = (Vec::new(), PathBuf::new(), path.to_owned());
    loop {
        let mut steps = rest.components();
        let Some(step) = steps.next() else { break };
        match step {
            Component::CurDir => {}
            Component::ParentDir => _ = at.pop(),
            step => at.push(step),
        }
        rest = match at.read_link() {
            Ok(target) if chain.len() < MAX_LINKS => {
                chain.push(at.clone());
                at.pop();
                target.join(steps.as_path())
            }
            _ if at.has_root() && at.symlink_metadata().is_err() => break,
            _ => steps.as_path().into(),
        };
    }
    // A link to a folder above itself would otherwise protect the whole project.
    if !chain.is_empty() && !path.starts_with(&at) {
        chain.push(at);
    }
    chain
}
