//! A branch's own work as a diff, with its new files and without those that are never attached.

mod listing;
mod repository;
mod revisions;
mod untracked;

use std::{
    collections::BTreeSet,
    ffi::{OsStr, OsString},
    path::Path,
};

use handoff_protocol::{Error, Workspace};
use handoff_secrets::masking::Mask;

use self::{listing::Shown, repository::Repository};
pub use self::{
    listing::{ChangeKind, ChangedFile},
    revisions::Revisions,
};
use super::{Guessed, Skipped, decode, policy::Refusal};
use crate::workspace::git;

/// More lines than a key or a Kubernetes Secret has.
const WIDE_CONTEXT: &str = "--unified=200";
/// The asker is told of all.
const MAX_NAMED_TO_MODEL: usize = 50;
/// Git cuts a heading at 80 bytes, less any part of a character.
const LONGEST_HEADING: usize = 76;
/// A notebook's line of image data is far longer than this.
const LONGEST_IMAGE_LINE: usize = 500;

/// What a diff compares, and what it holds.
#[derive(Debug, Clone)]
pub struct Comparison {
    pub revisions: Revisions,
    /// By path in the workspace. Files that are never attached are not among them.
    pub files: Vec<ChangedFile>,
    /// Changes that the diff does not show.
    pub left_out: Vec<Skipped>,
    /// What the state of the repository means for the diff, in whole sentences.
    pub notes: Vec<String>,
}

/// Compares as `--diff REF` does, without making the diff's text. Blocks on git.
pub fn compare(workspace: &Workspace, reference: &str) -> Result<Comparison, Error> {
    let mut repository = Repository::open(workspace, reference)?;
    let (revisions, notes) = revisions::resolve(&repository, reference)?;
    Ok(survey(&mut repository, revisions, notes)?.0)
}

pub(crate) enum Wanted<'a> {
    /// As the user gave it.
    Reference(&'a str),
    /// As an earlier task's [`handoff_protocol::DiffSource`] has it.
    Again(&'a str),
}

/// The text is empty if nothing that can be shown has changed.
pub(crate) fn take(
    workspace: &Workspace,
    wanted: Wanted<'_>,
    exclusions: &[(String, String)],
    mask: &Mask,
    guessed: &mut Vec<Guessed>,
) -> Result<(String, Comparison), Error> {
    let (Wanted::Reference(reference) | Wanted::Again(reference)) = wanted;
    let mut repository = Repository::open(workspace, reference)?;
    for (folder, pattern) in exclusions {
        repository.exclude(Path::new(folder), pattern)?;
    }
    let (revisions, notes) = match wanted {
        Wanted::Reference(_) => revisions::resolve(&repository, reference)?,
        Wanted::Again(_) => revisions::resolve_again(&repository, reference)?,
    };
    let (mut comparison, pathspecs) = survey(&mut repository, revisions, notes)?;
    let patch = |context| repository.diff(&[context], &comparison.revisions, &pathspecs);
    let mut text = decode_by_file(&patch("--unified=3")?, guessed, &mut comparison.left_out);
    // A hunk may hold the middle of a key, or a value without the lines that show what it is.
    if let Ok(wide) = patch(WIDE_CONTEXT) {
        let wide = decode_by_file(&wide, &mut Vec::new(), &mut Vec::new());
        learn_both_sides(&wide, mask);
    }
    if !text.is_empty() {
        text += &trailer(&comparison);
    }
    Ok((text, comparison))
}

/// Also gives the pathspecs that keep the diff to what it may show.
fn survey(
    repository: &mut Repository,
    revisions: Revisions,
    notes: Vec<String>,
) -> Result<(Comparison, Vec<OsString>), Error> {
    let (mut left_out, mut outside) = (Vec::new(), 0);
    if revisions.head.is_none() {
        repository.disable_own_filters()?;
        repository.copy_index()?;
        outside += untracked::add(repository, &mut left_out)?;
    }
    let changed = repository.changed_paths(&[], &revisions)?;
    let filtered = repository.filtered(&changed)?;
    let mut pathspecs = BTreeSet::new();
    for path in &changed {
        // A folder stands for all its files, which may be too many for git's command line.
        let path = repository.excluded_folder(path).unwrap_or(path);
        let Some(name) = repository.name_of(path) else {
            outside += 1;
            continue;
        };
        let is_filtered = || filtered.contains(path).then_some(Refusal::Filtered);
        if let Some(refusal) = repository.check_name(&name).err().or_else(is_filtered) {
            left_out.push(refusal.skip(&name));
            let exclusion =
                [OsStr::new(":(exclude,literal)"), &git::os_string(path)].join(OsStr::new(""));
            pathspecs.insert(exclusion);
        }
    }
    let pathspecs = Vec::from_iter(pathspecs);
    if revisions.head.is_none() {
        left_out.extend(only_staged(repository, &revisions, &changed)?);
    }

    let listed = repository.diff(&["--raw", "--numstat", "-z"], &revisions, &pathspecs)?;
    let files = listing::parse(&listed);
    left_out.extend(files.iter().filter_map(|file| {
        let why = match file.shown {
            Shown::Lines => return None,
            Shown::Binary => "a binary file, which the diff only names",
            Shown::Submodule => "a submodule, of which the diff shows only the commit",
        };
        Some(Skipped {
            path: file.path.clone(),
            why: why.into(),
        })
    }));
    left_out.sort_by(|a, b| a.path.cmp(&b.path));
    left_out.dedup_by(|a, b| a.path == b.path);
    left_out.extend((outside > 0).then(|| Skipped {
        path: "..".into(),
        why: format!("changed files outside the workspace ({outside})"),
    }));
    let comparison = Comparison {
        revisions,
        files,
        left_out,
        notes,
    };
    Ok((comparison, pathspecs))
}

/// Changes that were staged and then taken back in the working tree, which the diff follows.
fn only_staged(
    repository: &Repository,
    revisions: &Revisions,
    changed: &BTreeSet<Vec<u8>>,
) -> Result<Vec<Skipped>, Error> {
    let mut staged = &repository.changed_paths(&["--cached"], revisions)? - changed;
    if !staged.is_empty()
        && let Some(base) = repository.commit("HEAD")?
    {
        let since_commit = Revisions { base, head: None };
        staged = &staged & &repository.changed_paths(&["--cached"], &since_commit)?;
    }
    let names = staged.iter().filter_map(|path| repository.name_of(path));
    let skipped = names.map(|path| Skipped {
        path,
        why: "its staged change, which the working tree no longer has".into(),
    });
    Ok(skipped.collect())
}

/// Tells the model what the diff lacks. Git ignores such lines when it applies a patch.
fn trailer(
    Comparison {
        left_out, notes, ..
    }: &Comparison,
) -> String {
    let mut lines = notes.clone();
    let named = left_out.iter().take(MAX_NAMED_TO_MODEL);
    lines.extend(named.map(|skipped| format!("Left out of this diff: {skipped}")));
    if let Some(more @ 1..) = left_out.len().checked_sub(MAX_NAMED_TO_MODEL) {
        lines.push(format!("Left out of this diff: {more} more"));
    }
    let comment = |line: &String| format!("# {}\n", line.replace(char::is_control, "?"));
    lines.iter().map(comment).collect()
}

/// Each file in a diff has an encoding of its own. The lines before its first hunk are git's.
fn decode_by_file(diff: &[u8], guessed: &mut Vec<Guessed>, left_out: &mut Vec<Skipped>) -> String {
    let lines: Vec<_> = diff.split_inclusive(|byte| *byte == b'\n').collect();
    let mut text = String::new();
    for file in lines.chunk_by(|_, next| !next.starts_with(b"diff --")) {
        let hunks = file.iter().position(|line| line.starts_with(b"@@"));
        let (header, hunks) = file.split_at(hunks.unwrap_or(file.len()));
        let header = String::from_utf8_lossy(&header.concat()).into_owned();
        let path = (header.lines().rev())
            .find_map(|line| line.strip_prefix("+++ b/").or(line.strip_prefix("--- a/")));
        let path = path.unwrap_or("the diff").trim_end();
        let hunks: Vec<_> = hunks
            .iter()
            .flat_map(|line| without_cut_heading(line))
            .collect();
        let mut hunks = decode(&hunks.concat(), path, guessed).text.into_owned();
        if path.ends_with(".ipynb") && drop_image_data(&mut hunks) {
            left_out.push(Skipped {
                path: path.into(),
                why: "the data of its images".into(),
            });
        }
        text += &header;
        text += &hunks;
    }
    text
}

/// A line of a diff, in two parts. Git heads a hunk with an earlier line of the file, which it cuts
/// if it is long, and the mask cannot recognise a credential that is cut short.
fn without_cut_heading(line: &[u8]) -> [&[u8]; 2] {
    let heading = (line.starts_with(b"@@"))
        .then(|| line.windows(4).position(|part| part == b" @@ "))
        .flatten();
    match heading {
        Some(start) if line.len() - (start + 4) > LONGEST_HEADING => [&line[..start + 3], b"\n"],
        _ => [line, b""],
    }
}

/// Returns whether there was any.
fn drop_image_data(hunks: &mut String) -> bool {
    let shorten = |line: &str| match line.split_once("\": \"") {
        Some((key, _)) if key.contains("\"image/") && line.len() > LONGEST_IMAGE_LINE => {
            format!("{key}\": \"[left out]\",\n")
        }
        _ => line.into(),
    };
    let shortened: String = hunks.split_inclusive('\n').map(shorten).collect();
    std::mem::replace(hunks, shortened).len() != hunks.len()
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

#[cfg(test)]
mod tests;
