//! The search index, and the queries that find tasks by their words, ids or links.
//!
//! Triggers note each changed task in a backlog, which is indexed in transactions of its own. So
//! the index cannot fail an answer. A send may wait for one batch, or for the merge after a removal.

use handoff_protocol::{
    Status, TaskId,
    api::{Relation, TaskSearch, ThreadEntry},
    findings::{self, Finding},
};
use sqlx::{QueryBuilder, Row, sqlite::SqliteRow};

use super::{Db, Result, Salvage, ids, lossy, to_json};
use crate::words;

const TASKS_PER_TRANSACTION: u32 = 200;

macro_rules! select_texts {
    ($rest:literal) => {
        concat!(
            "SELECT t.seq, t.id, t.title, t.repository, ",
            "coalesce((SELECT result FROM answers WHERE task = t.id), '') AS answer, ",
            "coalesce((SELECT group_concat(result, char(10)) FROM addenda WHERE task = t.id), '') AS addenda, ",
            "coalesce((SELECT group_concat(j.atom, ' ') FROM (SELECT findings FROM answers WHERE task = t.id ",
            "UNION ALL SELECT findings FROM addenda WHERE task = t.id) f, ",
            "json_tree(iif(json_valid(f.findings), f.findings, NULL)) j WHERE j.key IN ('title', 'file', 'quote', 'detail', 'fix')), '') AS findings, ",
            "coalesce((SELECT prompt FROM questions WHERE task = t.id), '') AS prompt FROM tasks t ",
            $rest
        )
    };
}

/// What can be read of a task's texts, in the order in which an excerpt prefers them.
fn texts_in(row: &SqliteRow) -> Vec<String> {
    let [mut answer, mut addenda, listed, prompt] = ["answer", "addenda", "findings", "prompt"]
        .map(|name| lossy(row, name).unwrap_or_default());
    // Leave out the JSON that findings came in, but only if `listed` has their words.
    let is_listed = |it: &Finding| {
        [&it.title, &it.quote, &it.detail, &it.fix]
            .iter()
            .all(|words| listed.contains(*words))
    };
    for text in [&mut answer, &mut addenda] {
        if !listed.is_empty()
            && let Some(block) = findings::block_in(text)
            && block.is_pure
            && block.findings.iter().all(is_listed)
        {
            text.replace_range(block.span, "");
        }
    }
    vec![answer, addenda, listed, prompt]
}

pub async fn texts(db: &mut Db, id: &TaskId) -> Result<Vec<String>> {
    let query = sqlx::query(select_texts!("WHERE t.id = ?")).bind(id.as_str());
    let row = query.fetch_optional(db).await?;
    Ok(row.as_ref().map(texts_in).unwrap_or_default())
}

pub async fn has_backlog(db: &mut Db) -> Result<bool> {
    let query = sqlx::query_scalar("SELECT EXISTS (SELECT 1 FROM search_backlog)");
    Ok(query.fetch_one(db).await?)
}

/// Indexes the first tasks of the backlog.
pub async fn index_some(db: &mut Db) -> Result<()> {
    let sql = select_texts!("WHERE t.seq IN (SELECT seq FROM search_backlog ORDER BY seq LIMIT ?)");
    let query = sqlx::query(sql).bind(TASKS_PER_TRANSACTION);
    let mut entries = Vec::new();
    for row in query.fetch_all(&mut *db).await? {
        let id = lossy(&row, "id")?;
        let short = id.parse::<TaskId>().map(|id| id.short().to_owned());
        let mut texts = vec![id, short.unwrap_or_default(), lossy(&row, "title")?];
        texts.extend(texts_in(&row));
        let repository = lossy(&row, "repository")?;
        let folder = repository.rsplit(['/', '\\']).next().unwrap_or_default();
        let seq: i64 = row.try_get("seq")?;
        entries.push((
            seq,
            words::indexed(&texts.join(" ")),
            words::indexed(folder),
        ));
    }
    for sql in [
        "DELETE FROM search_index WHERE rowid IN (SELECT seq FROM search_backlog ORDER BY seq LIMIT ?)",
        "DELETE FROM search_backlog WHERE seq IN (SELECT seq FROM search_backlog ORDER BY seq LIMIT ?)",
    ] {
        let query = sqlx::query(sql).bind(TASKS_PER_TRANSACTION);
        query.execute(&mut *db).await?;
    }
    let sql = "INSERT INTO search_index (rowid, text, folder) \
               SELECT value ->> 0, value ->> 1, value ->> 2 FROM json_each(?)";
    sqlx::query(sql).bind(to_json(&entries)).execute(db).await?;
    Ok(())
}

/// Erases the words of removed and retitled tasks. FTS5 only marks an entry as deleted, and keeps
/// its words until the index is merged.
pub async fn erase_outdated(db: &mut Db) -> Result<()> {
    for sql in [
        "DELETE FROM search_index WHERE rowid IN (SELECT seq FROM search_backlog)",
        "DELETE FROM search_backlog WHERE NOT EXISTS (SELECT 1 FROM tasks WHERE seq = search_backlog.seq)",
        "INSERT INTO search_index (search_index) VALUES ('optimize')",
    ] {
        sqlx::query(sql).execute(&mut *db).await?;
    }
    Ok(())
}

/// Newest first. `matching` is the FTS5 query for the search's words.
pub async fn find(db: &mut Db, search: &TaskSearch, matching: Option<&str>) -> Result<Vec<TaskId>> {
    let mut sql = QueryBuilder::new("SELECT t.id FROM ");
    let order = match matching {
        Some(query) => {
            // Within one repository, its name would match every task.
            let column = search
                .repository
                .as_ref()
                .map_or("search_index", |_| "text");
            // With CROSS JOIN the index leads, so the scan stops once the page is full.
            sql.push("search_index i CROSS JOIN tasks t ON t.seq = i.rowid");
            sql.push(format_args!(" WHERE i.{column} MATCH "));
            sql.push_bind(query);
            "i.rowid"
        }
        None => {
            sql.push("tasks t WHERE TRUE");
            "t.seq"
        }
    };
    if let Some(before) = &search.before {
        sql.push(format_args!(
            " AND {order} < (SELECT seq FROM tasks WHERE id = "
        ));
        sql.push_bind(before.as_str()).push(")");
    }
    if let Some(repository) = &search.repository {
        sql.push(" AND t.repository = ").push_bind(repository);
    }
    if let Some(status) = search.status {
        sql.push(" AND t.status = ").push_bind(status.to_string());
    }
    if let Some(kind) = search.kind {
        sql.push(" AND t.type = ").push_bind(kind.to_string());
    }
    if let Some(time) = search.removable_before {
        sql.push(" AND t.finished_at < ").push_bind(time.0);
        // A task's parts go with it, and a session can add some long after the task has ended.
        sql.push(" AND NOT EXISTS (SELECT 1 FROM tasks WHERE part_of = t.id AND (finished_at IS NULL OR finished_at >= ");
        sql.push_bind(time.0).push(
            ")) AND NOT EXISTS (SELECT 1 FROM tasks WHERE id = t.part_of) \
             AND NOT EXISTS (SELECT 1 FROM tasks WHERE follow_up_to = t.id AND finished_at IS NULL)",
        );
    }
    sql.push(format_args!(" ORDER BY {order} DESC LIMIT "));
    sql.push_bind(search.limit.unwrap_or(50).min(1_000));
    Ok(ids(&sql.build().fetch_all(db).await?))
}

/// The newest tasks whose id holds `part`, in any letter case.
pub async fn with_id_part(db: &mut Db, part: &str, limit: u32) -> Result<Vec<TaskId>> {
    // The `+` makes SQLite scan the small index of ids, and not the table.
    let sql = "SELECT id FROM tasks WHERE instr(upper(id), upper(?)) ORDER BY +seq DESC LIMIT ?";
    let query = sqlx::query(sql).bind(part).bind(limit);
    Ok(ids(&query.fetch_all(db).await?))
}

/// The task and all that are linked to it as retries, follow-ups or parts, oldest first.
pub async fn thread(db: &mut Db, id: &TaskId) -> Result<Vec<ThreadEntry>> {
    let sql = "WITH RECURSIVE thread (member) AS (SELECT ? \
                   UNION SELECT retry_of FROM thread JOIN tasks ON id = member \
                   UNION SELECT follow_up_to FROM thread JOIN tasks ON id = member \
                   UNION SELECT part_of FROM thread JOIN tasks ON id = member \
                   UNION SELECT thread_link FROM thread JOIN tasks ON id = member \
                   UNION SELECT id FROM thread JOIN tasks ON thread_link = member \
                   UNION SELECT id FROM thread JOIN tasks ON retry_of = member \
                   UNION SELECT id FROM thread JOIN tasks ON follow_up_to = member \
                   UNION SELECT id FROM thread JOIN tasks ON part_of = member) \
               SELECT id, title, status, part IS NOT NULL AS is_part, retry_of IS NOT NULL AS is_retry, \
                   follow_up_to IS NOT NULL AS is_follow_up, job IS NOT NULL AS is_job \
               FROM thread CROSS JOIN tasks ON id = member ORDER BY seq";
    let entry = |row: &SqliteRow| {
        let mut row = Salvage::new(row);
        let links =
            ["is_part", "is_retry", "is_follow_up", "is_job"].map(|name| row.get::<bool>(name));
        Some(ThreadEntry {
            id: row.parsed("id")?,
            title: row.get("title"),
            state: row.parsed("status").unwrap_or(Status::Failed),
            relation: match links {
                [true, ..] => Relation::Turn,
                [_, true, ..] => Relation::Retry,
                [_, _, true, _] => Relation::FollowUp,
                [.., true] => Relation::Job,
                _ => Relation::Question,
            },
        })
    };
    let rows = sqlx::query(sql).bind(id.as_str()).fetch_all(db).await?;
    Ok(rows.iter().filter_map(entry).collect())
}
