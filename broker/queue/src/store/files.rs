//! A task's attachments, stored in pieces so that reading a part costs the same in any size of file.

use std::collections::HashMap;

use handoff_protocol::{Attachment, Error, ErrorCode, FileId, FileInfo, TaskId};
use sqlx::{Row, sqlite::SqliteRow};

use super::{Db, Result, parsed};

/// Readers do not depend on it.
pub const PIECE_BYTES: usize = 64 * 1024;

pub struct NewFile<'a> {
    pub id: &'a FileId,
    pub position: u32,
    pub relative_path: &'a str,
    pub size: u64,
    pub sha256: &'a str,
    pub content: &'a str,
}

/// `false`: its id or its position is taken, and nothing was written.
pub async fn insert(db: &mut Db, task: &TaskId, file: NewFile<'_>) -> Result<bool> {
    let piece_at =
        |start: usize| &file.content[start..file.content.floor_char_boundary(start + PIECE_BYTES)];
    let first = piece_at(0);
    let written =
        sqlx::query("INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING")
            .bind(file.id.as_str())
            .bind(task.as_str())
            .bind(file.position)
            .bind(file.relative_path)
            .bind(file.size.cast_signed())
            .bind(file.sha256)
            .bind(first)
            .bind(file.content.len() as i64)
            .execute(&mut *db)
            .await?;
    if written.rows_affected() == 0 {
        return Ok(false);
    }
    let mut start = first.len();
    while start < file.content.len() {
        let piece = piece_at(start);
        sqlx::query("INSERT INTO file_pieces VALUES (?, ?, ?)")
            .bind(file.id.as_str())
            .bind(start as i64)
            .bind(piece)
            .execute(&mut *db)
            .await?;
        start += piece.len();
    }
    Ok(true)
}

fn info(row: &SqliteRow) -> Result<FileInfo> {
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

pub async fn list(db: &mut Db, task: &TaskId) -> Result<Vec<FileInfo>> {
    let sql = "SELECT id, relative_path, size, sha256 FROM files WHERE task = +? ORDER BY position";
    let rows = sqlx::query(sql).bind(task.as_str()).fetch_all(db).await?;
    rows.iter().map(info).collect()
}

/// A database that was recovered from damage may lack a piece.
fn require_length(found: usize, expected: u64, task: &TaskId) -> Result<()> {
    if found as u64 == expected {
        return Ok(());
    }
    let message = format!(
        "The database has lost part of a file of {task}. Run `handoff cancel {task}` and `handoff rm {task}`, and ask again."
    );
    Err(Error::new(ErrorCode::Internal, message).into())
}

/// Here and in [`part`] the pieces are read first, so that a task removed meanwhile gives no file
/// and not a damaged one.
pub async fn whole(db: &mut Db, task: &TaskId) -> Result<Vec<Attachment>> {
    let sql = "SELECT p.file, p.text FROM files f JOIN file_pieces p ON p.file = f.id \
               WHERE f.task = ? ORDER BY f.position, p.start";
    let pieces = sqlx::query_as::<_, (String, String)>(sql).bind(task.as_str());
    let mut rests = HashMap::<String, String>::new();
    for (file, text) in pieces.fetch_all(&mut *db).await? {
        rests.entry(file).or_default().push_str(&text);
    }
    let sql = "SELECT id, relative_path, size, sha256, content, coalesce(stored_bytes, octet_length(content)) \
               FROM files WHERE task = ? ORDER BY position";
    let files = sqlx::query_as::<_, (String, _, _, _, String, u64)>(sql).bind(task.as_str());
    (files.fetch_all(db).await?.into_iter())
        .map(|(id, relative_path, size, sha256, first, total)| {
            let content = first + &rests.remove(&id).unwrap_or_default();
            require_length(content.len(), total, task)?;
            Ok(Attachment {
                relative_path,
                size,
                sha256,
                content,
            })
        })
        .collect()
}

pub struct FileBytes {
    pub info: FileInfo,
    pub total: u64,
    /// May begin and end inside a character.
    pub bytes: Vec<u8>,
}

pub async fn part(
    db: &mut Db,
    task: &TaskId,
    file: &FileId,
    offset: u32,
    length: u32,
) -> Result<Option<FileBytes>> {
    let pieces: Vec<Vec<u8>> = sqlx::query_scalar(
        "SELECT substr(CAST(text AS BLOB), max(?2 - start, 0) + 1, ?2 + ?3 - max(start, ?2)) \
         FROM file_pieces WHERE file = ?1 AND start < ?2 + ?3 \
         AND start >= coalesce((SELECT max(start) FROM file_pieces WHERE file = ?1 AND start <= ?2), 0) \
         ORDER BY start",
    )
    .bind(file.as_str())
    .bind(offset)
    .bind(length)
    .fetch_all(&mut *db)
    .await?;
    let row = sqlx::query(
        "SELECT id, relative_path, size, sha256, substr(CAST(content AS BLOB), ?2 + 1, ?3) AS bytes, \
         coalesce(stored_bytes, octet_length(content)) AS total \
         FROM files WHERE id = ?1 AND task = ?4",
    )
    .bind(file.as_str())
    .bind(offset)
    .bind(length)
    .bind(task.as_str())
    .fetch_optional(db)
    .await?;
    let Some(row) = row else { return Ok(None) };
    let first: Option<Vec<u8>> = row.try_get("bytes")?;
    let bytes: Vec<_> = first.into_iter().chain(pieces).flatten().collect();
    let total: u64 = row.try_get("total")?;
    let expected = total.saturating_sub(offset.into()).min(length.into());
    require_length(bytes.len(), expected, task)?;
    Ok(Some(FileBytes {
        info: info(&row)?,
        total,
        bytes,
    }))
}
