//! Turns a request into a review of a branch: its base, prompt, commit messages and changed files.

use std::path::Path;

use handoff_protocol::{Error, NewTask, TaskType, Workspace, findings, limits, paging};

use super::{Comparison, Piped, compare};
use crate::{attachments::Collector, workspace::git};

/// No real attachment is under `.git`.
const COMMITS_PATH: &str = ".git/commits.txt";
const COMMITS_BYTES: usize = 64 << 10;
const MAX_COMMITS: &str = "--max-count=2000";
const USUAL_BRANCHES: [&str; 4] = ["main", "master", "trunk", "develop"];
const UNCOMMITTED: &str = "HEAD";
/// What the diff and the files may take together. At three to four bytes a token, this leaves part
/// of a chat for line numbers and the answer.
const REVIEW_BYTES: usize = limits::CHAT_TOKENS * 5 / 2;
const NAMES_WEIGHT: usize = 600;

#[derive(Debug, Clone, Default)]
pub struct Review {
    /// A ref or a range. Unset: the default branch.
    pub base: Option<String>,
    pub focus: Option<String>,
}

impl Review {
    /// Gives the task its type and prompt, and returns the ref to take the diff against.
    pub(super) fn prepare(
        &self,
        task: &mut NewTask,
        notes: &mut Vec<String>,
    ) -> Result<String, Error> {
        let workspace = &task.workspace;
        if workspace.worktree.is_none() {
            return Err(Error::invalid(format!(
                "{} is not in a git repository, so it has no changes to review; ask a question and attach the files instead",
                workspace.root
            )));
        }
        let base = self.base.clone().or_else(|| default_branch(workspace));
        if base.is_none() && workspace.commit.is_some() {
            notes.push("No default branch was found, so only the uncommitted work is reviewed. Name a base to review commits too.".into());
        }
        let base = base.unwrap_or_else(|| UNCOMMITTED.into());
        let comparison = compare(workspace, &base)?;
        let has_commits =
            (workspace.commit.as_ref()).is_some_and(|head| *head != comparison.revisions.base);
        if comparison.files.is_empty() {
            return Err(nothing_to_review(workspace, &base, &comparison));
        }
        let branch = workspace.branch.as_deref().unwrap_or("this checkout");
        if self.base.as_deref() == Some(branch)
            && let Some(default) = default_branch(workspace).filter(|default| default != branch)
        {
            notes.push(format!(
                "The base is the branch that you are on, so its commits are not reviewed. Leave the base out to review them against {default}."
            ));
        }
        task.prompt = match (&comparison.revisions.head, has_commits) {
            (Some(_), _) => format!("Review {base}."),
            (None, true) => format!("Review {branch} against {base}."),
            (None, false) => format!("Review the uncommitted work on {branch}."),
        };
        task.prompt += "\n\nThe diff is the change under review. The attached files show the code after it. \
                        Report the defects that the change brings in or exposes.";
        if let Some(focus) = self
            .focus
            .as_deref()
            .map(str::trim)
            .filter(|it| !it.is_empty())
        {
            task.prompt += &format!("\n\nConcentrate on this: {focus}");
        }
        task.kind = TaskType::CodeReview;
        task.brief.good_answer = Some(format!("{} {}", task.kind.good_answer(), findings::FORMAT));
        Ok(base)
    }
}

fn nothing_to_review(workspace: &Workspace, base: &str, comparison: &Comparison) -> Error {
    let cause = match (comparison.left_out.first(), &comparison.revisions.head) {
        (Some(first), _) => format!("all that has changed is left out ({first})"),
        (None, Some(_)) => format!("{base} holds no change"),
        (None, None) if base == UNCOMMITTED => "there is no uncommitted work".into(),
        (None, None) => format!("there is no change since {base}, committed or not"),
    };
    let fix = match comparison.revisions.head.is_none() && is_a_branch_ahead(workspace, base) {
        true => format!("To review the commits of {base} itself, name the range HEAD...{base}"),
        false => "To review earlier commits, name a base such as HEAD~1".into(),
    };
    Error::invalid(format!("Nothing to review: {cause}. {fix}"))
}

/// Whether `base` may have been meant as the branch to review: it has commits that this checkout
/// lacks, and is not the default branch.
fn is_a_branch_ahead(workspace: &Workspace, base: &str) -> bool {
    let range = format!("HEAD..{base}");
    let arguments = ["rev-list", "--max-count=1", &range, "--"];
    git::run(Path::new(workspace.checkout()), &arguments).is_ok_and(|found| !found.is_empty())
        && default_branch(workspace).as_deref() != Some(base)
}

/// The branch that `origin` starts on, or else the first of the usual names that exists.
fn default_branch(workspace: &Workspace) -> Option<String> {
    // Before the first commit, every file is uncommitted work.
    workspace.commit.as_ref()?;
    let line = |arguments: &[&str]| {
        let output = git::run(Path::new(workspace.checkout()), arguments).ok()?;
        Some(String::from_utf8_lossy(&output).trim().to_owned())
    };
    let of_origin = line(&["symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"]);
    let of_origin =
        (of_origin.as_deref()).and_then(|name| name.strip_prefix("refs/remotes/origin/"));
    let exists = |name: &&str| {
        ["refs/heads", "refs/remotes/origin"].iter().any(|place| {
            line(&[
                "rev-parse",
                "--quiet",
                "--verify",
                &format!("{place}/{name}"),
            ])
            .is_some()
        })
    };
    let mut names = of_origin.into_iter().chain(USUAL_BRANCHES);
    names.find(exists).map(String::from)
}

/// Call once the task has its diff. What is left out is told to the asker and to the model.
pub(super) fn add_sources(
    task: &mut NewTask,
    diff: &Comparison,
    collector: &mut Collector,
    notes: &mut Vec<String>,
) -> Result<(), Error> {
    let root = Path::new(&task.workspace.root);
    let mut told = Vec::new();
    if task.workspace.commit.is_some() {
        let messages = commit_messages(root, diff, &mut told);
        if !messages.is_empty() {
            collector.add_piped(&Piped {
                name: COMMITS_PATH.into(),
                bytes: messages.into_bytes(),
            })?;
            task.prompt += &format!("\n\n{COMMITS_PATH} holds the commit messages, newest first.");
        }
    }
    let diff_bytes = task.context.git_diff.as_ref().map_or(0, String::len);
    let files = collector.files.iter().map(|file| file.content.len());
    let room = REVIEW_BYTES.saturating_sub(diff_bytes + files.sum::<usize>());
    let left_out = collector.add_files_of_diff(root, diff, room);
    if !left_out.is_empty() {
        told.push(format!(
            "Changed files that only the diff shows, as they are large, do not fit in the chat, or are no plain text ({}): {}",
            left_out.len(),
            paging::shortened(&left_out.join(", "), NAMES_WEIGHT)
        ));
    }
    for sentence in &told {
        task.prompt += &format!("\n\n{sentence}");
    }
    notes.extend(told);
    if diff_bytes > REVIEW_BYTES {
        notes.push("The diff alone nearly fills a chat, or overfills it. To review it in parts, name a nearer base, or exclude folders with a pattern such as '!vendor'.".into());
    }
    Ok(())
}

/// Only whole messages are taken, as a credential that is cut short is no longer recognised.
fn commit_messages(root: &Path, diff: &Comparison, told: &mut Vec<String>) -> String {
    let head = diff.revisions.head.as_deref().unwrap_or("HEAD");
    let since = format!("^{}", diff.revisions.base);
    let arguments = [
        "log",
        "-z",
        "--no-show-signature",
        "--no-follow",
        "--encoding=UTF-8",
        "--format=commit %h%n%B",
        MAX_COMMITS,
        head,
        &since,
        "--",
        ".",
    ];
    let log = git::run(root, &arguments).unwrap_or_else(|failure| {
        told.push(format!("The commit messages are left out: {failure}"));
        Vec::new()
    });
    let mut text = String::new();
    for (count, message) in git::fields(&log).enumerate() {
        if text.len() + message.len() > COMMITS_BYTES {
            told.push(format!("Only the newest {count} commit messages are sent."));
            break;
        }
        text += &format!("{}\n\n", String::from_utf8_lossy(message).trim_end());
    }
    text
}
