//! Messages: one row for each that may have been sent.

use handoff_protocol::{TaskId, Timestamp, backend::Intent, message::MessageKind};
use sqlx::Row;

use super::{Db, Result, from_json, parsed, to_json};

#[derive(Debug, Clone)]
pub struct Message {
    pub chat: i64,
    pub kind: MessageKind,
    pub after_outage: bool,
    pub intent: Intent,
    pub receipt: bool,
    pub fenced_at: Timestamp,
}

pub async fn insert(db: &mut Db, task: &TaskId, message: &Message) -> Result<()> {
    sqlx::query("INSERT INTO messages (task, chat, kind, after_outage, intent, state, fenced_at) VALUES (?, ?, ?, ?, ?, 'fenced', ?)")
        .bind(task.as_str())
        .bind(message.chat)
        .bind(message.kind.to_string())
        .bind(message.after_outage)
        .bind(to_json(&message.intent))
        .bind(message.fenced_at.0)
        .execute(db)
        .await?;
    Ok(())
}

/// A task's messages that were or may have been sent, oldest first.
pub async fn of_task(db: &mut Db, task: &TaskId) -> Result<Vec<Message>> {
    let rows = sqlx::query("SELECT * FROM messages WHERE task = ? AND state != 'void' ORDER BY id")
        .bind(task.as_str())
        .fetch_all(db)
        .await?;
    let decode = |row: &sqlx::sqlite::SqliteRow| {
        Ok(Message {
            chat: row.try_get("chat")?,
            kind: parsed(row, "kind")?,
            after_outage: row.try_get("after_outage")?,
            intent: from_json(row, "intent")?,
            receipt: row.try_get::<&str, _>("state")? == "sent",
            fenced_at: Timestamp(row.try_get("fenced_at")?),
        })
    };
    rows.iter().map(decode).collect()
}

/// Settles the task's latest message as sent, or as void.
pub async fn settle_latest(db: &mut Db, task: &TaskId, sent: bool) -> Result<()> {
    sqlx::query("UPDATE messages SET state = ? WHERE id = (SELECT max(id) FROM messages WHERE task = ? AND state != 'void')")
        .bind(if sent { "sent" } else { "void" })
        .bind(task.as_str())
        .execute(db)
        .await?;
    Ok(())
}

pub async fn last_fenced_at(db: &mut Db) -> Result<Option<Timestamp>> {
    let millis = sqlx::query_scalar("SELECT fenced_at FROM messages ORDER BY id DESC LIMIT 1")
        .fetch_optional(db)
        .await?;
    Ok(millis.map(Timestamp))
}
