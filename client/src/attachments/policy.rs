//! Which files are never attached, and how that is put to the caller.

use std::{io, path::Path};

use handoff_protocol::Error;
use handoff_secrets::secret_files::{self, Secret};

use super::Skipped;
use crate::convert::Format;

const VERSION_CONTROL: [&str; 4] = [".git", ".hg", ".jj", ".svn"];

#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("outside the workspace")]
    Outside,
    #[error("internal to version control")]
    VersionControl,
    #[error("a key or credentials file")]
    Key,
    #[error("an environment file")]
    Environment,
    #[error("a binary file")]
    Binary,
    #[error("{0}, which goes only when it is asked for by name or by its extension")]
    NotAskedFor(Format),
    #[error("{0}")]
    Unconvertible(String),
    #[error("{0}, which has no lines")]
    HasNoLines(Format),
    #[error("shorter than that (its last line is {0})")]
    TooFewLines(usize),
    #[error("over {} MiB", handoff_protocol::limits::SOURCE_FILE_BYTES >> 20)]
    TooLarge,
    #[error("excluded by a `!` pattern")]
    Excluded,
    #[error("passed through a filter of this repository, which Handoff does not run")]
    Filtered,
    #[error("not a regular file")]
    Special,
    #[error("a link to a folder")]
    FolderLink,
    #[error("named in an encoding other than UTF-8")]
    NameNotText,
    #[error("unreadable ({})", .0.kind())]
    Unreadable(#[from] io::Error),
}

impl Refusal {
    pub fn skip(&self, name: &str) -> Skipped {
        Skipped {
            path: name.into(),
            why: self.to_string(),
        }
    }

    pub fn error(&self, name: &str) -> Error {
        let fix = match self {
            Self::Outside => "copy it into the workspace, or leave it out",
            Self::Key | Self::Environment => "leave it out, or quote the lines that hold no secret",
            Self::Binary => "attach text, a PDF, or a PNG, JPEG, GIF or WebP image",
            Self::Unconvertible(_) => "export it again, or leave it out",
            Self::HasNoLines(_) | Self::TooFewLines(_) => "correct the range, or leave it out",
            Self::TooLarge => "attach a smaller copy, or pipe in the part that matters",
            Self::NameNotText => "rename it",
            Self::Unreadable(_) => "check the file and its permissions",
            _ => "leave it out, or attach a text copy",
        };
        Error::invalid(format!("cannot attach {name}: it is {self}; {fix}"))
    }
}

pub(super) fn is_version_control(name: &str) -> bool {
    (VERSION_CONTROL.iter()).any(|folder| name.eq_ignore_ascii_case(folder))
}

/// Judges a file by its path in the workspace, in any letter case, as macOS would find it.
pub(super) fn check_name(relative: &Path) -> Result<(), Refusal> {
    if (relative.iter()).any(|name| is_version_control(&name.to_string_lossy())) {
        return Err(Refusal::VersionControl);
    }
    check_not_secret(relative)
}

/// Call this with a file's whole path too, as the workspace may itself be `.ssh` or `.aws`.
pub(super) fn check_not_secret(path: &Path) -> Result<(), Refusal> {
    match secret_files::judge(path) {
        Some(Secret::Environment) => Err(Refusal::Environment),
        Some(Secret::Key) => Err(Refusal::Key),
        None => Ok(()),
    }
}

/// As [`check_name`], but a certificate with a key file's name passes. `file` has its content.
pub(super) fn check_file(relative: &Path, file: &Path) -> Result<(), Refusal> {
    let is_public = || {
        secret_files::may_be_public(&secret_files::folded(relative))
            && file.is_file()
            && std::fs::File::open(file).is_ok_and(secret_files::holds_only_public_keys)
    };
    match check_name(relative).and_then(|()| check_not_secret(file)) {
        Err(Refusal::Key) if is_public() => Ok(()),
        verdict => verdict,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_decide() {
        let verdict = |name: &str| check_name(Path::new(name)).err().map(|why| why.to_string());
        for (names, expected) in [
            (
                ".env .ENV api/.env.local .env-prod .envrc prod.env",
                Some("an environment file"),
            ),
            (
                "tls/Server.PEM a.key id_rsa id_ed25519_work .ssh/deploy x/.aws/credentials .netrc",
                Some("a key or credentials file"),
            ),
            (
                ".git/config sub/.GIT/HEAD sub/.git",
                Some("internal to version control"),
            ),
            (
                ".env.example .env.local.sample example.env env.rs .env/lib.py id_rsa.pub key \
                 keys.rs credentials.rs .gitignore .github/ci.yml",
                None,
            ),
        ] {
            for name in names.split(' ') {
                assert_eq!(verdict(name).as_deref(), expected, "{name}");
            }
        }
    }
}
