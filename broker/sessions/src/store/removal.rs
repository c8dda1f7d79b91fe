//! Deletes a task's part of the record. In each statement, `?1` is a JSON list with the ids of the
//! task and its parts.

use handoff_protocol::{SessionId, TaskId};
use handoff_queue::Removal;

use super::{Db, Result, parsed, to_json};

macro_rules! removed {
    () => {
        "(SELECT value FROM json_each(?1))"
    };
}

/// Each session that posted or fetched one of the tasks, paired with its prime, or with itself if
/// it has none.
pub async fn sessions_of(db: &mut Db, tasks: &[TaskId]) -> Result<Vec<(SessionId, SessionId)>> {
    let sql = concat!(
        "SELECT id, coalesce(prime, id) AS prime FROM sessions WHERE id IN (SELECT session FROM tasks WHERE id IN ",
        removed!(),
        " UNION SELECT session FROM entries WHERE kind = 'user' AND task IN ",
        removed!(),
        ")"
    );
    let rows = sqlx::query(sql).bind(to_json(&tasks)).fetch_all(db).await?;
    rows.iter()
        .map(|row| Ok((parsed(row, "id")?, parsed(row, "prime")?)))
        .collect()
}

/// Deletes the tasks' steps and entries, and returns the number of rows affected.
pub async fn delete(db: &mut Db, removal: &Removal, sessions: &[SessionId]) -> Result<u64> {
    let tasks = to_json(&removal.tasks);
    let mut count = 0;
    for task in &removal.tasks {
        count += super::steps::drop_work(db, task).await?;
    }
    for session in sessions {
        // Also delete the copies that other chats made by reading this record with the `session`
        // tool.
        let sql = "DELETE FROM entries WHERE tool = 'session' AND instr(arguments || text, ?) > 0";
        count += sqlx::query(sql)
            .bind(session.as_str())
            .execute(&mut *db)
            .await?
            .rows_affected();
        count += delete_in_session(db, &tasks, session, removal).await?;
    }
    for sql in [
        concat!("DELETE FROM entries WHERE task IN ", removed!()),
        concat!("DELETE FROM tasks WHERE id IN ", removed!()),
    ] {
        count += sqlx::query(sql)
            .bind(&tasks)
            .execute(&mut *db)
            .await?
            .rows_affected();
    }
    Ok(count)
}

/// Deletes a task's entries from one session. They run from its question, or its job's start, to
/// the user's next request. In a chat that the user began by hand, they end when the task ended. A
/// session with no other entries is deleted too.
async fn delete_in_session(
    db: &mut Db,
    tasks: &str,
    session: &SessionId,
    removal: &Removal,
) -> Result<u64> {
    let sql = concat!(
        "WITH own AS (SELECT min(number) AS first FROM entries WHERE session = ?2 AND kind IN ('user', 'event') AND task IN ",
        removed!(),
        ") SELECT first, (SELECT min(number) FROM entries WHERE session = ?2 AND number > coalesce(first, 0) \
             AND iif(task IS NULL, kind = 'user' AND identity IS NULL AND at > ?3, kind IN ('user', 'event') AND task NOT IN ",
        removed!(),
        ")), (SELECT access IN ('task', 'judge') FROM sessions WHERE id = ?2) IS TRUE, \
         EXISTS (SELECT 1 FROM tasks WHERE session = ?2 AND id NOT IN ",
        removed!(),
        ") OR EXISTS (SELECT 1 FROM entries WHERE session = ?2 AND kind = 'user' AND number < first) FROM own"
    );
    let ended_at = removal.finished_at.0;
    let share = sqlx::query_as(sql)
        .bind(tasks)
        .bind(session.as_str())
        .bind(ended_at);
    let (first, next, began_with_a_task, has_others): (Option<i64>, Option<i64>, bool, bool) =
        share.fetch_one(&mut *db).await?;
    let is_all = began_with_a_task && !has_others && next.is_none();

    let entries = sqlx::query(
        "DELETE FROM entries WHERE session = ? AND number >= ? AND number < ? AND at <= ?",
    )
    .bind(session.as_str())
    .bind(if is_all { 0 } else { first.unwrap_or(i64::MAX) })
    .bind(next.unwrap_or(i64::MAX))
    .bind(if began_with_a_task {
        i64::MAX
    } else {
        ended_at
    });
    let mut count = entries.execute(&mut *db).await?.rows_affected();
    if began_with_a_task {
        let sql = concat!(
            "UPDATE sessions SET title = 'A removed task' WHERE id = ?2 \
             AND (?3 OR (SELECT id FROM tasks WHERE session = ?2 ORDER BY rowid LIMIT 1) IN ",
            removed!(),
            ")"
        );
        let retitle = sqlx::query(sql)
            .bind(tasks)
            .bind(session.as_str())
            .bind(is_all);
        count += retitle.execute(&mut *db).await?.rows_affected();
    }
    if is_all {
        // A blocked session's row is kept, so that the chat stays blocked.
        for sql in [
            "UPDATE sessions SET run = NULL, live = 0 WHERE id = ?",
            "DELETE FROM sessions WHERE id = ? AND NOT blocked",
        ] {
            sqlx::query(sql)
                .bind(session.as_str())
                .execute(&mut *db)
                .await?;
        }
    }
    Ok(count)
}

/// Those of `sessions` that no longer exist or are empty.
pub async fn gone(db: &mut Db, sessions: &[SessionId]) -> Result<Vec<SessionId>> {
    let sql = "SELECT value AS id FROM json_each(?) WHERE value NOT IN (SELECT id FROM sessions WHERE live OR bytes > 0)";
    let rows = sqlx::query(sql)
        .bind(to_json(&sessions))
        .fetch_all(db)
        .await?;
    rows.iter().map(|row| parsed(row, "id")).collect()
}
