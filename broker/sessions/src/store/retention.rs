//! Prunes the record by age and by size.

use handoff_protocol::{SessionId, Timestamp};

use super::{Db, Result};

/// An SQL condition for sessions that may be pruned: neither the session nor its prime is live.
macro_rules! is_idle {
    () => {
        "NOT live AND coalesce(prime, '') NOT IN (SELECT id FROM sessions WHERE live)"
    };
}

pub async fn drop_older_than(db: &mut Db, cut: Timestamp) -> Result<u64> {
    let mut count = 0;
    for sql in [
        concat!(
            "DELETE FROM entries WHERE session IN (SELECT id FROM sessions WHERE updated_at < ? AND ",
            is_idle!(),
            ")"
        ),
        concat!(
            "DELETE FROM steps WHERE session IN (SELECT id FROM sessions WHERE updated_at < ? AND ",
            is_idle!(),
            ")"
        ),
        concat!(
            "UPDATE tasks SET has_steps = 0 WHERE has_steps AND session IN (SELECT id FROM sessions WHERE updated_at < ? AND ",
            is_idle!(),
            ")"
        ),
        concat!(
            "DELETE FROM sessions WHERE updated_at < ? AND NOT blocked AND ",
            is_idle!()
        ),
    ] {
        count += sqlx::query(sql)
            .bind(cut.0)
            .execute(&mut *db)
            .await?
            .rows_affected();
    }
    Ok(count)
}

/// Deletes the oldest entries of whatever exceeds a size cap. It goes down to 90% of the cap, so
/// that it is seldom needed.
pub async fn fit(db: &mut Db, session_bytes: i64, total_bytes: i64) -> Result<u64> {
    let each = "DELETE FROM entries WHERE number IN (SELECT number FROM ( \
                    SELECT number, sum(bytes) OVER (PARTITION BY session ORDER BY number DESC) AS newer FROM entries \
                    WHERE session IN (SELECT id FROM sessions WHERE bytes > ?1)) WHERE newer > ?1 / 10 * 9)";
    let all = "DELETE FROM entries WHERE (SELECT sum(bytes) FROM sessions) > ?1 AND number IN (SELECT number FROM ( \
                   SELECT number, sum(bytes) OVER (ORDER BY number DESC) AS newer FROM entries) WHERE newer > ?1 / 10 * 9)";
    let mut count = 0;
    for (sql, cap) in [(each, session_bytes), (all, total_bytes)] {
        count += sqlx::query(sql)
            .bind(cap)
            .execute(&mut *db)
            .await?
            .rows_affected();
    }
    Ok(count)
}

/// Deletes a session with its workers. A blocked session's row is kept, so that the chat stays
/// blocked.
pub async fn drop_session(db: &mut Db, id: &SessionId) -> Result<u64> {
    for sql in [
        "DELETE FROM entries WHERE session IN (SELECT id FROM sessions WHERE id = ?1 OR prime = ?1)",
        "DELETE FROM steps WHERE session = ?1",
        "UPDATE tasks SET has_steps = 0 WHERE session = ?1",
        "DELETE FROM sessions WHERE (id = ?1 OR prime = ?1) AND NOT blocked",
    ] {
        sqlx::query(sql).bind(id.as_str()).execute(&mut *db).await?;
    }
    Ok(1)
}

/// Merges the full-text index, which keeps the words of deleted entries until then.
pub async fn merge_index(db: &mut Db) -> Result<()> {
    Ok(sqlx::query("INSERT INTO words (words) VALUES ('optimize')")
        .execute(db)
        .await
        .map(drop)?)
}

pub async fn active_since(db: &mut Db, since: Timestamp) -> Result<Vec<String>> {
    let sql =
        "SELECT id FROM sessions WHERE updated_at >= ? UNION SELECT id FROM sessions WHERE live";
    Ok(sqlx::query_scalar(sql).bind(since.0).fetch_all(db).await?)
}

pub async fn swept_at(db: &mut Db) -> Result<Option<Timestamp>> {
    let millis: Option<i64> = sqlx::query_scalar("SELECT at FROM sweep")
        .fetch_one(db)
        .await?;
    Ok(millis.map(Timestamp))
}

pub async fn set_swept_at(db: &mut Db, time: Timestamp) -> Result<()> {
    let query = sqlx::query("UPDATE sweep SET at = ?").bind(time.0);
    Ok(query.execute(db).await.map(drop)?)
}
