//! Reads and replaces a file that belongs to the user.

use std::{
    fs,
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};

use super::Defect;

pub const BYTE_ORDER_MARK: char = '\u{feff}';
const MAX_MIB: u64 = 32;
const MAX_LINKS: usize = 40;

/// `None` when there is no such file.
pub fn read(path: &Path) -> Result<Option<String>, Defect> {
    let unreadable = |error: io::Error| Defect::new(format!("cannot read it ({error})"));
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        metadata => metadata.map_err(unreadable)?,
    };
    if !metadata.is_file() {
        return Err(Defect::new("not a regular file"));
    }
    if metadata.len() > MAX_MIB << 20 {
        return Err(Defect::new(format!("larger than {MAX_MIB} MiB")));
    }
    let text = String::from_utf8(fs::read(path).map_err(unreadable)?).map_err(|error| {
        Defect::after(
            &error.as_bytes()[..error.utf8_error().valid_up_to()],
            "not saved as UTF-8",
        )
    })?;
    Ok(Some(text))
}

/// The file that `path` leads to through any links, whether or not it exists yet.
pub fn target(path: &Path) -> PathBuf {
    follow(path, MAX_LINKS)
}

fn follow(path: &Path, links_left: usize) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| {
        match (path.parent(), path.file_name(), path.read_link()) {
            (Some(parent), _, Ok(link)) if links_left > 0 => {
                follow(&parent.join(link), links_left - 1)
            }
            (Some(parent), Some(name), _) => follow(parent, links_left).join(name),
            _ => path.into(),
        }
    })
}

/// Replaces `target` in one step, with the same mode and owner.
pub fn write(target: &Path, text: &str) -> io::Result<()> {
    let folder = target.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let existing = fs::metadata(target).ok();
    // A rename would replace a read-only file, so this checks first.
    if existing
        .as_ref()
        .is_some_and(|file| file.permissions().readonly())
    {
        return Err(io::Error::new(
            ErrorKind::PermissionDenied,
            "it is read-only",
        ));
    }
    // A new file is readable only by its owner, because the host may later store keys in it.
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    if let Some(existing) = existing {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only root can change a file's owner, and only root edits another user's file.
            let _ = fchown(file.as_file(), Some(existing.uid()), Some(existing.gid()));
        }
        file.as_file().set_permissions(existing.permissions())?;
    }
    file.as_file().sync_all()?;
    file.persist(target)?;
    Ok(())
}
