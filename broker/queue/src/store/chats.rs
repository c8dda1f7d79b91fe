//! The conversations that tasks were sent to.

use handoff_protocol::{TaskId, backend::ChatPlace, settings::BackendKind};
use sqlx::sqlite::SqliteRow;

use super::{Db, Result, Salvage, ids, to_json};

#[derive(Debug, Clone)]
pub struct ChatRow {
    pub id: i64,
    pub backend: BackendKind,
    pub pool: Option<String>,
    pub place: ChatPlace,
    pub tasks: u32,
    pub retired: bool,
}

/// A damaged row is read as a retired chat, which gets no more tasks.
fn decode(row: SqliteRow) -> ChatRow {
    let mut row = Salvage::new(&row);
    ChatRow {
        id: row.get("id"),
        backend: row.parsed("backend").unwrap_or(BackendKind::Manual),
        pool: row.get("pool"),
        place: ChatPlace {
            url: row.get("url"),
            handle: row.get("handle"),
        },
        tasks: row.get("tasks"),
        retired: row.get::<bool>("retired") || row.damaged.is_some(),
    }
}

pub async fn get(db: &mut Db, id: i64) -> Result<ChatRow> {
    let query = sqlx::query("SELECT * FROM chats WHERE id = ?").bind(id);
    Ok(decode(query.fetch_one(db).await?))
}

pub async fn newest_in_pool(
    db: &mut Db,
    backend: BackendKind,
    pool: &str,
) -> Result<Option<ChatRow>> {
    let sql = "SELECT * FROM chats WHERE pool = ? AND backend = ? ORDER BY id DESC LIMIT 1";
    let query = sqlx::query(sql).bind(pool).bind(backend.to_string());
    Ok(query.fetch_optional(db).await?.map(decode))
}

/// Finds the chat at `url`. It also matches an API chat by its handle during its first turn, and a
/// ChatGPT conversation by its id.
pub async fn at(db: &mut Db, backend: BackendKind, url: &str) -> Result<Option<ChatRow>> {
    let path = url.split(['?', '#']).next().unwrap_or(url);
    let conversation = (path.rfind("/c/")).map(|start| path[start..].trim_end_matches('/'));
    let sql = "SELECT * FROM chats WHERE backend = ?1 AND (coalesce(url, handle) = ?2 \
               OR substr(url, -length(?3)) = ?3) ORDER BY id DESC LIMIT 1";
    let query = sqlx::query(sql).bind(backend.to_string());
    let query = query.bind(url).bind(conversation);
    Ok(query.fetch_optional(db).await?.map(decode))
}

/// Latest first.
pub async fn tasks_in(db: &mut Db, id: i64) -> Result<Vec<TaskId>> {
    let sql = "SELECT id FROM tasks WHERE chat = ? ORDER BY seq DESC";
    let rows = sqlx::query(sql).bind(id).fetch_all(db).await?;
    Ok(ids(&rows))
}

/// Whether the chat has a task besides `these`.
pub async fn has_other_tasks(db: &mut Db, id: i64, these: &[TaskId]) -> Result<bool> {
    let sql = "SELECT EXISTS (SELECT 1 FROM tasks WHERE chat = ? AND id NOT IN (SELECT value FROM json_each(?)))";
    let query = sqlx::query_scalar(sql).bind(id).bind(to_json(&these));
    Ok(query.fetch_one(db).await?)
}

pub async fn insert(db: &mut Db, backend: BackendKind, pool: Option<&str>) -> Result<i64> {
    Ok(
        sqlx::query("INSERT INTO chats (backend, pool) VALUES (?, ?)")
            .bind(backend.to_string())
            .bind(pool)
            .execute(db)
            .await?
            .last_insert_rowid(),
    )
}

/// Stores the chat's place. The first address is kept, even if the tab later goes to another chat.
pub async fn set_place(db: &mut Db, id: i64, place: &ChatPlace) -> Result<()> {
    sqlx::query("UPDATE chats SET url = coalesce(url, ?), handle = ? WHERE id = ?")
        .bind(&place.url)
        .bind(&place.handle)
        .bind(id)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn count_task(db: &mut Db, id: i64, change: i32) -> Result<()> {
    sqlx::query("UPDATE chats SET tasks = tasks + ? WHERE id = ?")
        .bind(change)
        .bind(id)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn retire(db: &mut Db, id: i64) -> Result<()> {
    sqlx::query("UPDATE chats SET retired = 1 WHERE id = ?")
        .bind(id)
        .execute(db)
        .await?;
    Ok(())
}
