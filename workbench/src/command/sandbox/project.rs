//! The rules for a chat's own folders, from a look at what is in them now.

use std::{
    collections::BTreeMap,
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
};

use handoff_protocol::Error;
use ignore::{WalkBuilder, WalkState};

use super::{Access, Held, Placeholders};
use crate::{
    Result,
    files::Place,
    policy::{PACKAGE_FOLDERS, Spot, View, shared_git_folder},
};

/// Each may take a file descriptor.
const MOST_RULES: usize = 900;

pub fn add_rules(
    rules: &mut BTreeMap<PathBuf, Access>,
    view: &View,
    workdir: &Spot,
    write: bool,
    placeholders: &Arc<Placeholders>,
) -> Result<Held> {
    let is_ours = |place: &Place| {
        view.areas
            .iter()
            .any(|area| place.path().starts_with(area.place.path()))
    };
    let mut above =
        std::iter::successors(Some(workdir.place.clone()), Place::parent).take_while(is_ours);
    let checkout = above.find(|folder| folder.path().join(".git").exists());
    let tops: Vec<_> = (view.areas.iter().map(|area| area.place.clone()))
        .chain([view.start()?.place])
        .chain(checkout)
        .collect();
    let missing = tops
        .iter()
        .filter(|_| write)
        .flat_map(|top| view.guard.program_folders().map(|name| top.join(name)));
    let (held, all_stand) = placeholders.hold(missing.collect());
    let write = write && all_stand;

    let mut own = BTreeMap::new();
    for area in &view.areas {
        let top = area.place.path();
        let write = write && !view.guard.freezes(&top);
        for (relative, hidden) in special_places(view, &top, write) {
            if relative.as_os_str().is_empty() {
                return Err(Error::conflict(format!(
                    "{} cannot be listed, so it cannot be guarded. The user can mend its permissions.",
                    area.shown
                )));
            }
            // Renaming a folder above would take the file out from under the next command's rule.
            for folder in relative.ancestors().skip(1).filter(|_| write) {
                let (place, write) = (
                    area.place.join(folder),
                    !view.guard.freezes(&top.join(folder)),
                );
                own.entry(place.path())
                    .or_insert(Access::Project { place, write });
            }
            let place = area.place.join(&relative);
            own.insert(
                place.path(),
                hidden.unwrap_or(Access::Project {
                    place,
                    write: false,
                }),
            );
        }
        own.insert(
            top,
            Access::Project {
                place: area.place.clone(),
                write,
            },
        );
    }
    for shared in tops.iter().filter_map(|top| shared_git_folder(&top.path())) {
        if !view.guard.hides(&shared, true) {
            own.entry(shared.clone()).or_insert(Access::Project {
                place: Place::at(shared),
                write: false,
            });
        }
    }
    if own.len() > MOST_RULES {
        return Err(Error::conflict(
            "SANDBOX_UNAVAILABLE: These folders hold too many key files and repositories to guard. The user can approve a smaller folder, or list harmless files in `workbench.reveal`.",
        ));
    }
    rules.extend(own);
    Ok(held)
}

/// What is hidden (with its rule) and what is frozen, as far up as each goes.
fn special_places(view: &View, top: &Path, find_frozen: bool) -> Vec<(PathBuf, Option<Access>)> {
    let (sender, found) = mpsc::channel();
    WalkBuilder::new(top)
        .standard_filters(false)
        .build_parallel()
        .run(|| {
            Box::new(|entry| {
                let report = |path: &Path, rule| {
                    sender
                        .send((path.strip_prefix(top).unwrap_or(path).to_owned(), rule))
                        .ok()
                };
                let entry = match entry {
                    Ok(entry) => entry,
                    Err(error)
                        if error
                            .io_error()
                            .is_some_and(|error| error.kind() == ErrorKind::NotFound) =>
                    {
                        return WalkState::Continue;
                    }
                    // A command could make it readable again, and find nothing in it guarded.
                    Err(error) => {
                        report(
                            path_of(&error).unwrap_or(top),
                            Some(Access::Hidden { is_folder: true }),
                        );
                        return WalkState::Continue;
                    }
                };
                let Some(kind) = entry.file_type() else {
                    return WalkState::Continue;
                };
                let (path, is_folder) = (entry.path(), kind.is_dir());
                if entry.depth() == 0 || kind.is_symlink() {
                    return WalkState::Continue;
                }
                // A socket leads to a program outside.
                if view.guard.hides(path, is_folder) || !is_folder && !kind.is_file() {
                    report(path, Some(Access::Hidden { is_folder }));
                    return WalkState::Skip;
                }
                if find_frozen
                    && view.guard.freezes(path)
                    && path
                        .parent()
                        .is_some_and(|parent| !view.guard.freezes(parent))
                {
                    report(path, None);
                }
                match entry.file_name().to_str() {
                    Some(name) if name == ".git" || PACKAGE_FOLDERS.contains(&name) => {
                        WalkState::Skip
                    }
                    _ => WalkState::Continue,
                }
            })
        });
    found.try_iter().collect()
}

fn path_of(error: &ignore::Error) -> Option<&Path> {
    match error {
        ignore::Error::WithPath { path, .. } => Some(path),
        ignore::Error::WithDepth { err, .. } => path_of(err),
        _ => None,
    }
}
