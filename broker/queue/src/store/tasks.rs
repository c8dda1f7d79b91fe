//! Task rows, and their order in the queue.

mod row;

use handoff_protocol::{
    AnsweredBy, Error, ModelChoice, Problem, TaskId, TaskType, Timestamp, Via, Workspace,
    api::ListQuery, sessions::JobPlan, settings::BackendKind,
};
use sqlx::{QueryBuilder, Row};

use self::row::{decode, decode_all};
use super::{Db, Result, ids, parsed, to_json};
use crate::{Part, lifecycle::State};

macro_rules! select_tasks {
    ($rest:literal) => {
        concat!(
            "SELECT t.*, c.url AS chat_url, c.backend AS chat_backend, c.pool AS chat_pool, c.handle AS chat_handle, a.via, ",
            "a.task IS NOT NULL AS has_answer, EXISTS (SELECT 1 FROM questions WHERE task = t.id) AS has_question, ",
            "CASE WHEN t.status = 'DISPATCHING' AND t.fenced ",
            "THEN NOT EXISTS (SELECT 1 FROM messages WHERE task = t.id AND state != 'void') ELSE FALSE END AS lacks_message, ",
            "(SELECT count(*) FROM addenda WHERE task = t.id) AS addenda FROM tasks t ",
            "LEFT JOIN chats c ON c.id = t.chat LEFT JOIN answers a ON a.task = t.id ",
            $rest
        )
    };
}

/// What is fixed when a task is created.
#[derive(Debug, Clone)]
pub struct Header {
    pub id: TaskId,
    pub kind: TaskType,
    pub title: String,
    pub workspace: Workspace,
    pub requested: ModelChoice,
    pub retry_of: Option<TaskId>,
    pub follow_up_to: Option<TaskId>,
    /// The backend that the asker named.
    pub backend: Option<BackendKind>,
    /// The address of the existing chat that the asker named.
    pub in_chat: Option<String>,
    pub part: Option<Part>,
    pub job: Option<JobPlan>,
    pub read_only: bool,
    pub write: bool,
    pub created_at: Timestamp,
}

#[derive(Debug, Clone)]
pub struct Task {
    pub header: Header,
    pub state: State,
    pub manual: bool,
    /// The task's session decides its outcome, not a chat's answer. The column is `carried`.
    pub session_owned: bool,
    /// Unset: it goes to the backend in the settings.
    pub route: Option<BackendKind>,
    pub chat: Option<i64>,
    pub chat_url: Option<String>,
    pub chat_backend: Option<BackendKind>,
    pub answered_by: Option<AnsweredBy>,
    pub via: Option<Via>,
    pub fetched_outcome: u32,
    /// The task that a session posted it for.
    pub part_of: Option<TaskId>,
    /// How many addenda the task has.
    pub addenda: usize,
    pub damage: Option<Damage>,
}

/// A damaged task has defaults for what cannot be read, and a state that has ended.
#[derive(Debug, Clone)]
pub struct Damage {
    pub problem: Problem,
    /// Whether the row has that state too.
    pub is_stored: bool,
}

pub async fn find(db: &mut Db, id: &TaskId) -> Result<Option<Task>> {
    let row = sqlx::query(select_tasks!("WHERE t.id = ?"))
        .bind(id.as_str())
        .fetch_optional(db)
        .await?;
    Ok(row.as_ref().and_then(decode))
}

pub async fn get(db: &mut Db, id: &TaskId) -> Result<Task> {
    Ok(find(db, id)
        .await?
        .ok_or_else(|| Error::task_not_found(id))?)
}

pub async fn list(db: &mut Db, query: &ListQuery) -> Result<Vec<Task>> {
    let mut sql = QueryBuilder::new(select_tasks!("WHERE TRUE"));
    if let Some(repository) = &query.repository {
        sql.push(" AND t.repository = ").push_bind(repository);
    }
    if let Some(conversation) = &query.conversation {
        sql.push(" AND t.id IN (SELECT task FROM bindings WHERE conversation = ")
            .push_bind(conversation)
            .push(")");
    }
    if query.asked_only {
        sql.push(" AND t.part IS NULL");
    }
    if let Some(status) = query.status {
        sql.push(" AND t.status = ").push_bind(status.to_string());
        if status.is_open() {
            sql.push(" AND t.finished_at IS NULL");
        }
    }
    sql.push(" ORDER BY t.seq DESC LIMIT ")
        .push_bind(query.limit.unwrap_or(20).min(1_000));
    Ok(decode_all(&sql.build().fetch_all(db).await?))
}

/// The conversation's tasks that are open or have an outcome to announce, oldest first.
pub async fn pending(db: &mut Db, conversation: &str) -> Result<Vec<Task>> {
    let sql = select_tasks!(
        "JOIN bindings b ON b.task = t.id WHERE b.conversation = ? AND b.done = 0 ORDER BY t.seq"
    );
    Ok(decode_all(
        &sqlx::query(sql).bind(conversation).fetch_all(db).await?,
    ))
}

/// Tasks that have left the queue and await an answer.
pub async fn under_way(db: &mut Db) -> Result<Vec<Task>> {
    let sql = select_tasks!(
        "WHERE t.finished_at IS NULL AND NOT t.carried \
         AND t.status IN ('DISPATCHING', 'DISPATCHED', 'PROCESSING', 'WAITING_APPROVAL')"
    );
    Ok(decode_all(&sqlx::query(sql).fetch_all(db).await?))
}

/// One page of a backend's queue, in sending order. `default` is the backend in the settings.
pub async fn queued(
    db: &mut Db,
    backend: BackendKind,
    default: BackendKind,
    offset: u32,
    limit: u32,
) -> Result<Vec<Task>> {
    let sql = if backend == default {
        select_tasks!(
            "WHERE t.finished_at IS NULL AND t.status = 'QUEUED' AND NOT t.manual AND coalesce(t.route, ?1) = ?1 \
             ORDER BY t.round, t.seq LIMIT ?2 OFFSET ?3"
        )
    } else {
        select_tasks!(
            "WHERE t.finished_at IS NULL AND t.status = 'QUEUED' AND NOT t.manual AND t.route = ?1 \
             ORDER BY t.round, t.seq LIMIT ?2 OFFSET ?3"
        )
    };
    Ok(decode_all(
        &sqlx::query(sql)
            .bind(backend.to_string())
            .bind(limit)
            .bind(offset)
            .fetch_all(db)
            .await?,
    ))
}

/// A session's recent tasks that were answered before their tab had shown the chat's address.
pub async fn without_address(db: &mut Db) -> Result<Vec<Task>> {
    let sql = select_tasks!(
        "WHERE t.seq > (SELECT max(seq) FROM tasks) - 100 AND t.part IS NOT NULL AND t.status = 'COMPLETED' \
         AND c.url IS NULL AND c.handle IS NOT NULL AND c.backend = 'browser'"
    );
    Ok(decode_all(&sqlx::query(sql).fetch_all(db).await?))
}

/// The queued tasks of sessions' worker chats. Each session has few workers, so this needs no
/// limit.
pub async fn queued_for_workers(db: &mut Db) -> Result<Vec<Task>> {
    let sql = select_tasks!(
        "WHERE t.finished_at IS NULL AND t.part = 'worker' AND t.status = 'QUEUED' ORDER BY t.seq"
    );
    Ok(decode_all(&sqlx::query(sql).fetch_all(db).await?))
}

pub async fn open_jobs(db: &mut Db) -> Result<Vec<TaskId>> {
    let sql = "SELECT id FROM tasks WHERE finished_at IS NULL AND job IS NOT NULL ORDER BY seq";
    Ok(ids(&sqlx::query(sql).fetch_all(db).await?))
}

/// The damaged tasks that are still stored as open.
pub async fn open_and_damaged(db: &mut Db) -> Result<Vec<Task>> {
    let sql = select_tasks!("WHERE t.finished_at IS NULL");
    let mut tasks = decode_all(&sqlx::query(sql).fetch_all(db).await?);
    tasks.retain(|task| task.damage.is_some());
    Ok(tasks)
}

/// The open tasks that may change files, oldest first. A task that has ended loses its place, even
/// if a late fetch or report reopens it.
pub async fn open_writers(db: &mut Db) -> Result<Vec<crate::Writer>> {
    let sql =
        select_tasks!("WHERE t.write AND t.finished_at IS NULL AND t.outcome = 0 ORDER BY t.seq");
    let tasks = decode_all(&sqlx::query(sql).fetch_all(db).await?).into_iter();
    // A damaged task never runs, so it holds up no other.
    let writers = tasks
        .filter(|task| task.damage.is_none())
        .map(|task| crate::Writer {
            task: task.header.id,
            title: task.header.title,
            workspace: task.header.workspace,
        });
    Ok(writers.collect())
}

/// The task's position among those that wait for `backend`.
pub async fn queue_position(
    db: &mut Db,
    id: &TaskId,
    backend: BackendKind,
    default: BackendKind,
) -> Result<u32> {
    let sql = "SELECT count(*) FROM tasks WHERE finished_at IS NULL AND status = 'QUEUED' AND NOT manual \
               AND coalesce(route, ?) = ? AND (round, seq) <= (SELECT round, seq FROM tasks WHERE id = ?)";
    Ok(sqlx::query_scalar(sql)
        .bind(default.to_string())
        .bind(backend.to_string())
        .bind(id.as_str())
        .fetch_one(db)
        .await?)
}

/// How many tasks are queued, and how many others are open.
pub async fn counts(db: &mut Db) -> Result<(u32, u32)> {
    let sql = "SELECT count(*) FILTER (WHERE status = 'QUEUED'), count(*) FILTER (WHERE status != 'QUEUED') FROM tasks WHERE finished_at IS NULL";
    Ok(sqlx::query_as(sql).fetch_one(db).await?)
}

pub async fn open_with_fingerprint(db: &mut Db, fingerprint: &str) -> Result<Option<TaskId>> {
    let sql = select_tasks!("WHERE t.fingerprint = ? AND t.finished_at IS NULL");
    let rows = sqlx::query(sql).bind(fingerprint).fetch_all(db).await?;
    let mut tasks = decode_all(&rows).into_iter();
    Ok(tasks
        .find(|task| task.damage.is_none())
        .map(|task| task.header.id))
}

/// The task that a request with this key was given, and whether it existed before.
pub async fn for_request(db: &mut Db, key: &str) -> Result<Option<(TaskId, bool)>> {
    let row = sqlx::query("SELECT task, existing FROM request_keys WHERE key = ?")
        .bind(key)
        .fetch_optional(db)
        .await?;
    row.map(|row| Ok((parsed(&row, "task")?, row.try_get("existing")?)))
        .transpose()
}

pub async fn record_request(db: &mut Db, key: &str, id: &TaskId, existing: bool) -> Result<()> {
    sqlx::query("INSERT INTO request_keys VALUES (?, ?, ?)")
        .bind(key)
        .bind(id.as_str())
        .bind(existing)
        .execute(db)
        .await?;
    Ok(())
}

/// Inserts a task with a positive `seq`. Imported tasks are then moved below zero.
pub async fn insert(
    db: &mut Db,
    header: &Header,
    fingerprint: &str,
    manual: bool,
    route: Option<BackendKind>,
) -> Result<()> {
    sqlx::query(
        "INSERT INTO tasks (seq, id, type, title, workspace, repository, requested, fingerprint, asker, manual, retry_of, follow_up_to, created_at, backend, in_chat, route, part, job, read_only, write) \
         VALUES ((SELECT max(coalesce(max(seq), 0), 0) + 1 FROM tasks), ?, ?, ?, ?, ?, ?, ?, '', ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    )
    .bind(header.id.as_str())
    .bind(header.kind.to_string())
    .bind(&header.title)
    .bind(to_json(&header.workspace))
    .bind(&header.workspace.repository)
    .bind(to_json(&header.requested))
    .bind(fingerprint)
    .bind(manual)
    .bind(header.retry_of.as_ref().map(TaskId::as_str))
    .bind(header.follow_up_to.as_ref().map(TaskId::as_str))
    .bind(header.created_at.0)
    .bind(header.backend.map(|kind| kind.to_string()))
    .bind(&header.in_chat)
    .bind(route.map(|kind| kind.to_string()))
    .bind(header.part.map(|part| part.to_string()))
    .bind(header.job.as_ref().map(to_json))
    .bind(header.read_only)
    .bind(header.write)
    .execute(db)
    .await?;
    Ok(())
}

/// Places a task one round after its asker's last, and no earlier than the round now being served,
/// so that one conversation's backlog never starves another.
pub async fn assign_round(db: &mut Db, id: &TaskId, asker: &str) -> Result<()> {
    sqlx::query(
        "UPDATE tasks SET asker = ?2, round = max( \
             coalesce((SELECT min(round) FROM tasks WHERE finished_at IS NULL AND status = 'QUEUED' AND NOT manual AND id != ?1), \
                      (SELECT max(round) FROM tasks WHERE finished_at IS NULL AND NOT manual AND id != ?1), 0), \
             coalesce((SELECT max(round) + 1 FROM tasks WHERE finished_at IS NULL AND asker = ?2 AND NOT manual AND id != ?1), 0)) \
         WHERE id = ?1",
    )
    .bind(id.as_str())
    .bind(asker)
    .execute(db)
    .await?;
    Ok(())
}

/// Only the `transition` module may call this.
pub async fn save_state(db: &mut Db, id: &TaskId, state: &State) -> Result<()> {
    let millis = |time: Option<Timestamp>| time.map(|time| time.0);
    sqlx::query(
        "UPDATE tasks SET status = ?, problem = ?, fenced = ?, outcome = ?, timed_out = ?, \
         dispatched_at = ?, processing_at = ?, finished_at = ? WHERE id = ?",
    )
    .bind(state.status.to_string())
    .bind(state.problem.as_ref().map(to_json))
    .bind(state.fenced)
    .bind(state.outcome)
    .bind(state.timed_out)
    .bind(millis(state.dispatched_at))
    .bind(millis(state.processing_at))
    .bind(millis(state.finished_at))
    .bind(id.as_str())
    .execute(db)
    .await?;
    Ok(())
}

pub async fn set_manual(db: &mut Db, id: &TaskId) -> Result<()> {
    sqlx::query("UPDATE tasks SET manual = 1 WHERE id = ?")
        .bind(id.as_str())
        .execute(db)
        .await?;
    Ok(())
}

pub async fn set_session_owned(db: &mut Db, id: &TaskId) -> Result<()> {
    let query = sqlx::query("UPDATE tasks SET carried = 1 WHERE id = ?");
    Ok(query.bind(id.as_str()).execute(db).await.map(drop)?)
}

pub async fn set_chat(
    db: &mut Db,
    id: &TaskId,
    chat: Option<i64>,
    answered_by: Option<&AnsweredBy>,
) -> Result<()> {
    sqlx::query("UPDATE tasks SET chat = ?, answered_by = ? WHERE id = ?")
        .bind(chat)
        .bind(answered_by.map(to_json))
        .bind(id.as_str())
        .execute(db)
        .await?;
    Ok(())
}

pub async fn set_outcome_fetched(db: &mut Db, id: &TaskId) -> Result<()> {
    sqlx::query("UPDATE tasks SET fetched_outcome = outcome WHERE id = ?")
        .bind(id.as_str())
        .execute(db)
        .await?;
    Ok(())
}

pub async fn set_part_of(db: &mut Db, id: &TaskId, parent: &TaskId) -> Result<()> {
    let query = sqlx::query("UPDATE tasks SET part_of = ? WHERE id = ?");
    let query = query.bind(parent.as_str()).bind(id.as_str());
    Ok(query.execute(db).await.map(drop)?)
}
