//! The bytes of the files that came with answers.

use handoff_protocol::TaskId;
use sha2::{Digest, Sha256};

use super::{Db, Result, files};

pub fn digest(data: &[u8]) -> String {
    hex::encode(Sha256::digest(data))
}

pub async fn insert(db: &mut Db, id: &TaskId, sha256: &str, data: &[u8]) -> Result<()> {
    let query = sqlx::query("INSERT OR IGNORE INTO returned_files VALUES (?, ?, ?)");
    let query = query.bind(id.as_str()).bind(sha256).bind(data);
    Ok(query.execute(db).await.map(drop)?)
}

/// A job's files are stored with the turns that returned them.
pub async fn find(db: &mut Db, id: &TaskId, sha256: &str) -> Result<Option<Vec<u8>>> {
    let sql = "SELECT data FROM returned_files WHERE sha256 = ?2 \
               AND task IN (SELECT ?1 UNION ALL SELECT id FROM tasks WHERE part_of = ?1)";
    let query = sqlx::query_scalar::<_, Vec<u8>>(sql).bind(id.as_str());
    match query.bind(sha256).fetch_optional(db).await? {
        Some(data) if digest(&data) != sha256 => Err(files::lost("part of a returned file")),
        found => Ok(found),
    }
}
