//! Applies a patch's operations in memory, each on the result of those before it.

use std::{collections::BTreeMap, path::PathBuf};

use cap_fs_ext::MetadataExt;
use handoff_protocol::Error;
use handoff_secrets::{
    masking::{MARKER, Mask},
    secret_files::folded,
};

use super::{
    content::{Content, MAX_BYTES},
    edit,
    grammar::Operation,
    journal::Change,
    masked,
};
use crate::{
    Result,
    policy::{ResolvedPath, View},
};

pub struct Plan {
    /// The changes, removals first, so that a name is free before a name that differs only in case
    /// is written.
    pub changes: Vec<Change>,
    pub summary: String,
}

struct Planner<'a> {
    view: &'a View,
    mask: &'a Mask,
    /// Lines for the summary about each file whose encoding was guessed.
    notes: Vec<String>,
    files: BTreeMap<PathBuf, Change>,
    bytes: usize,
}

pub fn make(view: &View, mask: &Mask, operations: &[Operation]) -> Result<Plan> {
    let mut planner = Planner {
        view,
        mask,
        notes: Vec::new(),
        files: BTreeMap::new(),
        bytes: 0,
    };
    let mut rows = Vec::new();
    for operation in operations {
        let (letter, path) = planner.run(operation)?;
        rows.push((letter, format!("{letter} {path}")));
    }
    rows.sort_by_key(|(letter, _)| "AMD".find(*letter));
    rows.dedup();
    for (path, change) in planner
        .files
        .iter()
        .filter(|(_, change)| change.after.is_some())
    {
        let is_written = |above: &&Change| above.after.is_some();
        if let Some(above) = path
            .ancestors()
            .skip(1)
            .filter_map(|above| planner.files.get(above))
            .find(is_written)
        {
            return Err(Error::invalid(format!(
                "{} cannot be both a file and the folder of {}",
                above.shown, change.shown
            )));
        }
    }
    let mut changes: Vec<_> = planner
        .files
        .into_values()
        .filter(|change| change.before != change.after)
        .collect();
    changes.sort_by_key(|change| change.after.is_some());
    let rows = rows.into_iter().map(|(_, row)| row).chain(planner.notes);
    let summary = rows.map(|row| row + "\n").collect();
    Ok(Plan { changes, summary })
}

impl Planner<'_> {
    fn run<'a>(&mut self, operation: &Operation<'a>) -> Result<(char, String)> {
        match operation {
            Operation::Add { path, lines } => {
                let resolved = self.to_write(path)?;
                if let Some(line) = lines.iter().find(|line| line.contains(MARKER)) {
                    return Err(Error::invalid(masked::refusal(line, &resolved.shown)));
                }
                let file = self.file(&resolved)?;
                let bytes = lines
                    .iter()
                    .flat_map(|line| [line.as_bytes(), b"\n"])
                    .flatten()
                    .copied()
                    .collect();
                let mode = match &file.after {
                    Some(Content::File { mode, .. }) => *mode,
                    _ => None,
                };
                file.after = Some(Content::File { bytes, mode });
                Ok(('A', name(path, &resolved)))
            }
            Operation::Delete { path } => {
                let resolved = self.view.find_to_change(path, false)?;
                let missing = || {
                    Error::invalid(format!(
                        "Failed to delete {}: it does not exist",
                        resolved.shown
                    ))
                };
                self.file(&resolved)?.after.take().ok_or_else(missing)?;
                Ok(('D', name(path, &resolved)))
            }
            Operation::Update {
                path,
                move_to,
                chunks,
            } => {
                let (source, mask) = (self.to_write(path)?, self.mask);
                let Some(Content::File { bytes, mode }) = &self.file(&source)?.after else {
                    return Err(Error::invalid(format!(
                        "Failed to read file to update {}: it does not exist",
                        source.shown
                    )));
                };
                let (bytes, guess) =
                    edit::update(bytes, chunks, &source.shown, mask).map_err(Error::invalid)?;
                let edited = Some(Content::File { bytes, mode: *mode });
                self.notes.extend(guess.map(|encoding| {
                    let name = name(path, &source);
                    format!("{name} keeps its encoding, which was guessed as {encoding}.")
                }));
                let target = move_to.map(|path| self.to_write(path)).transpose()?;
                match target
                    .as_ref()
                    .filter(|target| target.place != source.place)
                {
                    None => self.file(&source)?.after = edited,
                    Some(target) => {
                        let named = self.view.find_to_change(path, false)?;
                        self.file(&named)?.after = None;
                        let file = self.file(target)?;
                        if is_same_entry(&source, target) {
                            file.before = None;
                        }
                        file.after = edited;
                    }
                }
                Ok((
                    'M',
                    name(move_to.unwrap_or(path), target.as_ref().unwrap_or(&source)),
                ))
            }
        }
    }

    /// Resolves a path to write. It follows a link, unless an earlier operation changed the link
    /// itself.
    fn to_write(&self, path: &str) -> Result<ResolvedPath> {
        let (area, relative) = self.view.split(path)?;
        if let Some(above) = area
            .place
            .join(relative)
            .path()
            .ancestors()
            .skip(1)
            .find_map(|above| self.files.get(above))
        {
            return Err(Error::invalid(format!(
                "{} cannot be both a file and the folder of {path} in one patch; use two",
                above.shown
            )));
        }
        let named = self.view.find_to_change(path, false)?;
        match self.files.contains_key(&named.place.path()) {
            true => Ok(named),
            false => self.view.find_to_change(path, true),
        }
    }

    fn file(&mut self, resolved: &ResolvedPath) -> Result<&mut Change> {
        use std::collections::btree_map::Entry;
        let vacant = match self.files.entry(resolved.place.path()) {
            Entry::Occupied(known) => return Ok(known.into_mut()),
            Entry::Vacant(vacant) => vacant,
        };
        if let Some(found) = &resolved.found {
            if !found.is_file() && !found.is_symlink() {
                let kind = if found.is_dir() {
                    "a folder"
                } else {
                    "not a regular file"
                };
                return Err(Error::invalid(format!(
                    "{} is {kind}, and a patch works on files",
                    resolved.shown
                )));
            }
            self.bytes = self.bytes.saturating_add(found.len() as usize);
            if self.bytes > MAX_BYTES {
                return Err(Error::invalid(format!(
                    "with {}, the files to change are over {} MiB; use a command",
                    resolved.shown,
                    MAX_BYTES >> 20
                )));
            }
        }
        let before = Content::at(&resolved.place).map_err(|error| resolved.failure(&error))?;
        Ok(vacant.insert(Change {
            shown: resolved.shown.clone(),
            place: resolved.place.clone(),
            after: before.clone(),
            before,
        }))
    }
}

/// The name to show for a file. An absolute path is shown in the chat's form, so that no real path
/// is echoed.
fn name(path: &str, resolved: &ResolvedPath) -> String {
    match std::path::Path::new(path).has_root() {
        true => resolved.shown.clone(),
        false => path.into(),
    }
}

/// Whether both paths name the same directory entry, on a disk that ignores letter case or Unicode
/// normalisation.
fn is_same_entry(source: &ResolvedPath, target: &ResolvedPath) -> bool {
    let (Some(old), Some(new)) = (&source.found, &target.found) else {
        return false;
    };
    let is_listed = || {
        let entries = target
            .place
            .open_parent()
            .and_then(|folder| folder.entries());
        entries.is_ok_and(|entries| {
            entries
                .flatten()
                .any(|entry| entry.file_name() == target.place.name())
        })
    };
    (old.dev(), old.ino()) == (new.dev(), new.ino())
        && (old.nlink() == 1
            || folded(&source.place.path()) == folded(&target.place.path()) && !is_listed())
}
