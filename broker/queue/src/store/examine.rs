//! Checks a database for `handoff doctor`. It changes nothing, and needs no daemon.
//!
//! Only SQLite may open the file: in the daemon, closing any other handle on it would drop the
//! locks of every connection.

use std::{io::Write, path::Path};

use sqlx::Connection;

use super::{
    Db,
    fault::{Trouble, is_unfinished},
    open::{check_size, reading},
};

/// About what one small transaction adds to the log.
const PROBE_BYTES: usize = 64 * 1024;

/// Checks that the database's disk takes a write and that its schema can be read. Gives its size,
/// if it exists yet.
pub async fn quick_check(path: &Path) -> Result<Option<u64>, Trouble> {
    let Some(folder) = path.parent().filter(|folder| folder.exists()) else {
        return Ok(None);
    };
    let mut probe = tempfile::tempfile_in(folder)?;
    probe.write_all(&[1; PROBE_BYTES])?;
    probe.sync_all()?;
    drop(probe);
    match check_size(path)? {
        0 => Ok(None),
        bytes => match ask(path, "SELECT CAST(count(*) AS TEXT) FROM sqlite_schema").await {
            Ok(_) => Ok(Some(bytes)),
            Err(error) if is_unfinished(&error) => Ok(None),
            Err(error) => Err(error.into()),
        },
    }
}

/// Reads every page and checks every index, so it takes time in step with the size.
pub async fn read_through(path: &Path) -> Result<(), Trouble> {
    match ask(path, "PRAGMA integrity_check(1)").await?.as_str() {
        "ok" => Ok(()),
        // Its first line may only name the database.
        finding => Err(Trouble::Damaged(
            finding.lines().last().unwrap_or_default().into(),
        )),
    }
}

async fn ask(path: &Path, sql: &'static str) -> sqlx::Result<String> {
    let mut db = Db::connect_with(&reading(path)).await?;
    let answer = sqlx::query_scalar(sql).fetch_one(&mut db).await;
    db.close().await?;
    answer
}
