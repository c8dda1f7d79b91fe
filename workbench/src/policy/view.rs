//! A view: the part of the disk that one call may touch. It resolves a model's paths to places
//! within that part.

mod areas;
mod spelling;

use std::{
    collections::VecDeque,
    ffi::OsString,
    io,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use cap_fs_ext::DirExt;
use cap_std::fs::Metadata;
use handoff_protocol::{Error, ErrorCode};
use handoff_settings::{Settings, Unbound, deny};

pub use self::areas::{Area, show};
use self::{
    areas::{areas_of, real},
    spelling::check_spelling,
};
use super::{Grant, Guard, disabled, named_roots, protected::MAX_LINKS};
use crate::{Dependencies, Result, files::Place};

/// A resolved path, with no link left in it.
#[derive(Debug)]
pub struct ResolvedPath {
    pub shown: String,
    pub place: Place,
    /// The entry's metadata, or `None` if it does not exist yet.
    pub found: Option<Metadata>,
    /// The deepest folder on the way that exists.
    pub nearest: String,
}

#[derive(Debug, Clone)]
pub struct View {
    pub settings: Arc<Settings>,
    pub areas: Vec<Area>,
    /// Every root, including those that this chat cannot reach.
    pub roots: Vec<PathBuf>,
    pub guard: Guard,
    /// Where relative paths start.
    base: Option<String>,
}

impl View {
    pub fn of(grant: &Grant, settings: Arc<Settings>, deps: &Dependencies) -> Result<Self> {
        let (mut roots, mut faults) = (Vec::new(), String::new());
        for root in named_roots(&settings.workbench.roots) {
            match root.locate() {
                Ok(real) => roots.push(Area {
                    shown: format!("/{}", root.name),
                    place: Place::at(&real),
                    approved: real,
                    configured: root.path,
                }),
                Err(_) => faults = " An approved folder is missing or has become a link; `handoff roots list` says which.".into(),
            }
        }
        let mut areas = match grant {
            Grant::AllRoots if settings.workbench.unbound == Unbound::Deny => Vec::new(),
            Grant::AllRoots => roots.clone(),
            Grant::Workspace(workspace)
                if deny::check(&settings.chat.deny, workspace, []).is_err() =>
            {
                Vec::new()
            }
            Grant::Workspace(workspace) => areas_of(workspace, &roots),
        };
        let guard = Guard::new(&settings, deps, &areas);
        areas.retain(|area| !guard.hides(&area.place.path(), true));
        let Some(first) = areas.first() else {
            return Err(disabled(format!(
                "The user has approved no folder for this chat. They can run `handoff roots add` in the project.{faults}"
            )));
        };
        let base = match grant {
            Grant::AllRoots => (areas.len() == 1).then(|| first.shown.clone()),
            Grant::Workspace(workspace) => {
                let folder = real(&workspace.root);
                let own = areas.iter().find_map(|area| area.within(&folder));
                Some(own.map_or_else(|| first.shown.clone(), |own| own.shown))
            }
        };
        Ok(Self {
            settings,
            roots: roots.iter().map(|root| root.place.path()).collect(),
            areas,
            guard,
            base,
        })
    }

    /// Narrows the view to the task's own checkout. A task from a linked worktree can read its
    /// repository, but can change only the worktree.
    pub fn in_own_checkout(mut self, grant: &Grant) -> Self {
        if let Grant::Workspace(workspace) = grant {
            let checkout = real(workspace.checkout());
            self.areas
                .retain(|area| area.place.path().starts_with(&checkout));
        }
        self
    }

    /// Whether a command could change a file in this view.
    pub fn commands_can_write(&self) -> bool {
        let settings = &self.settings.workbench;
        !settings.sandbox
            || settings
                .allow
                .contains(&handoff_protocol::settings::Right::Write)
    }

    /// The same view, with relative paths starting at `folder`.
    pub fn starting_at(mut self, folder: &ResolvedPath) -> Self {
        self.base = Some(folder.shown.clone());
        self
    }

    /// The folder to start in: the workspace, or else the first root.
    pub fn start(&self) -> Result<ResolvedPath> {
        let first = self.areas.first().map(|area| &area.shown);
        self.find(self.base.as_ref().or(first).map_or("/", String::as_str))
    }

    fn advice(&self) -> String {
        let areas: Vec<_> = self.areas.iter().map(|area| area.shown.as_str()).collect();
        format!("Use a path in {}.", areas.join(", "))
    }

    /// The area that a path names, and the rest of the path.
    pub fn split(&self, path: &str) -> Result<(&Area, PathBuf)> {
        let path = match path {
            "." => self.base.as_deref().unwrap_or("/"),
            path => path,
        };
        check_spelling(path)?;
        let whole = match &self.base {
            _ if Path::new(path).has_root() => PathBuf::from(path),
            Some(base) => Path::new(base).join(path),
            None => {
                return Err(Error::invalid(format!(
                    "WORKSPACE_REQUIRED: {path} is relative, and this chat has several folders. {}",
                    self.advice()
                )));
            }
        };
        // Prefer the innermost of nested areas, and a real path over a root's name that looks the
        // same.
        let rests = self.areas.iter().flat_map(|area| {
            let spellings = [
                area.place.path(),
                area.configured.clone(),
                area.shown.clone().into(),
            ];
            spellings.map(|start| Some((area, whole.strip_prefix(start).ok()?.to_owned())))
        });
        (rests.flatten())
            .min_by_key(|(_, rest)| rest.components().count())
            .ok_or_else(|| {
                Error::invalid(format!(
                    "That path is outside the folders that this chat has. {}",
                    self.advice()
                ))
            })
    }

    /// Resolves a path, following links that stay within its area.
    pub fn find(&self, path: &str) -> Result<ResolvedPath> {
        self.walk(path, true)
    }

    /// Resolves a path to write, and fails if it is protected. Unless `follow` is set, a final link
    /// is not followed.
    pub fn find_to_change(&self, path: &str, follow: bool) -> Result<ResolvedPath> {
        let (area, relative) = self.split(path)?;
        let resolved = self.walk(path, follow)?;
        let ways = [resolved.place.path(), area.place.join(&relative).path()];
        if ways.iter().any(|way| self.guard.protects(way)) {
            return Err(Error::conflict(format!(
                "{} is protected, as git or an IDE runs what is there. Tell the user what to change.",
                area.show(&relative)
            )));
        }
        Ok(resolved)
    }

    fn walk(&self, path: &str, follow: bool) -> Result<ResolvedPath> {
        let (area, asked) = self.split(path)?;
        let shown = area.show(&asked);
        let failed = |error: io::Error| io_failure(&shown, &error);
        let leads_out = || {
            Error::invalid(format!(
                "{shown} goes through a link that leads out of {}.",
                area.shown
            ))
        };
        let check = |relative: &Path, is_folder| match self
            .guard
            .hides(&area.place.join(relative).path(), is_folder)
        {
            true => Err(Error::conflict(format!(
                "{shown} is hidden, as it may hold secrets. Ask the user for what you need of it."
            ))),
            false => Ok(()),
        };
        let top = area.place.open_folder().map_err(failed)?;
        let (mut folders, mut relative, mut links) = (Vec::new(), PathBuf::new(), 0);
        let mut todo: VecDeque<OsString> = asked.iter().map(Into::into).collect();
        let (found, nearest) = loop {
            let folder = folders.last().unwrap_or(&top);
            let Some(name) = todo.pop_front() else {
                break (
                    Some(folder.dir_metadata().map_err(failed)?),
                    relative.clone(),
                );
            };
            if name == ".." {
                folders.pop().ok_or_else(leads_out)?;
                relative.pop();
                continue;
            }
            let nearest = relative.clone();
            relative.push(&name);
            let found = match folder.symlink_metadata(&name) {
                Err(error)
                    if error.kind() == io::ErrorKind::NotFound && !todo.contains(&"..".into()) =>
                {
                    relative.extend(todo);
                    break (None, nearest);
                }
                found => found.map_err(failed)?,
            };
            if found.is_symlink() && (follow || !todo.is_empty()) {
                check(&relative, !todo.is_empty())?;
                links += 1;
                if links > MAX_LINKS {
                    return Err(Error::invalid(format!(
                        "{shown} goes through a loop of links."
                    )));
                }
                let mut target = folder.read_link_contents(&name).map_err(failed)?;
                relative.pop();
                if target.has_root() {
                    let inside = target
                        .strip_prefix(area.place.path())
                        .or(target.strip_prefix(&area.configured));
                    target = inside.map_err(|_| leads_out())?.into();
                    (folders, relative) = (Vec::new(), PathBuf::new());
                }
                let steps = target
                    .components()
                    .filter(|step| *step != Component::CurDir);
                steps
                    .rev()
                    .for_each(|step| todo.push_front(step.as_os_str().into()));
            } else if todo.is_empty() {
                break (Some(found), nearest);
            } else if found.is_dir() {
                folders.push(folder.open_dir_nofollow(&name).map_err(failed)?);
            } else {
                return Err(Error::invalid(format!(
                    "{} is not a folder.",
                    area.show(&relative)
                )));
            }
        };
        check(&relative, found.as_ref().is_some_and(Metadata::is_dir))?;
        Ok(ResolvedPath {
            place: area.place.join(&relative),
            nearest: area.show(&nearest),
            shown,
            found,
        })
    }
}

impl ResolvedPath {
    pub fn missing(&self) -> Error {
        Error::new(
            ErrorCode::NotFound,
            format!("{} does not exist.", self.shown),
        )
    }

    pub fn failure(&self, error: &io::Error) -> Error {
        io_failure(&self.shown, error)
    }

    pub fn is_folder(&self) -> bool {
        self.found.as_ref().is_some_and(Metadata::is_dir)
    }

    /// Opens the file. Fails for a pipe, socket or device.
    pub fn open_file(&self) -> Result<std::fs::File> {
        match &self.found {
            None => Err(self.missing()),
            Some(found) if found.is_file() => {
                self.place.open_file().map_err(|error| self.failure(&error))
            }
            Some(_) => Err(Error::invalid(format!(
                "{} is not a regular file.",
                self.shown
            ))),
        }
    }
}

fn io_failure(shown: &str, error: &io::Error) -> Error {
    Error::conflict(format!("{shown} cannot be used: {}.", error.kind()))
}
