//! Reads the old database through a private copy. SQLite would leave files beside the original
//! even if it only read, and would hold up the old tool's checkpoints.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, bail, ensure};
use handoff_queue::legacy::{self, OldDatabase};

const SIGNATURE: &[u8] = b"SQLite format 3\0";
/// The log's header changes whenever the log starts over.
const LOG_HEADER_BYTES: u64 = 32;
const ATTEMPTS: usize = 50;

pub async fn read(path: &Path) -> anyhow::Result<OldDatabase> {
    // SQLite keeps its log beside a link's target.
    let path = path.canonicalize()?;
    ensure!(
        path.is_file() && start(&path, SIGNATURE.len() as u64)? == SIGNATURE,
        "it is not an SQLite database; pass chatgpt-mcp's handoff.sqlite, .env, workers file or folder"
    );
    let folder =
        private_folder().context("there is no temporary folder to copy it to; set TMPDIR")?;
    let copy = folder.path().join("old.sqlite");
    copy_consistently(&path, &copy)?;
    Ok(legacy::read_database(&copy).await?)
}

fn private_folder() -> io::Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("handoff-import-").tempdir()
}

/// The log is copied after the main file, so it holds every page that a checkpoint moved meanwhile,
/// unless it has started over. A commit that is half copied fails its checksum and is left out.
fn copy_consistently(from: &Path, to: &Path) -> anyhow::Result<()> {
    for _ in 0..ATTEMPTS {
        let before = generation(from)?;
        for suffix in ["", "-wal", "-journal"] {
            // Not `fs::copy`, which would pass on a read-only mode.
            let mut copy = File::create(beside(to, suffix))?;
            match File::open(beside(from, suffix)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                original => {
                    io::copy(&mut original?, &mut copy)
                        .context("it could not be copied; make room in TMPDIR")?;
                }
            }
        }
        if generation(from)? == before {
            return Ok(());
        }
    }
    bail!("it keeps changing; stop chatgpt-mcp and try again")
}

#[derive(PartialEq)]
enum Generation {
    Log(Vec<u8>),
    NoLog(u64, SystemTime),
}

fn generation(database: &Path) -> io::Result<Generation> {
    match start(&beside(database, "-wal"), LOG_HEADER_BYTES) {
        Ok(header) if !header.is_empty() => Ok(Generation::Log(header)),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => {
            let metadata = fs::metadata(database)?;
            Ok(Generation::NoLog(metadata.len(), metadata.modified()?))
        }
    }
}

fn start(path: &Path, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
