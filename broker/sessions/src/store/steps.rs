//! Steps: which work changed a folder between which snapshots.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
};

use handoff_protocol::{SessionId, TaskId, changes::Undo};
use handoff_workbench::Snapshot;
use sqlx::{Row, sqlite::SqliteRow};

use super::{Db, Result, from_json, parsed, parsed_optional, to_json};

/// Who a change is attributed to.
#[derive(Debug, Clone, PartialEq)]
pub struct Author {
    /// The prime's session, even for a change that a worker made.
    pub session: SessionId,
    /// The id of the task that the user asked, or of the session if there is none.
    pub work: String,
    /// The task that the chat was answering.
    pub task: Option<TaskId>,
    /// The job's turn, or 0 outside a job.
    pub turn: u32,
}

/// What made a step's changes.
#[derive(Debug, Clone, Default)]
pub struct Cause {
    pub patch: Option<String>,
    pub undo: Option<String>,
    /// The paths that the patch or undo names, relative to the folder.
    pub paths: Option<Vec<String>>,
    pub commands: bool,
}

#[derive(Debug, Clone)]
pub struct Step {
    pub number: i64,
    pub author: Author,
    pub cause: Cause,
    pub folder: PathBuf,
    /// Changes at or below these paths were made by someone else.
    pub others: Vec<String>,
    pub warnings: Vec<String>,
    pub before: Snapshot,
    pub after: Option<String>,
    pub closed_late: bool,
    pub undone_by: Option<String>,
}

impl Step {
    pub fn is_empty(&self) -> bool {
        self.after
            .as_ref()
            .is_none_or(|after| *after == self.before.id)
    }
}

fn decode(row: &SqliteRow) -> Result<Step> {
    Ok(Step {
        number: row.try_get("number")?,
        author: Author {
            session: parsed(row, "session")?,
            work: row.try_get("work")?,
            task: parsed_optional(row, "task")?,
            turn: row.try_get("turn")?,
        },
        cause: Cause {
            patch: row.try_get("patch")?,
            undo: row.try_get("undo")?,
            paths: from_json(row, "paths")?,
            commands: row.try_get("commands")?,
        },
        folder: row.try_get::<String, _>("folder")?.into(),
        others: from_json(row, "others")?,
        warnings: from_json(row, "warnings")?,
        before: Snapshot {
            id: row.try_get("before")?,
            left_out: from_json(row, "left_out")?,
        },
        after: row.try_get("after")?,
        closed_late: row.try_get("closed_late")?,
        undone_by: row.try_get("undone_by")?,
    })
}

/// The steps of a task, turn, session, patch or undo, oldest first.
pub async fn of(db: &mut Db, id: &str) -> Result<Vec<Step>> {
    let sql = "SELECT * FROM steps WHERE work = ?1 OR task = ?1 OR session = ?1 OR patch = ?1 OR undo = ?1 ORDER BY number";
    let rows = sqlx::query(sql).bind(id).fetch_all(db).await?;
    rows.iter().map(decode).collect()
}

pub async fn any_of_work(db: &mut Db, work: &str, folder: &str) -> Result<bool> {
    let sql = "SELECT EXISTS (SELECT 1 FROM steps WHERE work = ? AND folder = ?)";
    Ok(sqlx::query_scalar(sql)
        .bind(work)
        .bind(folder)
        .fetch_one(db)
        .await?)
}

/// All open steps. A folder has at most one.
pub async fn open(db: &mut Db) -> Result<Vec<Step>> {
    let rows = sqlx::query("SELECT * FROM steps WHERE after IS NULL");
    rows.fetch_all(db).await?.iter().map(decode).collect()
}

pub async fn insert(
    db: &mut Db,
    (author, cause): &(Author, Cause),
    folder: &str,
    before: &Snapshot,
    pending: Option<&Undo>,
) -> Result<()> {
    let sql = "INSERT INTO steps (session, work, task, turn, folder, patch, undo, paths, commands, left_out, before, pending) \
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    sqlx::query(sql)
        .bind(author.session.as_str())
        .bind(&author.work)
        .bind(author.task.as_ref().map(TaskId::as_str))
        .bind(author.turn)
        .bind(folder)
        .bind(&cause.patch)
        .bind(&cause.undo)
        .bind(cause.paths.as_ref().map(to_json))
        .bind(cause.commands)
        .bind(to_json(&before.left_out))
        .bind(&before.id)
        .bind(pending.map(to_json))
        .execute(db)
        .await?;
    Ok(())
}

pub async fn close(db: &mut Db, number: i64, after: &str, is_late: bool) -> Result<()> {
    let query = sqlx::query("UPDATE steps SET after = ?, closed_late = ? WHERE number = ?");
    let query = query.bind(after).bind(is_late).bind(number);
    Ok(query.execute(db).await.map(drop)?)
}

pub async fn set_others(db: &mut Db, number: i64, others: &[String]) -> Result<()> {
    let query = sqlx::query("UPDATE steps SET others = ? WHERE number = ?");
    let query = query.bind(to_json(&others)).bind(number);
    Ok(query.execute(db).await.map(drop)?)
}

/// Adds a warning to the folder's latest step that ran commands, and returns that step's session.
pub async fn add_warning(db: &mut Db, folder: &str, text: &str) -> Result<Option<SessionId>> {
    let sql = "UPDATE steps SET warnings = json_insert(warnings, '$[#]', ?) \
               WHERE number = (SELECT max(number) FROM steps WHERE folder = ? AND commands) RETURNING session";
    let rows = sqlx::query(sql)
        .bind(text)
        .bind(folder)
        .fetch_all(db)
        .await?;
    rows.first().map(|row| parsed(row, "session")).transpose()
}

/// The undos that a crash cut short.
pub async fn pending_undos(db: &mut Db) -> Result<Vec<(String, Undo)>> {
    let sql =
        "SELECT DISTINCT undo, pending FROM steps WHERE undo IS NOT NULL AND pending IS NOT NULL";
    let rows = sqlx::query(sql).fetch_all(db).await?;
    let decode = |row: &SqliteRow| Ok((row.try_get("undo")?, from_json(row, "pending")?));
    rows.iter().map(decode).collect()
}

pub async fn clear_pending(db: &mut Db, undo: &str) -> Result<()> {
    let query = sqlx::query("UPDATE steps SET pending = NULL WHERE undo = ?");
    Ok(query.bind(undo).execute(db).await.map(drop)?)
}

/// Records that `undo` has undone these steps. If one of them was itself an undo, the steps that it
/// undid count as applied again.
pub async fn mark_undone(db: &mut Db, steps: &[Step], undo: &str) -> Result<()> {
    let numbers = to_json(&Vec::from_iter(steps.iter().map(|step| step.number)));
    let sessions = to_json(&Vec::from_iter(
        steps.iter().map(|step| &step.author.session),
    ));
    let restore = "UPDATE steps SET undone_by = NULL WHERE session IN (SELECT value FROM json_each(?2)) \
                   AND undone_by IN (SELECT undo FROM steps WHERE number IN (SELECT value FROM json_each(?1)))";
    (sqlx::query(restore)
        .bind(&numbers)
        .bind(&sessions)
        .execute(&mut *db))
    .await?;
    let mark = "UPDATE steps SET undone_by = ? WHERE number IN (SELECT value FROM json_each(?))";
    (sqlx::query(mark)
        .bind(undo)
        .bind(&numbers)
        .execute(&mut *db))
    .await?;
    let patches = "UPDATE entries SET undone = steps.undone_by IS NOT NULL FROM steps \
                   WHERE entries.patch = steps.patch AND steps.session IN (SELECT value FROM json_each(?))";
    Ok(sqlx::query(patches)
        .bind(&sessions)
        .execute(db)
        .await
        .map(drop)?)
}

pub async fn drop_work(db: &mut Db, work: &TaskId) -> Result<u64> {
    let query = sqlx::query("DELETE FROM steps WHERE work = ?").bind(work.as_str());
    Ok(query.execute(db).await?.rows_affected())
}

/// The snapshots that are in use, by folder.
pub async fn snapshots(db: &mut Db) -> Result<HashMap<PathBuf, HashSet<String>>> {
    let sql = "SELECT folder, before FROM steps UNION SELECT folder, after FROM steps WHERE after IS NOT NULL";
    let mut all: HashMap<PathBuf, HashSet<String>> = HashMap::new();
    for (folder, id) in sqlx::query_as::<_, (String, String)>(sql)
        .fetch_all(db)
        .await?
    {
        all.entry(folder.into()).or_default().insert(id);
    }
    Ok(all)
}

/// Whether a task with no steps is known to have changed nothing.
pub async fn are_kept_for(db: &mut Db, task: &str) -> Result<bool> {
    let sql = "SELECT EXISTS (SELECT 1 FROM tasks WHERE id = ? AND has_steps)";
    Ok(sqlx::query_scalar(sql).bind(task).fetch_one(db).await?)
}
