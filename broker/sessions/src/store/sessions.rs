//! Sessions, and the chats and tasks that belong to each.

use std::path::PathBuf;

use handoff_protocol::{
    Error, ErrorCode, SessionId, TaskId, Timestamp, Workspace,
    sessions::{Access, SessionView},
};
use sqlx::{QueryBuilder, Row, sqlite::SqliteRow};

use super::{Db, Result, Salvage, parsed, to_json, words_query};
use crate::run::Run;

#[derive(Debug, Clone)]
pub struct Session {
    pub number: i64,
    pub view: SessionView,
    pub run: Run,
    /// Every folder that the session's calls have had access to.
    pub reach: Vec<PathBuf>,
}

/// Decodes a row. A damaged session reads as blocked and idle, so its job fails and other sessions
/// are unaffected.
fn decode(row: &SqliteRow) -> Result<Session> {
    let id = parsed(row, "id")?;
    let mut row = Salvage::new(row);
    let view = SessionView {
        id,
        title: row.get("title"),
        access: row.parsed("access").unwrap_or(Access::Unbound),
        blocked: row.get("blocked"),
        awaits_admission: row.get("asked"),
        at_work: row.get("live"),
        open_task: None,
        workspace: row.json("workspace"),
        prime: row.parsed("prime"),
        calls: row.get("calls"),
        errors: row.get("errors"),
        tokens: row.get("tokens"),
        tokens_are_lower_bound: !row.get::<bool>("messages_read"),
        created_at: Timestamp(row.get("created_at")),
        updated_at: Timestamp(row.get("updated_at")),
    };
    let mut session = Session {
        number: row.get("number"),
        reach: row.json("reach"),
        view,
        run: row.json::<Option<Run>>("run").unwrap_or_default(),
    };
    if row.damaged.is_some() {
        (session.view.blocked, session.view.at_work) = (true, false);
        session.run = Run::default();
    }
    Ok(session)
}

pub fn not_found(id: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::NotFound, format!("Session not found: {id}"))
}

pub async fn get(db: &mut Db, id: &SessionId) -> Result<Session> {
    let row = sqlx::query("SELECT * FROM sessions WHERE id = ?")
        .bind(id.as_str())
        .fetch_optional(db)
        .await?;
    decode(&row.ok_or_else(|| not_found(id))?)
}

pub async fn numbered(db: &mut Db, number: i64) -> Result<Option<Session>> {
    let row = sqlx::query("SELECT * FROM sessions WHERE number = ?")
        .bind(number)
        .fetch_optional(db)
        .await?;
    row.as_ref().map(decode).transpose()
}

/// A chat's session, and whether the session has moved on from that chat.
pub async fn of_chat(db: &mut Db, key: &str) -> Result<Option<(Session, bool)>> {
    let sql =
        "SELECT s.*, c.retired FROM chats c JOIN sessions s ON s.id = c.session WHERE c.key = ?";
    let row = sqlx::query(sql).bind(key).fetch_optional(db).await?;
    row.map(|row| Ok((decode(&row)?, row.try_get("retired")?)))
        .transpose()
}

/// A task's session, and whether that session posted the task.
pub async fn of_task(db: &mut Db, task: &TaskId) -> Result<Option<(Session, bool)>> {
    let sql =
        "SELECT s.*, t.posted FROM tasks t JOIN sessions s ON s.id = t.session WHERE t.id = ?";
    let row = sqlx::query(sql)
        .bind(task.as_str())
        .fetch_optional(db)
        .await?;
    row.map(|row| Ok((decode(&row)?, row.try_get("posted")?)))
        .transpose()
}

pub async fn live(db: &mut Db) -> Result<Vec<Session>> {
    sqlx::query("SELECT * FROM sessions WHERE live")
        .fetch_all(db)
        .await?
        .iter()
        .map(decode)
        .filter(|session| session.as_ref().is_ok_and(|session| session.view.at_work))
        .collect()
}

/// The ids and token counts of a prime and its workers and judges.
pub async fn family(db: &mut Db, prime: &SessionId) -> Result<Vec<(SessionId, u64)>> {
    let sql = "SELECT id, tokens FROM sessions WHERE id = ?1 OR prime = ?1";
    let rows = sqlx::query(sql).bind(prime.as_str()).fetch_all(db).await?;
    rows.iter()
        .map(|row| Ok((parsed(row, "id")?, row.try_get("tokens")?)))
        .collect()
}

#[derive(Default)]
pub struct Filter<'a> {
    pub words: Option<&'a str>,
    pub repository: Option<&'a str>,
    /// Lists only sessions numbered below this, ordered by number so that pages are stable. If
    /// unset, the latest change comes first.
    pub below: Option<i64>,
    pub limit: u32,
}

pub async fn list(db: &mut Db, filter: Filter<'_>) -> Result<Vec<Session>> {
    let mut sql = QueryBuilder::new("SELECT * FROM sessions WHERE TRUE");
    if let Some(words) = filter.words.filter(|words| !words.trim().is_empty()) {
        let Some(words) = words_query(words) else {
            return Ok(Vec::new());
        };
        sql.push(" AND id IN (SELECT session FROM entries WHERE tool IS NOT 'session' AND number IN (SELECT rowid FROM words WHERE words MATCH ");
        sql.push_bind(words).push("))");
    }
    if let Some(repository) = filter.repository {
        sql.push(" AND repository = ").push_bind(repository);
    }
    match filter.below {
        Some(number) => sql
            .push(" AND number < ")
            .push_bind(number)
            .push(" ORDER BY number DESC"),
        None => sql.push(" ORDER BY updated_at DESC"),
    };
    sql.push(" LIMIT ").push_bind(filter.limit);
    sql.build()
        .fetch_all(db)
        .await?
        .iter()
        .map(decode)
        .collect()
}

#[derive(Debug, Clone, PartialEq)]
pub struct New {
    pub id: SessionId,
    pub title: String,
    pub access: Access,
    pub workspace: Option<Workspace>,
    pub prime: Option<SessionId>,
}

impl New {
    pub fn titled(title: &str, access: Access, workspace: Option<Workspace>) -> Self {
        Self {
            id: SessionId::generate(),
            title: title.into(),
            access,
            workspace,
            prime: None,
        }
    }
}

pub async fn insert(db: &mut Db, new: &New, now: Timestamp) -> Result<()> {
    sqlx::query("INSERT INTO sessions (id, title, access, workspace, repository, prime, created_at, updated_at) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?7)")
        .bind(new.id.as_str())
        .bind(&new.title)
        .bind(new.access.to_string())
        .bind(new.workspace.as_ref().map(to_json))
        .bind(new.workspace.as_ref().map(|workspace| &workspace.repository))
        .bind(new.prime.as_ref().map(SessionId::as_str))
        .bind(now.0)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn bind_chat(db: &mut Db, key: &str, session: &SessionId, retired: bool) -> Result<()> {
    let query = sqlx::query("INSERT OR REPLACE INTO chats VALUES (?, ?, ?)")
        .bind(key)
        .bind(session.as_str());
    Ok(query.bind(retired).execute(db).await.map(drop)?)
}

/// Binds a task to a session, unless it already has one.
pub async fn bind_task(
    db: &mut Db,
    task: &TaskId,
    session: &SessionId,
    posted: bool,
) -> Result<()> {
    let query = sqlx::query(
        "INSERT OR IGNORE INTO tasks (id, session, posted, has_steps) VALUES (?, ?, ?, TRUE)",
    )
    .bind(task.as_str())
    .bind(session.as_str());
    Ok(query.bind(posted).execute(db).await.map(drop)?)
}

/// Retires the session's chats, which lose their tools, and resets its token count.
pub async fn retire_chats(db: &mut Db, id: &SessionId) -> Result<()> {
    for sql in [
        "UPDATE chats SET retired = 1 WHERE session = ?",
        "UPDATE sessions SET tokens = 0, messages_read = 0 WHERE id = ?",
    ] {
        sqlx::query(sql).bind(id.as_str()).execute(&mut *db).await?;
    }
    Ok(())
}

pub async fn save_run(db: &mut Db, id: &SessionId, run: &Run, now: Timestamp) -> Result<()> {
    let query = sqlx::query("UPDATE sessions SET run = ?, live = ?, updated_at = ? WHERE id = ?");
    let query = query
        .bind(to_json(run))
        .bind(run.is_live())
        .bind(now.0)
        .bind(id.as_str());
    Ok(query.execute(db).await.map(drop)?)
}

pub async fn set_access(db: &mut Db, view: &SessionView) -> Result<()> {
    let query = sqlx::query("UPDATE sessions SET access = ?, blocked = ?, asked = ? WHERE id = ?");
    let query = query
        .bind(view.access.to_string())
        .bind(view.blocked)
        .bind(view.awaits_admission)
        .bind(view.id.as_str());
    Ok(query.execute(db).await.map(drop)?)
}

pub async fn set_asked(db: &mut Db, id: &SessionId, asked: bool) -> Result<()> {
    let query = sqlx::query(
        "UPDATE sessions SET asked = ? WHERE id = ? AND access = 'unbound' AND NOT blocked",
    );
    Ok(query
        .bind(asked)
        .bind(id.as_str())
        .execute(db)
        .await
        .map(drop)?)
}

pub async fn set_messages_read(db: &mut Db, id: &SessionId) -> Result<()> {
    let query = sqlx::query("UPDATE sessions SET messages_read = 1 WHERE id = ?");
    Ok(query.bind(id.as_str()).execute(db).await.map(drop)?)
}

pub async fn widen_reach(db: &mut Db, id: &SessionId, more: &[PathBuf]) -> Result<()> {
    let sql = "UPDATE sessions SET reach = (SELECT json_group_array(value) FROM (SELECT value FROM json_each(reach) UNION SELECT value FROM json_each(?))) WHERE id = ?";
    let more: Vec<_> = more.iter().map(|folder| folder.to_string_lossy()).collect();
    Ok(sqlx::query(sql)
        .bind(to_json(&more))
        .bind(id.as_str())
        .execute(db)
        .await
        .map(drop)?)
}

/// The sessions whose failed job would still accept a late report.
pub async fn with_lapsed_job(db: &mut Db) -> Result<Vec<SessionId>> {
    let sql = "SELECT id FROM sessions WHERE instr(run, '\"lapsed\":{')";
    let rows = sqlx::query(sql).fetch_all(db).await?;
    rows.iter().map(|row| parsed(row, "id")).collect()
}

/// The tasks of a session and of its workers and judges.
pub async fn tasks_of(db: &mut Db, id: &SessionId) -> Result<Vec<TaskId>> {
    let sql = "SELECT id FROM tasks WHERE session IN (SELECT id FROM sessions WHERE id = ?1 OR prime = ?1)";
    let rows = sqlx::query(sql).bind(id.as_str()).fetch_all(db).await?;
    rows.iter().map(|row| parsed(row, "id")).collect()
}
