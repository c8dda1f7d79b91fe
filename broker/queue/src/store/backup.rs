//! The copy of a database that is made before a migration.

use std::{cmp::Reverse, fs, io, path::Path};

use handoff_protocol::TaskId;
use sqlx::Connection;

use super::{
    Db,
    fault::Trouble,
    open::{create_private, reading},
};

/// How many older backups of each database are kept besides the newest.
const OLDER_COPIES: usize = 1;

/// Copies `broker.sqlite` of format 4 to `broker-4.sqlite` in `folder`. A name with a date would
/// trust the clock, and let a start that keeps failing fill the disk.
pub async fn make(db: &mut Db, path: &Path, folder: &Path, format: usize) -> Result<(), Trouble> {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let copy = |format: usize| folder.join(format!("{stem}-{format}.sqlite"));
    let draft = folder.join(format!("{stem}.partial"));
    create_folder(folder)?;
    // A crash may have left a draft.
    let _ = fs::remove_file(&draft);
    let written = write(db, &draft).await;
    if let Err(trouble) = written.and_then(|()| Ok(fs::rename(&draft, copy(format))?)) {
        let _ = fs::remove_file(&draft);
        return Err(trouble);
    }
    #[cfg(unix)]
    for folder in folder.ancestors().take(2) {
        fs::File::open(folder)?.sync_all()?;
    }
    tracing::info!(database = %stem, format, "backup made");

    let format_of = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let number = name.strip_prefix(&*stem)?.strip_prefix('-')?;
        number.strip_suffix(".sqlite")?.parse::<usize>().ok()
    };
    let others = fs::read_dir(folder)?.flatten().filter_map(format_of);
    let mut others: Vec<_> = others.filter(|other| *other != format).collect();
    others.sort_by_key(|other| Reverse(*other));
    for old in others.into_iter().skip(OLDER_COPIES) {
        // The next backup tries again.
        let _ = fs::remove_file(copy(old));
    }
    Ok(())
}

/// Writes the backup with `VACUUM INTO`, which includes what is still in the write-ahead log.
async fn write(db: &mut Db, draft: &Path) -> Result<(), Trouble> {
    create_private(draft)?;
    let vacuum = sqlx::query("VACUUM INTO CAST(? AS TEXT)");
    let name = draft.as_os_str().as_encoded_bytes();
    vacuum.bind(name).execute(db).await?;
    Ok(fs::File::options().write(true).open(draft)?.sync_all()?)
}

fn create_folder(folder: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// The paths of the copies in `folder` that hold the task, or that cannot be read to find out.
pub async fn holding(folder: &Path, task: &TaskId) -> Vec<String> {
    let mut paths = Vec::new();
    let entries: Vec<_> = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .collect();
    for path in entries.iter().map(fs::DirEntry::path) {
        if holds(&path, task).await.unwrap_or(true) {
            paths.push(path.display().to_string());
        }
    }
    paths.sort();
    paths
}

/// Both databases have a table `tasks`, in every format.
async fn holds(copy: &Path, task: &TaskId) -> sqlx::Result<bool> {
    let mut db = Db::connect_with(&reading(copy).immutable(true)).await?;
    let query = sqlx::query_scalar("SELECT EXISTS (SELECT 1 FROM tasks WHERE id = ?)");
    let found = query.bind(task.as_str()).fetch_one(&mut db).await;
    db.close().await?;
    found
}
