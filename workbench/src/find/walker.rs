//! Walks the files that git sees: all tracked files, and untracked ones that are not ignored.

use std::{
    collections::HashSet,
    ffi::OsStr,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    thread,
};

use ignore::{DirEntry, WalkBuilder, WalkState};

use super::{
    MAX_FILE_BYTES,
    tracked::{is_in_repository, tracked_below},
};

const OF_VERSION_CONTROL: [&str; 3] = [".git", ".hg", ".svn"];
/// Folders skipped when git's ignore rules do not apply. Names that source folders also use, such
/// as `build`, are not listed.
const GENERATED: [&str; 4] = [".next", ".venv", "__pycache__", "node_modules"];
const OFTEN_OUTPUT: [&str; 3] = ["build", "dist", "target"];

#[derive(Clone, Copy)]
pub struct Walk<'a> {
    pub start: &'a Path,
    /// The approved folders, from which no program is run.
    pub roots: &'a [PathBuf],
    pub include_ignored: bool,
    /// Skip version control folders, and also generated folders when git's ignore rules do not
    /// apply.
    pub skip_usual: bool,
    /// Takes a path and whether it is a folder, and says whether to skip it. This applies even to
    /// tracked files.
    pub excludes: &'a (dyn Fn(&Path, bool) -> bool + Sync),
}

/// Whether an ignore file is huge or not a regular file. The walker would block on a pipe, and
/// never finish reading a device.
fn has_odd_ignore_file(folder: &Path) -> bool {
    let is_odd = |name| {
        folder.join(name).metadata().is_ok_and(|found| {
            !found.is_dir() && (!found.is_file() || found.len() > MAX_FILE_BYTES)
        })
    };
    [".gitignore", ".git/info/exclude"].into_iter().any(is_odd)
}

fn is_named(path: &Path, names: &[&str]) -> bool {
    (path.file_name().and_then(OsStr::to_str)).is_some_and(|name| names.contains(&name))
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
}

fn builder(start: &Path, include_ignored: bool) -> WalkBuilder {
    let ignores = !include_ignored && !start.ancestors().any(has_odd_ignore_file);
    let mut walker = WalkBuilder::new(start);
    // In a repository, ignore files above its top do not count.
    walker
        .standard_filters(ignores)
        .hidden(false)
        .ignore(false)
        .require_git(is_in_repository(start));
    walker.filter_entry(move |entry| {
        !(ignores && is_folder(entry) && has_odd_ignore_file(entry.path()))
    });
    walker
}

fn is_usually_skipped(folder: &Path, include_ignored: bool) -> bool {
    // Cargo and others tag what they generate.
    let is_tagged = || is_named(folder, &OFTEN_OUTPUT) && folder.join("CACHEDIR.TAG").exists();
    is_named(folder, &OF_VERSION_CONTROL)
        || (is_named(folder, &GENERATED) || is_tagged())
            && (include_ignored || !is_in_repository(folder))
}

/// Whether a glob should skip this folder, because it is named like build output and git sees
/// nothing in it.
pub fn is_output_folder(folder: &Path, roots: &[PathBuf]) -> bool {
    let is_shown = || {
        let siblings = folder
            .parent()
            .map(|parent| builder(parent, false).max_depth(Some(1)).build());
        let mut siblings = siblings.into_iter().flatten().flatten();
        !is_usually_skipped(folder, false) && siblings.any(|entry| entry.path() == folder)
    };
    is_named(folder, &OF_VERSION_CONTROL)
        || is_named(folder, &GENERATED) && !is_shown()
        || is_named(folder, &OFTEN_OUTPUT) && !is_shown() && tracked_below(folder, roots).is_empty()
}

impl Walk<'_> {
    /// Passes each file once to a visitor, which returns whether to continue. `visitor` makes one
    /// for each thread.
    pub fn run<Visit>(self, visitor: impl Fn() -> Visit)
    where
        Visit: FnMut(&Path) -> bool + Send,
    {
        let (seen, nested) = (Mutex::new(HashSet::new()), Mutex::new(Vec::new()));
        let stopped = std::sync::OnceLock::new();
        let mut tracked = thread::scope(|scope| {
            let listing = scope.spawn(|| tracked_below(self.start, self.roots));
            builder(self.start, self.include_ignored)
                .build_parallel()
                .run(|| {
                    let (mut visit, seen, nested, stopped) = (visitor(), &seen, &nested, &stopped);
                    Box::new(move |entry| {
                        let Ok(entry) = entry else {
                            return WalkState::Continue;
                        };
                        let (path, is_folder) = (entry.path(), is_folder(&entry));
                        if entry.depth() > 1 && is_named(path, &[".git"]) {
                            let mut nested = nested.lock().unwrap_or_else(PoisonError::into_inner);
                            nested.extend(path.parent().map(PathBuf::from));
                        }
                        if self.skips(path, is_folder) {
                            return WalkState::Skip;
                        }
                        if !entry.file_type().is_some_and(|kind| kind.is_file()) {
                            return WalkState::Continue;
                        }
                        if !visit(path) {
                            let _ = stopped.set(());
                            return WalkState::Quit;
                        }
                        let mut seen = seen.lock().unwrap_or_else(PoisonError::into_inner);
                        seen.insert(entry.into_path().into_os_string());
                        WalkState::Continue
                    })
                });
            listing.join().unwrap_or_default()
        });
        if stopped.get().is_some() {
            return;
        }
        let nested: Vec<PathBuf> = nested.into_inner().unwrap_or_else(PoisonError::into_inner);
        tracked.extend(
            nested
                .iter()
                .flat_map(|folder| tracked_below(folder, self.roots)),
        );
        let mut seen = seen.into_inner().unwrap_or_else(PoisonError::into_inner);
        let mut visit = visitor();
        for path in tracked {
            let is_missed = !seen.contains(path.as_os_str()) && self.takes_tracked(&path);
            if is_missed && seen.insert(path.clone().into_os_string()) && !visit(&path) {
                return;
            }
        }
    }

    fn skips(self, path: &Path, is_folder: bool) -> bool {
        (self.excludes)(path, is_folder)
            || is_folder
                && self.skip_usual
                && path != self.start
                && is_usually_skipped(path, self.include_ignored)
    }

    fn takes_tracked(self, file: &Path) -> bool {
        let mut folders =
            (file.ancestors().skip(1)).take_while(|folder| folder.starts_with(self.start));
        file.symlink_metadata().is_ok_and(|found| found.is_file())
            && !(self.excludes)(file, false)
            && !folders.any(|folder| (self.excludes)(folder, true))
    }
}
