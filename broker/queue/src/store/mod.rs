//! SQLite. No other module of the queue writes SQL.

pub(crate) mod account;
pub(crate) mod bindings;
pub(crate) mod chats;
pub(crate) mod contents;
pub(crate) mod legacy;
pub(crate) mod outbox;
pub(crate) mod overview;
pub(crate) mod routes;
pub(crate) mod tasks;

use std::{fmt::Display, fs, path::Path, str::FromStr};

use handoff_protocol::{Error, ErrorCode};
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{
    Row, SqlSafeStr, Sqlite, SqliteConnection, SqlitePool,
    migrate::{MigrateError, Migration, MigrationType, Migrator},
    pool::PoolConnection,
    sqlite::{
        SqliteAutoVacuum, SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteRow,
        SqliteSynchronous,
    },
};

pub type Db = SqliteConnection;
pub type Transaction = sqlx::Transaction<'static, Sqlite>;

/// An [`Error`] that `?` also makes from a database's.
#[derive(Debug)]
pub struct Fault(pub Error);

pub type Result<T> = std::result::Result<T, Fault>;

impl From<sqlx::Error> for Fault {
    fn from(error: sqlx::Error) -> Self {
        tracing::error!(%error, "database call failed");
        Self(Error::unavailable(format!(
            "Handoff's database failed ({error}), and nothing was stored. Check that its disk has room, then try again."
        )))
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        fault.0
    }
}

/// In order, and only ever added to. sqlx's macro for this would build all of sqlx a second time.
pub(crate) const MIGRATIONS: &[&str] = &[
    include_str!("../../../../migrations/0001_queue.sql"),
    include_str!("../../../../migrations/0002_backends.sql"),
    include_str!("../../../../migrations/0003_parts.sql"),
    include_str!("../../../../migrations/0004_days.sql"),
];

pub struct Store {
    writer: SqlitePool,
    readers: SqlitePool,
}

impl Store {
    /// A file that `shrinks` gives the room of what is deleted back to the disk.
    pub async fn open(
        path: &Path,
        migrations: &[&'static str],
        shrinks: bool,
    ) -> std::result::Result<Self, Error> {
        let cannot_open = |cause: &dyn Display| {
            Error::unavailable(format!(
                "Cannot open {}: {cause}. Check its disk and permissions, or move it aside to start afresh.",
                path.display()
            ))
        };
        create_private(path).map_err(|error| cannot_open(&error))?;
        let options = SqliteConnectOptions::new()
            .filename(path)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            // macOS flushes to the drive only with this.
            .pragma("fullfsync", "ON")
            // What `handoff rm` removes is overwritten.
            .pragma("secure_delete", "ON");
        let pool = |size| {
            SqlitePoolOptions::new()
                .max_connections(size)
                .idle_timeout(None)
                .max_lifetime(None)
                .test_before_acquire(false)
        };
        let writing = match shrinks {
            true => options.clone().auto_vacuum(SqliteAutoVacuum::Full),
            false => options.clone(),
        };
        let writer = pool(1)
            .connect_with(writing)
            .await
            .map_err(|error| cannot_open(&error))?;
        let migration = |(number, sql): (i64, &&'static str)| {
            Migration::new(
                number,
                "".into(),
                MigrationType::Simple,
                sql.into_sql_str(),
                false,
            )
        };
        Migrator::with_migrations((1..).zip(migrations).map(migration).collect())
            .run(&writer)
            .await
            .map_err(|error| match error {
                MigrateError::VersionMissing(_) => Error::unavailable(format!(
                    "{} was written by a newer Handoff, and is left as it is. Upgrade Handoff.",
                    path.display()
                )),
                error => cannot_open(&error),
            })?;
        Ok(Self {
            writer,
            readers: pool(3).connect_lazy_with(options.pragma("query_only", "ON")),
        })
    }

    pub async fn read(&self) -> Result<PoolConnection<Sqlite>> {
        Ok(self.readers.acquire().await?)
    }

    pub async fn begin(&self) -> Result<Transaction> {
        Ok(self.writer.begin_with("BEGIN IMMEDIATE").await?)
    }

    /// A statement that fails for want of space makes SQLite roll back by itself, which leaves
    /// the driver counting a transaction that is gone. A new connection has no such count.
    pub async fn reset_writer(&self) {
        if let Ok(connection) = self.writer.acquire().await {
            let _ = connection.close().await;
        }
    }

    /// Empties the log, which still holds what was deleted.
    pub async fn checkpoint(&self) -> Result<()> {
        let statement = sqlx::query("PRAGMA wal_checkpoint(TRUNCATE)");
        Ok(statement.execute(&self.writer).await.map(drop)?)
    }

    #[cfg(test)]
    pub fn is_idle(&self) -> bool {
        [&self.writer, &self.readers]
            .iter()
            .all(|pool| pool.num_idle() == pool.size() as usize)
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}

/// SQLite gives its side files the mode of this one.
fn create_private(path: &Path) -> std::io::Result<()> {
    let mut options = fs::OpenOptions::new();
    options.create_new(true).write(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options.open(path) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

fn damaged(column: &str) -> Fault {
    Fault(Error::new(
        ErrorCode::Internal,
        format!(
            "The database holds a value in `{column}` that this version cannot read. Upgrade Handoff."
        ),
    ))
}

pub fn parsed<T: FromStr>(row: &SqliteRow, column: &str) -> Result<T> {
    row.try_get::<&str, _>(column)?
        .parse()
        .map_err(|_| damaged(column))
}

pub fn parsed_optional<T: FromStr>(row: &SqliteRow, column: &str) -> Result<Option<T>> {
    row.try_get::<Option<&str>, _>(column)?
        .map(str::parse)
        .transpose()
        .map_err(|_| damaged(column))
}

/// SQL's NULL reads as JSON's.
pub fn from_json<T: DeserializeOwned>(row: &SqliteRow, column: &str) -> Result<T> {
    serde_json::from_str(row.try_get::<Option<&str>, _>(column)?.unwrap_or("null"))
        .map_err(|_| damaged(column))
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::json!(value).to_string()
}
