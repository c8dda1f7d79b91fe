//! Decides which paths are hidden or write-protected even inside a root.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};
use handoff_browser::{own_profiles, profiles};
use handoff_protocol::AgentFiles;
use handoff_secrets::secret_files::{self, folded};
use handoff_settings::Settings;

use super::{Area, Protected, link_chain, named_git_folder, protected::holds, shared_git_folder};
use crate::{Dependencies, files::Place};

/// The places where a file makes git run a program. Each coding agent has a similar list.
const GIT: AgentFiles = AgentFiles {
    folders: &[".git", ".githooks", ".husky"],
    others: &[],
    often_linked: &[".git/hooks"],
    logins: &[],
};
/// Folders of installed packages. Their contents are published, so sample keys in them are not
/// secrets.
pub const PACKAGE_FOLDERS: [&str; 2] = ["node_modules", "site-packages"];
/// The prefix of the scratch folder's name. That folder is hidden, as it lies inside a root if
/// `TMPDIR` does.
pub const SCRATCH_PREFIX: &str = "handoff-tmp-";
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
    /// Paths that are hidden with all their contents. Links are resolved.
    pub private: Vec<PathBuf>,
    /// The protected files of git and each coding agent.
    programs: Vec<AgentFiles>,
    folded_private: Vec<String>,
    denied_names: Vec<String>,
    pub protected: Protected,
    reveal: GlobSet,
}

/// Whether a file that is named like a key file holds only certificates or public keys.
fn is_public(path: &Path) -> bool {
    let file = path.canonicalize().ok().and_then(|real| {
        let file = Place::at(real.parent()?).join(real.file_name()?);
        file.open_file().ok()
    });
    file.is_some_and(secret_files::holds_only_public_keys)
}

/// The targets of the links among a folder's protected files.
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
    paths.flat_map(|path| link_chain(&path)).collect()
}

/// The git folders that are not named `.git`. If a bare repository contains a chat's checkout, only
/// its sensitive parts are listed.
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
    pub fn new(settings: &Settings, deps: &Dependencies, areas: &[Area]) -> Self {
        let real = |path: PathBuf| path.canonicalize().unwrap_or(path);
        let (denied_paths, denied_names): (Vec<_>, Vec<_>) =
            (settings.chat.deny.iter().map(PathBuf::from)).partition(|entry| entry.is_absolute());
        let programs = [&[GIT], &deps.agents[..]].concat();
        let logins = (programs.iter().flat_map(|files| files.logins))
            .chain(&LOGINS_IN_HOME)
            .filter_map(|name| Some(real(deps.user_home.as_ref()?.join(name))));
        // Do not hide a login folder that contains a root, such as ~/.config/nvim. The user
        // approved that root on purpose.
        let logins = logins.filter(|folder| {
            !areas
                .iter()
                .any(|area| area.place.path().starts_with(folder))
        });
        let private: Vec<_> =
            [deps.home.root().into(), deps.home.config()]
                .into_iter()
                .chain(
                    settings.daemon.log_dir.clone().filter(|logs| {
                        !areas.iter().any(|area| area.place.path().starts_with(logs))
                    }),
                )
                .chain(profiles(&settings.browser))
                .chain(own_profiles(&deps.home, &settings.browser))
                .chain(denied_paths)
                .map(real)
                .chain(logins)
                .collect();

        let tops =
            (areas.iter().map(|area| area.place.path())).chain(deps.user_home.clone().map(real));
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
        let names = (programs.iter()).flat_map(|files| [files.folders, files.others].concat());
        let names = names.map(Into::into).collect();
        Self {
            folded_private: private.iter().map(|path| folded(path)).collect(),
            private,
            denied_names: denied_names.iter().map(|name| folded(name)).collect(),
            protected: Protected::new(names, linked.chain(std::env::current_exe())),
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

    /// Whether a path is hidden from chats. `whole` must be absolute and contain no link.
    pub fn hides(&self, whole: &Path, is_folder: bool) -> bool {
        let path = folded(whole);
        let has_name = |names: &dyn Fn(&str) -> bool| path.split('/').any(names);
        if self
            .folded_private
            .iter()
            .any(|folder| holds(folder, &path))
            || has_name(&|name| name.starts_with(SCRATCH_PREFIX))
            || !self.denied_names.is_empty()
                && has_name(&|name| self.denied_names.iter().any(|denied| denied == name))
        {
            return true;
        }
        let is_secret = match is_folder {
            true => secret_files::is_in_credential_folder(&path),
            false => secret_files::judge_folded(&path).is_some(),
        };
        let is_harmless = || {
            has_name(&|name| PACKAGE_FOLDERS.contains(&name))
                || self.reveal.is_match(&path)
                || secret_files::may_be_public(&path) && is_public(whole)
        };
        is_secret && !is_harmless()
    }

    /// Whether a path is write-protected, because changing it could run code outside the sandbox.
    pub fn protects(&self, path: &Path) -> bool {
        self.protected.covers(&folded(path))
    }
}
