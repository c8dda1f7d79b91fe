//! Plans an undo: what each path must become, and which paths conflict.

use std::{
    collections::{BTreeMap, HashMap},
    io,
    path::{Path, PathBuf},
};

use handoff_protocol::{
    Error,
    changes::Omission,
    limits::{IGNORED_FOLDER_BYTES, IGNORED_FOLDER_FILES},
};

use super::{
    Snapshot, Step,
    git::{Repository, unexpected},
    history::{History, Reverted, blob, revert, revert_mode},
    layout::{Blob, GIT_PROGRAM, Key, Mode, Name, below, is_below, parents, shown},
    record::record,
    restore::{self, Target},
    scan::{Scan, Source},
};
use crate::Result;

pub struct UndoPlan {
    repository: Repository,
    folder: PathBuf,
    /// The snapshot taken when the plan was made.
    pub before: Snapshot,
    scan: Scan,
    targets: BTreeMap<Name, Target>,
    /// The conflicting paths, each with its file from before the steps, if there was one.
    conflicts: BTreeMap<Name, Target>,
    without_copy: Vec<Name>,
}

impl UndoPlan {
    pub(super) fn make(repository: Repository, source: Source, steps: &[Step]) -> io::Result<Self> {
        let history = &History::of(&repository, steps)?;
        let mut names: Vec<Name> = history.paths().into_keys().cloned().collect();
        let (before, scan) = record(&repository, source, &names, false)?;
        let contents = contents_of(&repository, &before.id)?;
        let mut plan = Self {
            repository,
            folder: source.folder.into(),
            before,
            scan,
            targets: BTreeMap::new(),
            conflicts: BTreeMap::new(),
            without_copy: Vec::new(),
        };
        for folder in plan.folders_perhaps_moved(steps, history) {
            names.retain(|name| *name != folder && !is_below(name, &folder));
            plan.without_copy.push(folder);
        }
        for name in names {
            plan.decide(name.clone(), contents.get(&name).cloned(), history)?;
        }
        plan.spare_folders_in_use(history);
        Ok(plan)
    }

    fn mode(&self, name: &[u8]) -> Option<Mode> {
        self.scan.get(name).map(|found| found.mode)
    }

    /// New large folders that may be a left-out folder under another name, because one has gone or
    /// shrunk. The undo keeps them, since it has no copy with which to restore the original.
    fn folders_perhaps_moved(&self, steps: &[Step], history: &History) -> Vec<Name> {
        let has_lost_one = (steps.iter().flat_map(|step| &step.before.left_out)).any(|left| {
            left.why == Omission::LargeFolder
                && self.mode(left.path.as_bytes()) != Some(Mode::LeftOut)
        });
        let is_large = |folder: &Name| {
            let sizes = || self.scan.range(below(folder)).map(|(_, found)| found.size);
            sizes().count() > IGNORED_FOLDER_FILES || sizes().sum::<u64>() > IGNORED_FOLDER_BYTES
        };
        let mut folders: Vec<Name> = Vec::new();
        for (name, deltas) in history.modes.iter().filter(|_| has_lost_one) {
            let is_new = deltas.first().is_some_and(|delta| delta.before.is_none());
            if is_new && !folders.iter().any(|outer| is_below(name, outer)) && is_large(name) {
                folders.push(name.clone());
            }
        }
        folders
    }

    fn decide(&mut self, name: Name, content: Option<Blob>, history: &History) -> io::Result<()> {
        let mode = self.mode(&name);
        let contents = history.contents.get(&name).map_or(&[][..], Vec::as_slice);
        let modes = history.modes.get(&name).map_or(&[][..], Vec::as_slice);
        let old_mode = revert_mode(mode, modes);
        let lacks_copy = [mode, old_mode]
            .into_iter()
            .flatten()
            .any(Mode::has_no_copy);
        let target = match revert(&self.repository, content.clone(), contents)? {
            // The current file has no copy, so overwriting it could not be undone. That is a
            // conflict.
            Reverted::To(Some(_)) if mode.is_some_and(Mode::has_no_copy) => None,
            Reverted::To(Some(blob)) => Some(Target::file(blob, old_mode.or(mode))),
            Reverted::To(None) if lacks_copy => {
                let was_folder = matches!(old_mode, Some(Mode::Folder(_)));
                self.without_copy
                    .extend((mode != old_mode && !was_folder).then_some(name));
                return Ok(());
            }
            Reverted::To(None) => Some(match old_mode {
                Some(Mode::Folder(mode)) => Target::Folder(mode),
                _ => Target::Absent,
            }),
            Reverted::Conflict => None,
        };
        let present = match (content, mode) {
            (Some(blob), _) => Target::file(blob, mode),
            (None, Some(Mode::Folder(mode))) => Target::Folder(mode),
            _ => Target::Absent,
        };
        match target {
            Some(target) if target == present => {}
            Some(target) => drop(self.targets.insert(name, target)),
            None => self.add_conflict(name, history),
        }
        Ok(())
    }

    fn add_conflict(&mut self, name: Name, history: &History) {
        let content =
            (history.contents.get(&name)).and_then(|deltas| deltas.first()?.before.clone());
        let mode = (history.modes.get(&name)).and_then(|deltas| deltas.first()?.before);
        let original = content.map(|blob| Target::file(blob, mode.or(self.mode(&name))));
        (self.conflicts).insert(name, original.unwrap_or(Target::Absent));
    }

    /// Keeps each folder that still holds anything. A file that would replace such a folder becomes
    /// a conflict.
    fn spare_folders_in_use(&mut self, history: &History) {
        // Innermost first, as a folder that stays keeps its parent too.
        for name in self.targets.keys().rev().cloned().collect::<Vec<_>>() {
            let stays = |name: &Name| self.targets.get(name) != Some(&Target::Absent);
            let holds_something = (self.scan.range(below(&name)).map(|(name, _)| name))
                .chain(self.targets.range(below(&name)).map(|(name, _)| name))
                .any(stays);
            let is_blocked = parents(&name).any(|parent| match self.targets.get(parent) {
                Some(target) => matches!(target, Target::File { .. }),
                None => !matches!(
                    self.mode(parent),
                    None | Some(Mode::Folder(_) | Mode::LeftOut)
                ),
            });
            let is_folder = matches!(self.mode(&name), Some(Mode::Folder(_)));
            match self.targets[&name] {
                Target::File { .. } if holds_something || is_blocked => {
                    self.targets.remove(&name);
                    self.add_conflict(name, history);
                }
                Target::Absent if holds_something && is_folder => drop(self.targets.remove(&name)),
                Target::Folder(_) if is_blocked => drop(self.targets.remove(&name)),
                _ => {}
            }
        }
    }

    /// The files that the undo would write or delete.
    pub fn files(&self) -> Vec<String> {
        let is_file = |(name, target): &(&Name, &Target)| {
            matches!(target, Target::File { .. })
                || self.mode(name).and_then(Mode::git_mode).is_some()
        };
        let files = self.targets.iter().filter(is_file);
        files.map(|(name, _)| shown(name)).collect()
    }

    /// Every path that the undo would change, including folders.
    pub fn paths(&self) -> Vec<String> {
        self.targets.keys().map(|name| shown(name)).collect()
    }

    pub fn conflicts(&self) -> Vec<String> {
        self.conflicts.keys().map(|name| shown(name)).collect()
    }

    /// The paths that the steps changed but that no snapshot holds. The undo leaves them as they
    /// are.
    pub fn without_copy(&self) -> Vec<String> {
        self.without_copy.iter().map(|name| shown(name)).collect()
    }

    /// Applies the plan, replacing each file atomically. If this is interrupted, a new plan
    /// finishes the undo.
    pub fn apply(&self) -> Result<()> {
        let applied = restore::apply(&self.repository, &self.folder, &self.scan, &self.targets);
        applied.map_err(|error| {
            Error::conflict(format!(
                "The undo stopped halfway: {error}. Nothing is lost; mend that, and run it again."
            ))
        })
    }

    /// Writes the conflicting files, as they were before the steps, into a new or empty folder.
    pub fn save_copies(&self, to: &Path) -> Result<()> {
        let save = || {
            std::fs::create_dir_all(to)?;
            if std::fs::read_dir(to)?.next().is_some() {
                return Err(io::Error::other("it is not empty"));
            }
            restore::apply(
                &self.repository,
                &to.canonicalize()?,
                &Scan::new(),
                &self.conflicts,
            )
        };
        save().map_err(|error| {
            Error::conflict(format!(
                "Nothing was undone, and the saved copies cannot be written to {}: {error}. Name a new folder.",
                to.display()
            ))
        })
    }
}

impl Target {
    fn file(blob: Blob, mode: Option<Mode>) -> Self {
        let mode = match mode {
            _ if blob.is_link() => None,
            Some(Mode::File(mode)) => Some(mode),
            _ if blob.git_mode == GIT_PROGRAM => Some(0o755),
            _ => Some(0o644),
        };
        Self::File { id: blob.id, mode }
    }
}

fn contents_of(repository: &Repository, snapshot: &str) -> io::Result<HashMap<Name, Blob>> {
    let listed = repository.run(&["ls-tree", "-r", "-z", snapshot, "files/"], b"")?;
    let parse = |row: &[u8]| {
        let tab = row.iter().position(|byte| *byte == b'\t')?;
        let fields: Vec<_> = str::from_utf8(&row[..tab]).ok()?.split(' ').collect();
        match (Key::of(&row[tab + 1..])?, &fields[..]) {
            (Key::Content(name), [git_mode, _, id]) => Some((name, blob(git_mode, id)?)),
            _ => None,
        }
    };
    let rows = listed
        .split(|byte| *byte == 0)
        .filter(|row| !row.is_empty());
    rows.map(|row| parse(row).ok_or_else(unexpected)).collect()
}
