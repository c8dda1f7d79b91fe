//! Opening a database: nothing writes to it until it is known to be ours.

use std::{fs, io, path::Path};

use handoff_protocol::Error;
use sqlx::{
    Connection, SqlitePool,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};

use super::{
    Db, Store, backup,
    fault::{Trouble, is_unfinished},
    format::Format,
    identity::OpenFiles,
};

/// Every size of page is a multiple of this.
const SMALLEST_PAGE: u64 = 512;

impl Store {
    /// Opens the database in a time that does not grow with its size, unless a migration is due. A
    /// migration first makes a copy in `backups`.
    pub async fn open(
        path: &Path,
        backups: &Path,
        migrations: &[&'static str],
    ) -> Result<Self, Error> {
        let mut store = Self {
            writer: pool(1, writing(path)),
            readers: pool(3, reading(path)),
            files: OpenFiles::default(),
        };
        match store.prepare(path, backups, Format::of(migrations)).await {
            Ok(()) => {
                store.files = OpenFiles::of_database(path);
                Ok(store)
            }
            Err(error) => {
                store.close().await;
                Err(error)
            }
        }
    }

    async fn prepare(&self, path: &Path, backups: &Path, format: Format) -> Result<(), Error> {
        let refused = |trouble: Trouble| trouble.of_file(path);
        let found = self.inspect(path, &format).await.map_err(refused)?;
        let mut db = (self.writer.acquire().await).map_err(|error| refused(error.into()))?;
        if found == format.number() {
            // SQLite opens a read-only file without an error, so try a write.
            let nothing = sqlx::query("DELETE FROM _sqlx_migrations WHERE FALSE");
            let tried = nothing.execute(&mut *db).await;
            return tried.map(drop).map_err(|error| refused(error.into()));
        }
        if found > 0 {
            tracing::info!(format = found, "backing up a database before its upgrade");
            let copied = backup::make(&mut db, path, backups, found).await;
            copied.map_err(|trouble| match trouble {
                Trouble::Damaged(_) => refused(trouble),
                _ => Error::unavailable(format!(
                    "{} is not upgraded without a backup, and is left as it is. {}",
                    path.display(),
                    trouble.of_file(backups)
                )),
            })?;
        }
        format.migrate(&mut db).await.map_err(refused)?;
        drop(db);
        // This lets the file shrink from here on. If it fails, the next removal does it.
        let _ = self.compact().await;
        Ok(())
    }

    /// The number of the file's format, which is 0 for a new one. A reader looks, as a writer
    /// would set the journal mode, and fold the log into the file when it closes.
    async fn inspect(&self, path: &Path, format: &Format) -> Result<usize, Trouble> {
        if check_size(path)? == 0 {
            create_private(path)?;
            return Ok(0);
        }
        let look = async {
            let mut db = self.readers.acquire().await?;
            Format::recorded_in(&mut db).await
        };
        let recorded = match look.await {
            Err(error) if is_unfinished(&error) => {
                let mut db = Db::connect_with(&SqliteConnectOptions::new().filename(path)).await?;
                let recorded = Format::recorded_in(&mut db).await;
                db.close().await?;
                recorded
            }
            recorded => recorded,
        };
        format.compare(recorded?)
    }
}

fn pool(size: u32, options: SqliteConnectOptions) -> SqlitePool {
    SqlitePoolOptions::new()
        .max_connections(size)
        .idle_timeout(None)
        .max_lifetime(None)
        .test_before_acquire(false)
        .connect_lazy_with(options)
}

pub(super) fn reading(path: &Path) -> SqliteConnectOptions {
    SqliteConnectOptions::new().filename(path).read_only(true)
}

fn writing(path: &Path) -> SqliteConnectOptions {
    SqliteConnectOptions::new()
        .filename(path)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        // macOS flushes to the drive only with this.
        .pragma("fullfsync", "ON")
        // What `handoff rm` removes is overwritten.
        .pragma("secure_delete", "ON")
}

fn size(path: &Path) -> io::Result<u64> {
    match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(0),
        found => Ok(found?.len()),
    }
}

/// Gives the size, unless it shows damage that SQLite would pass over: it deletes the log of an
/// empty file, and reads the missing end of a page as zeros.
pub(super) fn check_size(path: &Path) -> Result<u64, Trouble> {
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    let (bytes, has_log) = (size(path)?, size(log.as_ref())? > 0);
    let damaged = |how: &str| Err(Trouble::Damaged(how.into()));
    match bytes {
        0 if has_log => damaged("it is empty or missing, though its -wal file holds changes"),
        1..SMALLEST_PAGE => Err(Trouble::not_sqlite()),
        _ if bytes % SMALLEST_PAGE != 0 && !has_log => {
            damaged("it is cut short, or is not a SQLite file")
        }
        _ => Ok(bytes),
    }
}

/// SQLite gives its side files the mode of this one.
pub(super) fn create_private(path: &Path) -> io::Result<()> {
    let mut options = fs::OpenOptions::new();
    options.create_new(true).write(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options.open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}
