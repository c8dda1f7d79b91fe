//! Commands' scratch space, and the limits on their disk use.
//!
//! Scratch space is in the system's temporary folder. That is often on a different disk from the
//! queue, and on macOS its short path leaves room for a Unix socket's name.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use super::walk::{self, Entry, Visitor};
use crate::{
    files::{Place, free_bytes, size_in_words},
    policy::SCRATCH_PREFIX,
};

/// The most scratch space for one session.
const MAX_BYTES: u64 = 4 << 30;
/// The space that commands must leave free on the disk of Handoff's home.
const RESERVE: u64 = 512 << 20;
/// Every entry counts as at least this size, so that many empty files also reach the limit.
const BLOCK: u64 = 4096;

pub struct Scratch {
    pub folder: PathBuf,
    /// A file in the home that names `folder`, so that the next daemon can remove it after a crash.
    record: PathBuf,
}

impl Scratch {
    /// Chooses a new scratch folder, and removes the previous daemon's. No command outlives its
    /// daemon, so that one is unused.
    pub fn open(record: PathBuf) -> Self {
        let earlier = PathBuf::from(fs::read_to_string(&record).unwrap_or_default());
        let name = earlier.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with(SCRATCH_PREFIX) {
            remove(&earlier);
        }
        let temporary = match cfg!(target_os = "macos") {
            true => "/tmp".into(),
            false => env::temp_dir(),
        };
        let temporary = (temporary.canonicalize()).unwrap_or_else(|_| "/tmp".into());
        let name = format!("{SCRATCH_PREFIX}{:08x}", rand::random::<u32>());
        Self {
            folder: temporary.join(name),
            record,
        }
    }

    /// Creates the folder if it is missing. This runs for each command, because the system may
    /// clean its temporary folder at any time.
    pub fn create(&self) -> io::Result<()> {
        if !self.folder.exists() {
            self.record.parent().map(fs::create_dir_all).transpose()?;
            fs::write(&self.record, self.folder.as_os_str().as_encoded_bytes())?;
        }
        #[cfg(unix)]
        {
            use std::os::unix::fs::{DirBuilderExt, MetadataExt};
            (fs::DirBuilder::new().recursive(true).mode(0o700)).create(&self.folder)?;
            let found = self.folder.symlink_metadata()?;
            if !found.is_dir() || found.uid() != rustix::process::geteuid().as_raw() {
                return Err(io::ErrorKind::AlreadyExists.into());
            }
        }
        Ok(())
    }
}

/// Removes a folder, even one with read-only folders in it, such as Go's module cache.
pub fn remove(folder: &Path) {
    if fs::remove_dir_all(folder).is_ok() || !folder.exists() {
        return;
    }
    unlock_all(folder);
    if let Err(error) = fs::remove_dir_all(folder) {
        tracing::warn!(folder = %folder.display(), %error, "cannot clear a scratch folder");
    }
}

fn unlock_all(folder: &Path) {
    let (Some(parent), Some(name)) = (folder.parent(), folder.file_name()) else {
        return;
    };
    let mut unlock =
        |entry: &Entry| entry.kind.is_dir() && walk::unlock(entry.parent, entry.name()).is_ok();
    let _ = Place::at(parent).open_root().and_then(|parent| {
        walk::unlock(&parent, name)?;
        walk::walk(&Place::at(folder).open_root()?, folder, &mut unlock)
    });
}

/// Limits the disk space that one command may use.
pub struct Quota {
    scratch: PathBuf,
    home: PathBuf,
    reserve: u64,
}

struct Size {
    bytes: u64,
    /// Whether to unlock folders to measure them. Not done while the command runs, because a test
    /// may have locked one on purpose.
    unlocks: bool,
}

impl Visitor for Size {
    fn visit(&mut self, entry: &Entry) -> bool {
        // Count blocks, because a sparse file's length exceeds the space that it uses.
        #[cfg(unix)]
        let bytes = |found| cap_std::fs::MetadataExt::blocks(&found) * 512;
        #[cfg(not(unix))]
        let bytes = |found: cap_std::fs::Metadata| found.len();
        self.bytes += entry.metadata().map_or(0, bytes).max(BLOCK);
        true
    }

    fn unlocks(&self, _: &Entry) -> bool {
        self.unlocks
    }
}

impl Quota {
    pub fn new(scratch: PathBuf, home: PathBuf) -> Self {
        Self {
            // Halve the reserve on a nearly full disk, so that a command that writes little can
            // still run.
            reserve: RESERVE.min(free_bytes(&home) / 2),
            scratch,
            home,
        }
    }

    /// Returns a reason if the disk of Handoff's home is too full for the command to continue. This
    /// is cheap: one system call.
    pub fn home_disk_is_low(&self) -> Option<String> {
        (free_bytes(&self.home) < self.reserve).then(|| {
            let reserve = size_in_words(self.reserve);
            format!("the disk that Handoff needs had less than {reserve} left")
        })
    }

    /// Returns a reason if the scratch folder is over its limit.
    pub fn excess(&self, has_ended: bool) -> Option<String> {
        let mut size = Size {
            bytes: 0,
            unlocks: has_ended,
        };
        let folder = Place::at(&self.scratch).open_root().ok()?;
        walk::walk(&folder, &self.scratch, &mut size).ok()?;
        let room = free_bytes(&self.scratch).saturating_add(size.bytes);
        let most = MAX_BYTES.min(room / 2);
        (size.bytes > most).then(|| {
            let most = size_in_words(most);
            format!("$TMPDIR and $HOME held more than their limit of {most}")
        })
    }

    /// Empties the scratch folder but keeps it, because the session's other commands have it
    /// mounted.
    pub fn empty_scratch(&self) {
        for child in fs::read_dir(&self.scratch).into_iter().flatten().flatten() {
            if fs::remove_file(child.path()).is_err() {
                remove(&child.path());
            }
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn the_next_daemon_clears_scratch_space_whatever_its_permissions() -> io::Result<()> {
        let home = tempfile::tempdir()?;
        let scratch = Scratch::open(home.path().join("record"));
        scratch.create()?;
        let module = scratch.folder.join("one/go/module");
        fs::create_dir_all(&module)?;
        fs::write(module.join("a.go"), "")?;
        std::os::unix::fs::symlink(home.path(), module.join("link"))?;
        for (folder, mode) in module.ancestors().zip([0o555, 0o000, 0o111]) {
            fs::set_permissions(folder, fs::Permissions::from_mode(mode))?;
        }

        Scratch::open(home.path().join("record"));
        assert!(!scratch.folder.exists() && home.path().join("record").exists());
        Ok(())
    }
}
