//! Notices that a file which the daemon holds open has been deleted, moved or replaced.

use std::{
    fs,
    path::{Path, PathBuf},
};

use handoff_protocol::Error;
use tokio_util::sync::CancellationToken;

use super::{Result, Store};

/// A file's device and inode, or `None` if there is no such file.
type Identity = Option<(u64, u64)>;

#[cfg(unix)]
fn identity(path: &Path) -> Identity {
    use std::os::unix::fs::MetadataExt;
    fs::metadata(path).ok().map(|file| (file.dev(), file.ino()))
}

/// Windows does not let an open database be replaced.
#[cfg(not(unix))]
fn identity(path: &Path) -> Identity {
    fs::metadata(path).ok().map(|_| (0, 0))
}

#[derive(Default)]
pub(super) struct OpenFiles {
    files: Vec<(PathBuf, Identity)>,
    log: PathBuf,
    lost: CancellationToken,
}

impl OpenFiles {
    pub fn of_database(path: &Path) -> Self {
        let mut log = path.as_os_str().to_owned();
        log.push("-wal");
        Self {
            files: vec![(path.into(), identity(path))],
            log: log.into(),
            lost: CancellationToken::new(),
        }
    }

    fn lose(&self, path: &Path) -> Result<()> {
        self.lost.cancel();
        Err(Error::unavailable(format!(
            "Nothing was stored: Handoff's {} was deleted or moved while its daemon ran. That daemon is ending, and the next command starts another.",
            path.file_name().unwrap_or_default().display()
        ))
        .into())
    }
}

impl Store {
    /// Adds a file, such as the home's lock, without which the database must not be used.
    pub fn depend_on(&mut self, path: PathBuf) {
        let found = identity(&path);
        self.files.files.push((path, found));
    }

    pub fn check_in_place(&self) -> Result<()> {
        let mut files = self.files.files.iter();
        match files.find(|(path, opened)| identity(path) != *opened) {
            Some((path, _)) => self.files.lose(path),
            None => Ok(()),
        }
    }

    /// Call this only inside a transaction, as SQLite deletes the log when no connection is open.
    pub(super) fn check_log_in_place(&self) -> Result<()> {
        match identity(&self.files.log) {
            Some(_) => Ok(()),
            None => self.files.lose(&self.files.log),
        }
    }

    /// Returns once a check has found a file gone.
    pub async fn lost(&self) {
        self.files.lost.cancelled().await;
    }
}
