//! Turns what a caller asked for into a task: workspace described, files read, credentials masked.

mod brief;
mod cost;

use std::{fmt, path::PathBuf};

use handoff_protocol::{Attachment, Error, NewTask, limits};
use handoff_secrets::masking::Mask;
use handoff_settings::deny;
use serde::Serialize;

pub use self::cost::Cost;
pub use crate::attachments::{Guessed, Skipped};
use crate::{attachments, workspace};

/// Credentials of one kind that were taken out of one place.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Masked {
    /// A field such as `context.objective`, or a file's path.
    pub place: String,
    pub kind: String,
    pub count: usize,
}

impl fmt::Display for Masked {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { place, kind, count } = self;
        let plural = if *count == 1 { "" } else { "s" };
        write!(formatter, "{place}: {count} {kind}{plural}")
    }
}

#[derive(Debug, Clone)]
pub struct Request {
    /// Its files and workspace are filled in by [`gather`].
    pub task: NewTask,
    /// The workspace folder. Nothing outside it is attached.
    pub root: PathBuf,
    /// Where relative patterns start. Unset: `root`.
    pub base: Option<PathBuf>,
    /// Paths, folders, globs and `!` exclusions.
    pub patterns: Vec<String>,
    /// The git ref to compare the working tree with.
    pub diff: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Gathered {
    pub task: NewTask,
    pub masked: Vec<Masked>,
    pub skipped: Vec<Skipped>,
    pub guessed: Vec<Guessed>,
    pub cost: Cost,
}

impl Gathered {
    /// Does what the daemon would, for a task that is not sent to it.
    pub fn check_deny_list(&mut self, denied: &[String]) -> Result<(), Error> {
        deny::drop_denied_instructions(denied, &mut self.task);
        self.cost = Cost::of(&self.task);
        deny::check_task(denied, &self.task)
    }
}

/// Blocks on the disk and on git.
pub fn gather(request: Request) -> Result<Gathered, Error> {
    assemble(request, true)
}

/// As [`gather`], for files that go to no chat.
pub fn gather_without_brief(request: Request) -> Result<Gathered, Error> {
    assemble(request, false)
}

fn assemble(request: Request, with_brief: bool) -> Result<Gathered, Error> {
    let mut task = request.task;
    task.workspace = workspace::describe(&request.root)?;
    let root = PathBuf::from(&task.workspace.root);
    let base = request.base.as_deref().unwrap_or(&root);
    let (mask, mut guessed) = (Mask::default(), Vec::new());
    let (files, mut skipped) = attachments::collect(&root, base, &request.patterns, &mut guessed)?;
    task.files = files;
    if let Some(reference) = &request.diff {
        if task.context.git_diff.is_some() {
            return Err(Error::invalid(
                "both a diff's text and a git ref are given; pass one of them",
            ));
        }
        let (diff, left_out) = attachments::diff(&task.workspace, reference, &mask, &mut guessed)?;
        skipped.extend(left_out);
        skipped.retain(|left| !task.files.iter().any(|f| f.relative_path == left.path));
        skipped.sort_by(|a, b| a.path.cmp(&b.path));
        skipped.dedup_by(|a, b| a.path == b.path);
        task.context.git_diff = Some(diff);
    }
    if with_brief {
        brief::fill(&mut task, base, &request.patterns);
    }
    let masked = mask_all(&mut task, &mask);
    brief::shorten(&mut task.brief);
    task.masked_values = mask.values();
    task.context.guessed_encodings =
        (!guessed.is_empty()).then(|| guessed.iter().map(Guessed::to_string).collect());
    if request.diff.is_some() {
        attach_long_diff(&mut task);
    }
    task.check()?;
    Ok(Gathered {
        cost: Cost::of(&task),
        task,
        masked,
        skipped,
        guessed,
    })
}

fn attach_long_diff(task: &mut NewTask) {
    let too_long = |diff: &mut String| limits::check_length("", diff, limits::GIT_DIFF).is_err();
    if let Some(diff) = task.context.git_diff.take_if(too_long) {
        task.files.push(Attachment {
            relative_path: attachments::DIFF_PATH.into(),
            size: diff.len() as u64,
            sha256: attachments::sha256(diff.as_bytes()),
            content: diff,
            ..Attachment::default()
        });
    }
}

fn mask_all(task: &mut NewTask, mask: &Mask) -> Vec<Masked> {
    let context = &mut task.context;
    let mut texts: Vec<(String, &mut String)> = Vec::new();
    for (place, text) in [
        ("title", task.title.as_mut()),
        ("prompt", Some(&mut task.prompt)),
        ("context.objective", context.objective.as_mut()),
        ("context.currentApproach", context.current_approach.as_mut()),
        ("context.gitDiff", context.git_diff.as_mut()),
        ("repository", task.brief.repository.as_mut()),
        ("branch", task.brief.branch.as_mut()),
    ] {
        texts.extend(text.map(|text| (place.into(), text)));
    }
    for (place, list) in [
        ("context.constraints", &mut context.constraints),
        ("context.relevantFiles", &mut context.relevant_files),
    ] {
        let entries = list.iter_mut().flatten().enumerate();
        texts.extend(entries.map(|(index, text)| (format!("{place}[{index}]"), text)));
    }
    if let Some(file) = &mut task.brief.project_instructions {
        texts.push((file.path.clone(), &mut file.text));
    }
    for file in &mut task.files {
        texts.push((file.relative_path.clone(), &mut file.content));
    }

    let (places, texts): (Vec<_>, _) = texts.into_iter().unzip();
    let mut masked = Vec::new();
    for (place, counts) in places.into_iter().zip(mask.apply_to_all(texts)) {
        masked.extend(counts.into_iter().map(|(kind, count)| Masked {
            place: place.clone(),
            kind: kind.into(),
            count,
        }));
    }
    masked
}

/// A rough count, with no tokenizer: four ASCII characters to a token, and fewer in other scripts.
pub fn estimate_tokens(text: &str) -> usize {
    let quarters = text.chars().map(|letter| 1 << (letter.len_utf8() - 1));
    quarters.sum::<usize>().div_ceil(4)
}

#[cfg(test)]
mod tests;
