//! Which agents' conversations wait for which tasks, and what they have been told.

use handoff_protocol::TaskId;
use sqlx::sqlite::SqliteRow;

use super::{Db, Result, lossy};

const MAX_ANNOUNCEMENTS: u32 = 3;

fn names(rows: Vec<SqliteRow>) -> Result<Vec<String>> {
    rows.iter().map(|row| lossy(row, "conversation")).collect()
}

pub async fn bind(db: &mut Db, conversation: &str, task: &TaskId, by_hook: bool) -> Result<()> {
    sqlx::query("INSERT INTO bindings (conversation, task, by_hook) VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET by_hook = max(by_hook, excluded.by_hook)")
        .bind(conversation)
        .bind(task.as_str())
        .bind(by_hook)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn inherit(db: &mut Db, from: &TaskId, to: &TaskId) -> Result<()> {
    sqlx::query("INSERT OR IGNORE INTO bindings (conversation, task, by_hook) SELECT conversation, ?, by_hook FROM bindings WHERE task = ?")
        .bind(to.as_str())
        .bind(from.as_str())
        .execute(db)
        .await?;
    Ok(())
}

pub async fn conversations(db: &mut Db, task: &TaskId) -> Result<Vec<String>> {
    let query = sqlx::query("SELECT conversation FROM bindings WHERE task = ?");
    names(query.bind(task.as_str()).fetch_all(db).await?)
}

/// Recomputes whether each of the task's bindings is done, and gives their conversations.
///
/// A fetch does not say who made it. So where two conversations asked the same question, each is
/// told once even if the outcome has been fetched.
pub async fn update_bindings(db: &mut Db, task: &TaskId) -> Result<Vec<String>> {
    let sql = "UPDATE bindings AS b SET done = t.finished_at IS NOT NULL AND CASE \
                   WHEN b.announced_outcome = t.outcome THEN b.announcements >= ? OR t.fetched_outcome = t.outcome \
                   ELSE t.fetched_outcome = t.outcome AND NOT EXISTS (SELECT 1 FROM bindings other \
                       WHERE other.task = b.task AND other.by_hook = b.by_hook AND other.conversation != b.conversation) END \
               FROM tasks t WHERE t.id = b.task AND b.task = ? RETURNING conversation";
    names(
        sqlx::query(sql)
            .bind(MAX_ANNOUNCEMENTS)
            .bind(task.as_str())
            .fetch_all(db)
            .await?,
    )
}

pub async fn has_pending(db: &mut Db, conversation: &str) -> Result<bool> {
    let sql = "SELECT EXISTS (SELECT 1 FROM bindings WHERE conversation = ? AND done = 0)";
    Ok(sqlx::query_scalar(sql)
        .bind(conversation)
        .fetch_one(db)
        .await?)
}

pub async fn pending_conversations(db: &mut Db) -> Result<Vec<String>> {
    // Left to itself, SQLite reads every binding there has ever been, at each start.
    let sql =
        "SELECT DISTINCT conversation FROM bindings INDEXED BY pending_bindings WHERE NOT done";
    names(sqlx::query(sql).fetch_all(db).await?)
}

pub async fn count_announcement(
    db: &mut Db,
    conversation: &str,
    task: &TaskId,
    outcome: u32,
) -> Result<()> {
    sqlx::query(
        "UPDATE bindings SET announcements = iif(announced_outcome = ?1, announcements + 1, 1), announced_outcome = ?1 \
         WHERE conversation = ?2 AND task = ?3",
    )
    .bind(outcome)
    .bind(conversation)
    .bind(task.as_str())
    .execute(db)
    .await?;
    Ok(())
}

/// Counts `outcome` as announced as often as it ever would be. A later one is announced as usual.
pub async fn mark_fully_announced(db: &mut Db, task: &TaskId, outcome: u32) -> Result<()> {
    sqlx::query("UPDATE bindings SET announced_outcome = ?, announcements = ? WHERE task = ?")
        .bind(outcome)
        .bind(MAX_ANNOUNCEMENTS)
        .bind(task.as_str())
        .execute(db)
        .await?;
    Ok(())
}

pub async fn was_announced(db: &mut Db, task: &TaskId, outcome: u32) -> Result<bool> {
    let sql = "SELECT EXISTS (SELECT 1 FROM bindings WHERE task = ? AND announced_outcome = ?)";
    Ok(sqlx::query_scalar(sql)
        .bind(task.as_str())
        .bind(outcome)
        .fetch_one(db)
        .await?)
}
