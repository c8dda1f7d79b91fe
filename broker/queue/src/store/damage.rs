//! Reading a damaged row for what it still holds, and finding tasks that have lost their row or id.

use std::str::FromStr;

use handoff_protocol::{TaskId, Timestamp};
use serde::de::DeserializeOwned;
use sqlx::{Decode, Row, Sqlite, Type, sqlite::SqliteRow};

use super::{Db, Result, ids};

/// How many of the newest tasks a start looks at, so that its cost does not grow with the file.
const RECENT: u32 = 2_000;

/// Gives a default for each value that cannot be read, and notes the first such column.
pub struct Salvage<'row> {
    row: &'row SqliteRow,
    pub damaged: Option<&'static str>,
}

impl<'row> Salvage<'row> {
    pub fn new(row: &'row SqliteRow) -> Self {
        Self { row, damaged: None }
    }

    fn or_default<T: Default>(&mut self, column: &'static str, read: Option<T>) -> T {
        read.unwrap_or_else(|| {
            self.damaged.get_or_insert(column);
            T::default()
        })
    }

    pub fn get<T: Decode<'row, Sqlite> + Type<Sqlite> + Default>(
        &mut self,
        column: &'static str,
    ) -> T {
        self.or_default(column, self.row.try_get(column).ok())
    }

    /// `None` for NULL too.
    pub fn parsed<T: FromStr>(&mut self, column: &'static str) -> Option<T> {
        let text = self.get::<Option<&str>>(column)?;
        self.or_default(column, text.parse().ok().map(Some))
    }

    /// SQL's NULL reads as JSON's.
    pub fn json<T: DeserializeOwned + Default>(&mut self, column: &'static str) -> T {
        let text = self.get::<Option<&str>>(column).unwrap_or("null");
        self.or_default(column, serde_json::from_str(text).ok())
    }

    pub fn time(&mut self, column: &'static str) -> Option<Timestamp> {
        self.get::<Option<i64>>(column).map(Timestamp)
    }
}

/// The recent tasks whose row is lost, but whose question, answer or binding is left.
pub async fn without_row(db: &mut Db) -> Result<Vec<TaskId>> {
    let sql = "SELECT id FROM ( \
                   SELECT * FROM (SELECT task AS id FROM questions ORDER BY rowid DESC LIMIT ?1) \
                   UNION ALL SELECT * FROM (SELECT task FROM answers ORDER BY rowid DESC LIMIT ?1) \
                   UNION ALL SELECT task FROM bindings INDEXED BY pending_bindings WHERE NOT done \
               ) kept WHERE NOT EXISTS (SELECT 1 FROM tasks WHERE tasks.id = kept.id)";
    Ok(ids(&sqlx::query(sql).bind(RECENT).fetch_all(db).await?))
}

pub async fn has_contents(db: &mut Db, id: &TaskId) -> Result<bool> {
    let sql = "SELECT EXISTS (SELECT 1 FROM questions WHERE task = ?1) OR EXISTS (SELECT 1 FROM answers WHERE task = ?1)";
    Ok(sqlx::query_scalar(sql)
        .bind(id.as_str())
        .fetch_one(db)
        .await?)
}

/// The new row has no workspace, so it reads as damaged and is never sent.
pub async fn replace_row(db: &mut Db, id: &TaskId, now: Timestamp) -> Result<()> {
    let sql = "INSERT OR IGNORE INTO tasks (seq, id, type, title, workspace, repository, requested, fingerprint, asker, manual, created_at) \
               VALUES ((SELECT max(coalesce(max(seq), 0), 0) + 1 FROM tasks), ?, 'second_opinion', 'A damaged task', '', '', '{}', '', '', 1, ?)";
    let query = sqlx::query(sql).bind(id.as_str()).bind(now.0);
    Ok(query.execute(db).await.map(drop)?)
}

/// The `seq` of each open or recent task whose id cannot be read.
pub async fn without_id(db: &mut Db) -> Result<Vec<i64>> {
    let sql = "SELECT seq, id FROM tasks WHERE finished_at IS NULL \
               UNION ALL SELECT * FROM (SELECT seq, id FROM tasks ORDER BY seq DESC LIMIT ?)";
    let rows = sqlx::query(sql).bind(RECENT).fetch_all(db).await?;
    let unnamed = |row: &SqliteRow| {
        let mut row = Salvage::new(row);
        row.parsed::<TaskId>("id").is_none().then(|| row.get("seq"))
    };
    Ok(rows.iter().filter_map(unnamed).collect())
}

pub async fn replace_id(db: &mut Db, seq: i64, id: &TaskId) -> Result<()> {
    let query = sqlx::query("UPDATE tasks SET id = ? WHERE seq = ?");
    Ok(query
        .bind(id.as_str())
        .bind(seq)
        .execute(db)
        .await
        .map(drop)?)
}
