//! Questions and answers, kept apart from the small rows that are read often.

use handoff_protocol::{
    Addendum, Answer, FileId, NewTask, Question, ResultMetadata, TaskId, Timestamp, Via,
    findings::Finding, returned_files::ReturnedFile,
};
use sqlx::{Row, sqlite::SqliteRow};

use super::{Db, Result, files, files::NewFile, from_json, lossy, to_json};

pub async fn insert_question(db: &mut Db, id: &TaskId, task: &NewTask) -> Result<()> {
    sqlx::query("INSERT INTO questions (task, prompt, context, brief) VALUES (?, ?, ?, ?)")
        .bind(id.as_str())
        .bind(&task.prompt)
        .bind(to_json(&task.context))
        .bind(to_json(&task.brief))
        .execute(&mut *db)
        .await?;
    for (position, file) in (0u32..).zip(&task.files) {
        let file = NewFile {
            id: &FileId::generate(),
            position,
            relative_path: &file.relative_path,
            size: file.size,
            sha256: &file.sha256,
            content: &file.content,
            media: file.media.as_ref(),
            details: &file.details,
        };
        files::insert(db, id, file).await?;
    }
    Ok(())
}

pub async fn question(db: &mut Db, id: &TaskId) -> Result<Question> {
    let row = sqlx::query("SELECT prompt, context, brief, files FROM questions WHERE task = ?")
        .bind(id.as_str())
        .fetch_optional(&mut *db)
        .await?;
    let row = row.ok_or_else(|| files::lost("the question"))?;
    let files = files::list(db, id).await?;
    if files.len() as i64 != row.try_get::<i64, _>("files")? {
        return Err(files::lost("a file"));
    }
    Ok(Question {
        prompt: row.try_get("prompt")?,
        context: from_json(&row, "context")?,
        brief: from_json(&row, "brief")?,
        files,
    })
}

pub async fn insert_answer(db: &mut Db, id: &TaskId, answer: &Answer, via: Via) -> Result<()> {
    sqlx::query("INSERT INTO answers VALUES (?, ?, ?, ?, ?, ?)")
        .bind(id.as_str())
        .bind(via.to_string())
        .bind(answer.metadata.as_ref().map(to_json))
        .bind(&answer.result)
        .bind(answer.findings.as_ref().map(to_json))
        .bind(to_json(&answer.returned_files))
        .execute(db)
        .await?;
    Ok(())
}

pub async fn answer(db: &mut Db, id: &TaskId) -> Result<Option<Answer>> {
    let row = sqlx::query("SELECT * FROM answers WHERE task = ?")
        .bind(id.as_str())
        .fetch_optional(db)
        .await?;
    row.map(|row| Ok(with_details(row.try_get("result")?, &row)))
        .transpose()
}

/// Damage to what came with an answer must not cost the answer.
fn with_details(result: String, row: &SqliteRow) -> Answer {
    let as_text = |_| {
        let detail = lossy(row, "findings").unwrap_or_default();
        Some(vec![Finding {
            title: "The stored findings are damaged".into(),
            detail,
            ..Finding::default()
        }])
    };
    Answer {
        result,
        metadata: metadata(row),
        findings: from_json(row, "findings").unwrap_or_else(as_text),
        returned_files: from_json(row, "returned_files").unwrap_or_default(),
    }
}

/// The files that the turns of a job returned, oldest first.
pub async fn files_returned_by_steps(db: &mut Db, job: &TaskId) -> Result<Vec<ReturnedFile>> {
    let sql = "SELECT returned_files FROM answers JOIN tasks ON id = task \
               WHERE part_of = ? AND part = 'step' ORDER BY seq";
    let rows = sqlx::query(sql).bind(job.as_str()).fetch_all(db).await?;
    let files =
        |row: &SqliteRow| from_json::<Vec<ReturnedFile>>(row, "returned_files").unwrap_or_default();
    Ok(rows.iter().flat_map(files).collect())
}

/// Damaged metadata must not cost the answer, so it is given as the text that it is.
fn metadata(row: &SqliteRow) -> Option<ResultMetadata> {
    from_json(row, "metadata").unwrap_or_else(|_| {
        Some(ResultMetadata {
            other: lossy(row, "metadata").ok().map(Into::into),
            ..ResultMetadata::default()
        })
    })
}

/// Whether its answer or an addendum says the same, but for blank space at the ends.
pub async fn has_text(db: &mut Db, id: &TaskId, text: &str) -> Result<bool> {
    let sql = "SELECT result FROM answers WHERE task = ?1 UNION ALL SELECT result FROM addenda WHERE task = ?1";
    let rows = sqlx::query(sql).bind(id.as_str()).fetch_all(db).await?;
    let is_same = |row| lossy(row, "result").is_ok_and(|kept| kept.trim() == text.trim());
    Ok(rows.iter().any(is_same))
}

/// Whether its answer and addenda hold all the text, findings and stored files of `new`.
pub async fn has_all_of(db: &mut Db, id: &TaskId, new: &Answer) -> Result<bool> {
    if !has_text(db, id, &new.result).await? {
        return Ok(false);
    }
    let mut kept = Vec::from_iter(answer(db, id).await.ok().flatten());
    kept.extend(addenda(db, id).await?.into_iter().map(|it| it.answer));
    let has_finding = |it: &Finding| {
        kept.iter()
            .any(|old| old.findings.iter().flatten().any(|old| old == it))
    };
    let has_file = |it: &ReturnedFile| {
        it.problem.is_some() || kept.iter().any(|old| old.returned_files.contains(it))
    };
    Ok(new.findings.iter().flatten().all(has_finding) && new.returned_files.iter().all(has_file))
}

pub async fn insert_addendum(db: &mut Db, id: &TaskId, addendum: &Addendum) -> Result<()> {
    sqlx::query("INSERT INTO addenda SELECT ?1, coalesce(max(number), 0) + 1, ?2, ?3, ?4, ?5, ?6 FROM addenda WHERE task = ?1")
        .bind(id.as_str())
        .bind(addendum.added_at.0)
        .bind(addendum.answer.metadata.as_ref().map(to_json))
        .bind(&addendum.answer.result)
        .bind(addendum.answer.findings.as_ref().map(to_json))
        .bind(to_json(&addendum.answer.returned_files))
        .execute(db)
        .await?;
    Ok(())
}

pub async fn addenda(db: &mut Db, id: &TaskId) -> Result<Vec<Addendum>> {
    let query = sqlx::query("SELECT * FROM addenda WHERE task = ? ORDER BY number");
    let decode = |row: &SqliteRow| {
        Ok(Addendum {
            added_at: Timestamp(row.try_get("added_at")?),
            answer: with_details(lossy(row, "result")?, row),
        })
    };
    let rows = query.bind(id.as_str()).fetch_all(db).await?;
    rows.iter().map(decode).collect()
}
