//! Reports what a piece of work changed, as a list of files and as a patch.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use handoff_protocol::{
    Error, ErrorCode, TaskId, TaskView,
    changes::{Change, Changes, LeftOut},
};
use tokio::sync::MutexGuard;

use super::{Timeline, by_folder, relative};
use crate::{
    Result, Sessions, run_to_completion,
    store::{sessions, steps, steps::Step},
};

/// The longest that an answer waits for its list of changes. Listing can be slow while another
/// folder gets its first snapshot.
const LONGEST_LISTING: Duration = Duration::from_secs(15);
const JUDGE_BUDGET: usize = 10_000;
const CLOSED_LATE: &str =
    "A crash or a full disk delayed a snapshot, so edits that you made meanwhile are included.";

/// The steps that belong to an id, all closed if possible.
pub(super) struct Selection<'a> {
    pub steps: Vec<Step>,
    /// The error that kept a step open, if any.
    pub problem: Option<Error>,
    pub timeline: MutexGuard<'a, Timeline>,
}

impl Sessions {
    /// Loads and closes the steps that belong to `id`. Returns `None` if there are none.
    pub(super) async fn select(
        &self,
        id: &str,
        turn: Option<u32>,
    ) -> Result<Option<Selection<'_>>> {
        let load = async || Result::Ok(steps::of(&mut *self.store.read().await?, id).await?);
        if load().await?.is_empty() {
            return Ok(None);
        }
        let timeline = match self.has_ended(id).await? {
            true => self.lock_after(id).await,
            false => self.timeline.lock().await,
        };
        let mut problem = None;
        for step in load().await?.iter().filter(|step| step.after.is_none()) {
            problem = problem.or(self.bring_up_to_date(&timeline, &step.folder).await.err());
        }
        let mut steps = load().await?;
        steps.retain(|step| turn.is_none_or(|turn| step.author.turn == turn));
        Ok(Some(Selection {
            steps,
            problem,
            timeline,
        }))
    }

    pub(super) async fn has_ended(&self, id: &str) -> Result<bool> {
        let Ok(task) = id.parse::<TaskId>() else {
            return Ok(false);
        };
        let info = self.deps.queue.task_info(&task).await?;
        Ok(info.is_none_or(|info| !info.view.status.is_open()))
    }

    /// Lists the changes of `id`. Returns `None` if that work could not change files, or its record
    /// is gone.
    pub async fn changes_of(&self, id: &str, turn: Option<u32>) -> Result<Option<Changes>> {
        let Some(Selection {
            steps,
            problem,
            timeline: _held,
        }) = self.select(id, turn).await?
        else {
            let info = match id.parse() {
                Ok(task) => self.deps.queue.task_info(&task).await?,
                Err(_) => None,
            };
            let is_known = steps::are_kept_for(&mut *self.store.read().await?, id).await?;
            let writer = info.filter(|info| info.view.write && is_known);
            return Ok(writer.map(|info| Changes {
                folder: info.view.workspace.checkout().into(),
                ..Changes::default()
            }));
        };
        let steps = as_done(id, steps);
        let base = self.base_of(&steps).await?;
        let made = || {
            steps
                .iter()
                .filter(|step| !step.is_empty() && step.cause.undo.is_none())
        };
        let mut changes = Changes {
            folder: base.display().to_string(),
            warnings: steps
                .iter()
                .flat_map(|step| step.warnings.clone())
                .collect(),
            undone_by: (made().all(|step| step.undone_by.is_some()))
                .then(|| made().next_back()?.undone_by.clone())
                .flatten(),
            problem: problem
                .map(|error| error.message)
                .or_else(|| (made().any(|step| step.closed_late)).then(|| CLOSED_LATE.into())),
            ..Changes::default()
        };
        for (folder, steps) in by_folder(&steps) {
            let prefix = prefix(&folder, &base);
            let left_out = steps
                .last()
                .into_iter()
                .flat_map(|step| &step.before.left_out);
            changes.left_out.extend(left_out.map(|left| LeftOut {
                path: format!("{prefix}{}", left.path),
                ..left.clone()
            }));
            match self
                .with_snapshots(move |all| all.changes(&folder, &prefix, &steps))
                .await
            {
                Ok(files) => changes.files.extend(files),
                Err(error) => changes.problem = Some(error.message),
            }
        }
        let order = |change| [Change::Deleted, Change::Changed].map(|first| change != first);
        (changes.files).sort_by_key(|file| (file.ignored, order(file.change), file.path.clone()));
        Ok(Some(changes))
    }

    /// Lists the changes to show with a task's answer. Errors are reported inside the list, so that
    /// they never withhold the answer.
    pub async fn changes_for_outcome(&self, task: &TaskView) -> Option<Changes> {
        let (this, id) = (self.clone(), task.task_id.clone());
        if task.status.is_open() {
            return None;
        }
        let listing = run_to_completion(async move {
            this.settle_task(&id).await;
            this.changes_of(id.as_str(), None).await
        });
        let problem = match tokio::time::timeout(LONGEST_LISTING, listing).await {
            Ok(Ok(changes)) => return changes,
            Ok(Err(error)) => error.message,
            Err(_) => format!(
                "Listing them takes a while; run `handoff diff {} --stat`.",
                task.task_id
            ),
        };
        task.write.then(|| Changes {
            problem: Some(problem),
            ..Changes::default()
        })
    }

    pub(crate) async fn changes_for_judge(&self, job: &TaskId) -> Result<String> {
        let Some(changes) = self.changes_of(job.as_str(), None).await? else {
            return Ok(String::new());
        };
        let rows = changes.lines(JUDGE_BUDGET).into_iter();
        let rows: String = rows.map(|row| format!("\n- {row}")).collect();
        Ok(format!(
            "## The files that the work has changed\n\nHandoff states this from its own snapshots, whatever the report says. {}.\n{rows}",
            changes.headline()
        ))
    }

    pub async fn patch_of(&self, id: &str, turn: Option<u32>) -> Result<Vec<u8>> {
        let Some(selection) = self.select(id, turn).await? else {
            return (self.changes_of(id, turn).await?)
                .map_or(Err(no_snapshot(id)), |_| Ok(Vec::new()));
        };
        selection.problem.map_or(Ok(()), Err)?;
        let steps = as_done(id, selection.steps);
        let (base, mut patch) = (self.base_of(&steps).await?, Vec::new());
        for (folder, steps) in by_folder(&steps) {
            let prefix = prefix(&folder, &base);
            patch.extend(
                self.with_snapshots(move |all| all.patch(&folder, &prefix, &steps))
                    .await?,
            );
        }
        Ok(patch)
    }

    /// The folder that listed paths are relative to: the checkout, or else the nearest folder that
    /// contains every changed folder.
    async fn base_of(&self, steps: &[Step]) -> Result<PathBuf> {
        let Some(first) = steps.first() else {
            return Ok(PathBuf::new());
        };
        let session = sessions::get(&mut *self.store.read().await?, &first.author.session).await?;
        let checkout =
            (session.view.workspace).map(|workspace| PathBuf::from(workspace.checkout()));
        let changed = || steps.iter().filter(|step| !step.is_empty());
        let start = checkout
            .as_ref()
            .or(changed().next().map(|step| &step.folder));
        let holds_all = |top: &&Path| changed().all(|step| step.folder.starts_with(top));
        let base = start.unwrap_or(&first.folder).ancestors().find(holds_all);
        Ok(base.map(Into::into).unwrap_or_default())
    }
}

/// Drops trailing undo steps, because a later undo is not part of the work's outcome.
fn as_done(id: &str, mut steps: Vec<Step>) -> Vec<Step> {
    let is_later_undo = |step: &mut Step| step.cause.undo.as_ref().is_some_and(|undo| undo != id);
    while steps.pop_if(is_later_undo).is_some() {}
    steps
}

fn prefix(folder: &Path, base: &Path) -> String {
    let inside = relative(folder, base).filter(|inside| !inside.is_empty());
    inside.map_or_else(String::new, |inside| inside + "/")
}

pub(super) fn no_snapshot(id: &str) -> Error {
    Error::new(
        ErrorCode::NotFound,
        format!(
            "Handoff has no snapshot for {id}: it changed no file, or its record is gone. Only a task's id may be shortened. `handoff list` and `handoff sessions list` give the ids."
        ),
    )
}
