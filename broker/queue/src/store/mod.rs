//! SQLite. No other module of the queue writes SQL.

pub(crate) mod account;
pub(crate) mod backup;
pub(crate) mod bindings;
pub(crate) mod chats;
pub(crate) mod contents;
pub(crate) mod damage;
pub mod examine;
pub(crate) mod failures;
mod fault;
pub(crate) mod fetches;
pub(crate) mod files;
mod format;
mod identity;
pub(crate) mod legacy;
mod open;
pub(crate) mod outbox;
pub mod overview;
pub(crate) mod pro_messages;
pub(crate) mod removal;
pub(crate) mod returned_files;
pub(crate) mod routes;
pub(crate) mod search;
pub(crate) mod tasks;

use std::str::FromStr;

use handoff_protocol::{Error, ErrorCode, TaskId};
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{Row, Sqlite, SqliteConnection, SqlitePool, pool::PoolConnection, sqlite::SqliteRow};

pub use self::{
    damage::Salvage,
    fault::{Fault, Trouble},
};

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
    include_str!("../../../../migrations/0008_addenda_and_blobs.sql"),
    include_str!("../../../../migrations/0009_pro_messages.sql"),
    include_str!("../../../../migrations/0010_media.sql"),
    include_str!("../../../../migrations/0011_briefs_and_fetches.sql"),
    include_str!("../../../../migrations/0012_findings_and_returned_files.sql"),
    include_str!("../../../../migrations/0013_dismissals.sql"),
    include_str!("../../../../migrations/0014_search.sql"),
    include_str!("../../../../migrations/0015_thread_links.sql"),
];

/// A database up to this size is rewritten after a removal, which takes about a second.
const LARGEST_REWRITTEN: i64 = 64 << 20;

pub struct Store {
    writer: SqlitePool,
    readers: SqlitePool,
    files: identity::OpenFiles,
}

impl Store {
    pub async fn read(&self) -> Result<PoolConnection<Sqlite>> {
        self.check_in_place()?;
        Ok(self.readers.acquire().await?)
    }

    pub async fn begin(&self) -> Result<Transaction> {
        self.check_in_place()?;
        Ok(self.writer.begin_with("BEGIN IMMEDIATE").await?)
    }

    /// Commits and checks that the files are still in place, as SQLite would acknowledge a write to
    /// a deleted file.
    pub async fn commit(&self, transaction: Transaction) -> Result<()> {
        self.check_log_in_place()?;
        transaction.commit().await?;
        self.check_in_place()
    }

    /// A statement that fails for want of space makes SQLite roll back by itself, which leaves
    /// the driver counting a transaction that is gone. A new connection has no such count.
    pub async fn reset_writer(&self) {
        if let Ok(connection) = self.writer.acquire().await {
            let _ = connection.close().await;
        }
    }

    /// Clears what was deleted out of the file and its log, and gives the room back to the disk.
    pub async fn compact(&self) -> Result<()> {
        let mut db = self.writer.acquire().await?;
        // `secure_delete` misses the copies that SQLite leaves behind when it moves rows between
        // pages. A new or older file also needs one rewrite before it can shrink.
        let sql = "SELECT page_count * page_size <= ? OR auto_vacuum = 0 \
                   FROM pragma_page_count, pragma_page_size, pragma_auto_vacuum";
        let due = sqlx::query_scalar(sql).bind(LARGEST_REWRITTEN);
        // Not an option of the connection, where it would make each connect a write.
        let rewrite = sqlx::query("PRAGMA auto_vacuum = FULL; VACUUM");
        if due.fetch_one(&mut *db).await?
            && let Err(error) = rewrite.execute(&mut *db).await
        {
            tracing::warn!(%error, "cannot rewrite a database");
        }
        let checkpoint = sqlx::query_scalar("PRAGMA wal_checkpoint(TRUNCATE)");
        match checkpoint.fetch_one(&mut *db).await? {
            false => Ok(()),
            true => Err(Error::conflict(
                "It is deleted, but another program is reading Handoff's database, so its text is still in the -wal file. Close that program, then run `handoff stop`.",
            )
            .into()),
        }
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
        format!("The database holds a value in `{column}` that cannot be read."),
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

/// Reads text, replacing invalid UTF-8 instead of failing.
fn lossy(row: &SqliteRow, column: &str) -> Result<String> {
    let bytes: &[u8] = row.try_get_unchecked(column)?;
    Ok(String::from_utf8_lossy(bytes).into())
}

/// The `id` of each row. A row whose id is damaged cannot be named, and is left out.
fn ids(rows: &[SqliteRow]) -> Vec<TaskId> {
    let id = |row: &SqliteRow| row.try_get::<&str, _>("id").ok()?.parse().ok();
    rows.iter().filter_map(id).collect()
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::json!(value).to_string()
}
