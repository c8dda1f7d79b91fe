//! Questions, files and answers, kept apart from the small rows that are read often.

use handoff_protocol::{
    Answer, Attachment, Error, FileId, FileInfo, NewTask, Question, TaskId, Via,
};
use sqlx::{Row, sqlite::SqliteRow};

use super::{Db, Result, from_json, parsed, to_json};

pub async fn insert_question(db: &mut Db, id: &TaskId, task: &NewTask) -> Result<()> {
    sqlx::query("INSERT INTO questions VALUES (?, ?, ?)")
        .bind(id.as_str())
        .bind(&task.prompt)
        .bind(to_json(&task.context))
        .execute(&mut *db)
        .await?;
    for (position, file) in (0u32..).zip(&task.files) {
        sqlx::query("INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?)")
            .bind(FileId::generate().to_string())
            .bind(id.as_str())
            .bind(position)
            .bind(&file.relative_path)
            .bind(file.size.cast_signed())
            .bind(&file.sha256)
            .bind(&file.content)
            .execute(&mut *db)
            .await?;
    }
    Ok(())
}

fn file_info(row: &SqliteRow) -> Result<FileInfo> {
    let relative_path: String = row.try_get("relative_path")?;
    Ok(FileInfo {
        file_id: parsed(row, "id")?,
        display_name: relative_path.rsplit('/').next().unwrap_or_default().into(),
        relative_path,
        size: row.try_get("size")?,
        sha256: row.try_get("sha256")?,
        media_type: "text/plain".into(),
    })
}

pub async fn question(db: &mut Db, id: &TaskId) -> Result<Question> {
    let row = sqlx::query("SELECT prompt, context FROM questions WHERE task = ?")
        .bind(id.as_str())
        .fetch_optional(&mut *db)
        .await?;
    let row = row.ok_or_else(|| Error::task_not_found(id))?;
    let files = sqlx::query(
        "SELECT id, relative_path, size, sha256 FROM files WHERE task = +? ORDER BY position",
    )
    .bind(id.as_str())
    .fetch_all(db)
    .await?;
    Ok(Question {
        prompt: row.try_get("prompt")?,
        context: from_json(&row, "context")?,
        files: files.iter().map(file_info).collect::<Result<_>>()?,
    })
}

pub async fn attachments(db: &mut Db, id: &TaskId) -> Result<Vec<Attachment>> {
    let sql =
        "SELECT relative_path, size, sha256, content FROM files WHERE task = ? ORDER BY position";
    let rows: Vec<_> = sqlx::query_as(sql).bind(id.as_str()).fetch_all(db).await?;
    Ok(rows
        .into_iter()
        .map(|(relative_path, size, sha256, content)| Attachment {
            relative_path,
            size,
            sha256,
            content,
        })
        .collect())
}

pub struct FileBytes {
    pub info: FileInfo,
    pub total: u64,
    /// May begin and end inside a character.
    pub bytes: Vec<u8>,
}

pub async fn file_bytes(
    db: &mut Db,
    task: &TaskId,
    file: &FileId,
    offset: u32,
    length: u32,
) -> Result<Option<FileBytes>> {
    let row = sqlx::query(
        "SELECT id, relative_path, size, sha256, octet_length(content) AS total, \
         substr(CAST(content AS BLOB), ? + 1, ?) AS bytes FROM files WHERE id = ? AND task = ?",
    )
    .bind(offset)
    .bind(length)
    .bind(file.as_str())
    .bind(task.as_str())
    .fetch_optional(db)
    .await?;
    let Some(row) = row else { return Ok(None) };
    let bytes: Option<Vec<u8>> = row.try_get("bytes")?;
    Ok(Some(FileBytes {
        info: file_info(&row)?,
        total: row.try_get("total")?,
        bytes: bytes.unwrap_or_default(),
    }))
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
