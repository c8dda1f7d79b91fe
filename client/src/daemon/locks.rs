//! The two file locks in a home: the daemon's own, and the start lock, which clients hold while
//! starting one.

use std::{
    fs::{self, File, TryLockError},
    io, thread,
    time::Duration,
};

use handoff_settings::{Home, Kept};
use tokio::sync::oneshot;

/// A held lock, released on drop. Closing the file is not enough, because a child shares the lock
/// between fork and exec.
pub struct Held(File);

impl Drop for Held {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

fn open_daemon_lock(home: &Home) -> io::Result<Option<File>> {
    match File::open(home.daemon_lock()) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        opened => opened.map(Some),
    }
}

pub fn daemon_lives(home: &Home) -> io::Result<bool> {
    let Some(file) = open_daemon_lock(home)? else {
        return Ok(false);
    };
    match file.try_lock_shared() {
        Ok(()) => {
            let _no_daemon_can_start = Held(file);
            // Remove the info file left by a crash, or it would pass for the next daemon's until
            // that one is listening.
            let _ = fs::remove_file(home.daemon_info());
            Ok(false)
        }
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

pub async fn daemon_gone(home: &Home, deadline: Duration) -> io::Result<()> {
    match open_daemon_lock(home)? {
        Some(file) => acquire(file, File::lock_shared, deadline).await.map(drop),
        None => Ok(()),
    }
}

pub async fn start_lock(home: &Home, deadline: Duration) -> io::Result<Held> {
    home.create()?;
    let file = File::options()
        .create(true)
        .truncate(false)
        .write(true)
        .open(home.path(Kept::StartLock))?;
    acquire(file, File::lock, deadline).await
}

/// Waits for a lock on a separate thread, because the runtime cannot shut down while one of its
/// blocking threads is stuck.
async fn acquire(
    file: File,
    lock: fn(&File) -> io::Result<()>,
    deadline: Duration,
) -> io::Result<Held> {
    let (sender, receiver) = oneshot::channel();
    thread::Builder::new().spawn(move || sender.send(lock(&file).map(|()| Held(file))))?;
    tokio::time::timeout(deadline, receiver)
        .await?
        .map_err(io::Error::other)?
}
