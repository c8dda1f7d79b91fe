//! File access that starts from a handle on a root and follows no link. If a link is swapped in
//! after a path was checked, the call fails instead of reaching another file.

use std::{
    ffi::OsStr,
    fs::File,
    io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, OpenOptions};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    root: PathBuf,
    relative: PathBuf,
}

impl Place {
    pub fn at(root: impl Into<PathBuf>) -> Self {
        Self {
            root: root.into(),
            relative: PathBuf::new(),
        }
    }

    pub fn join(&self, more: impl AsRef<Path>) -> Self {
        Self {
            root: self.root.clone(),
            relative: self.relative.iter().chain(more.as_ref()).collect(),
        }
    }

    pub fn path(&self) -> PathBuf {
        let mut path = self.root.clone();
        path.extend(&self.relative);
        path
    }

    pub fn name(&self) -> &OsStr {
        self.relative.file_name().unwrap_or(".".as_ref())
    }

    /// The parent folder, or `None` for the root.
    pub fn parent(&self) -> Option<Self> {
        Some(Self::at(&self.root).join(self.relative.parent()?))
    }

    pub fn open_root(&self) -> io::Result<Dir> {
        if self.root.is_symlink() {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        Dir::open_ambient_dir(&self.root, cap_std::ambient_authority())
    }

    pub fn open_folder(&self) -> io::Result<Dir> {
        descend(self.open_root()?, &self.relative)
    }

    /// Opens the folder, and first creates it and its parents if need be.
    pub fn make_folder(&self) -> io::Result<Dir> {
        match (self.open_folder(), self.parent()) {
            (Err(error), Some(parent)) if error.kind() == io::ErrorKind::NotFound => {
                let parent = parent.make_folder()?;
                parent.create_dir(self.name())?;
                flush(&parent);
                self.open_folder()
            }
            (opened, _) => opened,
        }
    }

    pub fn open_parent(&self) -> io::Result<Dir> {
        self.parent().as_ref().unwrap_or(self).open_folder()
    }

    pub fn open_file(&self) -> io::Result<File> {
        regular(open_in(&self.open_parent()?, self.name())?)
    }
}

fn descend(folder: Dir, relative: &Path) -> io::Result<Dir> {
    relative
        .iter()
        .try_fold(folder, |folder, name| folder.open_dir_nofollow(name))
}

/// Opens without blocking, because opening a named pipe would otherwise wait for a writer.
fn open_in(folder: &Dir, name: &OsStr) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).follow(FollowSymlinks::No).nonblock(true);
    Ok(folder.open_with(name, &options)?.into_std())
}

fn regular(file: File) -> io::Result<File> {
    match file.metadata()?.is_file() {
        true => Ok(file),
        false => Err(io::ErrorKind::InvalidInput.into()),
    }
}

/// Like [`Place::open_file`], but faster for many files: one system call where `openat2` exists.
/// The caller must check that the result is a regular file.
pub fn open_beneath(folder: &Dir, relative: &Path) -> io::Result<File> {
    #[cfg(target_os = "linux")]
    {
        use rustix::{
            fs::{Mode, OFlags, ResolveFlags, openat2},
            io::Errno,
        };
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let rules = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
        match openat2(folder, relative, flags, Mode::empty(), rules) {
            Err(Errno::NOSYS | Errno::PERM | Errno::AGAIN) => {}
            opened => return Ok(opened?.into()),
        }
    }
    let parent = descend(folder.try_clone()?, relative.parent().unwrap_or(relative))?;
    open_in(&parent, relative.file_name().unwrap_or_default())
}

/// Makes the folder's entries durable, where the system lets a folder be flushed.
pub fn flush(folder: &Dir) {
    let _ = folder.open(".").and_then(|folder| folder.sync_all());
}

pub fn link(folder: &Dir, target: &Path, name: &str) -> io::Result<()> {
    #[cfg(unix)]
    return folder.symlink_contents(target, name);
    #[cfg(not(unix))]
    folder.symlink_file(target, name)
}

/// Gives a new file its mode, and the owner of the `old` one that it replaces.
#[cfg(unix)]
pub fn inherit(file: &File, mode: u32, old: Option<cap_std::fs::Metadata>) -> io::Result<()> {
    use std::os::unix::fs::{PermissionsExt, fchown};

    use cap_std::fs::MetadataExt;
    if let Some(old) = old {
        // Only privileged users may change a file's owner.
        let _ = fchown(file, Some(old.uid()), Some(old.gid()));
    }
    file.set_permissions(std::fs::Permissions::from_mode(mode))
}

#[cfg(not(unix))]
pub fn inherit(_: &File, _: u32, _: Option<cap_std::fs::Metadata>) -> io::Result<()> {
    Ok(())
}

#[cfg(unix)]
pub fn permissions(metadata: &cap_std::fs::Metadata) -> u32 {
    cap_std::fs::MetadataExt::mode(metadata) & 0o7777
}

#[cfg(not(unix))]
pub fn permissions(metadata: &cap_std::fs::Metadata) -> u32 {
    if metadata.is_dir() { 0o755 } else { 0o644 }
}

/// When an entry was last written to, renamed or given other permissions. Unlike the modification
/// time, no program can set it back.
#[cfg(unix)]
pub fn changed_at(metadata: &cap_std::fs::Metadata) -> Option<SystemTime> {
    use cap_std::fs::MetadataExt;
    let (seconds, nanos) = (metadata.ctime(), metadata.ctime_nsec());
    let since_epoch = std::time::Duration::new(seconds.try_into().ok()?, nanos.try_into().ok()?);
    SystemTime::UNIX_EPOCH.checked_add(since_epoch)
}

#[cfg(not(unix))]
pub fn changed_at(metadata: &cap_std::fs::Metadata) -> Option<SystemTime> {
    metadata.modified().ok().map(|time| time.into_std())
}

pub fn size_in_words(bytes: u64) -> String {
    match bytes {
        ..1024 => format!("{bytes} B"),
        1024..0x10_0000 => format!("{:.1} KiB", bytes as f64 / 1024.0),
        0x10_0000..0x4000_0000 => format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20)),
        _ => format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30)),
    }
}

#[cfg_attr(not(unix), allow(unused_variables))]
pub fn free_bytes(folder: &Path) -> u64 {
    #[cfg(unix)]
    if let Ok(disk) = rustix::fs::statvfs(folder)
        && disk.f_blocks > 0
    {
        return disk.f_bavail.saturating_mul(disk.f_frsize);
    }
    u64::MAX
}

/// Finds a program on `PATH` that is safe to run outside the sandbox. It skips programs in a root,
/// and links into or out of one, because a model could have written them.
pub fn trusted_program(name: &str, roots: &[PathBuf]) -> Option<PathBuf> {
    let is_outside = |path: &Path| {
        (path.canonicalize()).is_ok_and(|real| !roots.iter().any(|root| real.starts_with(root)))
    };
    (which::which_all(name).ok()?).find(|path| {
        path.is_absolute() && is_outside(path) && path.parent().is_some_and(is_outside)
    })
}
