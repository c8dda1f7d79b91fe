//! Records a folder's protected entries when a command starts, so that new ones can be recognised.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    time::SystemTime,
};

use cap_fs_ext::{DirExt, MetadataExt};
use cap_std::fs::{Dir, Metadata, OpenOptions};
use handoff_secrets::secret_files::folded;
use serde::{Deserialize, Serialize};

use crate::{
    command::walk::{self, Entry},
    files::{self, Place, open_beneath},
    policy::Protected,
};

const MAX_KEPT_BYTES: u64 = 256 * 1024;

/// Identifies a file or folder independently of its name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Identity {
    inode: u64,
    /// The birth time, needed because inode numbers are soon reused.
    born: Option<SystemTime>,
    /// The change time, set only for entries that the sandbox cannot make read-only.
    changed: Option<SystemTime>,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Content {
    /// A file's bytes and mode.
    File(Vec<u8>, u32),
    Link(PathBuf),
}

/// A folder's protected entries when a command started. Paths are absolute, as they were at that
/// time.
#[derive(Debug, Serialize, Deserialize)]
pub struct Baseline {
    pub top: Place,
    pub protected: Protected,
    /// Folders that the command cannot enter.
    pub closed: BTreeSet<PathBuf>,
    /// Checkouts inside a protected folder. The command cannot write to one that is added later.
    pub checkouts: BTreeSet<PathBuf>,
    known: BTreeSet<Identity>,
    contents: BTreeMap<PathBuf, Content>,
    /// `.git` folders that held a repository.
    repositories: BTreeSet<PathBuf>,
    /// Whether birth times can be trusted. On overlayfs, a folder gets a new one when it is first
    /// written to.
    has_birth_times: bool,
    /// Whether the sandbox keeps a command from removing a protected link.
    links_are_fixed: bool,
}

pub fn birth(found: &Metadata) -> Option<SystemTime> {
    Some(found.created().ok()?.into_std())
}

pub fn last_change(found: &Metadata) -> SystemTime {
    files::changed_at(found).unwrap_or(SystemTime::UNIX_EPOCH)
}

pub fn is_empty_folder(entry: &Entry) -> bool {
    entry.kind.is_dir()
        && (entry.parent.read_dir(entry.name())).is_ok_and(|mut all| all.next().is_none())
}

fn content_of(entry: &Entry) -> Option<Content> {
    if entry.kind.is_symlink() {
        return (entry.parent.read_link_contents(entry.name()).ok()).map(Content::Link);
    }
    let found = (entry.metadata().ok()).filter(|it| it.is_file() && it.len() <= MAX_KEPT_BYTES)?;
    let (file, mut bytes) = (open_beneath(entry.parent, entry.name().as_ref()), vec![]);
    let mut file = file.ok()?.take(MAX_KEPT_BYTES + 1);
    file.read_to_end(&mut bytes).ok()?;
    Some(Content::File(bytes, files::permissions(&found)))
}

impl Baseline {
    pub fn new(top: Place, protected: Protected, links_are_fixed: bool) -> Self {
        #[cfg(target_os = "linux")]
        let has_birth_times = (rustix::fs::statfs(top.path()))
            .is_ok_and(|disk| disk.f_type as u32 != libc::OVERLAYFS_SUPER_MAGIC as u32);
        #[cfg(not(target_os = "linux"))]
        let has_birth_times = true;
        Self {
            top,
            protected,
            closed: BTreeSet::new(),
            checkouts: BTreeSet::new(),
            known: BTreeSet::new(),
            contents: BTreeMap::new(),
            repositories: BTreeSet::new(),
            has_birth_times,
            links_are_fixed,
        }
    }

    /// Whether the entry is protected, and the folder that holds it is not.
    pub fn begins_protection(&self, entry: &Entry) -> bool {
        let leads_on = || self.protected.rest_after(entry.folded_name()).is_some();
        (self.protected.covers(entry.folded) || entry.kind.is_symlink() && leads_on())
            && !self.protected.covers(entry.folded_parent())
    }

    fn identity(&self, entry: &Entry) -> io::Result<Identity> {
        let found = entry.metadata()?;
        let mut changed = last_change(&found);
        if entry.in_package && found.is_dir() {
            let folder = entry.parent.open_dir_nofollow(entry.name())?;
            walk::walk(&folder, entry.path, &mut |inner: &Entry| {
                changed = (inner.metadata()).map_or(changed, |it| changed.max(last_change(&it)));
                true
            })?;
        }
        Ok(Identity {
            inode: found.ino(),
            born: birth(&found).filter(|_| self.has_birth_times),
            changed: (entry.in_package || found.is_symlink()).then_some(changed),
        })
    }

    pub fn record(&mut self, entry: &Entry) {
        self.known.extend(self.identity(entry));
        if entry.in_package {
            return;
        }
        if let Some(content) = content_of(entry) {
            self.contents.insert(entry.path.into(), content);
        } else if entry.folded_name() == ".git" && !is_empty_folder(entry) {
            self.repositories.insert(entry.path.into());
        }
    }

    /// Whether the command could write at or below this folder.
    pub fn reaches(&self, folder: &Entry) -> bool {
        if self.closed.contains(folder.path) {
            return false;
        }
        let name = folder.folded_name();
        match (self.protected.covers(folder.folded_parent()), name) {
            (_, ".git") => false,
            (false, _) | (true, "worktrees") => true,
            (true, _) => self.checkouts.contains(folder.path),
        }
    }

    /// Whether the command could have created an entry that another walk found. Like
    /// [`Self::reaches`], but checks every folder above the entry.
    pub fn could_have_made(&self, entry: &Entry) -> bool {
        let covers = |path: &Path| self.protected.covers(&folded(path));
        let is_new_checkout = |folder: &Path| {
            folder.parent().is_some_and(covers)
                && !covers(folder)
                && !self.checkouts.contains(folder)
        };
        let top = self.top.path();
        let mut above = (entry.path.ancestors().skip(1)).take_while(|up| *up != top);
        entry.path.starts_with(&top)
            && entry.path.parent().is_some_and(|parent| !covers(parent))
            && above.all(|folder| !self.closed.contains(folder) && !is_new_checkout(folder))
    }

    /// Whether the entry is protected, and is new or has changed since the command started.
    pub fn is_new(&self, entry: &Entry) -> bool {
        let is_saved_unchanged = || {
            // A second hard link would let a command change the file after this check.
            let has_one_name = entry.metadata().is_ok_and(|found| found.nlink() == 1);
            let before = self.contents.get(entry.path);
            has_one_name && before.is_some() && before == content_of(entry).as_ref()
        };
        self.begins_protection(entry)
            && !(self.identity(entry)).is_ok_and(|identity| self.known.contains(&identity))
            && !is_saved_unchanged()
    }

    /// Whether the entry replaces a repository's `.git` folder. Only the user can have done that,
    /// so it is never quarantined.
    pub fn is_repository(&self, entry: &Entry) -> bool {
        entry.kind.is_dir() && self.repositories.contains(entry.path)
    }

    /// Puts back the file or link that was at `path`. Returns whether there was one.
    pub fn restore(&self, parent: &Dir, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default();
        match self.contents.get(path) {
            Some(Content::File(bytes, mode)) => {
                let write = || {
                    let options = OpenOptions::new().write(true).create_new(true).clone();
                    let mut file = parent.open_with(name, &options)?.into_std();
                    files::inherit(&file, *mode, None)?;
                    file.write_all(bytes)
                };
                write().is_ok()
            }
            #[cfg(unix)]
            Some(Content::Link(target)) => parent.symlink_contents(target, name).is_ok(),
            _ => false,
        }
    }

    /// Puts back the protected links that the command has removed, and returns their paths.
    pub fn restore_links(&self) -> Vec<PathBuf> {
        let restored = |path: &&PathBuf| {
            let place = path
                .strip_prefix(self.top.path())
                .map(|it| self.top.join(it));
            let parent = place.ok().and_then(|place| place.open_parent().ok());
            parent.is_some_and(|parent| self.restore(&parent, path))
        };
        (self.contents.iter())
            .filter(|(_, content)| !self.links_are_fixed && matches!(content, Content::Link(_)))
            .map(|(path, _)| path)
            .filter(restored)
            .cloned()
            .collect()
    }
}
