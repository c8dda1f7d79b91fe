//! The database of chatgpt-mcp, and the rows that its tasks become in ours.

use std::{collections::HashMap, path::Path};

use handoff_protocol::{Error, FileDetails, TaskId, Timestamp, import::OldFile};
use sqlx::{Column, ConnectOptions, Connection, Row, sqlite::SqliteConnectOptions};

use super::{
    Db, Result,
    files::{self, NewFile},
};

/// The columns that are not NULL, as text. Which there are depends on the version that wrote it.
pub type OldRow = HashMap<String, String>;

#[derive(Debug, Default)]
pub struct OldDatabase {
    pub version: i64,
    pub tasks: Vec<OldRow>,
    pub files: Vec<OldRow>,
    pub dispatches: Vec<OldRow>,
}

/// Opening a database writes to it and beside it, so `copy` must be a copy.
pub async fn read(copy: &Path) -> std::result::Result<OldDatabase, Error> {
    let read = async {
        let options = SqliteConnectOptions::new().filename(copy);
        let mut db = options.pragma("trusted_schema", "OFF").connect().await?;
        let outcome = read_tables(&mut db).await;
        db.close().await?;
        outcome
    };
    let damaged = |cause: &dyn std::fmt::Display| {
        Error::invalid(format!(
            "it is damaged ({cause}); use a backup, or rebuild it from the `.dump` of sqlite3"
        ))
    };
    match read.await {
        Ok(Found::Old(database)) => Ok(database),
        Ok(Found::Foreign) => Err(Error::invalid(
            "it has no table `handoff_tasks`, so chatgpt-mcp did not write it; if it is a copy, copy its `-wal` file too",
        )),
        Ok(Found::Damaged(finding)) => Err(damaged(&finding.replace('\n', " "))),
        Err(sqlx::Error::Database(error)) => Err(damaged(&error.message())),
        Err(error) => Err(damaged(&error)),
    }
}

enum Found {
    Old(OldDatabase),
    Foreign,
    Damaged(String),
}

async fn read_tables(db: &mut Db) -> sqlx::Result<Found> {
    let finding: String = sqlx::query_scalar("PRAGMA quick_check(1)")
        .fetch_one(&mut *db)
        .await?;
    if finding != "ok" {
        return Ok(Found::Damaged(finding));
    }
    let tables: Vec<String> =
        sqlx::query_scalar("SELECT name FROM sqlite_master WHERE type = 'table'")
            .fetch_all(&mut *db)
            .await?;
    let has = |name: &str| tables.iter().any(|table| table == name);
    if !has("handoff_tasks") {
        return Ok(Found::Foreign);
    }
    let mut old = OldDatabase {
        version: sqlx::query_scalar("PRAGMA user_version")
            .fetch_one(&mut *db)
            .await?,
        tasks: rows(db, "SELECT * FROM handoff_tasks ORDER BY rowid").await?,
        ..OldDatabase::default()
    };
    if has("handoff_task_files") {
        old.files = rows(db, "SELECT * FROM handoff_task_files ORDER BY rowid").await?;
    }
    if has("worker_chat_dispatch") {
        old.dispatches = rows(db, "SELECT * FROM worker_chat_dispatch ORDER BY rowid").await?;
    }
    Ok(Found::Old(old))
}

async fn rows(db: &mut Db, sql: &'static str) -> sqlx::Result<Vec<OldRow>> {
    let mut rows = Vec::new();
    for row in sqlx::query(sql).fetch_all(db).await? {
        let mut values = OldRow::new();
        for column in row.columns() {
            // As bytes, since half of a surrogate pair from JavaScript is not UTF-8.
            if let Some(bytes) = row.try_get_unchecked::<Option<&[u8]>, _>(column.ordinal())? {
                values.insert(column.name().into(), String::from_utf8_lossy(bytes).into());
            }
        }
        rows.push(values);
    }
    Ok(rows)
}

/// Moves a task to where its age puts it in lists: below zero, and so before every task of our own.
pub async fn backdate(db: &mut Db, id: &TaskId, created_at: Timestamp) -> Result<()> {
    const MILLISECONDS: i64 = 1 << 48;
    const PLACES_IN_EACH: i64 = 1 << 14;
    let first = (created_at.0.clamp(0, MILLISECONDS - 1) - MILLISECONDS) * PLACES_IN_EACH;
    sqlx::query(
        "UPDATE tasks SET seq = coalesce((SELECT max(seq) + 1 FROM tasks WHERE seq BETWEEN ?1 AND ?2 AND id != ?3), ?1) \
         WHERE id = ?3",
    )
    .bind(first)
    .bind(first + PLACES_IN_EACH - 1)
    .bind(id.as_str())
    .execute(db)
    .await?;
    Ok(())
}

/// Adds those that have a text and are not there yet. Returns whether there were any.
pub async fn add_files(db: &mut Db, task: &TaskId, files: &[OldFile]) -> Result<bool> {
    let mut added = false;
    for (position, file) in (0u32..).zip(files) {
        let Ok(content) = &file.content else { continue };
        let file = NewFile {
            id: &file.id,
            position,
            relative_path: &file.relative_path,
            size: file.size,
            sha256: &file.sha256,
            content,
            media: None,
            details: &FileDetails::default(),
        };
        added |= files::insert(db, task, file).await?;
    }
    Ok(added)
}

/// One row stands for one chat, so that two follow-ups do not type into it at once.
pub async fn place_in_chat(db: &mut Db, task: &TaskId, url: &str) -> Result<()> {
    sqlx::query(
        "INSERT INTO chats (url) SELECT ?1 WHERE NOT EXISTS (SELECT 1 FROM chats WHERE url = ?1)",
    )
    .bind(url)
    .execute(&mut *db)
    .await?;
    sqlx::query("UPDATE tasks SET chat = (SELECT max(id) FROM chats WHERE url = ?) WHERE id = ?")
        .bind(url)
        .bind(task.as_str())
        .execute(db)
        .await?;
    Ok(())
}
