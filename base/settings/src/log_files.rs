//! The daemon's log files, which are private and of bounded size.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use handoff_protocol::TaskId;

use crate::{DaemonSettings, Home, reserve};

const FILE_BYTES: u64 = 5 * 1024 * 1024;

const OLDER_FILES: usize = 3;

/// Lines that may wait for a slow disk; later ones are dropped.
pub const WAITING_LINES: usize = 4096;

/// The file is opened for each line. Deleting it therefore frees its space at once, and later lines
/// go to a new file.
#[derive(Clone)]
pub struct LogFiles {
    folder: PathBuf,
    file_bytes: u64,
    home: Home,
    /// The tasks that this daemon has removed, whose lines may still be queued. The lock is also
    /// held while a file is written.
    removed: Arc<Mutex<Vec<TaskId>>>,
}

fn file_name(age: usize) -> String {
    match age {
        0 => "handoff.log".into(),
        _ => format!("handoff.log.{age}"),
    }
}

fn names_any(line: &[u8], tasks: &[TaskId]) -> bool {
    let line = String::from_utf8_lossy(line);
    tasks.iter().any(|task| {
        let mut found = line.match_indices(task.as_str());
        found.any(|(at, id)| !line[at + id.len()..].starts_with(char::is_alphanumeric))
    })
}

impl LogFiles {
    /// Also returns a warning if the log cannot go where the settings say. That is no error,
    /// because `LOG_DIR` may be meant for another program.
    pub fn new(home: &Home, settings: &DaemonSettings) -> (Self, Option<String>) {
        let mut log = Self {
            folder: settings.log_dir.clone().unwrap_or_else(|| home.logs()),
            file_bytes: FILE_BYTES,
            home: home.clone(),
            removed: Arc::default(),
        };
        let refusal = log
            .open()
            .err()
            .filter(|error| !reserve::is_out_of_room(error));
        let warning = refusal.map(|error| {
            let cause = format!("cannot write {} ({error})", log.path(0).display());
            match std::mem::replace(&mut log.folder, home.logs()) == home.logs() {
                true => format!("{cause}, so nothing is logged; make that folder writable"),
                false => format!(
                    "{cause}, so the log is in {}; change or unset daemon.log_dir (LOG_DIR)",
                    home.logs().display()
                ),
            }
        });
        (log, warning)
    }

    fn path(&self, age: usize) -> PathBuf {
        self.folder.join(file_name(age))
    }

    fn lock(&self) -> MutexGuard<'_, Vec<TaskId>> {
        self.removed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes the lines about `tasks` out of every file, in place, which needs no room on the disk.
    pub fn remove(&self, tasks: &[TaskId]) -> io::Result<()> {
        let mut removed = self.lock();
        removed.extend_from_slice(tasks);
        let excess = removed.len().saturating_sub(WAITING_LINES);
        removed.drain(..excess);
        for folder in [self.folder.clone(), self.home.logs()] {
            let paths = (0..=OLDER_FILES).map(|age| folder.join(file_name(age)));
            for path in paths.filter(|path| path.is_file()) {
                let old = fs::read(&path)?;
                if !names_any(&old, tasks) {
                    continue;
                }
                let lines = old.split_inclusive(|byte| *byte == b'\n');
                let kept = lines
                    .filter(|line| !names_any(line, tasks))
                    .collect::<Vec<_>>()
                    .concat();
                let mut file = File::options().write(true).open(path)?;
                file.write_all(&kept)?;
                file.set_len(kept.len() as u64)?;
            }
        }
        Ok(())
    }

    /// On Windows the user's profile folder keeps the file private.
    #[cfg(windows)]
    fn open(&self) -> io::Result<File> {
        fs::create_dir_all(&self.folder)?;
        File::options().create(true).append(true).open(self.path(0))
    }

    #[cfg(unix)]
    fn open(&self) -> io::Result<File> {
        use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
        let mut folders = fs::DirBuilder::new();
        folders.recursive(true).mode(0o700).create(&self.folder)?;
        let mut options = File::options();
        let file = options
            .create(true)
            .append(true)
            .mode(0o600)
            .open(self.path(0))?;
        let metadata = file.metadata()?;
        if metadata.is_file() && metadata.permissions().mode() & 0o077 != 0 {
            file.set_permissions(fs::Permissions::from_mode(0o600))?;
        }
        Ok(file)
    }

    pub fn append(&self, line: &[u8]) -> io::Result<()> {
        let removed = self.lock();
        // Do not recreate the log in a home that is being deleted.
        let home_is_whole = || self.home.daemon_lock().exists() && self.home.database().exists();
        if names_any(line, &removed) || !self.path(0).exists() && !home_is_whole() {
            return Ok(());
        }
        let mut file = self.open()?;
        let mut size = file.metadata()?.len();
        if size > 0 && size + line.len() as u64 > self.file_bytes {
            for age in (0..OLDER_FILES)
                .rev()
                .filter(|age| self.path(*age).exists())
            {
                fs::rename(self.path(age), self.path(age + 1))?;
            }
            (file, size) = (self.open()?, 0);
        }
        // Truncate a partial line, because it would corrupt the next one too.
        file.write_all(line).or_else(|_| file.set_len(size))
    }
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    fn log_in(folder: &TempDir, file_bytes: u64) -> LogFiles {
        let home = Home::new(folder.path());
        for file in [home.daemon_lock(), home.database()] {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        LogFiles {
            folder: folder.path().join("logs"),
            file_bytes,
            home,
            removed: Arc::default(),
        }
    }

    #[test]
    fn the_oldest_lines_make_room() {
        let folder = TempDir::new().unwrap();
        let log = log_in(&folder, 6);
        for number in 10..21 {
            log.append(format!("{number}\n").as_bytes()).unwrap();
        }
        let files = [0, 1, 2, 3].map(|age| fs::read_to_string(log.path(age)).unwrap());
        assert_eq!(files, ["20\n", "18\n19\n", "16\n17\n", "14\n15\n"]);
        assert_eq!(fs::read_dir(&log.folder).unwrap().count(), 4);
    }

    #[test]
    fn a_removed_task_leaves_every_file_and_its_late_lines_are_dropped() {
        let folder = TempDir::new().unwrap();
        let log = log_in(&folder, 12);
        for line in ["ho_1\n", "ho_12\n", "other\n", "ho_1\n"] {
            log.append(line.as_bytes()).unwrap();
        }
        log.remove(&["ho_1".parse().unwrap()]).unwrap();
        log.append(b"ho_1\n").unwrap();
        let files = [0, 1].map(|age| fs::read_to_string(log.path(age)).unwrap());
        assert_eq!(files, ["other\n", "ho_12\n"]);
    }

    #[test]
    fn logging_resumes_once_the_file_can_be_written_again() {
        let folder = TempDir::new().unwrap();
        let log = log_in(&folder, FILE_BYTES);
        fs::write(&log.folder, "in the way").unwrap();
        log.append(b"lost\n").unwrap_err();
        fs::remove_file(&log.folder).unwrap();
        log.append(b"kept\n").unwrap();
        assert_eq!(fs::read_to_string(log.path(0)).unwrap(), "kept\n");
    }
}
