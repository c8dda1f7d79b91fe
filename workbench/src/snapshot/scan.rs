//! Lists the paths that a snapshot will hold, without reading any file.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::Path,
    time::{Duration, SystemTime},
};

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, Metadata};
use handoff_protocol::limits::{
    IGNORED_FOLDER_BYTES, IGNORED_FOLDER_FILES, SNAPSHOT_FILE_BYTES, SNAPSHOT_FILES,
};

use super::{
    cache::Listing,
    ignored::{Rules, tracked_in},
    layout::{Mode, Name, below, is_below, parents, to_name, to_path},
};
use crate::files::{Place, changed_at, permissions};

const DEEPEST: usize = 128;
/// The coarsest clock of a common file system, which is FAT's.
const CLOCK_TICK: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub folder: &'a Path,
    /// Handoff's home, which is skipped if it lies in the folder.
    pub home: &'a Path,
}

#[derive(Debug, Clone, Copy)]
pub struct Found {
    pub mode: Mode,
    pub size: u64,
    pub stamp: u64,
    pub is_racy: bool,
}

pub type Scan = BTreeMap<Name, Found>;

struct Scanner<'a> {
    folder: &'a Path,
    home: Option<Name>,
    /// The listing of the previous snapshot, if this one continues it.
    earlier: Option<&'a Listing>,
    /// A change after this time may share its timestamp with the next.
    recent: SystemTime,
    found: Vec<(Name, Found)>,
}

/// Scans a folder. Inside a folder that is left out, it still lists the `named` paths, tracked
/// files and paths in `earlier`.
pub fn scan(
    git: &Path,
    Source { folder, home }: Source,
    named: &[Name],
    earlier: Option<&Listing>,
) -> io::Result<Scan> {
    let home = home.canonicalize().unwrap_or_else(|_| home.into());
    let mut scanner = Scanner {
        folder,
        home: home.strip_prefix(folder).ok().map(to_name),
        earlier,
        recent: SystemTime::now() - CLOCK_TICK,
        found: Vec::new(),
    };
    let top = Place::at(folder).open_folder()?;
    scanner.walk(&top, b"", Some(&Rules::above(folder)), 0)?;
    let mut scan: Scan = std::mem::take(&mut scanner.found).into_iter().collect();

    let left_out = scan.iter().filter(|(_, found)| found.mode == Mode::LeftOut);
    let left_out: Vec<_> = left_out.map(|(name, _)| name).collect();
    let mut kept = tracked_in(git, folder, &left_out);
    for folder in &left_out {
        kept.extend((named.iter().filter(|name| is_below(name, folder))).cloned());
        let earlier = earlier.iter().flat_map(|all| all.range(below(folder)));
        kept.extend(earlier.map(|(name, _)| name.clone()));
    }
    for name in &kept {
        for name in parents(name).chain([&name[..]]) {
            if !scan.contains_key(name) {
                let found = look_at(folder, name).and_then(|found| scanner.describe(&found));
                scan.extend(found.map(|found| (name.to_vec(), found)));
            }
        }
    }
    Ok(scan)
}

pub fn look_at(folder: &Path, name: &[u8]) -> Option<Metadata> {
    let place = Place::at(folder).join(to_path(name));
    let parent = place.open_parent().ok()?;
    parent.symlink_metadata(place.name()).ok()
}

impl Scanner<'_> {
    /// Lists a folder recursively. `rules` is `None` inside an ignored folder.
    fn walk(
        &mut self,
        folder: &Dir,
        name: &[u8],
        rules: Option<&Rules>,
        depth: usize,
    ) -> io::Result<()> {
        let entries = folder.entries()?.collect::<io::Result<Vec<_>>>()?;
        let path = self.folder.join(to_path(name));
        let rules = rules.map(|rules| rules.entering(&path));
        for entry in entries {
            let part = entry.file_name();
            let name = match name {
                [] => part.as_encoded_bytes().to_vec(),
                _ => [name, b"/", part.as_encoded_bytes()].concat(),
            };
            if part.eq_ignore_ascii_case(".git") || self.home.as_ref() == Some(&name) {
                continue;
            }
            let metadata = match entry.metadata() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                metadata => metadata?,
            };
            let Some(mut found) = self.describe(&metadata) else {
                continue;
            };
            if metadata.is_dir() {
                let rules =
                    (rules.as_ref()).map(|rules| (rules, rules.ignore(&path.join(&part), true)));
                let start = self.found.len();
                let entered = (folder.open_dir_nofollow(&part))
                    .and_then(|inner| self.enter(&inner, &name, rules, depth + 1));
                match entered {
                    Ok(true) => {}
                    Ok(false) => found.mode = Mode::LeftOut,
                    Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                        self.found.truncate(start);
                        found.mode = Mode::Unsaved(0);
                    }
                    // The folder was removed or replaced just now.
                    Err(_) if !folder.symlink_metadata(&part).is_ok_and(|now| now.is_dir()) => {
                        continue;
                    }
                    Err(error) => return Err(error),
                }
            }
            self.found.push((name, found));
            if self.found.len() > SNAPSHOT_FILES {
                return Err(io::Error::other(format!(
                    "it holds over {SNAPSHOT_FILES} files. List dependencies and build output in .gitignore, or approve a smaller folder"
                )));
            }
        }
        Ok(())
    }

    /// Walks a subfolder, or returns `false` if it is left out. `rules` is paired with whether they
    /// ignore this folder.
    fn enter(
        &mut self,
        folder: &Dir,
        name: &[u8],
        rules: Option<(&Rules, bool)>,
        depth: usize,
    ) -> io::Result<bool> {
        if depth > DEEPEST {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let was_left_out = || {
            (self.earlier.and_then(|earlier| earlier.get(name)))
                .is_some_and(|seen| seen.is_left_out)
        };
        let rules = match rules {
            Some((_, true)) if was_left_out() || is_large(folder, &mut (0, 0), depth) => {
                return Ok(false);
            }
            Some((rules, false)) => Some(rules),
            _ => None,
        };
        self.walk(folder, name, rules, depth).map(|()| true)
    }

    /// Describes an entry. Returns `None` for a pipe, socket or device.
    fn describe(&self, metadata: &Metadata) -> Option<Found> {
        let (stamp, size) = (stamp(metadata), metadata.len());
        let mode = match () {
            () if metadata.is_dir() => Mode::Folder(permissions(metadata)),
            () if metadata.is_symlink() => Mode::Link,
            () if !metadata.is_file() => return None,
            () if size > SNAPSHOT_FILE_BYTES => unsaved(metadata),
            () => Mode::File(permissions(metadata)),
        };
        let is_racy = changed_at(metadata).is_none_or(|time| time > self.recent);
        Some(Found {
            mode,
            size,
            stamp,
            is_racy,
        })
    }
}

/// Whether an ignored folder is over the limit of files or bytes. Counting stops as soon as it is.
fn is_large(folder: &Dir, count: &mut (usize, u64), depth: usize) -> bool {
    (folder.entries().into_iter().flatten().flatten()).any(|entry| {
        let Ok(metadata) = entry.metadata() else {
            return false;
        };
        *count = (count.0 + 1, count.1.saturating_add(metadata.len()));
        count.0 > IGNORED_FOLDER_FILES
            || count.1 > IGNORED_FOLDER_BYTES
            || metadata.is_dir()
                && depth < DEEPEST
                && (folder.open_dir_nofollow(entry.file_name()))
                    .is_ok_and(|inner| is_large(&inner, count, depth + 1))
    })
}

/// The mode of a file that has no copy. Its number is stored, so it must not depend on a hash
/// function that may change.
pub fn unsaved(metadata: &Metadata) -> Mode {
    let modified = metadata.modified().ok();
    let since =
        modified.and_then(|time| time.into_std().duration_since(SystemTime::UNIX_EPOCH).ok());
    Mode::Unsaved(metadata.len() ^ since.unwrap_or_default().as_nanos() as u64)
}

pub fn stamp(metadata: &Metadata) -> u64 {
    let mut hasher = DefaultHasher::new();
    (metadata.is_dir(), permissions(metadata)).hash(&mut hasher);
    if !metadata.is_dir() {
        let modified = metadata.modified().ok().map(|time| time.into_std());
        (metadata.len(), modified, changed_at(metadata)).hash(&mut hasher);
        #[cfg(unix)]
        cap_std::fs::MetadataExt::ino(metadata).hash(&mut hasher);
    }
    hasher.finish()
}
