//! A task's attachments. Equal texts are stored once, as a blob. A blob is in pieces, so that
//! reading a part costs the same in any size of file. Equal images and PDFs are stored once too.

use handoff_protocol::{
    Attachment, Error, ErrorCode, FileDetails, FileId, FileInfo, Media, MediaType, TaskId,
};
use sha2::{Digest, Sha256};
use sqlx::{Row, sqlite::SqliteRow};

use super::{Db, Fault, Result, from_json, parsed, to_json};

/// The size of a stored piece. It can change without a migration, because readers accept any size.
pub const PIECE_BYTES: usize = 64 * 1024;

pub struct NewFile<'a> {
    pub id: &'a FileId,
    pub position: u32,
    pub relative_path: &'a str,
    pub size: u64,
    pub sha256: &'a str,
    pub content: &'a str,
    pub media: Option<&'a Media>,
    pub details: &'a FileDetails,
}

/// `false`: its id or its position is taken, and nothing was written.
pub async fn insert(db: &mut Db, task: &TaskId, file: NewFile<'_>) -> Result<bool> {
    let sql = "SELECT EXISTS (SELECT 1 FROM files WHERE id = ? OR (task = ? AND position = ?))";
    let taken = sqlx::query_scalar(sql)
        .bind(file.id.as_str())
        .bind(task.as_str())
        .bind(file.position);
    if taken.fetch_one(&mut *db).await? {
        return Ok(false);
    }
    let blob = match find_blob(db, &file).await? {
        Some(blob) => blob,
        None => insert_blob(db, file.content).await?,
    };
    let (media_type, digest) = match file.media {
        Some(media) => (media.media_type, Some(insert_media(db, media).await?)),
        None => (MediaType::Text, None),
    };
    sqlx::query("INSERT INTO files (id, task, position, relative_path, size, sha256, stored_bytes, blob, media_type, media, details) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")
        .bind(file.id.as_str())
        .bind(task.as_str())
        .bind(file.position)
        .bind(file.relative_path)
        .bind(file.size.cast_signed())
        .bind(file.sha256)
        .bind(file.content.len() as i64)
        .bind(blob)
        .bind(media_type.to_string())
        .bind(digest)
        .bind(to_json(file.details))
        .execute(&mut *db)
        .await?;
    let count = sqlx::query("UPDATE questions SET files = files + 1 WHERE task = ?");
    count.bind(task.as_str()).execute(db).await?;
    Ok(true)
}

/// The hash is the caller's word, and of the file before masking, so the texts are compared. That
/// also keeps a new task from sharing a damaged blob.
async fn find_blob(db: &mut Db, file: &NewFile<'_>) -> Result<Option<i64>> {
    let sql = "SELECT DISTINCT blob FROM files WHERE sha256 = ? AND stored_bytes = ? ORDER BY blob DESC LIMIT 4";
    let candidates = sqlx::query_scalar(sql)
        .bind(file.sha256)
        .bind(file.content.len() as i64);
    for blob in candidates.fetch_all(&mut *db).await? {
        if blob_text(db, blob)
            .await
            .is_ok_and(|text| text == file.content)
        {
            return Ok(Some(blob));
        }
    }
    Ok(None)
}

async fn insert_blob(db: &mut Db, text: &str) -> Result<i64> {
    let sql = "SELECT max(coalesce((SELECT max(blob) FROM files), 0), coalesce((SELECT max(blob) FROM file_pieces), 0)) + 1";
    let blob: i64 = sqlx::query_scalar(sql).fetch_one(&mut *db).await?;
    let mut start = 0;
    while start < text.len() {
        let end = text.floor_char_boundary(start + PIECE_BYTES);
        sqlx::query("INSERT INTO file_pieces VALUES (?, ?, ?)")
            .bind(blob)
            .bind(start as i64)
            .bind(&text[start..end])
            .execute(&mut *db)
            .await?;
        start = end;
    }
    Ok(blob)
}

async fn blob_text(db: &mut Db, blob: i64) -> Result<String> {
    let sql = "SELECT text FROM file_pieces WHERE blob = ? ORDER BY start";
    let pieces = sqlx::query_scalar::<_, String>(sql).bind(blob);
    Ok(pieces.fetch_all(db).await?.concat())
}

/// Returns its digest. A damaged copy is mended, so that the new task does not share the damage.
async fn insert_media(db: &mut Db, media: &Media) -> Result<Vec<u8>> {
    let digest = Sha256::digest(&media.data).to_vec();
    let sql =
        "INSERT INTO media VALUES (?1, ?2) ON CONFLICT DO UPDATE SET data = ?2 WHERE data != ?2";
    let insert = sqlx::query(sql).bind(&digest).bind(&*media.data);
    insert.execute(db).await?;
    Ok(digest)
}

/// The image or PDF itself. `None`: the task has no such file, or it is only text.
pub async fn media(db: &mut Db, task: &TaskId, file: &FileId) -> Result<Option<Media>> {
    let sql = "SELECT media_type, media, data FROM files LEFT JOIN media ON digest = files.media \
               WHERE id = ? AND task = ? AND files.media IS NOT NULL";
    let query = sqlx::query(sql).bind(file.as_str()).bind(task.as_str());
    let Some(row) = query.fetch_optional(db).await? else {
        return Ok(None);
    };
    let digest: &[u8] = row.try_get("media")?;
    let data: Option<&[u8]> = row.try_get("data")?;
    let data = data.filter(|data| Sha256::digest(data)[..] == *digest);
    Ok(Some(Media {
        media_type: parsed(&row, "media_type")?,
        data: data.ok_or_else(lost_piece)?.into(),
    }))
}

fn info(row: &SqliteRow) -> Result<FileInfo> {
    let relative_path: String = row.try_get("relative_path")?;
    Ok(FileInfo {
        file_id: parsed(row, "id")?,
        display_name: relative_path.rsplit('/').next().unwrap_or_default().into(),
        relative_path,
        size: row.try_get("size")?,
        sha256: row.try_get("sha256")?,
        media_type: parsed(row, "media_type")?,
        details: from_json(row, "details")?,
    })
}

pub async fn list(db: &mut Db, task: &TaskId) -> Result<Vec<FileInfo>> {
    let sql = "SELECT id, relative_path, size, sha256, media_type, details FROM files WHERE task = ? ORDER BY position";
    let rows = sqlx::query(sql).bind(task.as_str()).fetch_all(db).await?;
    rows.iter().map(info).collect()
}

/// A database that was recovered from damage may lack a row.
pub(super) fn lost(what: &str) -> Fault {
    Error::new(
        ErrorCode::Internal,
        format!("The database has lost {what}."),
    )
    .into()
}

fn lost_piece() -> Fault {
    lost("part of a file")
}

/// Looks at the pieces' lengths alone, which SQLite knows without reading them.
pub async fn check_lengths(db: &mut Db, task: &TaskId) -> Result<()> {
    let sql = "SELECT EXISTS (SELECT 1 FROM files f WHERE task = ? \
               AND (stored_bytes IS NOT (SELECT coalesce(sum(octet_length(text)), 0) FROM file_pieces WHERE blob = f.blob) \
               OR f.media IS NOT (SELECT digest FROM media WHERE digest = f.media)))";
    match sqlx::query_scalar(sql)
        .bind(task.as_str())
        .fetch_one(db)
        .await?
    {
        true => Err(lost_piece()),
        false => Ok(()),
    }
}

pub async fn whole(db: &mut Db, task: &TaskId) -> Result<Vec<Attachment>> {
    let query = sqlx::query("SELECT * FROM files WHERE task = ? ORDER BY position");
    let mut attachments = Vec::new();
    for row in query.bind(task.as_str()).fetch_all(&mut *db).await? {
        let content = blob_text(db, row.try_get("blob")?).await?;
        if content.len() as u64 != row.try_get::<u64, _>("stored_bytes")? {
            return Err(lost_piece());
        }
        let info = info(&row)?;
        attachments.push(Attachment {
            media: media(db, task, &info.file_id).await?,
            relative_path: info.relative_path,
            size: info.size,
            sha256: info.sha256,
            content,
            details: info.details,
        });
    }
    Ok(attachments)
}

pub struct FileBytes {
    pub info: FileInfo,
    /// Its index in [`list`]. An imported task may have gaps in the stored positions.
    pub position: usize,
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
    let query = sqlx::query(
        "SELECT *, (SELECT count(*) FROM files WHERE task = f.task AND position < f.position) AS earlier \
         FROM files f WHERE id = ? AND task = ?",
    );
    let query = query.bind(file.as_str()).bind(task.as_str());
    let Some(row) = query.fetch_optional(&mut *db).await? else {
        return Ok(None);
    };
    let total: u64 = row.try_get("stored_bytes")?;
    let (start, end) = (
        u64::from(offset),
        total.min(u64::from(offset) + u64::from(length)),
    );
    let pieces = sqlx::query_as::<_, (u64, String)>(
        "SELECT start, text FROM file_pieces WHERE blob = ?1 AND start < ?3 \
         AND start >= coalesce((SELECT max(start) FROM file_pieces WHERE blob = ?1 AND start <= ?2), 0) \
         ORDER BY start",
    );
    let pieces = pieces
        .bind(row.try_get::<i64, _>("blob")?)
        .bind(offset)
        .bind(end.cast_signed());
    let mut bytes = Vec::new();
    for (piece_start, piece) in pieces.fetch_all(db).await? {
        let index = |at: u64| at.saturating_sub(piece_start).min(piece.len() as u64) as usize;
        bytes.extend_from_slice(&piece.as_bytes()[index(start.min(end))..index(end)]);
    }
    if bytes.len() as u64 != end.saturating_sub(start) {
        return Err(lost_piece());
    }
    Ok(Some(FileBytes {
        info: info(&row)?,
        position: row.try_get::<u32, _>("earlier")? as usize,
        total,
        bytes,
    }))
}
