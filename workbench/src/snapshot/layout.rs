//! How a folder is stored as a git tree.
//!
//! `files/` holds the files and links, as git would store them. Git keeps neither empty folders nor
//! full modes, so `modes/` has a short blob for every path. There `a/b` is stored as `da/fb`, so
//! that a folder can have both a blob and children.

use std::{
    fmt,
    path::{Path, PathBuf},
};

/// A path relative to the folder, with `/` between its parts. It need not be UTF-8.
pub type Name = Vec<u8>;

const FILES: &[u8] = b"files/";
const MODES: &[u8] = b"modes/";

pub const GIT_FILE: u32 = 0o100_644;
pub const GIT_PROGRAM: u32 = 0o100_755;
pub const GIT_LINK: u32 = 0o120_000;

/// An entry in `files/`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Blob {
    pub id: String,
    pub git_mode: u32,
}

impl Blob {
    pub fn is_link(&self) -> bool {
        self.git_mode == GIT_LINK
    }
}

/// An entry in `modes/`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    File(u32),
    Link,
    Folder(u32),
    /// A large ignored folder.
    LeftOut,
    /// A file that is too large or unreadable. The number changes when the file does.
    Unsaved(u64),
}

impl Mode {
    pub fn git_mode(self) -> Option<u32> {
        match self {
            Self::File(mode) if mode & 0o100 != 0 => Some(GIT_PROGRAM),
            Self::File(_) => Some(GIT_FILE),
            Self::Link => Some(GIT_LINK),
            _ => None,
        }
    }

    pub fn has_no_copy(self) -> bool {
        matches!(self, Self::LeftOut | Self::Unsaved(_))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (kind, number) = text.split_once(' ').unwrap_or((text, ""));
        Some(match kind {
            "file" => Self::File(u32::from_str_radix(number, 8).ok()?),
            "link" => Self::Link,
            "folder" => Self::Folder(u32::from_str_radix(number, 8).ok()?),
            "left-out" => Self::LeftOut,
            "unsaved" => Self::Unsaved(number.parse().ok()?),
            _ => return None,
        })
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(mode) => write!(formatter, "file {mode:o}"),
            Self::Link => write!(formatter, "link"),
            Self::Folder(mode) => write!(formatter, "folder {mode:o}"),
            Self::LeftOut => write!(formatter, "left-out"),
            Self::Unsaved(stamp) => write!(formatter, "unsaved {stamp}"),
        }
    }
}

pub fn content_path(name: &[u8]) -> Vec<u8> {
    [FILES, name].concat()
}

pub fn mode_path(name: &[u8]) -> Vec<u8> {
    let mut path = MODES.to_vec();
    let mut parts = name.split(|byte| *byte == b'/').peekable();
    while let Some(part) = parts.next() {
        match parts.peek() {
            Some(_) => path.extend([b"d", part, b"/"].concat()),
            None => path.extend([b"f", part].concat()),
        }
    }
    path
}

/// What a path in a snapshot's tree stands for.
pub enum Key {
    Content(Name),
    Mode(Name),
}

impl Key {
    pub fn of(path: &[u8]) -> Option<Self> {
        if let Some(name) = path.strip_prefix(FILES) {
            return Some(Self::Content(name.into()));
        }
        let parts = path.strip_prefix(MODES)?.split(|byte| *byte == b'/');
        let parts: Option<Vec<_>> = parts.map(|part| part.get(1..)).collect();
        Some(Self::Mode(parts?.join(&b'/')))
    }
}

/// Whether `name` lies in `folder`, at any depth.
pub fn is_below(name: &[u8], folder: &[u8]) -> bool {
    (name.strip_prefix(folder)).is_some_and(|rest| rest.starts_with(b"/"))
}

/// The folders that hold `name`, outermost first.
pub fn parents(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    let slashes = (0..name.len()).filter(|at| name[*at] == b'/');
    slashes.map(|at| &name[..at])
}

/// The names inside `folder`, as a range of a sorted map. `0` is the byte after `/`.
pub fn below(folder: &[u8]) -> std::ops::Range<Name> {
    [folder, b"/"].concat()..[folder, b"0"].concat()
}

pub fn shown(name: &[u8]) -> String {
    String::from_utf8_lossy(name).into()
}

#[cfg(unix)]
pub fn to_path(name: &[u8]) -> PathBuf {
    <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(name).into()
}

#[cfg(not(unix))]
pub fn to_path(name: &[u8]) -> PathBuf {
    shown(name).split('/').collect()
}

pub fn to_name(relative: &Path) -> Name {
    let parts: Vec<_> = relative
        .iter()
        .map(|part| part.as_encoded_bytes())
        .collect();
    parts.join(&b'/')
}
