//! What stays out of sight, or out of reach, even inside a root.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};
use handoff_protocol::{
    AgentFiles,
    secret_files::{self, folded},
    settings::Settings,
};

use super::{Area, shared_git_folder, worktree::named_git_folder};
use crate::Parts;

/// Git's places in which a file makes it run a program, as the coding agents have theirs.
const GIT: AgentFiles = AgentFiles {
    folders: &[".git"],
    others: &[".githooks", ".husky"],
    often_linked: &[".git/hooks"],
    logins: &[],
};
/// What these hold is published, and sample keys there are no secret.
pub const PACKAGE_FOLDERS: [&str; 2] = ["node_modules", "site-packages"];
const LOGINS_IN_HOME: [&str; 11] = [
    ".aws",
    ".azure",
    ".config",
    ".docker",
    ".kube",
    ".local/share/keyrings",
    ".mozilla",
    ".npmrc",
    ".password-store",
    "AppData",
    "Library",
];

#[derive(Debug, Clone)]
pub struct Guard {
    /// Hidden, with all that they hold. Links are resolved.
    pub private: Vec<PathBuf>,
    /// Of git and each coding agent.
    programs: Vec<AgentFiles>,
    folded_private: Vec<String>,
    denied_names: Vec<String>,
    frozen: Vec<String>,
    reveal: GlobSet,
}

fn holds(folder: &str, path: &str) -> bool {
    (path.strip_prefix(folder)).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Where the links among a folder's protected files lead.
fn linked_from(top: &Path, programs: &[AgentFiles]) -> Vec<PathBuf> {
    let named = (programs.iter())
        .flat_map(|files| [files.folders, files.others, files.often_linked])
        .flatten()
        .map(|name| top.join(name));
    let hooks = [".git/hooks", ".githooks", ".husky"]
        .into_iter()
        .filter_map(|name| top.join(name).read_dir().ok());
    let paths = named.chain(
        hooks
            .flatten()
            .flatten()
            .filter(|hook| hook.file_type().is_ok_and(|kind| kind.is_symlink()))
            .map(|hook| hook.path()),
    );
    paths
        .filter_map(|path| path.canonicalize().ok().filter(|real| *real != path))
        .collect()
}

/// Git's folders that go by another name than `.git`. A bare repository may hold its checkouts.
fn git_folders(top: &Path, holds_an_area: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let folders = [named_git_folder(top), shared_git_folder(top)]
        .into_iter()
        .flatten();
    let parts = |folder: PathBuf| match holds_an_area(&folder) {
        true => ["config", "hooks", "worktrees"]
            .map(|name| folder.join(name))
            .into(),
        false => vec![folder],
    };
    folders.flat_map(parts).collect()
}

impl Guard {
    pub fn new(settings: &Settings, parts: &Parts, areas: &[Area]) -> Self {
        let real = |path: PathBuf| path.canonicalize().unwrap_or(path);
        let (denied_paths, denied_names): (Vec<_>, Vec<_>) =
            (settings.chat.deny.iter().map(PathBuf::from)).partition(|entry| entry.is_absolute());
        let programs = [&[GIT], &parts.agents[..]].concat();
        let logins = (programs.iter().flat_map(|files| files.logins))
            .chain(&LOGINS_IN_HOME)
            .filter_map(|name| Some(real(parts.user_home.as_ref()?.join(name))));
        // A root such as ~/.config/nvim was approved with open eyes.
        let logins = logins.filter(|folder| {
            !areas
                .iter()
                .any(|area| area.place.path().starts_with(folder))
        });
        let private: Vec<_> =
            [parts.home.root().into(), parts.home.config()]
                .into_iter()
                .chain(
                    settings.daemon.log_dir.clone().filter(|logs| {
                        !areas.iter().any(|area| area.place.path().starts_with(logs))
                    }),
                )
                .chain((parts.private)(settings).folders)
                .chain(denied_paths)
                .map(real)
                .chain(logins)
                .collect();

        let tops =
            (areas.iter().map(|area| area.place.path())).chain(parts.user_home.clone().map(real));
        let holds_an_area = |folder: &Path| {
            areas
                .iter()
                .any(|area| area.place.path().starts_with(folder))
        };
        let linked = tops.flat_map(|top| {
            [
                linked_from(&top, &programs),
                git_folders(&top, holds_an_area),
            ]
            .concat()
        });
        let globs = settings.workbench.reveal.iter().filter_map(|pattern| {
            let glob = format!("**/{}", pattern.trim_start_matches('/'));
            GlobBuilder::new(&glob)
                .case_insensitive(true)
                .literal_separator(true)
                .build()
                .ok()
        });
        Self {
            folded_private: private.iter().map(|path| folded(path)).collect(),
            private,
            denied_names: denied_names.iter().map(|name| folded(name)).collect(),
            frozen: linked
                .chain(std::env::current_exe())
                .map(|path| folded(&path))
                .collect(),
            reveal: GlobSet::new(globs).unwrap_or_default(),
            programs,
        }
    }

    /// The protected folders that a command must not be able to create.
    pub fn program_folders(&self) -> impl Iterator<Item = &'static str> {
        self.programs
            .iter()
            .flat_map(|files| files.folders)
            .copied()
    }

    pub fn protected_names(&self) -> impl Iterator<Item = &'static str> {
        (self.programs.iter())
            .flat_map(|files| [files.folders, files.others])
            .flatten()
            .copied()
    }

    /// `path` is whole, and has no link in it.
    pub fn hides(&self, path: &Path, is_folder: bool) -> bool {
        let path = folded(path);
        let has_name = |names: &dyn Fn(&str) -> bool| path.split('/').any(names);
        if self
            .folded_private
            .iter()
            .any(|folder| holds(folder, &path))
            || !self.denied_names.is_empty()
                && has_name(&|name| self.denied_names.iter().any(|denied| denied == name))
        {
            return true;
        }
        let is_secret = match is_folder {
            true => secret_files::is_in_credential_folder(&path),
            false => secret_files::judge_folded(&path).is_some(),
        };
        is_secret
            && !has_name(&|name| PACKAGE_FOLDERS.contains(&name))
            && !self.reveal.is_match(&path)
    }

    /// Whether a change here could make something run outside the sandbox.
    pub fn freezes(&self, path: &Path) -> bool {
        let path = folded(path) + "/";
        let is_in = |place: &&str| {
            let mut hits = path
                .match_indices(*place)
                .filter(|(at, _)| path[..*at].ends_with('/'));
            hits.any(|(at, _)| match path[at + place.len()..].strip_prefix('/') {
                // Agents keep their checkouts there.
                Some(rest) => {
                    *place == ".git" || rest.strip_prefix("worktrees/").is_none_or(str::is_empty)
                }
                None => false,
            })
        };
        (self.programs.iter())
            .flat_map(|files| [files.folders, files.others])
            .flatten()
            .any(is_in)
            || self.frozen.iter().any(|place| holds(place, &path))
    }
}
