//! A number that changes when any source file of a chat does.

use std::hash::{DefaultHasher, Hash, Hasher};

use ignore::DirEntry;

use super::{MOST_FILES, USUALLY_EXCLUDED, walker::walker};
use crate::policy::View;

pub fn fingerprint(view: &View) -> u64 {
    let files = view.areas.iter().flat_map(|area| {
        let is_source = |entry: &DirEntry| {
            entry.depth() == 0
                || !USUALLY_EXCLUDED
                    .iter()
                    .any(|name| entry.file_name() == *name)
        };
        walker(&area.place.path(), false, is_source)
            .build()
            .flatten()
    });
    let digest = |entry: DirEntry| {
        let found = entry.metadata().ok().filter(|found| found.is_file())?;
        let mut hasher = DefaultHasher::new();
        (entry.path(), found.len(), found.modified().ok()).hash(&mut hasher);
        Some(hasher.finish())
    };
    files
        .take(MOST_FILES)
        .filter_map(digest)
        .fold(0, u64::wrapping_add)
}
