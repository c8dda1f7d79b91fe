//! The failed tasks that the user has not yet retried, followed up or dismissed.

use handoff_protocol::{TaskId, Timestamp};

use super::{Db, Result, ids};

/// The condition of the index `undismissed_failures`. A job reports the failures of its own parts.
macro_rules! is_undismissed {
    () => {
        "status IN ('FAILED', 'TIMED_OUT') AND dismissed_outcome IS NOT outcome AND part_of IS NULL"
    };
}

/// Latest first.
pub async fn list(db: &mut Db, limit: u32) -> Result<Vec<TaskId>> {
    let sql = concat!(
        "SELECT id FROM tasks WHERE ",
        is_undismissed!(),
        " ORDER BY finished_at DESC LIMIT ?"
    );
    Ok(ids(&sqlx::query(sql).bind(limit).fetch_all(db).await?))
}

pub async fn count(db: &mut Db) -> Result<u32> {
    let sql = concat!("SELECT count(*) FROM tasks WHERE ", is_undismissed!());
    Ok(sqlx::query_scalar(sql).fetch_one(db).await?)
}

pub async fn dismiss(db: &mut Db, id: &TaskId) -> Result<()> {
    let sql = concat!(
        "UPDATE tasks SET dismissed_outcome = outcome WHERE id = ? AND ",
        is_undismissed!()
    );
    sqlx::query(sql).bind(id.as_str()).execute(db).await?;
    Ok(())
}

/// Returns the tasks that it dismissed.
pub async fn dismiss_until(db: &mut Db, until: Timestamp) -> Result<Vec<TaskId>> {
    let sql = concat!(
        "UPDATE tasks SET dismissed_outcome = outcome WHERE finished_at <= ? AND ",
        is_undismissed!(),
        " RETURNING id"
    );
    Ok(ids(&sqlx::query(sql).bind(until.0).fetch_all(db).await?))
}
