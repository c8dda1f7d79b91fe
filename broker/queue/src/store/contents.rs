//! Questions and answers, kept apart from the small rows that are read often.

use handoff_protocol::{Answer, Error, FileId, NewTask, Question, TaskId, Via};
use sqlx::Row;

use super::{Db, Result, files, files::NewFile, from_json, to_json};

pub async fn insert_question(db: &mut Db, id: &TaskId, task: &NewTask) -> Result<()> {
    sqlx::query("INSERT INTO questions VALUES (?, ?, ?)")
        .bind(id.as_str())
        .bind(&task.prompt)
        .bind(to_json(&task.context))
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
        };
        files::insert(db, id, file).await?;
    }
    Ok(())
}

pub async fn question(db: &mut Db, id: &TaskId) -> Result<Question> {
    let row = sqlx::query("SELECT prompt, context FROM questions WHERE task = ?")
        .bind(id.as_str())
        .fetch_optional(&mut *db)
        .await?;
    let row = row.ok_or_else(|| Error::task_not_found(id))?;
    Ok(Question {
        prompt: row.try_get("prompt")?,
        context: from_json(&row, "context")?,
        files: files::list(db, id).await?,
    })
}

pub async fn insert_answer(db: &mut Db, id: &TaskId, answer: &Answer, via: Via) -> Result<()> {
    sqlx::query("INSERT INTO answers VALUES (?, ?, ?, ?)")
        .bind(id.as_str())
        .bind(via.to_string())
        .bind(answer.metadata.as_ref().map(to_json))
        .bind(&answer.result)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn answer(db: &mut Db, id: &TaskId) -> Result<Option<Answer>> {
    let row = sqlx::query("SELECT result, metadata FROM answers WHERE task = ?")
        .bind(id.as_str())
        .fetch_optional(db)
        .await?;
    row.map(|row| {
        Ok(Answer {
            result: row.try_get("result")?,
            metadata: from_json(&row, "metadata")?,
        })
    })
    .transpose()
}
