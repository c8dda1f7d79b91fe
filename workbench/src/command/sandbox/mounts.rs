//! Makes the mounts within a project, from inside bubblewrap. bubblewrap could make them, but it
//! rereads the whole mount table for each, which takes seconds for a few hundred.

#![allow(unsafe_code)]

use std::{
    collections::BTreeMap,
    env,
    ffi::CString,
    io,
    os::fd::{AsRawFd, FromRawFd, OwnedFd},
    path::{Path, PathBuf},
};

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};

use super::Access;

/// Where the command's substitutes are mounted.
pub const SUBSTITUTES: &str = "/.handoff";
/// Empty folders among the substitutes, for [`pin`].
pub const PIN_FOLDERS: [&str; 2] = ["view", "void"];
const CAPABILITY_VERSION: u32 = 0x2008_0522;

fn checked(result: libc::c_long) -> io::Result<libc::c_long> {
    match result {
        ..0 => Err(io::Error::last_os_error()),
        result => Ok(result),
    }
}

/// Opens a path without following any link, so that another command cannot redirect a mount.
fn open(path: &Path) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let rules = ResolveFlags::NO_SYMLINKS;
    Ok(openat2(CWD, path, flags, Mode::empty(), rules)?)
}

/// Mounts `source` on `target`, or else `target` on itself.
fn bind(source: Option<&Path>, target: &Path, write: bool) -> io::Result<()> {
    let (target, empty) = (open(target)?, c"".as_ptr());
    let from = CString::new(source.map_or(&[][..], |it| it.as_os_str().as_encoded_bytes()))?;
    let whole = (libc::AT_EMPTY_PATH | libc::AT_RECURSIVE) as u32;
    let clone = libc::OPEN_TREE_CLONE | libc::OPEN_TREE_CLOEXEC | whole;
    // SAFETY: the path outlives the call, and the descriptor that it returns has no other owner.
    let tree = unsafe {
        let tree = libc::syscall(
            libc::SYS_open_tree,
            target.as_raw_fd(),
            from.as_ptr(),
            clone,
        );
        OwnedFd::from_raw_fd(checked(tree)? as i32)
    };
    let read_only = libc::MOUNT_ATTR_RDONLY;
    // The fields of `mount_attr`: what to set, what to clear, propagation, and a user namespace.
    let attributes: [u64; 4] = match write {
        true => [0, read_only, 0, 0],
        false => [read_only, 0, 0, 0],
    };
    // SAFETY: the kernel reads the given size from `attributes`, which outlives the call.
    let set = checked(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            tree.as_raw_fd(),
            empty,
            libc::AT_EMPTY_PATH,
            attributes.as_ptr(),
            size_of_val(&attributes),
        )
    });
    // Making a mount writable may fail, because what is read-only outside the sandbox stays
    // read-only.
    if !write {
        set?;
    }
    let by_handles = libc::MOVE_MOUNT_F_EMPTY_PATH | libc::MOVE_MOUNT_T_EMPTY_PATH;
    let (tree, target) = (tree.as_raw_fd(), target.as_raw_fd());
    // SAFETY: both descriptors are open, and the paths are static.
    checked(unsafe { libc::syscall(libc::SYS_move_mount, tree, empty, target, empty, by_handles) })
        .map(drop)
}

/// Keeps folders from being renamed or removed. Linux refuses both for a folder that is a mount
/// point anywhere in the namespace. The mounts go on a second, covered view of the tree, because on
/// the real tree they would make renames between folders fail.
fn pin(folders: &[&PathBuf]) -> io::Result<()> {
    let [view, void] = PIN_FOLDERS.map(|name| Path::new(SUBSTITUTES).join(name));
    bind(Some("/".as_ref()), &view, false)?;
    for folder in folders.iter().rev() {
        let in_view = view.join(folder.strip_prefix("/").unwrap_or(folder));
        bind(Some(&void), &in_view, false).map_err(|error| failure(folder, &error))?;
    }
    bind(Some(&void), &view, false)
}

fn failure(path: &Path, error: &io::Error) -> io::Error {
    let path = path.display();
    io::Error::other(format!("cannot guard {path}: {error}. Run it again."))
}

/// Makes the mounts, then drops every capability. Needs `CAP_SYS_ADMIN` in the sandbox's user
/// namespace.
pub fn apply(rules: &BTreeMap<PathBuf, Access>) -> io::Result<()> {
    let workdir = env::current_dir()?;
    // A new mount namespace is needed, because bubblewrap's belongs to a parent user namespace.
    //
    // SAFETY: the call takes only flags, and this process has one thread.
    checked(unsafe { libc::unshare(libc::CLONE_NEWNS) }.into())?;
    let is_read_only = |folder: &Path| {
        matches!(
            rules.get(folder),
            Some(Access::Project { write: false, .. })
        )
    };
    // A writable folder inside a writable one needs no mount. Its rule only keeps it from being
    // renamed.
    let (pins, mounts): (Vec<_>, Vec<_>) = rules.iter().partition(|(path, access)| {
        matches!(access, Access::Project { write: true, .. })
            && !path.parent().is_some_and(is_read_only)
    });
    if !pins.is_empty() {
        let folders: Vec<&PathBuf> = pins.into_iter().map(|(path, _)| path).collect();
        pin(&folders)?;
    }
    for (path, access) in mounts {
        let mounted = match access {
            Access::Project { write, .. } => bind(None, path, *write),
            Access::Substitute { source } => {
                let source = Path::new(SUBSTITUTES).join(source.file_name().unwrap_or_default());
                match bind(Some(&source), path, false) {
                    // The file, such as a socket or temporary key, has been removed and needs no
                    // hiding.
                    Err(_) if !path.exists() && path.parent().is_some_and(Path::exists) => Ok(()),
                    mounted => mounted,
                }
            }
            _ => Err(io::ErrorKind::Unsupported.into()),
        };
        mounted.map_err(|error| failure(path, &error))?;
    }
    // Enter the working folder again, because the new mounts cover the old one.
    env::set_current_dir(workdir)?;
    let (header, none) = ([CAPABILITY_VERSION, 0], [0_u32; 6]);
    // SAFETY: both arrays have the layout that this version of the call reads.
    checked(unsafe { libc::syscall(libc::SYS_capset, header.as_ptr(), none.as_ptr()) }).map(drop)
}
