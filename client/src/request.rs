//! Turns what a caller asked for into a task: workspace described, files read, credentials masked.

mod brief;
mod cost;
mod drift;
mod review;

use std::path::{Path, PathBuf};

use handoff_protocol::{
    Attachment, DIFF_PATH, DiffSource, Error, ErrorCode, FileDetails, MediaType, NewTask, Status,
    TaskId, limits,
};
use handoff_secrets::masking::Mask;
use handoff_settings::deny;

pub use self::{cost::Cost, drift::Drift, review::Review};
pub use crate::attachments::{
    Earlier, Guessed, Masked, Piped, Reach, Skipped,
    diff::{ChangeKind, ChangedFile, Comparison, Revisions, compare},
};
use crate::{
    Client,
    attachments::{
        Collector,
        diff::{self, Wanted},
    },
    disk::sha256,
    workspace,
};

/// How far back a follow-up looks for the files that its chat was given.
const MAX_EARLIER_TASKS: usize = 100;

#[derive(Debug, Clone, Default)]
pub struct Request {
    /// Its files and workspace are filled in by [`gather`].
    pub task: NewTask,
    /// The workspace folder.
    pub root: PathBuf,
    /// Where relative patterns start. Unset: `root`.
    pub base: Option<PathBuf>,
    pub reach: Reach,
    /// Paths, line ranges, folders, globs and `!` exclusions.
    pub patterns: Vec<String>,
    pub piped: Vec<Piped>,
    /// A git ref, for the work since this branch left it, or a range.
    pub diff: Option<String>,
    /// Makes it a review, which has its own prompt and diff.
    pub review: Option<Review>,
    /// Set by [`Request::follow_up`].
    pub earlier: Option<Earlier>,
}

impl Request {
    /// Continues in the chat of `id`, with whatever has changed in the files that the chat was given.
    pub async fn follow_up(&mut self, client: &Client, id: TaskId) -> Result<(), Error> {
        let (mut chain, mut earlier) = (Vec::new(), Earlier::default());
        let mut next = Some(id.clone());
        for _ in 0..MAX_EARLIER_TASKS {
            let Some(current) = next.take() else { break };
            let task = match client.task(&current).await {
                Err(error) if error.code == ErrorCode::NotFound && current != id => {
                    earlier.is_partly_removed = true;
                    break;
                }
                task => task?,
            };
            next = task.follow_up_to.clone();
            chain.push((task, client.question(&current).await?));
        }
        // A task that ended unanswered may never have reached the chat, so the others' copies count first.
        chain.sort_by_key(|(task, _)| !task.status.is_open() && task.status != Status::Completed);
        for (task, question) in chain {
            earlier.add(&task.workspace, question);
        }
        (self.task.follow_up_to, self.earlier) = (Some(id), Some(earlier));
        Ok(())
    }
}

#[derive(Debug, Clone)]
pub struct Gathered {
    pub task: NewTask,
    pub masked: Vec<Masked>,
    pub skipped: Vec<Skipped>,
    pub guessed: Vec<Guessed>,
    pub cost: Cost,
    /// How what is sent differs from what was given, and what could not be masked.
    pub notes: Vec<String>,
    /// What the task's diff compares and holds.
    pub diff: Option<Comparison>,
}

impl Gathered {
    /// Does what the daemon would, for a task that is not sent to it.
    pub fn check_deny_list(&mut self, denied: &[String]) -> Result<(), Error> {
        deny::drop_denied_instructions(denied, &mut self.task);
        self.cost = Cost::of(&self.task);
        deny::check_task(denied, &self.task)
    }

    /// Refuses a file outside the workspace that is in a worktree of a denied repository, or in
    /// Handoff's `home`. The daemon cannot tell either from a path.
    pub fn check_outside_files(&self, denied: &[String], home: &Path) -> Result<(), Error> {
        let home = home.canonicalize().unwrap_or(home.into());
        let paths = (self.task.files.iter()).map(|file| Path::new(&file.relative_path));
        for path in paths.filter(|path| path.is_absolute()) {
            if path.starts_with(&home) {
                return Err(Error::invalid(format!(
                    "cannot attach {}: it is in Handoff's home, which holds its keys; leave it out",
                    path.display()
                )));
            }
            deny::check(
                denied,
                &workspace::describe(path.parent().unwrap_or(path))?,
                [],
            )?;
        }
        Ok(())
    }
}

/// Blocks on the disk, on git, and on converting images, PDFs and notebooks.
pub fn gather(request: Request) -> Result<Gathered, Error> {
    assemble(request, true)
}

/// As [`gather`], for files that go to no chat.
pub fn gather_without_brief(request: Request) -> Result<Gathered, Error> {
    assemble(request, false)
}

fn assemble(mut request: Request, with_brief: bool) -> Result<Gathered, Error> {
    let mut task = request.task;
    task.workspace = workspace::describe(&request.root)?;
    let mut notes = Vec::new();
    if (request.earlier.as_ref()).is_some_and(|earlier| earlier.is_partly_removed) {
        notes.push("An earlier task in this chat was removed, so the model may lack its question and files. Attach again what it needs.".into());
    }
    if let Some(review) = &request.review {
        request.diff = Some(review.prepare(&mut task, &mut notes)?);
    }
    let root = PathBuf::from(&task.workspace.root);
    let base = request.base.as_deref().unwrap_or(&root);
    let place = (&*root, base, request.reach);
    let mut collector = Collector::default();
    collector.add_files(
        place,
        &request.patterns,
        request.earlier.as_ref(),
        request.diff.is_some(),
    )?;
    for piped in &request.piped {
        collector.add_piped(piped)?;
    }
    let excluded = (request.patterns.iter()).filter(|text| !base.join(text).exists());
    let exclusions: Vec<(String, String)> = excluded
        .filter_map(|text| {
            Some((
                base.to_string_lossy().into(),
                text.strip_prefix('!')?.into(),
            ))
        })
        .collect();
    let diff = match (
        &request.diff,
        request.earlier.and_then(|earlier| earlier.diff),
    ) {
        (Some(reference), _) => Some(add_diff(&mut task, reference, exclusions, &mut collector)?),
        (None, Some((root, mut source)))
            if root == task.workspace.root && task.context.git_diff.is_none() =>
        {
            source.exclusions.extend(exclusions);
            add_changed_diff(&mut task, &source, &mut collector, &mut notes)
        }
        _ => None,
    };
    if let (Some(_), Some(diff)) = (&request.review, &diff) {
        review::add_sources(&mut task, diff, &mut collector, &mut notes)?;
    }
    let Collector {
        files,
        mask,
        mut masked,
        mut skipped,
        mut guessed,
    } = collector;
    task.files = files;
    if let Some(diff) = &diff {
        let is_attached = |path: &str| task.files.iter().any(|file| file.relative_path == path);
        skipped.extend(diff.left_out.iter().cloned());
        skipped.retain(|left| !is_attached(&left.path));
        skipped.sort_by(|a, b| a.path.cmp(&b.path));
        skipped.dedup_by(|a, b| a.path == b.path);
        notes.extend(diff.notes.iter().cloned());
    }
    if with_brief {
        brief::fill(&mut task, base, &request.patterns);
    }
    masked.extend(mask_all(&mut task, &mask));
    withhold_masked_pdfs(&mut task.files, &masked);
    brief::shorten(&mut task.brief);
    task.masked_values = mask.values();
    guessed.dedup();
    task.context.guessed_encodings =
        (!guessed.is_empty()).then(|| guessed.iter().map(Guessed::to_string).collect());
    if diff.is_some() {
        attach_long_diff(&mut task);
    }
    task.check()?;
    notes.extend(notes_on(&task.files));
    Ok(Gathered {
        cost: Cost::of(&task),
        task,
        masked,
        skipped,
        guessed,
        notes,
        diff,
    })
}

fn paths_of(file: &ChangedFile) -> Vec<String> {
    match &file.kind {
        ChangeKind::Renamed { from } => vec![from.clone(), file.path.clone()],
        _ => vec![file.path.clone()],
    }
}

fn add_diff(
    task: &mut NewTask,
    reference: &str,
    exclusions: Vec<(String, String)>,
    collector: &mut Collector,
) -> Result<Comparison, Error> {
    if task.context.git_diff.is_some() {
        return Err(Error::invalid(
            "both a diff's text and a git ref are given; pass one of them",
        ));
    }
    let wanted = Wanted::Reference(reference);
    let (text, comparison) = diff::take(
        &task.workspace,
        wanted,
        &exclusions,
        &collector.mask,
        &mut collector.guessed,
    )?;
    if text.is_empty() {
        let left_out = (comparison.left_out.first()).map(|first| format!(" ({first})"));
        return Err(Error::invalid(format!(
            "the diff against {reference} is empty{}; choose another ref, or attach the files",
            left_out.unwrap_or_default()
        )));
    }
    // A base is kept as an id, as `HEAD` moves on when the work is committed.
    let Revisions { base, head } = &comparison.revisions;
    task.context.diff_source = Some(DiffSource {
        revisions: if head.is_some() { reference } else { base }.into(),
        exclusions,
        sha256: sha256(text.as_bytes()),
        paths: comparison.files.iter().flat_map(paths_of).collect(),
    });
    task.context.git_diff = Some(text);
    Ok(comparison)
}

/// Takes an earlier task's diff again, and adds it if it is no longer the same.
fn add_changed_diff(
    task: &mut NewTask,
    source: &DiffSource,
    collector: &mut Collector,
    notes: &mut Vec<String>,
) -> Option<Comparison> {
    let (wanted, mut guessed) = (Wanted::Again(&source.revisions), Vec::new());
    let taken = diff::take(
        &task.workspace,
        wanted,
        &source.exclusions,
        &collector.mask,
        &mut guessed,
    );
    let (text, comparison) = taken
        .map_err(|error| {
            notes.push(format!(
                "The earlier task's diff was not brought up to date: {error}"
            ))
        })
        .ok()?;
    let sha256 = sha256(text.as_bytes());
    if sha256 == source.sha256 {
        return None;
    }
    notes.push("The earlier task's diff has changed, so it is sent again as it is now.".into());
    collector.guessed.extend(guessed);
    task.context.diff_source = Some(DiffSource {
        sha256,
        paths: comparison.files.iter().flat_map(paths_of).collect(),
        ..source.clone()
    });
    let now = if text.is_empty() {
        "is now empty"
    } else {
        "is now as above"
    };
    task.context.git_diff = Some(format!(
        "{text}# The earlier task's diff is out of date. It {now}.\n"
    ));
    Some(comparison)
}

fn attach_long_diff(task: &mut NewTask) {
    let too_long = |diff: &mut String| limits::check_length("", diff, limits::GIT_DIFF).is_err();
    if let Some(diff) = task.context.git_diff.take_if(too_long) {
        task.files.push(Attachment {
            relative_path: DIFF_PATH.into(),
            size: diff.len() as u64,
            sha256: sha256(diff.as_bytes()),
            content: diff,
            media: None,
            details: FileDetails {
                generated: true,
                ..FileDetails::default()
            },
        });
    }
}

/// The file itself would give away what was masked in its text.
fn withhold_masked_pdfs(files: &mut [Attachment], masked: &[Masked]) {
    for file in files {
        let was_masked = masked.iter().any(|found| found.place == file.relative_path);
        if file.media_type() == MediaType::Pdf && was_masked {
            file.media = None;
            (file.details).add_note("only its masked text, as the PDF holds a credential");
        }
    }
}

fn notes_on(files: &[Attachment]) -> Vec<String> {
    let note = |file: &Attachment| {
        Some(format!(
            "{}: {}",
            file.relative_path,
            file.details.note.as_ref()?
        ))
    };
    let mut notes: Vec<_> = files.iter().filter_map(note).collect();
    let media = files.iter().filter(|file| file.media.is_some());
    let names: Vec<_> = media.map(|file| file.relative_path.as_str()).collect();
    if !names.is_empty() {
        notes.push(format!(
            "Images and uploaded PDFs cannot be masked: {}",
            names.join(", ")
        ));
    }
    notes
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
pub(crate) mod tests;
