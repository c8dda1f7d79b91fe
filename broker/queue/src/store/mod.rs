//! SQLite. No other module of the queue writes SQL.
//!
//! Statements on a handoff's path write some parameters as `+?`. With a bare `?` in a join, an
//! ordering or a limit, SQLite compiles the statement again at each use, which is ten times the work.

pub(crate) mod account;
mod backup;
pub(crate) mod bindings;
pub(crate) mod chats;
pub(crate) mod contents;
pub mod examine;
mod fault;
pub(crate) mod files;
mod format;
pub(crate) mod legacy;
mod open;
pub(crate) mod outbox;
pub(crate) mod overview;
pub(crate) mod routes;
pub(crate) mod tasks;

use std::str::FromStr;

use handoff_protocol::{Error, ErrorCode};
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{Row, Sqlite, SqliteConnection, SqlitePool, pool::PoolConnection, sqlite::SqliteRow};

pub use self::fault::{Fault, Trouble};

pub type Db = SqliteConnection;
pub type Transaction = sqlx::Transaction<'static, Sqlite>;
pub type Result<T> = std::result::Result<T, Fault>;

/// In order, and only ever added to. sqlx's macro for this would build all of sqlx a second time.
pub(crate) const MIGRATIONS: &[&str] = &[
    include_str!("../../../../migrations/0001_queue.sql"),
    include_str!("../../../../migrations/0002_backends.sql"),
    include_str!("../../../../migrations/0003_parts.sql"),
    include_str!("../../../../migrations/0004_days.sql"),
    include_str!("../../../../migrations/0005_file_pieces.sql"),
    include_str!("../../../../migrations/0006_read_only.sql"),
    include_str!("../../../../migrations/0007_writers.sql"),
];

pub struct Store {
    writer: SqlitePool,
    readers: SqlitePool,
}

impl Store {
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

fn damaged(column: &str) -> Fault {
    Fault(Error::new(
        ErrorCode::Internal,
        format!(
            "The database holds a value in `{column}` that this version cannot read. Upgrade Handoff, or run `handoff doctor` to look for damage."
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
