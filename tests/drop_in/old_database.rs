//! A synthetic database of chatgpt-mcp, written from the description of its tables.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};
use sqlx::{AssertSqlSafe, ConnectOptions, SqliteConnection, sqlite::SqliteConnectOptions};

pub const CREATED: &str = "2026-01-02T03:04:05.678Z";

/// It stays open, as the old tool's does, with every row in the log.
pub struct OldDatabase {
    pub path: PathBuf,
    connection: SqliteConnection,
}

impl OldDatabase {
    /// With only the first version's table.
    pub async fn earliest(folder: &Path) -> Self {
        let path = folder.join("handoff.sqlite");
        let options = SqliteConnectOptions::new()
            .filename(&path)
            .create_if_missing(true);
        let connection = options.connect().await.unwrap();
        let mut old = Self { path, connection };
        old.run(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; PRAGMA wal_autocheckpoint = 0;
             CREATE TABLE handoff_tasks (id TEXT PRIMARY KEY, cursor_conversation_id TEXT, type TEXT, prompt TEXT,
                 context_json TEXT, status TEXT, result TEXT, result_metadata_json TEXT, retry_count INTEGER DEFAULT 0,
                 created_at TEXT, dispatched_at TEXT, processing_at TEXT, completed_at TEXT, error TEXT)",
        )
        .await;
        old
    }

    pub async fn latest(folder: &Path) -> Self {
        let mut old = Self::earliest(folder).await;
        old.run(
            "ALTER TABLE handoff_tasks ADD cursor_followup_at TEXT; ALTER TABLE handoff_tasks ADD workspace_root TEXT;
             CREATE TABLE handoff_task_files (task_id TEXT, file_id TEXT, relative_path TEXT, size_bytes INTEGER, sha256 TEXT);
             CREATE TABLE worker_chat_dispatch (worker_id TEXT, task_id TEXT, chat_url TEXT, dispatched_at TEXT);
             PRAGMA user_version = 7",
        )
        .await;
        old
    }

    pub fn arg(&self) -> &str {
        self.path.to_str().unwrap()
    }

    pub async fn run(&mut self, sql: &str) {
        let sql = sqlx::raw_sql(AssertSqlSafe(sql.to_owned()));
        sql.execute(&mut self.connection).await.unwrap();
    }

    /// Its conversation is `of-<id>`.
    pub async fn add(&mut self, id: &str, status: &str) {
        self.run(&format!(
            "INSERT INTO handoff_tasks (id, cursor_conversation_id, type, prompt, status, created_at)
             VALUES ('{id}', 'of-{id}', 'research', 'Question {id}', '{status}', '{CREATED}')"
        ))
        .await;
    }

    pub async fn set(&mut self, id: &str, column: &str, value: &str) {
        let sql = AssertSqlSafe(format!(
            "UPDATE handoff_tasks SET {column} = ? WHERE id = ?"
        ));
        let update = sqlx::query(sql).bind(value).bind(id);
        update.execute(&mut self.connection).await.unwrap();
    }

    pub async fn answer(&mut self, id: &str, result: &str) {
        self.set(id, "status", "COMPLETED").await;
        self.set(id, "result", result).await;
        self.set(id, "completed_at", "2026-01-02T03:09:00.001Z")
            .await;
    }

    pub async fn attach(&mut self, id: &str, file: &str, path: &str, content: &str) {
        let (size, hash) = (content.len(), hex::encode(Sha256::digest(content)));
        self.run(&format!(
            "INSERT INTO handoff_task_files VALUES ('{id}', '{file}', '{path}', {size}, '{hash}')"
        ))
        .await;
    }
}

/// Each file in the folder, with its bytes.
pub fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .map(|path| (path.clone(), fs::read(path).unwrap()))
        .collect()
}
