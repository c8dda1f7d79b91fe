//! Queries over many tasks. They give ids, so that a long scan reads no more than it must.

use handoff_protocol::{
    Error, TaskId, Timestamp,
    api::{Day, TaskSearch},
};
use sqlx::QueryBuilder;

use super::{Db, Result, ids};

const MOST_WORDS: usize = 16;

/// Newest first.
pub async fn search(db: &mut Db, search: &TaskSearch) -> Result<Vec<TaskId>> {
    if search.words.split_whitespace().count() > MOST_WORDS {
        return Err(Error::invalid(format!("Search for {MOST_WORDS} words at most.")).into());
    }
    let mut sql = QueryBuilder::new("SELECT id FROM tasks t WHERE TRUE");
    if let Some(before) = &search.before {
        sql.push(" AND seq < (SELECT seq FROM tasks WHERE id = ");
        sql.push_bind(before.as_str()).push(")");
    }
    if let Some(status) = search.status {
        sql.push(" AND status = ").push_bind(status.to_string());
    }
    if let Some(kind) = search.kind {
        sql.push(" AND type = ").push_bind(kind.to_string());
    }
    let places = [
        "title",
        "id",
        "repository",
        "(SELECT prompt FROM questions WHERE task = t.id)",
        "(SELECT result || coalesce(findings, '') FROM answers WHERE task = t.id)",
        "(SELECT group_concat(result) FROM addenda WHERE task = t.id)",
    ];
    let places = &places[..if search.contents { 6 } else { 3 }];
    for word in search.words.split_whitespace() {
        let literal = (word.replace('!', "!!").replace('%', "!%")).replace('_', "!_");
        sql.push(" AND (FALSE");
        for place in places {
            sql.push(format_args!(" OR {place} LIKE "));
            sql.push_bind(format!("%{literal}%")).push(" ESCAPE '!'");
        }
        sql.push(")");
    }
    sql.push(" ORDER BY seq DESC LIMIT ");
    sql.push_bind(search.limit.unwrap_or(50).min(200));
    Ok(ids(&sql.build().fetch_all(db).await?))
}

/// The open tasks: those under way, then the queue in sending order.
pub async fn open(db: &mut Db, limit: u32) -> Result<Vec<TaskId>> {
    let sql = "SELECT id FROM tasks INDEXED BY open_tasks WHERE finished_at IS NULL \
               ORDER BY status = 'QUEUED', round, seq LIMIT ?";
    Ok(ids(&sqlx::query(sql).bind(limit).fetch_all(db).await?))
}

/// The open tasks that have left the queue.
pub async fn running(db: &mut Db) -> Result<Vec<TaskId>> {
    let sql = "SELECT id FROM tasks INDEXED BY open_tasks \
               WHERE finished_at IS NULL AND status != 'QUEUED' ORDER BY seq";
    Ok(ids(&sqlx::query(sql).fetch_all(db).await?))
}

pub async fn day(db: &mut Db, start: Timestamp, end: Timestamp) -> Result<Day> {
    let sql = "SELECT count(*), count(*) FILTER (WHERE status = 'COMPLETED'), \
               avg(max(finished_at - created_at, 0)) FILTER (WHERE status = 'COMPLETED') \
               FROM tasks WHERE created_at >= ? AND created_at < ?";
    let query = sqlx::query_as(sql).bind(start.0).bind(end.0);
    let (asked, answered, mean_wait_ms) = query.fetch_one(db).await?;
    Ok(Day {
        start,
        asked,
        answered,
        mean_wait_ms,
    })
}
