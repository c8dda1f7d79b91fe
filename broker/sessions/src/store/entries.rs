//! Stores the entries of each session's record.

use handoff_protocol::{
    SessionId, TaskId, Timestamp, paging,
    sessions::{Entry, EntryKind, EntryQuery, Outcome},
    tools::Image,
};
use handoff_secrets::KnownSecrets;
use sqlx::{Row, sqlite::SqliteRow};

use super::{Db, Result, from_json, parsed, parsed_optional};

const HEADLINE_WEIGHT: usize = 160;

#[derive(Debug, Clone, PartialEq)]
pub struct New {
    pub session: SessionId,
    pub kind: EntryKind,
    pub headline: String,
    pub text: String,
    pub call: Option<Call>,
    pub task: Option<TaskId>,
    pub identity: Option<String>,
    /// The tokens that this entry adds to the chat's estimated size.
    pub tokens: u64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub tool: String,
    pub arguments: String,
    pub outcome: Outcome,
    /// The id of the call's patch, and the size in bytes of its undo journal.
    pub patch: Option<(String, u64)>,
    pub images: Vec<Image>,
    /// The number of the entry recorded when the call began, which this one replaces.
    pub replaces: Option<i64>,
}

pub fn headline(text: &str) -> String {
    let line = text.trim().lines().next().unwrap_or_default();
    paging::shortened(line, HEADLINE_WEIGHT)
}

impl New {
    /// Creates an entry with masked text. Every entry is built from this, so none stores a
    /// credential.
    pub fn text(
        secrets: &KnownSecrets,
        session: &SessionId,
        kind: EntryKind,
        text: impl Into<String>,
    ) -> Self {
        let mut text = text.into();
        secrets.mask().apply(&mut text);
        Self {
            session: session.clone(),
            kind,
            headline: headline(&text),
            text,
            call: None,
            task: None,
            identity: None,
            tokens: 0,
        }
    }

    /// An entry for a task's question or answer. Its identity ensures that it is recorded only
    /// once.
    pub fn of_task(
        secrets: &KnownSecrets,
        session: &SessionId,
        kind: EntryKind,
        task: &TaskId,
        text: &str,
    ) -> Self {
        Self {
            task: Some(task.clone()),
            identity: Some(format!("{kind} {task}")),
            ..Self::text(secrets, session, kind, text)
        }
    }

    pub fn bytes(&self) -> u64 {
        let of_call = self.call.iter().map(|call| {
            let images: usize = call.images.iter().map(|image| image.bytes.len()).sum();
            (call.arguments.len() + images) as u64
                + call.patch.as_ref().map_or(0, |(_, size)| *size)
        });
        (self.headline.len() + self.text.len()) as u64 + of_call.sum::<u64>()
    }
}

/// Inserts an entry and returns its number, or `None` if one with the same identity exists.
pub async fn insert(db: &mut Db, new: &New, now: Timestamp) -> Result<Option<i64>> {
    let call = new.call.as_ref();
    let replaces = call.and_then(|call| call.replaces);
    if let Some(number) = replaces {
        sqlx::query("DELETE FROM entries WHERE number = ?")
            .bind(number)
            .execute(&mut *db)
            .await?;
    }
    let sql = "INSERT OR IGNORE INTO entries (number, session, at, kind, headline, text, task, identity, bytes, tool, arguments, outcome, patch, images) \
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    let inserted = sqlx::query(sql)
        .bind(replaces)
        .bind(new.session.as_str())
        .bind(now.0)
        .bind(new.kind.to_string())
        .bind(&new.headline)
        .bind(&new.text)
        .bind(new.task.as_ref().map(TaskId::as_str))
        .bind(&new.identity)
        .bind(new.bytes() as i64)
        .bind(call.map(|call| &call.tool))
        .bind(call.map(|call| &call.arguments))
        .bind(call.map(|call| call.outcome.to_string()))
        .bind(call.and_then(|call| Some(&call.patch.as_ref()?.0)))
        .bind(call.map_or(0, |call| call.images.len() as i64))
        .execute(&mut *db)
        .await?;
    if inserted.rows_affected() == 0 {
        return Ok(None);
    }
    let number = inserted.last_insert_rowid();
    for (position, image) in (0i64..).zip(call.iter().flat_map(|call| &call.images)) {
        let query = sqlx::query("INSERT INTO images VALUES (?, ?, ?, ?)")
            .bind(number)
            .bind(position);
        query
            .bind(&image.media_type)
            .bind(&image.bytes)
            .execute(&mut *db)
            .await?;
    }
    sqlx::query("UPDATE sessions SET calls = calls + ?, errors = errors + ?, tokens = tokens + ?, updated_at = ? WHERE id = ?")
        .bind(call.is_some() && replaces.is_none())
        .bind(call.is_some_and(|call| !matches!(call.outcome, Outcome::Ok | Outcome::Running)))
        .bind(new.tokens as i64)
        .bind(now.0)
        .bind(new.session.as_str())
        .execute(db)
        .await?;
    Ok(Some(number))
}

fn decode(row: &SqliteRow) -> Result<Entry> {
    let outcome = parsed_optional(row, "outcome")?;
    // While the call runs, the patch id is only reserved, so it is not shown.
    let patch = row
        .try_get::<Option<String>, _>("patch")?
        .filter(|_| outcome != Some(Outcome::Running));
    Ok(Entry {
        number: row.try_get("number")?,
        at: Timestamp(row.try_get("at")?),
        kind: parsed(row, "kind")?,
        headline: row.try_get("headline")?,
        text: row.try_get("text")?,
        tool: row.try_get("tool")?,
        arguments: from_json(row, "arguments")?,
        outcome,
        undoable: patch.is_some() && !row.try_get::<bool, _>("undone")?,
        patch,
        images: row.try_get("images")?,
    })
}

/// Lists a session's entries, oldest first.
pub async fn list(db: &mut Db, session: &SessionId, query: &EntryQuery) -> Result<Vec<Entry>> {
    let sql = match query.after {
        Some(_) => {
            "SELECT * FROM entries WHERE session = ? AND number > ? AND number < ? ORDER BY number LIMIT ?"
        }
        None => {
            "SELECT * FROM entries WHERE session = ? AND number > ? AND number < ? ORDER BY number DESC LIMIT ?"
        }
    };
    let rows = sqlx::query(sql)
        .bind(session.as_str())
        .bind(query.after.unwrap_or(0))
        .bind(query.before.unwrap_or(i64::MAX))
        .bind(query.limit.unwrap_or(50).min(200))
        .fetch_all(db)
        .await?;
    let mut entries = rows.iter().map(decode).collect::<Result<Vec<_>>>()?;
    entries.sort_by_key(|entry| entry.number);
    Ok(entries)
}

/// The text of the session's first user entry, and whether it came from a task.
pub async fn first_question(db: &mut Db, session: &SessionId) -> Result<Option<(String, bool)>> {
    let sql = "SELECT text, task IS NOT NULL FROM entries WHERE session = ? AND kind = 'user' \
               ORDER BY number LIMIT 1";
    Ok(sqlx::query_as(sql)
        .bind(session.as_str())
        .fetch_optional(db)
        .await?)
}

pub async fn image(db: &mut Db, entry: i64, position: u32) -> Result<Option<Image>> {
    let query =
        sqlx::query_as("SELECT media_type, bytes FROM images WHERE entry = ? AND position = ?");
    let found = query.bind(entry).bind(position).fetch_optional(db).await?;
    Ok(found.map(|(media_type, bytes)| Image { media_type, bytes }))
}

/// The ids of the patches that have not been undone, newest first.
pub async fn patches(db: &mut Db) -> Result<Vec<String>> {
    let sql = "SELECT patch FROM entries WHERE patch IS NOT NULL AND NOT undone AND outcome != 'running' ORDER BY number DESC";
    Ok(sqlx::query_scalar(sql).fetch_all(db).await?)
}

/// Marks a patch as undone, and returns its session.
pub async fn mark_undone(db: &mut Db, patch: &str) -> Result<Option<SessionId>> {
    let rows = sqlx::query("UPDATE entries SET undone = 1 WHERE patch = ? RETURNING session")
        .bind(patch)
        .fetch_all(db)
        .await?;
    rows.first().map(|row| parsed(row, "session")).transpose()
}

/// Marks the calls that were running when the last daemon ended. A call keeps its patch id only if
/// the patch was `applied`.
pub async fn mark_interrupted(db: &mut Db, applied: impl Fn(&str) -> bool) -> Result<()> {
    let running = sqlx::query_as::<_, (i64, Option<String>)>(
        "SELECT number, patch FROM entries WHERE outcome = 'running'",
    );
    for (number, patch) in running.fetch_all(&mut *db).await? {
        let query =
            sqlx::query("UPDATE entries SET outcome = 'interrupted', patch = ? WHERE number = ?");
        query
            .bind(patch.filter(|patch| applied(patch)))
            .bind(number)
            .execute(&mut *db)
            .await?;
    }
    Ok(())
}
