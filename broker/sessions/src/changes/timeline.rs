//! Opens a step before a call can change files, and closes it once the call and its commands have
//! ended.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use handoff_protocol::{Error, ErrorCode, settings::Right, tools::ToolCall};
use handoff_workbench::{self as workbench, Done, Footprint, Scope, Writes};
use tokio::sync::MutexGuard;
use tokio_util::sync::CancellationToken;

use super::{
    activities::{Activity, Timeline, overlap},
    between_snapshots, relative,
    start::check_all_can_be_saved,
};
use crate::{
    Result, Sessions,
    store::{
        Db,
        steps::{self, Author, Cause, Step},
    },
};

/// How long to wait for ended work to release a folder: its commands must exit and its last
/// snapshot must be taken.
const HANDOVER: Duration = Duration::from_secs(10);

fn not_begun(error: Error) -> Error {
    Error::conflict(format!(
        "NO_SNAPSHOT: Nothing was changed or run, as it could not be undone. {} Tell the user.",
        error.message
    ))
}

impl Sessions {
    /// Runs one of the workbench's tools. If it can change files, a snapshot is durable first.
    pub(crate) async fn call_with_snapshots(
        &self,
        author: Author,
        holder: &workbench::Caller,
        call: &ToolCall,
        hung_up: &CancellationToken,
    ) -> Result<Done> {
        let workbench = &self.deps.workbench;
        let outcome = match workbench.footprint(holder, call)? {
            None => workbench.call(&without_write(holder), call, hung_up).await,
            Some(Footprint {
                folders,
                writes: Writes::Patch(files),
            }) => {
                let patching = self.patch_in_a_step(author, holder, call, folders, files, hung_up);
                return patching.await;
            }
            Some(Footprint {
                folders,
                writes: Writes::Lasting(scope),
            }) => {
                self.begin_activity(author, &holder.owner, folders, scope)
                    .await?;
                let outcome = match hung_up.is_cancelled() {
                    true => Err(gave_up()),
                    false => workbench.call(holder, call, hung_up).await,
                };
                self.end_activity(&holder.owner).await;
                return outcome;
            }
        };
        // The chat may now know that its command has exited. Close the step before replying, so
        // that the user's next edit is not counted as the chat's.
        if call.name == "write_stdin" {
            self.settle_activity(&holder.owner).await;
        }
        outcome
    }

    /// Runs a job's check command, whose changes count as the job's. Dropping the future ends the
    /// command.
    pub(crate) async fn check_with_snapshots(
        &self,
        author: Author,
        holder: workbench::Caller,
        command: String,
    ) -> Result<workbench::Checked> {
        let (this, dropped) = (self.clone(), CancellationToken::new());
        let _dropping = dropped.clone().drop_guard();
        crate::run_to_completion(async move {
            let workbench = &this.deps.workbench;
            let holder = match workbench.command_footprint(&holder)? {
                Some((folders, scope)) => {
                    this.begin_activity(author, &holder.owner, folders, scope)
                        .await?;
                    holder
                }
                None => without_write(&holder),
            };
            let mut check =
                std::pin::pin!(workbench.check(&holder, &command, this.settings().work.check_time));
            let checked = match dropped.run_until_cancelled(&mut check).await {
                Some(checked) => checked,
                None => {
                    workbench.end_commands(&holder.owner, "its job has moved on");
                    check.await
                }
            };
            this.end_activity(&holder.owner).await;
            checked
        })
        .await
    }

    /// Applies a patch in a step of its own. The timeline stays locked throughout, so the step
    /// contains no other patch.
    async fn patch_in_a_step(
        &self,
        author: Author,
        holder: &workbench::Caller,
        call: &ToolCall,
        mut folders: Vec<PathBuf>,
        files: Vec<PathBuf>,
        hung_up: &CancellationToken,
    ) -> Result<Done> {
        folders.retain(|folder| files.iter().any(|file| file.starts_with(folder)));
        let timeline = self.lock_for_writing(&author, &folders).await?;
        let paths_in =
            |folder: &Path| Vec::from_iter(files.iter().filter_map(|file| relative(file, folder)));
        let patch = async {
            for folder in &folders {
                let cause = Cause {
                    patch: Some(holder.patch.clone()),
                    paths: Some(paths_in(folder)),
                    commands: timeline.author_in(folder).is_some(),
                    undo: None,
                };
                let opened =
                    self.snapshot_boundary(&timeline, folder, Some((author.clone(), cause)), false);
                opened.await.map_err(not_begun)?;
            }
            match hung_up.is_cancelled() {
                true => Err(gave_up()),
                false => self.deps.workbench.call(holder, call, hung_up).await,
            }
        };
        let outcome = patch.await;
        self.close_steps(&timeline, &folders).await;
        outcome
    }

    /// Locks the timeline once no other work can change `folders`, because a checkout has one
    /// writer at a time.
    async fn lock_for_writing(
        &self,
        author: &Author,
        folders: &[PathBuf],
    ) -> Result<MutexGuard<'_, Timeline>> {
        let queue = &self.deps.queue;
        let writer = match author.work.parse() {
            Ok(task) => queue.writer_ahead_of(&task).await?,
            // A chat without a task of its own yields to every task that may write there.
            Err(_) => (queue.open_writers().await?.into_iter()).find(|writer| {
                let checkout = Path::new(writer.workspace.checkout());
                folders.iter().any(|folder| overlap(folder, checkout))
            }),
        };
        let busy = |work: &str| {
            Error::conflict(format!(
                "CHECKOUT_BUSY: Other work ({work}) is changing this folder, so nothing was changed or run. Try again later, or tell the user, who can give each its own git worktree."
            ))
        };
        if let Some(writer) = writer {
            return Err(busy(writer.task.as_str()));
        }
        let rival = |timeline: &Timeline| {
            (folders
                .iter()
                .find_map(|folder| timeline.rival(folder, Some(&author.work))))
            .map(busy)
        };
        let timeline = self.lock_when(|timeline| rival(timeline).is_none()).await;
        rival(&timeline).map_or(Ok(timeline), Err)
    }

    /// Locks the timeline once `is_ready` holds, or after [`HANDOVER`] if it never does.
    async fn lock_when(&self, is_ready: impl Fn(&Timeline) -> bool) -> MutexGuard<'_, Timeline> {
        let (mut changes, until) = (self.changes(), tokio::time::Instant::now() + HANDOVER);
        loop {
            let timeline = self.timeline.lock().await;
            if is_ready(&timeline) || tokio::time::Instant::now() >= until {
                return timeline;
            }
            drop(timeline);
            let _ = tokio::time::timeout_at(until, changes.changed()).await;
        }
    }

    /// Opens a step in each folder for a command or download. If this succeeds, call
    /// [`Sessions::end_activity`] afterwards.
    pub(super) async fn begin_activity(
        &self,
        author: Author,
        owner: &str,
        folders: Vec<PathBuf>,
        scope: Scope,
    ) -> Result<()> {
        let mut timeline = self.lock_for_writing(&author, &folders).await?;
        let mut began = Vec::new();
        for (index, folder) in folders.iter().enumerate() {
            let cause = Cause {
                commands: true,
                ..Cause::default()
            };
            let next = Some((author.clone(), cause));
            match self.snapshot_boundary(&timeline, folder, next, false).await {
                Ok(snapshot) => began.extend(snapshot),
                Err(error) => {
                    self.close_steps(&timeline, &folders[..index]).await;
                    return Err(not_begun(error));
                }
            }
        }
        let mut activity = Activity {
            owner: owner.into(),
            author,
            folders,
            calls: 1,
            scopes: vec![(scope, began)],
            has_ended: false,
        };
        for earlier in timeline.0.extract_if(.., |earlier| earlier.owner == owner) {
            activity.calls += earlier.calls;
            activity.scopes.extend(earlier.scopes);
            activity.folders.extend(earlier.folders);
        }
        activity.folders.sort();
        activity.folders.dedup();
        timeline.0.push(activity);
        Ok(())
    }

    /// Notes that a call has returned. Its step stays open while any of the owner's commands still
    /// runs.
    pub(super) async fn end_activity(&self, owner: &str) {
        let mut timeline = self.timeline.lock().await;
        for activity in timeline.0.iter_mut().filter(|own| own.owner == owner) {
            activity.calls = activity.calls.saturating_sub(1);
        }
        if !self.close_if_idle(&mut timeline, owner).await {
            let (this, owner) = (self.clone(), owner.to_owned());
            tokio::spawn(async move {
                this.deps.workbench.commands_ended(&owner).await;
                this.settle_activity(&owner).await;
            });
        }
    }

    async fn settle_activity(&self, owner: &str) {
        self.close_if_idle(&mut *self.timeline.lock().await, owner)
            .await;
    }

    /// Ends the owner's activity if nothing of it is running. Returns whether the owner now has no
    /// activity.
    async fn close_if_idle(&self, timeline: &mut Timeline, owner: &str) -> bool {
        let Some(at) = timeline.0.iter().position(|own| own.owner == owner) else {
            return true;
        };
        if timeline.0[at].calls > 0 || self.deps.workbench.has_commands(owner) {
            return false;
        }
        timeline.0[at].has_ended = true;
        self.close_steps(timeline, &timeline.0[at].folders).await;
        timeline.0.remove(at);
        // Notify even if no step could be closed, because other work waits for this activity to
        // end.
        self.changed.send_replace(());
        true
    }

    /// Closes the open steps of `folders`, and opens new ones for whatever still runs there. A step
    /// that cannot be closed stays open until it is next needed.
    pub(super) async fn close_steps(&self, timeline: &Timeline, folders: &[PathBuf]) {
        for folder in folders {
            if let Err(error) = self
                .snapshot_boundary(timeline, folder, timeline.continuation(folder), true)
                .await
            {
                tracing::warn!(error = error.message, "a step cannot be closed");
            }
        }
    }

    /// Closes a session's open steps at the end of a turn, even if a command is still running.
    pub(crate) async fn close_steps_of(&self, session: &handoff_protocol::SessionId) {
        let open = async { steps::open(&mut *self.store.read().await?).await };
        let mut open = open.await.unwrap_or_default();
        open.retain(|step| step.author.session == *session);
        if !open.is_empty() {
            let timeline = self.timeline.lock().await;
            for step in open {
                let _ = self.bring_up_to_date(&timeline, &step.folder).await;
            }
        }
    }

    /// Closes the folder's open step, if any, so that every change so far lies between two
    /// snapshots.
    pub(super) async fn bring_up_to_date(&self, timeline: &Timeline, folder: &Path) -> Result<()> {
        let next = timeline.continuation(folder);
        self.snapshot_boundary(timeline, folder, next, false)
            .await
            .map(drop)
    }

    /// Locks the timeline once the commands of `work`, which has ended, have exited.
    pub(super) async fn lock_after(&self, work: &str) -> MutexGuard<'_, Timeline> {
        let is_over = |timeline: &Timeline| timeline.0.iter().all(|own| own.author.work != work);
        self.lock_when(is_over).await
    }

    /// Waits until the commands that are exiting have had their closing snapshots.
    pub(crate) async fn close_timeline(&self) {
        drop(self.lock_when(|timeline| timeline.0.is_empty()).await);
    }

    /// Takes one snapshot that both closes the folder's open step and opens `next`, and returns its
    /// id. `is_due` says that the open step's call has only just ended, so the step is not closed
    /// late.
    async fn snapshot_boundary(
        &self,
        timeline: &Timeline,
        folder: &Path,
        next: Option<(Author, Cause)>,
        is_due: bool,
    ) -> Result<Option<String>> {
        let is_late = !is_due && timeline.author_in(folder).is_none();
        let name = folder.to_string_lossy().into_owned();
        let mut db = self.store.read().await?;
        let open = (steps::open(&mut db).await?.into_iter()).find(|step| step.folder == folder);
        let is_first = match &next {
            Some((author, _)) => !steps::any_of_work(&mut db, &author.work, &name).await?,
            None if open.is_none() => return Ok(None),
            None => false,
        };
        drop(db);
        let causes =
            (open.iter().map(|step| &step.cause)).chain(next.iter().map(|(_, cause)| cause));
        let named: Vec<_> = causes
            .filter_map(|cause| cause.paths.clone())
            .flatten()
            .collect();
        let (place, continues) = (folder.to_owned(), open.is_some() || !is_first);
        let recording = self.with_snapshots(move |all| all.record(&place, &named, continues));
        let snapshot = recording.await?;
        if is_first {
            check_all_can_be_saved(folder, &snapshot.left_out)?;
        }
        let others = match &open {
            Some(open) => self.changed_by_others(timeline, open, &snapshot.id).await?,
            None => Vec::new(),
        };
        let id = snapshot.id.clone();
        let written = self.write(move |db| {
            Box::pin(async move {
                if let Some(open) = open {
                    steps::set_others(db, open.number, &[open.others, others].concat()).await?;
                    steps::close(db, open.number, &snapshot.id, is_late).await?;
                }
                if let Some(next) = &next {
                    steps::insert(db, next, &name, &snapshot, None).await?;
                }
                set_worktrees_apart(db).await
            })
        });
        written.await.map(|()| Some(id))
    }

    /// The paths that changed between a step's start and `after`, but that nothing in the step
    /// could write to.
    async fn changed_by_others(
        &self,
        timeline: &Timeline,
        open: &Step,
        after: &str,
    ) -> Result<Vec<String>> {
        let step = between_snapshots(&Step {
            after: Some(after.into()),
            ..open.clone()
        });
        let (Some(step), Some(scopes)) = (step, timeline.scopes_during(open)) else {
            return Ok(Vec::new());
        };
        let folder = open.folder.clone();
        let listing = self.with_snapshots(move |all| {
            let mut paths = all.paths(&folder, &[step])?;
            paths.retain(|(path, was_file)| {
                let path = folder.join(path);
                !(scopes.iter()).any(|(scope, began_with_it)| {
                    scope.may_change(&path, *was_file && *began_with_it)
                })
            });
            Ok(paths.into_iter().map(|(path, _)| path).collect())
        });
        listing.await
    }

    /// Deletes the snapshots that no step needs any more.
    pub(crate) async fn prune_snapshots(&self, compact: bool) -> Result<()> {
        let _timeline = self.timeline.lock().await;
        let wanted = steps::snapshots(&mut *self.store.read().await?).await?;
        (self.with_snapshots(move |all| all.retain(&wanted, compact))).await
    }
}

/// Excludes from each open step any nested worktree in which other work has a step open. A
/// checkout's snapshots include such worktrees, but their changes belong to the other work.
pub(super) async fn set_worktrees_apart(db: &mut Db) -> crate::store::Result<()> {
    let open = steps::open(db).await?;
    for outer in &open {
        let inner = (open.iter()).filter(|inner| inner.author.work != outer.author.work);
        let mut others: Vec<_> = inner
            .filter_map(|inner| relative(&inner.folder, &outer.folder))
            .collect();
        others.retain(|other| !outer.others.contains(other));
        if !others.is_empty() {
            others.extend(outer.others.clone());
            steps::set_others(db, outer.number, &others).await?;
        }
    }
    Ok(())
}

/// Withholds `write` from a call that gets no snapshot, in case the user allows `write` while the
/// call is starting.
pub(super) fn without_write(holder: &workbench::Caller) -> workbench::Caller {
    let mut holder = holder.clone();
    holder.withheld.rights.push(Right::Write);
    holder
}

/// The error for a call whose caller has disconnected. It is not run, because the chat would never
/// learn that it had.
fn gave_up() -> Error {
    Error::new(
        ErrorCode::Conflict,
        "The caller hung up while the folder's snapshot was being taken, so nothing was changed or run.",
    )
}
