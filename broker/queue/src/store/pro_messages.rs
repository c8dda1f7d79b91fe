//! The Pro messages that were, or may have been, sent.

use std::time::Duration;

use handoff_protocol::{TaskId, Timestamp};

use super::{Db, Result};

pub(crate) const WEEK: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// Counts the task's latest message.
pub(crate) async fn add_latest(db: &mut Db, task: &TaskId) -> Result<()> {
    sqlx::query("INSERT INTO pro_messages SELECT id, fenced_at FROM messages WHERE task = ? ORDER BY id DESC LIMIT 1")
        .bind(task.as_str())
        .execute(db)
        .await?;
    Ok(())
}

/// Takes the task's messages that were proven unsent out of the count.
pub(crate) async fn remove_void(db: &mut Db, task: &TaskId) -> Result<()> {
    sqlx::query("DELETE FROM pro_messages WHERE message IN (SELECT id FROM messages WHERE task = ? AND state = 'void')")
        .bind(task.as_str())
        .execute(db)
        .await?;
    Ok(())
}

/// When each message of the last week was sent, newest first.
pub(crate) async fn of_the_week(db: &mut Db, now: Timestamp) -> Result<Vec<Timestamp>> {
    let times: Vec<i64> = sqlx::query_scalar(
        "SELECT sent_at FROM pro_messages WHERE sent_at > ? ORDER BY sent_at DESC",
    )
    .bind(now.before(WEEK).0)
    .fetch_all(db)
    .await?;
    Ok(times.into_iter().map(Timestamp).collect())
}
