//! Deletes a task and the data that belongs only to it.

use handoff_protocol::TaskId;
use sha2::{Digest, Sha256};

use super::{Db, Result, ids, tasks::Task};

fn digest(id: &TaskId) -> Vec<u8> {
    Sha256::digest(id.as_str()).to_vec()
}

pub async fn parts_of(db: &mut Db, id: &TaskId) -> Result<Vec<TaskId>> {
    let query = sqlx::query("SELECT id FROM tasks WHERE part_of = ? ORDER BY seq");
    Ok(ids(&query.bind(id.as_str()).fetch_all(db).await?))
}

/// An open follow-up of `id`, other than a part of `parent`.
pub async fn open_follow_up(db: &mut Db, id: &TaskId, parent: &TaskId) -> Result<Option<TaskId>> {
    let sql = "SELECT id FROM tasks WHERE follow_up_to = ? AND part_of IS NOT ? AND +finished_at IS NULL LIMIT 1";
    let query = sqlx::query(sql).bind(id.as_str()).bind(parent.as_str());
    Ok(ids(&query.fetch_all(db).await?).pop())
}

pub async fn delete(db: &mut Db, task: &Task) -> Result<()> {
    let id = &task.header.id;
    for sql in [
        // A session's later messages bear the title of the task that began it.
        "UPDATE tasks AS p SET title = replace(p.title, ': ' || t.title, ': A removed task') FROM tasks t \
         WHERE t.id = ?1 AND t.part IS NULL AND p.seq > t.seq AND p.part IS NOT NULL AND p.repository = t.repository \
         AND substr(p.title, -length(t.title) - 2) = ': ' || t.title \
         AND NOT EXISTS (SELECT 1 FROM tasks o WHERE o.id = p.part_of AND o.id != t.id AND o.title = t.title)",
        // The rest of its thread stays together.
        "UPDATE tasks AS next SET thread_link = coalesce(t.thread_link, t.retry_of, t.follow_up_to) FROM tasks t \
         WHERE t.id = ?1 AND (next.retry_of = ?1 OR next.follow_up_to = ?1 OR next.thread_link = ?1) \
         AND coalesce(t.thread_link, t.retry_of, t.follow_up_to) IS NOT NULL",
        "DELETE FROM tasks WHERE id = ?1",
    ] {
        sqlx::query(sql).bind(id.as_str()).execute(&mut *db).await?;
    }
    let remember = sqlx::query("INSERT OR IGNORE INTO removed_tasks VALUES (?)");
    remember.bind(digest(id)).execute(&mut *db).await?;
    // The row stays, as a lane may still hold its number. A pool's chat serves later tasks.
    let sql = "UPDATE chats SET url = NULL, handle = NULL WHERE id = ?1 AND pool IS NULL \
               AND NOT EXISTS (SELECT 1 FROM tasks WHERE chat = ?1)";
    Ok(sqlx::query(sql)
        .bind(task.chat)
        .execute(db)
        .await
        .map(drop)?)
}

/// Deletes the text, images and PDFs that no file has any more.
pub async fn delete_unused_blobs(db: &mut Db) -> Result<()> {
    for sql in [
        "DELETE FROM file_pieces WHERE blob IN (SELECT blob FROM file_pieces EXCEPT SELECT blob FROM files)",
        "DELETE FROM media WHERE digest IN (SELECT digest FROM media EXCEPT SELECT media FROM files)",
    ] {
        sqlx::query(sql).execute(&mut *db).await?;
    }
    Ok(())
}

pub async fn was_removed(db: &mut Db, id: &TaskId) -> Result<bool> {
    let query = sqlx::query_scalar("SELECT EXISTS (SELECT 1 FROM removed_tasks WHERE digest = ?)");
    Ok(query.bind(digest(id)).fetch_one(db).await?)
}
