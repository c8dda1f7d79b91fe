//! Walks a folder that a command may be changing. It opens each folder from its parent's handle, so
//! it is safe from swapped-in links and from very long paths.

use std::{
    ffi::OsStr,
    io::{self, ErrorKind},
    path::Path,
};

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, FileType, Metadata};
use handoff_secrets::secret_files::folded;

use crate::policy::PACKAGE_FOLDERS;

/// The deepest level to enter. Each level holds a file descriptor.
const MAX_DEPTH: usize = 100;

pub struct Entry<'a> {
    pub parent: &'a Dir,
    pub path: &'a Path,
    pub folded: &'a str,
    pub kind: FileType,
    /// Whether the entry is below a package folder such as `node_modules`.
    pub in_package: bool,
    depth: usize,
}

pub trait Visitor {
    /// Visits an entry. For a folder, returns whether to enter it.
    fn visit(&mut self, entry: &Entry) -> bool;

    /// Whether to grant access temporarily to a folder that cannot be listed.
    fn unlocks(&self, _folder: &Entry) -> bool {
        false
    }

    fn unlisted(&mut self, _folder: &Entry, _error: &io::Error) {}
}

impl<F: FnMut(&Entry) -> bool> Visitor for F {
    fn visit(&mut self, entry: &Entry) -> bool {
        self(entry)
    }
}

impl Entry<'_> {
    pub fn name(&self) -> &OsStr {
        self.path.file_name().unwrap_or_default()
    }

    pub fn folded_name(&self) -> &str {
        self.folded.rsplit('/').next().unwrap_or_default()
    }

    pub fn folded_parent(&self) -> &str {
        self.folded.rsplit_once('/').unwrap_or_default().0
    }

    pub fn metadata(&self) -> io::Result<Metadata> {
        self.parent.symlink_metadata(self.name())
    }
}

/// Gives a folder's owner read, write and execute permission.
#[cfg_attr(not(unix), allow(unused_variables))]
pub fn unlock(parent: &Dir, name: &OsStr) -> io::Result<()> {
    #[cfg(unix)]
    {
        use cap_std::fs::{Permissions, PermissionsExt};
        let found = parent.symlink_metadata(name)?;
        if found.is_dir() {
            let mode = Permissions::from_mode(found.permissions().mode() | 0o700);
            parent.set_permissions(name, mode)?;
        }
    }
    Ok(())
}

/// Walks `top`, whose path is `path`. Returns `false` if a folder disappeared during the walk,
/// which may then have missed it in its new place.
pub fn walk(top: &Dir, path: &Path, visitor: &mut impl Visitor) -> io::Result<bool> {
    let top = Entry {
        parent: top,
        path,
        folded: &folded(path),
        kind: FileType::dir(),
        in_package: false,
        depth: 0,
    };
    list(top.parent, &top, visitor)
}

fn list(folder: &Dir, own: &Entry, visitor: &mut impl Visitor) -> io::Result<bool> {
    let children = folder.entries()?.map(|child| {
        let child = child?;
        let kind = match child.file_type()? {
            // Some file systems do not report an entry's type in the listing.
            kind if kind == FileType::unknown() => {
                (child.metadata()).map_or(kind, |found| found.file_type())
            }
            kind => kind,
        };
        Ok((child.file_name(), kind))
    });
    let children: Vec<_> = children.collect::<io::Result<_>>()?;
    let in_package =
        own.in_package || own.depth > 0 && PACKAGE_FOLDERS.contains(&own.folded_name());
    let mut is_whole = true;
    for (name, kind) in children {
        let entry = Entry {
            parent: folder,
            path: &own.path.join(&name),
            folded: &[own.folded, &folded(name.as_ref())].join("/"),
            kind,
            in_package,
            depth: own.depth + 1,
        };
        if !visitor.visit(&entry) || !kind.is_dir() {
            continue;
        }
        match enter(&entry, visitor) {
            Ok(was_whole) => is_whole &= was_whole,
            Err(error)
                if [ErrorKind::NotFound, ErrorKind::NotADirectory].contains(&error.kind()) =>
            {
                is_whole = false;
            }
            Err(error) => visitor.unlisted(&entry, &error),
        }
    }
    Ok(is_whole)
}

fn enter(entry: &Entry, visitor: &mut impl Visitor) -> io::Result<bool> {
    if entry.depth > MAX_DEPTH {
        return Err(ErrorKind::InvalidFilename.into());
    }
    let (parent, name) = (entry.parent, entry.name());
    match (parent.open_dir_nofollow(name)).and_then(|folder| list(&folder, entry, visitor)) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied && visitor.unlocks(entry) => {
            let before = entry.metadata()?.permissions();
            unlock(parent, name)?;
            let listed =
                (parent.open_dir_nofollow(name)).and_then(|folder| list(&folder, entry, visitor));
            let _ = parent.set_permissions(name, before);
            listed
        }
        listed => listed,
    }
}
