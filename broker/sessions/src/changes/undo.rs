//! Undoes a piece of work, one of its turns, a patch or an earlier undo.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use handoff_protocol::{
    Error, ErrorCode,
    changes::{Undo, Undone, some_of},
    sessions::EntryKind,
};
use handoff_workbench::UndoPlan;

use super::{
    Timeline, by_folder,
    outcome::{Selection, no_snapshot},
    relative,
    timeline::set_worktrees_apart,
};
use crate::{
    Result, Sessions,
    store::{
        entries,
        steps::{self, Author, Cause, Step},
    },
};

type Plans = Vec<(PathBuf, Arc<UndoPlan>)>;

fn whole_paths(plans: &Plans, of: fn(&UndoPlan) -> Vec<String>) -> Vec<String> {
    let in_folder = |(folder, plan): &(PathBuf, Arc<UndoPlan>)| {
        Vec::from_iter((of(plan).iter()).map(|path| folder.join(path).display().to_string()))
    };
    plans.iter().flat_map(in_folder).collect()
}

/// The `files` that no patch or undo among `steps` names.
fn unnamed(files: &[String], steps: &[Step]) -> Vec<String> {
    let named = steps
        .iter()
        .flat_map(|step| (step.cause.paths.iter().flatten()).map(|path| step.folder.join(path)));
    let named: std::collections::HashSet<_> = named.collect();
    let unnamed = files.iter().filter(|file| !named.contains(Path::new(file)));
    unnamed.cloned().collect()
}

impl Sessions {
    /// Carries out an undo. This is not cancel-safe, so call it through [`crate::run_to_completion`].
    pub async fn undo(&self, mut request: Undo) -> Result<Undone> {
        if request.work.is_none() {
            request.patch = Some(self.patch_to_undo(&request).await?);
        }
        let id = format!("u_{:012x}", rand::random::<u64>() >> 16);
        self.undo_as(id, request).await
    }

    /// Closes the steps that the last daemon left open, and finishes its undos.
    pub(crate) async fn recover_steps(&self) -> Result<()> {
        let open = steps::open(&mut *self.store.read().await?).await?;
        for step in open {
            let timeline = self.timeline.lock().await;
            let _ = self.bring_up_to_date(&timeline, &step.folder).await;
        }
        let pending = steps::pending_undos(&mut *self.store.read().await?).await?;
        for (id, request) in pending {
            if let Err(error) = self.undo_as(id.clone(), request).await {
                tracing::warn!(undo = id, "an undo that was cut short cannot be finished");
                self.deps
                    .queue
                    .alert("An undo was cut short", &error.message);
            }
            (self.write(move |db| Box::pin(async move { steps::clear_pending(db, &id).await })))
                .await?;
        }
        Ok(())
    }

    async fn patch_to_undo(&self, Undo { patch, folder, .. }: &Undo) -> Result<String> {
        let mut db = self.store.read().await?;
        for id in entries::patches(&mut db).await? {
            let is_meant = match (patch, folder.as_deref().map(Path::new)) {
                (Some(named), _) => id == *named,
                (None, Some(folder)) => {
                    let is_there = |step: &Step| {
                        let mut paths = step.cause.paths.iter().flatten();
                        paths.any(|path| step.folder.join(path).starts_with(folder))
                    };
                    steps::of(&mut db, &id).await?.iter().any(is_there)
                        || self.deps.workbench.patches.touches(&id, folder)
                }
                (None, None) => true,
            };
            if is_meant {
                return Ok(id);
            }
        }
        let message = match (patch, folder) {
            (Some(_), _) => "That patch is not in the record, or has been undone already.".into(),
            (None, Some(folder)) => format!("No patch in {folder} is left to undo."),
            (None, None) => "No patch is left to undo.".into(),
        };
        let advice = "`handoff undo last` takes back all that the latest task changed, and `handoff sessions show` gives the ids of a chat's patches.";
        Err(Error::new(
            ErrorCode::NotFound,
            format!("{message} {advice}"),
        ))
    }

    async fn undo_as(&self, id: String, request: Undo) -> Result<Undone> {
        let named = request
            .work
            .clone()
            .or(request.patch.clone())
            .unwrap_or_default();
        let first = (steps::of(&mut *self.store.read().await?, &named)
            .await?
            .into_iter())
        .next();
        let work = match (&request.work, first) {
            (Some(work), Some(_)) => work.clone(),
            (Some(work), None) => return Err(no_snapshot(work)),
            (None, Some(step)) => step.author.work,
            (None, None) => return self.undo_from_journal(named).await,
        };
        let is_open =
            work.parse::<handoff_protocol::TaskId>().is_ok() && !self.has_ended(&work).await?;
        if is_open && request.work.is_some() && request.turn.is_none() {
            return Err(Error::conflict(format!(
                "{work} is still at work, so nothing was undone. Wait for it, or run `handoff cancel {work}` first."
            )));
        }
        let selection = self.select(&work, request.turn).await?;
        let Selection {
            mut steps,
            problem,
            timeline,
        } = selection.ok_or_else(|| no_snapshot(&work))?;
        problem.map_or(Ok(()), Err)?;
        if request.work.is_none() {
            steps = of_patch(&named, steps);
        }
        let what = match (&request.work, request.turn) {
            (None, _) => format!("patch {named}"),
            (_, Some(turn)) => format!("turn {turn} of {named}"),
            _ => named.clone(),
        };
        let plans = self.plan(&timeline, &steps, &request).await?;
        let files = whole_paths(&plans, UndoPlan::files);
        let undone = Undone {
            during_commands: unnamed(&files, &steps),
            undo: Some(id.clone()),
            patch: request.patch.clone(),
            files,
            without_copy: whole_paths(&plans, UndoPlan::without_copy),
        };
        let is_empty = plans.iter().all(|(_, plan)| plan.paths().is_empty());
        let nothing = || {
            let kept = match &undone.without_copy[..] {
                [] => String::new(),
                paths => format!(" These have no copy, and stay: {}.", some_of(paths)),
            };
            Error::conflict(format!("Nothing of {what} is left to undo.{kept}"))
        };
        let author = author_of_undo(&steps, &request, &work).ok_or_else(nothing)?;
        if !is_empty {
            self.apply(&timeline, &id, &author, &request, plans).await?;
        }
        // Mark only the steps that were undone completely. Commands after a patch, and files named
        // by `--keep`, can still be undone later.
        steps.retain(|step| match &request.work {
            Some(_) => request.keep.is_empty(),
            None => step.cause.patch == request.patch,
        });
        let event = entries::New::text(
            self.secrets(),
            &author.session,
            EntryKind::Event,
            format!("The user undid {what}."),
        );
        let now = self.now();
        let noted = self.write(move |db| {
            Box::pin(async move {
                steps.retain(|step| {
                    !is_empty || step.undone_by.is_none() && step.cause.undo.is_none()
                });
                steps::mark_undone(db, &steps, &id).await?;
                steps::clear_pending(db, &id).await?;
                match is_empty {
                    true => Ok(None),
                    false => entries::insert(db, &event, now).await,
                }
            })
        });
        noted.await?;
        match is_empty {
            true => Err(nothing()),
            false => Ok(undone),
        }
    }

    /// Plans the undo for each folder. Fails, with nothing changed, if any folder has a conflict.
    async fn plan(&self, timeline: &Timeline, steps: &[Step], request: &Undo) -> Result<Plans> {
        let mut plans = Plans::new();
        let changed: Vec<_> = steps
            .iter()
            .filter(|step| !step.is_empty())
            .cloned()
            .collect();
        self.check_kept(&changed, &request.keep).await?;
        for (folder, mut steps) in by_folder(&changed) {
            if let Some(work) = timeline.rival(&folder, None) {
                return Err(Error::conflict(format!(
                    "A command of {work} is running in {}, so nothing was undone. Wait for it, or run `handoff sessions stop {work}`.",
                    folder.display()
                )));
            }
            self.bring_up_to_date(timeline, &folder).await?;
            let kept = (request.keep.iter()).filter_map(|path| {
                relative(Path::new(path), &folder).or(folder.starts_with(path).then(String::new))
            });
            let kept: Vec<_> = kept.collect();
            steps
                .iter_mut()
                .for_each(|step| step.except.extend(kept.clone()));
            let place = folder.clone();
            let plan = self.with_snapshots(move |all| all.plan_undo(&place, &steps));
            plans.push((folder, Arc::new(plan.await?)));
        }
        plans.sort_by_key(|(_, plan)| plan.conflicts().is_empty());
        let conflicts = whole_paths(&plans, UndoPlan::conflicts);
        if conflicts.is_empty() {
            return Ok(plans);
        }
        let advice = match &request.save {
            None => "`--save FOLDER` writes out those files as they were before".into(),
            Some(save) => {
                plans.retain(|(_, plan)| !plan.conflicts().is_empty());
                for (folder, plan) in plans.clone() {
                    let mut to = PathBuf::from(save);
                    to.extend(folder.file_name().filter(|_| plans.len() > 1));
                    self.with_snapshots(move |_| plan.save_copies(&to)).await?;
                }
                format!("Those that existed before are now in {save}, as they were then")
            }
        };
        Err(Error::conflict(format!(
            "Nothing was undone, as later changes conflict with it in: {}. {advice}. `--keep PATH` leaves a file as it is and undoes the rest.",
            some_of(&conflicts)
        )))
    }

    /// Fails if `--keep` names a path that the work did not change. A typo would otherwise undo the
    /// very file that the user meant to keep.
    async fn check_kept(&self, steps: &[Step], keep: &[String]) -> Result<()> {
        let (folders, mut unknown) = (by_folder(steps), keep.to_vec());
        let checked = self.with_snapshots(move |all| {
            for (folder, steps) in &folders {
                if !unknown.is_empty() {
                    for (path, _) in all.paths(folder, steps)? {
                        unknown.retain(|kept| !folder.join(&path).starts_with(kept));
                    }
                }
            }
            match unknown.is_empty() {
                true => Ok(()),
                false => Err(Error::invalid(format!(
                    "Nothing was undone, as `--keep` names what this work did not change: {}. Give each path from the current folder.",
                    some_of(&unknown)
                ))),
            }
        });
        checked.await
    }

    /// Applies the plans as steps of their own, so that the undo can be undone, and the next daemon
    /// can finish it after a crash.
    async fn apply(
        &self,
        timeline: &Timeline,
        id: &str,
        author: &Author,
        request: &Undo,
        plans: Plans,
    ) -> Result<()> {
        for (folder, plan) in plans {
            let cause = Cause {
                undo: Some(id.into()),
                paths: Some(plan.paths()),
                ..Cause::default()
            };
            let (step, name) = (
                (author.clone(), cause),
                folder.to_string_lossy().into_owned(),
            );
            let (before, pending) = (plan.before.clone(), request.clone());
            let opened = self.write(move |db| {
                Box::pin(async move {
                    steps::insert(db, &step, &name, &before, Some(&pending)).await?;
                    set_worktrees_apart(db).await
                })
            });
            opened.await?;
            let applied = self.with_snapshots(move |_| plan.apply()).await;
            self.close_steps(timeline, &[folder]).await;
            if let Err(error) = applied {
                // The user sees this error, so a later daemon must not finish the undo on its own.
                let id = id.to_owned();
                let _ = (self
                    .write(move |db| Box::pin(async move { steps::clear_pending(db, &id).await })))
                .await;
                return Err(error);
            }
        }
        Ok(())
    }

    /// Undoes a patch that has no step, because it was stored by a version without snapshots.
    async fn undo_from_journal(&self, patch: String) -> Result<Undone> {
        let (patches, id) = (self.deps.workbench.patches.clone(), patch.clone());
        let files = self.with_snapshots(move |_| patches.undo(&id)).await?;
        let undone = Undone {
            patch: Some(patch.clone()),
            files: files
                .iter()
                .map(|path| path.display().to_string())
                .collect(),
            ..Undone::default()
        };
        let now = self.now();
        let secrets = self.secrets().clone();
        let noted = self.write(move |db| {
            Box::pin(async move {
                let Some(session) = entries::mark_undone(db, &patch).await? else {
                    return Ok(None);
                };
                let text = format!("The user undid patch {patch}.");
                let event = entries::New::text(&secrets, &session, EntryKind::Event, text);
                entries::insert(db, &event, now).await
            })
        });
        noted.await.map(|_| undone)
    }
}

/// Selects a patch's steps, plus what commands did to the same files before the next patch, such as
/// formatting them.
fn of_patch(patch: &str, steps: Vec<Step>) -> Vec<Step> {
    let is_it = |step: &Step| step.cause.patch.as_deref() == Some(patch);
    let own: Vec<_> = steps.iter().filter(|step| is_it(step)).cloned().collect();
    let from_patch = steps.into_iter().skip_while(|step| !is_it(step));
    // A refused patch changed nothing, so it does not count as the next patch.
    let until_next =
        from_patch.take_while(|step| is_it(step) || step.cause.paths.is_none() || step.is_empty());
    let narrowed = |mut step: Step| {
        let of_folder = own.iter().find(|own| own.folder == step.folder)?;
        (step.cause.paths, step.cause.commands) = (of_folder.cause.paths.clone(), false);
        Some(step)
    };
    until_next.filter_map(narrowed).collect()
}

/// The author of an undo's step is the work that it undoes. A later undo of that whole work then
/// takes this one into account.
fn author_of_undo(steps: &[Step], request: &Undo, work: &str) -> Option<Author> {
    let mut author = steps.first()?.author.clone();
    let is_whole = request.work.is_some() && request.turn.is_none();
    if is_whole && (author.work == work || author.session.as_str() == work) {
        author = Author {
            work: work.into(),
            task: None,
            turn: 0,
            ..author
        };
    }
    Some(author)
}
