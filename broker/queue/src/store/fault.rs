//! What a database's failure means to the user.

use std::{io, path::Path};

use handoff_protocol::{Error, ErrorCode};

/// SQLite's primary result codes.
mod code {
    pub const PERM: i32 = 3;
    pub const BUSY: i32 = 5;
    pub const READONLY: i32 = 8;
    pub const IOERR: i32 = 10;
    pub const CORRUPT: i32 = 11;
    pub const FULL: i32 = 13;
    pub const CANTOPEN: i32 = 14;
    pub const NOTADB: i32 = 26;
}

/// An [`Error`] that `?` also makes from a database's.
#[derive(Debug)]
pub struct Fault(pub Error);

/// Why a database cannot be used. The strings are the system's own error messages.
#[derive(Debug, PartialEq, Eq)]
pub enum Trouble {
    Full(String),
    Unwritable(String),
    Locked,
    Damaged(String),
    Foreign,
    Newer,
    /// The migration with this number is not the one that made the database.
    OtherBuild(i64),
    Other(String),
}

fn extended_code(error: &sqlx::Error) -> Option<i32> {
    error.as_database_error()?.code()?.parse().ok()
}

/// The first start was cut short before the file had a log, and only a writer can clean up.
pub(super) fn is_unfinished(error: &sqlx::Error) -> bool {
    const READONLY_ROLLBACK: i32 = 776;
    extended_code(error) == Some(READONLY_ROLLBACK)
}

impl From<sqlx::Error> for Trouble {
    fn from(error: sqlx::Error) -> Self {
        let words = (error.as_database_error())
            .map_or_else(|| error.to_string(), |error| error.message().into());
        match extended_code(&error).map(|code| code & 0xff) {
            // Only some of the writes that a full disk refuses are reported as such.
            Some(code::FULL | code::IOERR) => Self::Full(words),
            Some(code::PERM | code::READONLY | code::CANTOPEN) => Self::Unwritable(words),
            Some(code::BUSY) => Self::Locked,
            Some(code::CORRUPT) => Self::Damaged(words),
            Some(code::NOTADB) => Self::not_sqlite(),
            _ if matches!(error, sqlx::Error::ColumnDecode { .. }) => Self::Damaged(words),
            _ => Self::Other(words),
        }
    }
}

impl From<io::Error> for Trouble {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::*;
        match error.kind() {
            StorageFull | QuotaExceeded | FileTooLarge => Self::Full(error.to_string()),
            ReadOnlyFilesystem | PermissionDenied => Self::Unwritable(error.to_string()),
            _ => Self::Other(error.to_string()),
        }
    }
}

impl Trouble {
    pub(super) fn not_sqlite() -> Self {
        Self::Damaged("it is not a SQLite file".into())
    }

    /// A sentence about `database`.
    pub fn cause(&self, database: impl std::fmt::Display) -> String {
        match self {
            Self::Full(words) => {
                format!("{database} cannot be written, as its disk is full or failing ({words}).")
            }
            Self::Unwritable(words) => format!("{database} cannot be written ({words})."),
            Self::Locked => format!("{database} is locked by another program."),
            Self::Damaged(words) => format!("{database} is damaged ({words})."),
            Self::Foreign => format!("{database} is another program's, and is left as it is."),
            Self::Newer => {
                format!("{database} was written by a newer Handoff, and is left as it is.")
            }
            Self::OtherBuild(number) => format!(
                "{database} was written by a build of Handoff whose migration {number} differs, and is left as it is."
            ),
            Self::Other(words) => format!("{database} cannot be used ({words})."),
        }
    }

    pub fn fix(&self) -> &'static str {
        match self {
            Self::Full(_) => "Check that its disk has room, then try again.",
            Self::Unwritable(_) => {
                "Make the file and its folder writable for you, or choose another home with --home."
            }
            Self::Locked => "Close that program, then try again.",
            Self::Damaged(_) => {
                "Run `handoff stop`, and move it aside with its -wal and -shm files to start afresh; docs/storage.md says how to save what is left."
            }
            Self::Foreign => "Move it aside, or choose another home with --home.",
            Self::Newer => "Upgrade Handoff.",
            Self::OtherBuild(_) => "Use that build, or move it aside to start afresh.",
            Self::Other(_) => "Check its disk and permissions, then try again.",
        }
    }

    pub(super) fn of_file(&self, path: &Path) -> Error {
        Error::unavailable(format!("{} {}", self.cause(path.display()), self.fix()))
    }
}

/// An error of a statement does not say which file it is about, so the message points to `handoff
/// doctor`.
impl From<sqlx::Error> for Fault {
    fn from(error: sqlx::Error) -> Self {
        tracing::error!(%error, "database call failed");
        let trouble = Trouble::from(error);
        let cause = trouble.cause("Handoff's database");
        Self(match trouble {
            // Not `Unavailable`, for which hooks and waits would keep trying.
            Trouble::Damaged(_) => Error::new(
                ErrorCode::Internal,
                format!("{cause} Run `handoff doctor`, which names the file and the fix."),
            ),
            _ => Error::unavailable(format!("{cause} Nothing was stored. {}", trouble.fix())),
        })
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        fault.0
    }
}
