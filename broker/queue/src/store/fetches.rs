//! The record of which parts of a task were fetched.

use handoff_protocol::{TaskId, settings::BackendKind};
use sqlx::Row;
use strum::{Display, EnumString};

use super::{Db, Result};

/// The position that stands for the prompt and its context.
const QUESTION: i64 = -1;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Delivery {
    /// Its messages show whether it was sent whole.
    Usual,
    /// The user took the whole task, to paste it.
    Copied,
    /// A backend was given the whole task, and passed on only its id.
    ById,
}

/// A part of a task that a tool gave out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fetch {
    /// The file's position. `None`: the prompt and its context.
    pub file: Option<usize>,
    /// Bytes of a file's text, or pages of the question, from 0. An image is `0..0`.
    pub range: std::ops::Range<u64>,
    pub total: u64,
}

pub async fn start_record(db: &mut Db, id: &TaskId) -> Result<()> {
    let query = sqlx::query("UPDATE questions SET delivery = 'usual' WHERE task = ?");
    Ok(query.bind(id.as_str()).execute(db).await.map(drop)?)
}

/// A task that has no record stays without one.
pub async fn set_delivery(db: &mut Db, id: &TaskId, delivery: Delivery) -> Result<()> {
    let query =
        sqlx::query("UPDATE questions SET delivery = ?1 WHERE task = ?2 AND delivery != ?1");
    let query = query.bind(delivery.to_string()).bind(id.as_str());
    Ok(query.execute(db).await.map(drop)?)
}

/// For the task, and each of its turns that has its files: the delivery, and whether a message held it whole.
pub async fn deliveries(db: &mut Db, id: &TaskId) -> Result<Vec<(Option<Delivery>, bool)>> {
    let sql = "SELECT delivery, EXISTS (SELECT 1 FROM messages m WHERE m.task = q.task AND kind = 'whole' AND state != 'void') \
               FROM questions q WHERE task IN (SELECT ?1 UNION ALL SELECT id FROM tasks WHERE part_of = ?1 AND part = 'step') \
               AND (task = ?1 OR files > 0)";
    let query = sqlx::query_as::<_, (Option<String>, bool)>(sql).bind(id.as_str());
    let rows = query.fetch_all(db).await?.into_iter();
    let parse = |name: Option<String>| name.and_then(|name| name.parse().ok());
    Ok(rows.map(|(name, whole)| (parse(name), whole)).collect())
}

pub async fn insert(db: &mut Db, id: &TaskId, fetch: &Fetch, answers: usize) -> Result<()> {
    sqlx::query("INSERT OR IGNORE INTO fetches VALUES (?, ?, ?, ?, ?, ?)")
        .bind(id.as_str())
        .bind(fetch.file.map_or(QUESTION, |position| position as i64))
        .bind(fetch.range.start.cast_signed())
        .bind(fetch.range.end.cast_signed())
        .bind(fetch.total.cast_signed())
        .bind(answers as i64)
        .execute(db)
        .await?;
    Ok(())
}

/// In order of file and start, each with the number of answers that came before it.
pub async fn all(db: &mut Db, id: &TaskId) -> Result<Vec<(Fetch, usize)>> {
    let query = sqlx::query("SELECT * FROM fetches WHERE task = ? ORDER BY position, start");
    let mut fetches = Vec::new();
    for row in query.bind(id.as_str()).fetch_all(db).await? {
        let fetch = Fetch {
            file: row.try_get::<i64, _>("position")?.try_into().ok(),
            range: row.try_get("start")?..row.try_get("stop")?,
            total: row.try_get("total")?,
        };
        fetches.push((fetch, row.try_get::<u32, _>("answers")? as usize));
    }
    Ok(fetches)
}

/// The backend of each message that began the task or one of its turns, and whether it held the
/// task whole.
pub async fn first_messages(db: &mut Db, id: &TaskId) -> Result<Vec<(BackendKind, bool)>> {
    let sql = "SELECT DISTINCT c.backend, m.kind = 'whole' FROM messages m JOIN chats c ON c.id = m.chat \
               WHERE m.task IN (SELECT ?1 UNION ALL SELECT id FROM tasks WHERE part_of = ?1 AND part = 'step') \
               AND m.kind IN ('dispatch', 'whole') AND m.state != 'void'";
    let query = sqlx::query_as::<_, (String, bool)>(sql).bind(id.as_str());
    let rows = query.fetch_all(db).await?.into_iter();
    Ok((rows.filter_map(|(backend, whole)| Some((backend.parse().ok()?, whole)))).collect())
}
