//! Which backend each queued task waits for.

use handoff_protocol::{ModelChoice, TaskId, settings::BackendKind};

use super::{Db, Result, ids, to_json};

/// A task's follow-ups go where it went.
pub async fn route_follow_ups(db: &mut Db, id: &TaskId, backend: BackendKind) -> Result<()> {
    sqlx::query("UPDATE tasks SET route = ? WHERE follow_up_to = ? AND finished_at IS NULL")
        .bind(backend.to_string())
        .bind(id.as_str())
        .execute(db)
        .await?;
    Ok(())
}

/// Routes tasks to the API until it has `chat_limit` open ones. A task stays if it asks for anything
/// that only ChatGPT has: a model, an effort, deep research or a chat.
pub async fn fall_back(db: &mut Db, chat_limit: usize) -> Result<Vec<TaskId>> {
    let sql = "UPDATE tasks SET route = 'api' WHERE seq IN ( \
                   SELECT seq FROM tasks WHERE finished_at IS NULL AND status = 'QUEUED' AND NOT manual \
                   AND route IS NULL AND part IS NULL AND follow_up_to IS NULL AND requested = ? ORDER BY round, seq \
                   LIMIT max(0, ? - (SELECT count(*) FROM tasks WHERE finished_at IS NULL AND route = 'api' AND NOT manual)) \
               ) RETURNING id";
    let rows = sqlx::query(sql)
        .bind(to_json(&ModelChoice::default()))
        .bind(chat_limit as i64)
        .fetch_all(db)
        .await?;
    Ok(ids(&rows))
}

pub async fn undo_fall_back(db: &mut Db) -> Result<Vec<TaskId>> {
    let sql = "UPDATE tasks SET route = NULL WHERE finished_at IS NULL AND route = 'api' AND NOT fenced \
               AND backend IS NULL AND follow_up_to IS NULL AND in_chat IS NULL RETURNING id";
    let rows = sqlx::query(sql).fetch_all(db).await?;
    Ok(ids(&rows))
}

/// The asked tasks, not yet sent, that follow up `earlier` or name its chat's `url`.
pub async fn waiting_for_chat(
    db: &mut Db,
    earlier: &TaskId,
    url: Option<&str>,
) -> Result<Vec<TaskId>> {
    let sql = "SELECT id FROM tasks WHERE finished_at IS NULL AND NOT fenced AND processing_at IS NULL \
               AND part IS NULL AND (follow_up_to = ? OR in_chat = ?)";
    let query = sqlx::query(sql).bind(earlier.as_str()).bind(url);
    let rows = query.fetch_all(db).await?;
    Ok(ids(&rows))
}
