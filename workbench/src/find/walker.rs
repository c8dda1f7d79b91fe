//! A walk of a folder that heeds git's ignore files, where they are safe to read.

use std::path::Path;

use ignore::{DirEntry, WalkBuilder};

use super::MOST_FILE_BYTES;

/// The walker reads these by plain path, and would wait on a pipe or never finish a device.
fn has_odd_ignore_file(folder: &Path) -> bool {
    let is_odd = |name| {
        folder.join(name).metadata().is_ok_and(|found| {
            !found.is_dir() && (!found.is_file() || found.len() > MOST_FILE_BYTES)
        })
    };
    [".gitignore", ".git/info/exclude"].into_iter().any(is_odd)
}

pub fn walker(start: &Path, include_ignored: bool, wanted: fn(&DirEntry) -> bool) -> WalkBuilder {
    let ignores = !include_ignored && !start.ancestors().any(has_odd_ignore_file);
    let mut walker = WalkBuilder::new(start);
    walker
        .standard_filters(ignores)
        .hidden(false)
        .ignore(false)
        .require_git(false);
    let is_safe = move |entry: &DirEntry| {
        !(ignores
            && entry.file_type().is_some_and(|kind| kind.is_dir())
            && has_odd_ignore_file(entry.path()))
    };
    walker.filter_entry(move |entry| wanted(entry) && is_safe(entry));
    walker
}
