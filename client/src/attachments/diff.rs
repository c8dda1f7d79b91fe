//! The workspace's changes against a git ref, without the files that are never attached.

use std::path::Path;

use handoff_protocol::{Error, ErrorCode, Workspace};

use super::{Skipped, policy};
use crate::workspace::git::{self, Failure};

/// The name of a diff that is too long for the context. No real attachment is under `.git`.
pub(crate) const DIFF_PATH: &str = ".git/changes.diff";

/// Overrides whatever the user's git settings would run, add or rename.
const PLAIN_DIFF: [&str; 8] = [
    "diff",
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
    "--relative",
    "--submodule=short",
    "--src-prefix=a/",
    "--dst-prefix=b/",
];

pub(crate) fn diff(
    workspace: &Workspace,
    reference: &str,
) -> Result<(String, Vec<Skipped>), Error> {
    if workspace.worktree.is_none() {
        return Err(Error::invalid(format!(
            "{} is not in a git repository, so it has no diff; attach the files instead",
            workspace.root
        )));
    }
    // With a colon it would name a file's contents, whatever that file is.
    if reference.is_empty() || reference.starts_with('-') || reference.contains(':') {
        return Err(Error::invalid(format!(
            "{reference:?} is not a git ref; give a branch, tag, commit or range"
        )));
    }
    let run = |arguments: &[&[&str]]| {
        git::run(Path::new(&workspace.root), &arguments.concat())
            .map(|output| String::from_utf8_lossy(&output).into_owned())
            .map_err(|failure| {
                let code = match failure {
                    Failure::TooLong => ErrorCode::TooLarge,
                    Failure::Refused(_) => ErrorCode::Invalid,
                    Failure::NotRun(_) | Failure::TooSlow => ErrorCode::Unavailable,
                };
                let message = format!("cannot take the diff against {reference}: {failure}");
                Error::new(code, message)
            })
    };

    let against = [reference, "--", "."];
    let changed = run(&[
        &PLAIN_DIFF,
        &["--name-only", "--no-renames", "-z"],
        &against,
    ])?;
    let mut skipped: Vec<_> = (changed.split_terminator('\0'))
        .filter_map(|path| Some(policy::check_name(Path::new(path)).err()?.skip(path)))
        .collect();
    let exclusions: Vec<_> = (skipped.iter())
        .map(|file| format!(":(exclude,literal){}", file.path))
        .collect();
    let exclusions: Vec<_> = exclusions.iter().map(String::as_str).collect();
    let text = run(&[&PLAIN_DIFF, &against, &exclusions])?;

    // A review of "my changes" would otherwise miss the new files without a word.
    if !reference.contains("..") {
        let untracked = run(&[
            &["ls-files", "-z", "--others", "--exclude-standard"],
            &["--directory", "--no-empty-directory"],
        ])?;
        skipped.extend(untracked.split_terminator('\0').map(|path| Skipped {
            path: path.into(),
            why: "untracked, so not in the diff".into(),
        }));
    }
    if text.is_empty() {
        let left_out = (skipped.first()).map(|first| format!(" ({first})"));
        return Err(Error::invalid(format!(
            "the diff against {reference} is empty{}; choose another ref, or attach the files",
            left_out.unwrap_or_default()
        )));
    }
    Ok((text, skipped))
}
