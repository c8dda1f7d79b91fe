//! One search of a folder for new protected entries, each of which is moved out of it.

use std::{
    ffi::OsStr,
    fs, io,
    ops::Range,
    path::{Path, PathBuf},
    time::SystemTime,
};

use cap_std::fs::Dir;

use super::baseline::{Baseline, birth, is_empty_folder, last_change};
use crate::{
    command::walk::{self, Entry, Visitor},
    files::Place,
    policy::PACKAGE_FOLDERS,
};

/// A search is repeated, up to this many times, while it quarantines something or folders move
/// during it.
const MAX_PASSES: usize = 5;

#[derive(Debug, PartialEq, Eq)]
pub enum Outcome {
    Moved { to: PathBuf, restored: bool },
    LinkRestored,
    Stuck(io::ErrorKind),
    RepositoryReplaced,
}

/// An entry's path below its top folder, and what was done with it.
pub type Finding = (PathBuf, Outcome);

pub enum SearchPhase<'a> {
    /// The command is running. Package folders and empty folders are left until it ends.
    Running,
    /// The command has ended. The function says whether a path is another command's placeholder.
    Ended(&'a dyn Fn(&Path) -> bool),
    /// A later daemon is recovering from a crash. The range is when the command may have run.
    Recovering(Range<SystemTime>),
}

struct Search<'a> {
    baseline: &'a Baseline,
    phase: &'a SearchPhase<'a>,
    destination: &'a Path,
    found: Vec<Finding>,
}

pub fn search(
    baseline: &Baseline,
    top: &Dir,
    phase: &SearchPhase,
    destination: &Path,
) -> Vec<Finding> {
    let path = baseline.top.path();
    let mut search = Search {
        baseline,
        phase,
        destination,
        found: Vec::new(),
    };
    for _ in 0..MAX_PASSES {
        let before = search.found.len();
        let is_whole = walk::walk(top, &path, &mut search).unwrap_or_else(|_| {
            // The command has removed the top folder's permissions, so restore them and try again.
            let parent = Place::at(path.parent().unwrap_or(&path)).open_root();
            let _ = parent.and_then(|it| walk::unlock(&it, path.file_name().unwrap_or_default()));
            false
        });
        if is_whole && search.found.len() == before || matches!(phase, SearchPhase::Running) {
            break;
        }
    }
    if !matches!(phase, SearchPhase::Recovering(_)) {
        for link in baseline.restore_links() {
            search.note(&link, Outcome::LinkRestored);
        }
    }
    search.found
}

impl Search<'_> {
    fn relative<'p>(&self, path: &'p Path) -> &'p Path {
        path.strip_prefix(self.baseline.top.path()).unwrap_or(path)
    }

    fn note(&mut self, path: &Path, outcome: Outcome) {
        let finding = (self.relative(path).to_owned(), outcome);
        if !self.found.contains(&finding) {
            self.found.push(finding);
        }
    }

    fn spares(&self, entry: &Entry) -> bool {
        match self.phase {
            SearchPhase::Running => is_empty_folder(entry),
            SearchPhase::Ended(is_placeholder) => {
                is_placeholder(entry.path) && is_empty_folder(entry)
            }
            SearchPhase::Recovering(time) => entry.metadata().is_ok_and(|found| {
                let changed = last_change(&found);
                changed < time.start || birth(&found).unwrap_or(changed) > time.end
            }),
        }
    }

    fn take(&mut self, entry: &Entry) {
        let moved = self.move_aside(entry).or_else(|_| {
            let _ = walk::unlock(entry.parent, ".".as_ref());
            let _ = walk::unlock(entry.parent, entry.name());
            // If the home is on another disk, rename the entry in place, because a copy could fill
            // that disk.
            self.move_aside(entry).or_else(|_| rename_in_place(entry))
        });
        let outcome = match moved {
            Ok(to) => Outcome::Moved {
                to,
                restored: self.baseline.restore(entry.parent, entry.path),
            },
            Err(error) if error.kind() == io::ErrorKind::NotFound => return,
            Err(error) => Outcome::Stuck(error.kind()),
        };
        self.note(entry.path, outcome);
    }

    /// Moves an entry to the quarantine, into a new folder so that it overwrites no earlier one.
    fn move_aside(&self, entry: &Entry) -> io::Result<PathBuf> {
        let folder = (self.destination).join(format!("{:08x}", rand::random::<u32>()));
        fs::create_dir_all(&folder)?;
        let (name, handle) = (entry.name(), Place::at(&folder).open_root()?);
        (entry.parent.rename(name, &handle, name)).inspect_err(|_| _ = fs::remove_dir(&folder))?;
        Ok(folder.join(name))
    }
}

fn rename_in_place(entry: &Entry) -> io::Result<PathBuf> {
    let mut name = entry.name().to_owned();
    name.push(format!(".quarantined-{:08x}", rand::random::<u32>()));
    let name: &OsStr = &name;
    entry.parent.rename(entry.name(), entry.parent, name)?;
    Ok(entry.path.with_file_name(name))
}

impl Visitor for Search<'_> {
    fn visit(&mut self, entry: &Entry) -> bool {
        if self.baseline.is_new(entry) && !self.spares(entry) {
            match self.baseline.is_repository(entry) {
                true => self.note(entry.path, Outcome::RepositoryReplaced),
                false => self.take(entry),
            }
            return false;
        }
        let waits = matches!(self.phase, SearchPhase::Running)
            && PACKAGE_FOLDERS.contains(&entry.folded_name());
        entry.kind.is_dir() && !waits && self.baseline.reaches(entry)
    }

    /// While the command runs, leave alone a folder that cannot be entered. A test may have locked
    /// it on purpose, and nothing in it can be used meanwhile.
    #[cfg(unix)]
    fn unlocks(&self, folder: &Entry) -> bool {
        use cap_std::fs::MetadataExt;
        !matches!(self.phase, SearchPhase::Running)
            || folder.metadata().is_ok_and(|it| it.mode() & 0o100 != 0)
    }

    /// Quarantines a folder that is nested too deeply to search, because it could hide anything.
    fn unlisted(&mut self, folder: &Entry, error: &io::Error) {
        let is_renamed = folder.folded_name().contains(".quarantined-");
        if error.kind() == io::ErrorKind::InvalidFilename && !is_renamed && !self.spares(folder) {
            self.take(folder);
        }
    }
}
