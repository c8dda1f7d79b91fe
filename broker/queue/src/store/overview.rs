//! Queries over many tasks. They give ids, so that a long scan reads no more than it must.

use std::path::Path;

use handoff_protocol::{TaskId, Timestamp, api::Day};
use sqlx::Connection;

use super::{Db, Result, ids, open::reading, pro_messages};

/// The open tasks: those under way, then the queue in sending order.
pub(crate) async fn open(db: &mut Db, limit: u32) -> Result<Vec<TaskId>> {
    let sql = "SELECT id FROM tasks INDEXED BY open_tasks WHERE finished_at IS NULL \
               ORDER BY status = 'QUEUED', round, seq LIMIT ?";
    Ok(ids(&sqlx::query(sql).bind(limit).fetch_all(db).await?))
}

/// The open tasks that have left the queue.
pub(crate) async fn running(db: &mut Db) -> Result<Vec<TaskId>> {
    let sql = "SELECT id FROM tasks INDEXED BY open_tasks \
               WHERE finished_at IS NULL AND status != 'QUEUED' ORDER BY seq";
    Ok(ids(&sqlx::query(sql).fetch_all(db).await?))
}

pub(crate) async fn day(db: &mut Db, start: Timestamp, end: Timestamp) -> Result<Day> {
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

/// What `status` shows while no daemon runs. A count is `None` if the database is missing or
/// unreadable, or its format is too old to have it.
#[derive(Default)]
pub struct Counts {
    pub open_tasks: Option<u32>,
    pub pro_this_week: Option<u32>,
}

pub async fn counts_in(database: &Path, now: Timestamp) -> Counts {
    let Ok(mut db) = Db::connect_with(&reading(database)).await else {
        return Counts::default();
    };
    let open = sqlx::query_scalar("SELECT count(*) FROM tasks WHERE finished_at IS NULL");
    let open_tasks = open.fetch_one(&mut db).await.ok();
    let sent = pro_messages::of_the_week(&mut db, now).await.ok();
    let _ = db.close().await;
    Counts {
        open_tasks,
        pro_this_week: sent.map(|sent| sent.len() as u32),
    }
}
