//! Which two states a ref or a range means.

use handoff_protocol::{Error, ErrorCode};

use super::repository::Repository;

const REBASING: &str =
    "A rebase is in progress, so the diff lacks the commits that it has yet to replay.";
const MERGING: &str = "A merge is in progress, so the diff may hold conflict markers.";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Revisions {
    /// A commit's id; the empty tree's where the work has no commit before it.
    pub base: String,
    /// A commit's id. `None`: the working tree, with its new files.
    pub head: Option<String>,
}

type Resolved = (Revisions, Vec<String>);

pub(super) fn resolve(repository: &Repository, reference: &str) -> Result<Resolved, Error> {
    match range(repository, reference)? {
        Some(revisions) => Ok((revisions, Vec::new())),
        None => since_fork(repository, reference),
    }
}

/// `source` is a range, or the base that an earlier diff had.
pub(super) fn resolve_again(repository: &Repository, source: &str) -> Result<Resolved, Error> {
    let since_base = || Revisions {
        base: source.into(),
        head: None,
    };
    match range(repository, source)? {
        Some(revisions) => Ok((revisions, Vec::new())),
        None if source == repository.empty("tree")? => Ok((since_base(), Vec::new())),
        None => since_fork(repository, source),
    }
}

/// `None`: it is a single ref.
fn range(repository: &Repository, reference: &str) -> Result<Option<Revisions>, Error> {
    // With a colon it would name a file's contents, whatever that file is.
    let is_option = reference
        .split("..")
        .any(|end| end.trim_start_matches('.').starts_with('-'));
    if reference.is_empty() || is_option || reference.contains(':') {
        return Err(Error::invalid(format!(
            "{reference:?} is not a git ref; give a branch, tag, commit or range"
        )));
    }
    let end = |name: &str| existing(repository, if name.is_empty() { "HEAD" } else { name });
    let (base, head) = if let Some((from, to)) = reference.split_once("...") {
        let (from, to) = (end(from)?, end(to)?);
        (fork_point(repository, &[&from, &to])?, to)
    } else if let Some((from, to)) = reference.split_once("..") {
        (end(from)?, end(to)?)
    } else if let Some(one) = (reference.strip_suffix("^!")).or(reference.strip_suffix("^-")) {
        let one = end(one)?;
        let parent = repository.commit(&format!("{one}^"))?;
        (parent.map_or_else(|| repository.empty("tree"), Ok)?, one)
    } else {
        return Ok(None);
    };
    Ok(Some(Revisions {
        base,
        head: Some(head),
    }))
}

fn since_fork(repository: &Repository, reference: &str) -> Result<Resolved, Error> {
    let working_tree = |base| Revisions { base, head: None };
    let Some(head) = repository.commit("HEAD")? else {
        let branch = repository.line(&["symbolic-ref", "--short", "HEAD"])?;
        if !["HEAD", "@", &branch].contains(&reference) {
            let cause = "this branch has no commit yet; leave the ref out to send all its files";
            return Err(repository.refusal(ErrorCode::Invalid, cause));
        }
        return Ok((working_tree(repository.empty("tree")?), Vec::new()));
    };
    let mut notes = Vec::new();
    // A fresh clone of one branch has no local `main`.
    let on_origin = format!("origin/{reference}");
    let target = match repository.commit(reference)? {
        Some(target) => target,
        None => match repository.commit(&on_origin) {
            Ok(Some(target)) => {
                notes.push(format!(
                    "There is no local {reference}, so the diff is against {on_origin}."
                ));
                target
            }
            _ => existing(repository, reference)?,
        },
    };
    // During a merge the working tree holds the other side's work too.
    let merging = repository.commit("MERGE_HEAD")?;
    let ours: Vec<&str> = [&*head].into_iter().chain(merging.as_deref()).collect();
    let fork_from = |target: &str| fork_point(repository, &[&[target], &ours[..]].concat());
    let mut base = fork_from(&target)?;

    // After a rebase on origin/main, a stale local main would count others' commits as this branch's.
    if base != head
        && let Ok(Some(upstream)) = repository.commit(&format!("{reference}@{{upstream}}"))
        && let Ok(later) = fork_from(&upstream)
        && later != base
        && later != head
        && fork_point(repository, &[&base, &later]).is_ok_and(|shared| shared == base)
    {
        notes.push(format!(
            "This branch holds commits of {reference}'s upstream that the local {reference} lacks, so the diff starts after those."
        ));
        base = later;
    }
    notes.extend(merging.map(|_| MERGING.into()));
    let rebasing = repository.git_path("rebase-merge")?;
    if rebasing.exists() || rebasing.with_file_name("rebase-apply").exists() {
        notes.push(REBASING.into());
    }
    Ok((working_tree(base), notes))
}

fn existing(repository: &Repository, name: &str) -> Result<String, Error> {
    repository.commit(name)?.ok_or_else(|| {
        let fix = match is_shallow(repository) {
            true => "this clone is shallow, so run `git fetch --unshallow`, or fetch that branch",
            false => "give a branch, tag or commit that exists",
        };
        repository.refusal(
            ErrorCode::Invalid,
            format!("git knows no commit {name}; {fix}"),
        )
    })
}

/// The newest commit that the first shares with a merge of the others.
fn fork_point(repository: &Repository, commits: &[&str]) -> Result<String, Error> {
    let found = repository.optional_line(&[&["merge-base"], commits].concat())?;
    found.ok_or_else(|| {
        let cause = match is_shallow(repository) {
            true => "this shallow clone does not reach back to where the two part; run `git fetch --unshallow`",
            false => "the two share no history; to compare them as they are, give a range with two dots, such as main..HEAD",
        };
        repository.refusal(ErrorCode::Invalid, cause)
    })
}

fn is_shallow(repository: &Repository) -> bool {
    (repository.line(&["rev-parse", "--is-shallow-repository"])).is_ok_and(|said| said == "true")
}
