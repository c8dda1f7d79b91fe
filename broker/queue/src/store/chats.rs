//! ChatGPT conversations that tasks were sent to.

use handoff_protocol::backend::ChatPlace;

use super::{Db, Result};

#[derive(Debug, Clone)]
pub struct ChatRow {
    pub id: i64,
    pub pool: Option<String>,
    pub place: ChatPlace,
    pub tasks: u32,
    pub retired: bool,
}

type Columns = (
    i64,
    Option<String>,
    Option<String>,
    Option<String>,
    u32,
    bool,
);

fn decode((id, pool, url, handle, tasks, retired): Columns) -> ChatRow {
    ChatRow {
        id,
        pool,
        place: ChatPlace { url, handle },
        tasks,
        retired,
    }
}

pub async fn get(db: &mut Db, id: i64) -> Result<ChatRow> {
    Ok(decode(
        sqlx::query_as("SELECT id, pool, url, handle, tasks, retired FROM chats WHERE id = ?")
            .bind(id)
            .fetch_one(db)
            .await?,
    ))
}

pub async fn newest_in_pool(db: &mut Db, pool: &str) -> Result<Option<ChatRow>> {
    let sql = "SELECT id, pool, url, handle, tasks, retired FROM chats WHERE pool = ? ORDER BY id DESC LIMIT 1";
    Ok(sqlx::query_as(sql)
        .bind(pool)
        .fetch_optional(db)
        .await?
        .map(decode))
}

pub async fn insert(db: &mut Db, pool: Option<&str>) -> Result<i64> {
    Ok(sqlx::query("INSERT INTO chats (pool) VALUES (?)")
        .bind(pool)
        .execute(db)
        .await?
        .last_insert_rowid())
}

/// The first lasting address stays: a tab that wanders off does not move the chat.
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
