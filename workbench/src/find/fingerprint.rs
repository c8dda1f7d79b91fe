//! A hash that changes whenever a file in a chat's folders does, unless git ignores the file.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    path::Path,
    sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
};

use super::{MAX_FILES, walker::Walk};
use crate::policy::View;

pub fn fingerprint(view: &View) -> u64 {
    let (sum, count) = (AtomicU64::new(0), AtomicUsize::new(0));
    let add = |file: &Path| {
        if let Ok(found) = file.symlink_metadata() {
            let mut hasher = DefaultHasher::new();
            (file, found.len(), found.modified().ok()).hash(&mut hasher);
            sum.fetch_add(hasher.finish(), Relaxed);
        }
        count.fetch_add(1, Relaxed) < MAX_FILES
    };
    for area in &view.areas {
        let walk = Walk {
            roots: &view.roots,
            start: &area.place.path(),
            include_ignored: false,
            skip_usual: true,
            excludes: &|_, _| false,
        };
        walk.run(|| add);
    }
    sum.into_inner()
}
