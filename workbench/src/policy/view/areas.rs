//! Areas: the parts of a chat's workspace that lie within the approved roots.

use std::path::{Component, Path, PathBuf};

use handoff_protocol::{Workspace, changes::one_line};

use crate::{files::Place, policy::shared_git_folder};

/// A folder that the chat can reach, with everything below it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Area {
    /// The path that the chat uses.
    pub shown: String,
    pub place: Place,
    /// The path as written in the settings.
    pub(super) configured: PathBuf,
    /// The approved folder that this area is. For a worktree outside the roots, the matching folder
    /// of its repository.
    pub approved: PathBuf,
}

impl Area {
    fn join(&self, relative: &Path) -> Self {
        Self {
            shown: self.show(relative),
            place: self.place.join(relative),
            configured: self.configured.join(relative),
            approved: self.approved.join(relative),
        }
    }

    pub fn show(&self, relative: &Path) -> String {
        show(&self.shown, relative)
    }

    /// The intersection of this area and `folder`.
    pub(super) fn within(&self, folder: &Path) -> Option<Self> {
        let real = self.place.path();
        match folder.strip_prefix(&real) {
            Ok(relative) => Some(self.join(relative)),
            Err(_) => real.starts_with(folder).then(|| self.clone()),
        }
    }
}

/// Joins a path for display. Control characters are replaced, so that a name cannot pass for
/// another row of a result.
pub fn show(top: &str, relative: &Path) -> String {
    relative.iter().fold(top.into(), |shown, name| {
        format!("{shown}/{}", one_line(&name.to_string_lossy()))
    })
}

pub(super) fn real(path: &str) -> PathBuf {
    Path::new(path)
        .canonicalize()
        .unwrap_or_else(|_| path.into())
}

/// The parts of a workspace's repository that lie within the roots. A worktree outside the roots is
/// approved in place of its repository.
pub(super) fn areas_of(workspace: &Workspace, roots: &[Area]) -> Vec<Area> {
    let held = |folder: &Path| -> Vec<Area> {
        let is_plain =
            folder.is_absolute() && !folder.components().any(|step| step == Component::ParentDir);
        roots
            .iter()
            .filter(|_| is_plain)
            .filter_map(|root| root.within(folder))
            .collect()
    };
    let repository = real(&workspace.repository);
    let of_repository = held(&repository);
    let Some(worktree) = workspace
        .worktree
        .as_deref()
        .map(real)
        .filter(|worktree| *worktree != repository)
    else {
        return of_repository;
    };
    let mut own = held(&worktree);
    if !own.is_empty() {
        own.extend(of_repository);
        return own;
    }
    if !shared_git_folder(&worktree).is_some_and(|shared| shared.starts_with(&repository)) {
        return Vec::new();
    }
    let substitute = |area: Area| {
        let place = Place::at(&worktree).join(area.place.path().strip_prefix(&repository).ok()?);
        Some(Area {
            configured: place.path(),
            place,
            ..area
        })
    };
    of_repository.into_iter().filter_map(substitute).collect()
}
