//! Writes files from a snapshot back into a folder. It follows no link.

use std::{collections::BTreeMap, io, path::Path};

use cap_std::fs::{Dir, OpenOptions};

use super::{
    git::{Blobs, Repository},
    layout::{Mode, Name, shown, to_path},
    scan::{self, Scan},
};
use crate::files::{self, Place};

/// The temporary name of a file being written. It is fixed, so that a second attempt removes what a
/// crash left.
const DRAFT: &str = ".handoff-undo.part";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Target {
    /// A file, or a link if `mode` is `None`.
    File {
        id: String,
        mode: Option<u32>,
    },
    Folder(u32),
    Absent,
}

/// Makes each path match its target. `scan` is the folder's state when `targets` were computed.
pub fn apply(
    repository: &Repository,
    folder: &Path,
    scan: &Scan,
    targets: &BTreeMap<Name, Target>,
) -> io::Result<()> {
    let place = |name: &Name| Place::at(folder).join(to_path(name));
    let mode = |name: &Name| scan.get(name).map(|found| found.mode);
    let named = |name: &Name, outcome: io::Result<()>| {
        outcome.map_err(|error| io::Error::other(format!("{} ({error})", shown(name))))
    };
    let unchanged = |name: &Name| {
        let now = scan::look_at(folder, name).map(|now| scan::stamp(&now));
        match now.is_none() || now == scan.get(name).map(|found| found.stamp) {
            true => Ok(()),
            false => Err(io::Error::other("it changed just now")),
        }
    };
    for name in targets.keys() {
        if let Some(Mode::Folder(mode)) = mode(name)
            && mode & 0o700 != 0o700
        {
            named(name, set_folder_mode(&place(name), mode | 0o700))?;
        }
    }
    for (name, target) in targets.iter().rev() {
        let removed = match (mode(name), target) {
            (None, _) | (Some(Mode::Folder(_)), Target::Folder(_)) => Ok(()),
            (Some(Mode::Folder(_)), _) => match remove(&place(name), Dir::remove_dir) {
                // Keep a folder that holds something no snapshot lists, such as a socket or a
                // repository.
                Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => Ok(()),
                removed => removed,
            },
            (Some(_), Target::File { .. }) => Ok(()),
            (Some(_), _) => unchanged(name).and_then(|()| remove(&place(name), Dir::remove_file)),
        };
        named(name, removed)?;
    }
    repository.read(|blobs| {
        targets.iter().try_for_each(|(name, target)| {
            let written = match target {
                Target::File { id, mode } => {
                    write(blobs, &place(name), id, *mode, || unchanged(name))
                }
                Target::Folder(_) => place(name).make_folder().map(drop),
                Target::Absent => Ok(()),
            };
            named(name, written)
        })
    })?;
    for (name, target) in targets.iter().rev() {
        if let Target::Folder(mode) = target {
            named(name, set_folder_mode(&place(name), *mode))?;
        }
    }
    Ok(())
}

fn remove(place: &Place, remove: fn(&Dir, std::path::PathBuf) -> io::Result<()>) -> io::Result<()> {
    let parent = place.open_parent()?;
    remove(&parent, place.name().into())?;
    files::flush(&parent);
    Ok(())
}

fn write(
    blobs: &mut Blobs,
    place: &Place,
    id: &str,
    mode: Option<u32>,
    last_check: impl Fn() -> io::Result<()>,
) -> io::Result<()> {
    let parent = (place.parent().ok_or(io::ErrorKind::IsADirectory)?).make_folder()?;
    let _ = parent.remove_file(DRAFT);
    let mut write = || {
        match mode {
            None => files::link(&parent, &to_path(&blobs.bytes(id)?), DRAFT)?,
            Some(mode) => {
                let options = OpenOptions::new().write(true).create_new(true).clone();
                let mut file = parent.open_with(DRAFT, &options)?.into_std();
                files::inherit(&file, mode, parent.symlink_metadata(place.name()).ok())?;
                blobs.copy(id, &mut file)?;
                file.sync_all()?;
            }
        }
        last_check()?;
        parent.rename(DRAFT, &parent, place.name())
    };
    let written = write();
    if written.is_err() {
        let _ = parent.remove_file(DRAFT);
    }
    files::flush(&parent);
    written
}

#[cfg(unix)]
fn set_folder_mode(place: &Place, mode: u32) -> io::Result<()> {
    let permissions = std::os::unix::fs::PermissionsExt::from_mode(mode);
    (place.open_folder()?).set_permissions(".", cap_std::fs::Permissions::from_std(permissions))
}

#[cfg(not(unix))]
fn set_folder_mode(_: &Place, _: u32) -> io::Result<()> {
    Ok(())
}
