//! Takes snapshots of the folders that chats may change, and derives from them a list of changes, a
//! patch or an undo.
//!
//! Each folder has a bare git repository in Handoff's home. A snapshot is a tree in it, laid out as
//! [`layout`] describes. The caller must run one operation at a time.

mod cache;
mod git;
mod history;
mod ignored;
mod layout;
mod record;
mod restore;
mod scan;
mod summary;
#[cfg(all(test, unix))]
mod tests;
mod undo;

use std::{
    collections::{HashMap, HashSet},
    fs, io,
    path::{Path, PathBuf},
};

use handoff_protocol::{
    Error,
    changes::{FileChange, LeftOut},
};
use handoff_settings::{Home, Kept, LiveSettings};
use sha2::{Digest, Sha256};

use self::{git::Repository, history::History};
pub use self::{ignored::has_uncommitted_work, undo::UndoPlan};
use crate::Result;

#[derive(Debug, Clone, PartialEq)]
pub struct Snapshot {
    /// The id of the snapshot's git tree.
    pub id: String,
    pub left_out: Vec<LeftOut>,
}

/// What happened in a folder between two snapshots. Paths are relative to the folder.
#[derive(Debug, Clone)]
pub struct Step {
    pub before: Snapshot,
    pub after: String,
    /// Paths that both snapshots were asked to include, even inside a folder that is left out.
    pub named: Vec<String>,
    /// Only changes to these files count.
    pub only: Option<Vec<String>>,
    /// Changes at or below these paths do not count.
    pub except: Vec<String>,
}

pub struct Snapshots {
    home: Home,
    settings: LiveSettings,
}

impl Snapshots {
    pub fn new(home: Home, settings: LiveSettings) -> Self {
        Self { home, settings }
    }

    fn location(&self, folder: &Path) -> PathBuf {
        let digest = Sha256::digest(folder.as_os_str().as_encoded_bytes());
        (self.home.path(Kept::Snapshots)).join(hex::encode(&digest[..10]) + ".git")
    }

    fn repository(&self, folder: &Path) -> io::Result<Repository> {
        Ok(Repository::at(self.location(folder), self.git()?))
    }

    /// Finds git. It runs outside the sandbox, so it must not be a program that a chat could have
    /// written.
    pub fn git(&self) -> io::Result<PathBuf> {
        let roots = self.settings.borrow().workbench.roots.clone();
        (crate::files::trusted_program("git", &roots))
            .ok_or_else(|| io::Error::other("git is not on the daemon's PATH; install it"))
    }

    /// Lists what a snapshot would leave out, without storing anything.
    pub fn survey(&self, folder: &Path) -> Result<Vec<LeftOut>> {
        let survey = || record::survey(&self.repository(folder)?, self.source(folder));
        survey().map_err(|error| cannot("take a snapshot of", folder, &error))
    }

    /// Takes a snapshot, and returns once it is durable. The `named` paths are included even in a
    /// folder that is left out. Set `continues` if it will be compared with the previous snapshot,
    /// so that it covers all of that one's paths.
    pub fn record(&self, folder: &Path, named: &[String], continues: bool) -> Result<Snapshot> {
        let named: Vec<_> = named.iter().map(|path| path.as_bytes().to_vec()).collect();
        let source = self.source(folder);
        let record = || record::record(&self.repository(folder)?, source, &named, continues);
        let (snapshot, _) =
            record().map_err(|error| cannot("take a snapshot of", folder, &error))?;
        Ok(snapshot)
    }

    fn source<'a>(&'a self, folder: &'a Path) -> scan::Source<'a> {
        scan::Source {
            folder,
            home: self.home.root(),
        }
    }

    /// The net change of `steps`, without what others did between them. `prefix` goes before each path.
    pub fn changes(&self, folder: &Path, prefix: &str, steps: &[Step]) -> Result<Vec<FileChange>> {
        let list = || {
            let repository = self.repository(folder)?;
            let history = History::of(&repository, steps)?;
            summary::list(&repository, folder, prefix, &history)
        };
        list().map_err(|error| cannot("list the changes in", folder, &error))
    }

    /// Each path that `steps` changed, folders too, with whether it was a regular file before.
    pub fn paths(&self, folder: &Path, steps: &[Step]) -> Result<Vec<(String, bool)>> {
        let history = (self.repository(folder)).and_then(|store| History::of(&store, steps));
        let history = history.map_err(|error| cannot("list the changes in", folder, &error))?;
        let shown = |(name, was_file): (&layout::Name, bool)| (layout::shown(name), was_file);
        Ok(history.paths().into_iter().map(shown).collect())
    }

    /// The net change of `steps`, as a patch for `git apply`.
    pub fn patch(&self, folder: &Path, prefix: &str, steps: &[Step]) -> Result<Vec<u8>> {
        let patch = || {
            let repository = self.repository(folder)?;
            summary::patch(&repository, prefix, &History::of(&repository, steps)?)
        };
        patch().map_err(|error| cannot("print the changes in", folder, &error))
    }

    /// Takes a snapshot and plans how to undo `steps`. It changes no file in the folder.
    pub fn plan_undo(&self, folder: &Path, steps: &[Step]) -> Result<UndoPlan> {
        let plan = || UndoPlan::make(self.repository(folder)?, self.source(folder), steps);
        plan().map_err(|error| cannot("prepare an undo in", folder, &error))
    }

    /// Deletes every snapshot except the `wanted` ones. With `compact`, it also repacks the
    /// repositories from which nothing was deleted.
    pub fn retain(&self, wanted: &HashMap<PathBuf, HashSet<String>>, compact: bool) -> Result<()> {
        let wanted: HashMap<_, _> = (wanted.iter())
            .map(|(folder, ids)| (self.location(folder), ids))
            .collect();
        let stores = self.home.path(Kept::Snapshots);
        let retain = |path: PathBuf| match wanted.get(&path) {
            None => fs::remove_dir_all(path),
            Some(ids) => {
                let repository = Repository::at(path, self.git()?);
                cache::drop_unless(&repository, ids)?;
                repository.retain(ids, compact)
            }
        };
        let found = fs::read_dir(&stores).into_iter().flatten().flatten();
        // Process every repository, even if an earlier one fails.
        let outcomes: Vec<_> = found.map(|entry| retain(entry.path())).collect();
        (outcomes.into_iter().collect::<io::Result<()>>())
            .map_err(|error| cannot("delete the snapshots in", &stores, &error))
    }
}

fn cannot(action: &str, folder: &Path, error: &io::Error) -> Error {
    let advice = match error.kind() {
        io::ErrorKind::StorageFull => " Free some room on the disk of Handoff's home.",
        _ => "",
    };
    Error::conflict(format!(
        "Handoff cannot {action} {}: {error}.{advice}",
        folder.display()
    ))
}
