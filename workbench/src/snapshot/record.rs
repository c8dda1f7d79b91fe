//! Writes a snapshot, as the previous one plus what has changed since.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use cap_std::fs::Dir;
use handoff_protocol::{
    changes::{LeftOut, Omission},
    limits::{SNAPSHOT_BYTES, SNAPSHOT_FILE_BYTES},
};

use super::{
    Snapshot,
    cache::{self, Listing, Seen},
    git::{Import, Repository},
    ignored::Ignored,
    layout::{GIT_FILE, Mode, Name, content_path, mode_path, shown, to_path},
    scan::{self, Found, Scan, Source},
};
use crate::files::{Place, free_bytes, open_beneath, size_in_words};

/// A file up to this size is read into memory first, so it does not matter if its size changes
/// meanwhile.
const SMALL_BYTES: u64 = 8 << 20;
/// Roughly the space that one path takes in the cache and in git's trees.
const BYTES_PER_PATH: u64 = 128;
const SPARE_BYTES: u64 = 64 << 20;

pub fn survey(repository: &Repository, source: Source) -> io::Result<Vec<LeftOut>> {
    let mut scan = scan::scan(&repository.git, source, &[], None)?;
    check_size(scan.values())?;
    let top = Place::at(source.folder).open_folder()?;
    for (name, found) in &mut scan {
        if matches!(found.mode, Mode::File(_))
            && open(&top, name).is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
        {
            found.mode = Mode::Unsaved(0);
        }
    }
    Ok(left_out(source.folder, &scan))
}

pub fn record(
    repository: &Repository,
    source: Source,
    named: &[Name],
    continues: bool,
) -> io::Result<(Snapshot, Scan)> {
    let (base, earlier) = match cache::load(repository) {
        Some(cache) => (Some(cache.snapshot), cache.listing),
        None => (None, Listing::new()),
    };
    let continued = Some(&earlier).filter(|_| continues);
    let mut scan = scan::scan(&repository.git, source, named, continued)?;
    let (gone, changed) = compare(&earlier, &scan);
    let id = match base {
        Some(base) if gone.is_empty() && changed.is_empty() => base,
        base => {
            let bytes = check_size(changed.iter().filter_map(|name| scan.get(name)))?;
            check_room(repository, bytes + BYTES_PER_PATH * scan.len() as u64)?;
            if base.is_none() {
                repository.create()?;
            }
            let id = repository.import(|import| {
                import.begin(base.as_deref())?;
                let folder = source.folder.as_os_str().as_encoded_bytes();
                import.put(b"folder", GIT_FILE, folder)?;
                // Delete first, because a file may have replaced a folder.
                for name in gone.iter().chain(&changed) {
                    if let Some(seen) = earlier.get(name) {
                        import.delete(&mode_path(name))?;
                        if seen.has_content {
                            import.delete(&content_path(name))?;
                        }
                    }
                }
                let top = Place::at(source.folder).open_folder()?;
                for name in &changed {
                    write(import, source.folder, &top, name, &mut scan)?;
                }
                import.end(true)
            })?;
            let listing = scan.iter().map(|(name, found)| (name.clone(), seen(found)));
            cache::save(repository, &id, &listing.collect())?;
            id
        }
    };
    let left_out = left_out(source.folder, &scan);
    Ok((Snapshot { id, left_out }, scan))
}

fn seen(found: &Found) -> Seen {
    let has_content = found.mode.git_mode().is_some();
    Seen {
        stamp: found.stamp ^ u64::from(matches!(found.mode, Mode::Unsaved(_))),
        has_content,
        is_racy: found.is_racy && has_content,
        is_left_out: found.mode == Mode::LeftOut,
    }
}

/// The paths that are gone, and those that may have changed.
fn compare(earlier: &Listing, scan: &Scan) -> (Vec<Name>, Vec<Name>) {
    let (mut gone, mut changed) = (Vec::new(), Vec::new());
    let mut earlier = earlier.iter().peekable();
    for (name, found) in scan {
        while let Some((old, _)) = earlier.next_if(|(old, _)| *old < name) {
            gone.push(old.clone());
        }
        let then = earlier.next_if(|(old, _)| *old == name);
        if then.is_none_or(|(_, then)| then.is_racy || *then != seen(found)) {
            changed.push(name.clone());
        }
    }
    gone.extend(earlier.map(|(old, _)| old.clone()));
    (gone, changed)
}

/// Fails if the snapshot would nearly fill the disk. The databases need some space to stop work.
fn check_room(repository: &Repository, bytes: u64) -> io::Result<()> {
    let there = repository.path.ancestors().find(|folder| folder.exists());
    let free = there.map_or(u64::MAX, free_bytes);
    match bytes <= free - (free / 2).min(SPARE_BYTES) {
        true => Ok(()),
        false => Err(io::Error::new(
            io::ErrorKind::StorageFull,
            "the disk is full, or would be",
        )),
    }
}

/// Returns the files' total size, or fails if it is over the limit.
fn check_size<'a>(found: impl Iterator<Item = &'a Found>) -> io::Result<u64> {
    let files = found.filter(|found| matches!(found.mode, Mode::File(_)));
    match files.map(|found| found.size).sum() {
        total @ ..=SNAPSHOT_BYTES => Ok(total),
        total => Err(io::Error::other(format!(
            "it has {} to save, and the most is {}. List data and build output in .gitignore, or approve a smaller folder",
            size_in_words(total),
            size_in_words(SNAPSHOT_BYTES)
        ))),
    }
}

/// Opens a regular file. Fails with `NotFound` if anything else has replaced it.
fn open(top: &Dir, name: &[u8]) -> io::Result<File> {
    let file = open_beneath(top, &to_path(name))?;
    match file.metadata()?.is_file() {
        true => Ok(file),
        false => Err(io::ErrorKind::NotFound.into()),
    }
}

/// Writes one path to the snapshot, and corrects `scan` if the file turns out to be gone or
/// unreadable.
fn write(
    import: &mut Import,
    folder: &Path,
    top: &Dir,
    name: &Name,
    scan: &mut Scan,
) -> io::Result<()> {
    let Some(found) = scan.get_mut(name) else {
        return Ok(());
    };
    if let Some(git_mode) = found.mode.git_mode() {
        let path = content_path(name);
        let written = match found.mode {
            Mode::Link => (top.read_link_contents(to_path(name)))
                .map(|target| import.put(&path, git_mode, target.as_os_str().as_encoded_bytes())),
            _ => open(top, name).map(|file| put_file(import, &path, git_mode, file)),
        };
        match written {
            Ok(written) => written?,
            Err(error) => match scan::look_at(folder, name) {
                Some(now) if error.kind() == io::ErrorKind::PermissionDenied => {
                    found.mode = scan::unsaved(&now);
                }
                Some(now) if scan::stamp(&now) == found.stamp => {
                    return Err(io::Error::other(format!("{}: {error}", shown(name))));
                }
                _ => {
                    scan.remove(name);
                    return Ok(());
                }
            },
        }
    }
    import.put(
        &mode_path(name),
        GIT_FILE,
        found.mode.to_string().as_bytes(),
    )
}

fn put_file(import: &mut Import, path: &[u8], git_mode: u32, file: File) -> io::Result<()> {
    let size = file.metadata()?.len();
    if size > SMALL_BYTES {
        return import.put_stream(path, git_mode, size, file);
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(2 * SMALL_BYTES).read_to_end(&mut bytes)?;
    import.put(path, git_mode, &bytes)
}

fn left_out(folder: &Path, scan: &Scan) -> Vec<LeftOut> {
    let mut ignored = None;
    let without_copy = scan.iter().filter(|(_, found)| found.mode.has_no_copy());
    let describe = |(name, found): (&Name, &Found)| {
        let why = match found.mode {
            Mode::LeftOut => Omission::LargeFolder,
            _ if found.size > SNAPSHOT_FILE_BYTES => Omission::TooLarge,
            _ => Omission::Unreadable,
        };
        let is_folder = || scan::look_at(folder, name).is_some_and(|found| found.is_dir());
        LeftOut {
            path: shown(name),
            why,
            ignored: why == Omission::LargeFolder
                || (ignored.get_or_insert_with(|| Ignored::in_folder(folder)))
                    .has(name, is_folder()),
        }
    };
    without_copy.map(describe).collect()
}
