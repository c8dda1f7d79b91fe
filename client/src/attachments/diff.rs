//! The workspace's changes against a git ref, without the files that are never attached.

use std::path::Path;

use handoff_protocol::{Error, ErrorCode, Workspace};
use handoff_secrets::masking::Mask;

use super::{Guessed, Skipped, decode, policy};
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

/// More lines than a key or a Kubernetes Secret has.
const WIDE_CONTEXT: &str = "--unified=200";

pub(crate) fn diff(
    workspace: &Workspace,
    reference: &str,
    mask: &Mask,
    guessed: &mut Vec<Guessed>,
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
    let git = |arguments: &[&[&str]]| {
        git::run(Path::new(&workspace.root), &arguments.concat()).map_err(|failure| {
            let code = match failure {
                Failure::TooLong => ErrorCode::TooLarge,
                Failure::Refused(_) => ErrorCode::Invalid,
                Failure::NotRun(_) | Failure::TooSlow => ErrorCode::Unavailable,
            };
            let message = format!("cannot take the diff against {reference}: {failure}");
            Error::new(code, message)
        })
    };
    let run = |arguments: &[&[&str]]| {
        git(arguments).map(|names| String::from_utf8_lossy(&names).into_owned())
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
    let text = decode_by_file(&git(&[&PLAIN_DIFF, &against, &exclusions])?, guessed);
    // A hunk may hold the middle of a key, or a value without the lines that show what it is.
    if let Ok(wide) = git(&[&PLAIN_DIFF, &[WIDE_CONTEXT], &against, &exclusions]) {
        learn_both_sides(&decode_by_file(&wide, &mut Vec::new()), mask);
    }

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

/// Each file in a diff has an encoding of its own. The lines before its first hunk are git's.
fn decode_by_file(diff: &[u8], guessed: &mut Vec<Guessed>) -> String {
    let lines: Vec<_> = diff.split_inclusive(|byte| *byte == b'\n').collect();
    let mut text = String::new();
    for file in lines.chunk_by(|_, next| !next.starts_with(b"diff --")) {
        let hunks = file.iter().position(|line| line.starts_with(b"@@"));
        let (header, hunks) = file.split_at(hunks.unwrap_or(file.len()));
        let header = String::from_utf8_lossy(&header.concat()).into_owned();
        let path = (header.lines().rev())
            .find_map(|line| line.strip_prefix("+++ b/").or(line.strip_prefix("--- a/")));
        let path = path.unwrap_or("the diff").trim_end();
        text += &header;
        text += &decode(&hunks.concat(), path, guessed).text;
    }
    text
}

fn learn_both_sides(diff: &str, mask: &Mask) {
    for sign in ['-', '+'] {
        let lines = diff.split_inclusive('\n');
        let side: String = lines
            .filter_map(|line| line.strip_prefix([sign, ' ']))
            .collect();
        mask.learn_from(&side);
    }
}
