//! Checks whether work can start, and tells the user and the chat what they need to know first.

use std::path::Path;

use handoff_protocol::{
    Error, NewTask, TaskId,
    changes::{LeftOut, some_of},
    settings::{BackendKind, Right},
};
use handoff_workbench::{Grant, has_uncommitted_work, sandbox_problem};

use crate::{Result, Sessions, run::Standing, store::sessions};

/// Fails if a snapshot would leave out a file that git does not ignore.
pub(super) fn check_all_can_be_saved(folder: &Path, left_out: &[LeftOut]) -> Result<()> {
    let unsaved: Vec<_> = left_out.iter().filter(|left| !left.ignored).collect();
    match unsaved.is_empty() {
        true => Ok(()),
        false => Err(Error::conflict(format!(
            "Handoff cannot save a copy of {} in {}, so it lets nothing be changed there. Make it readable or move it away; or list it in .gitignore, and it is left out.",
            some_of(&unsaved),
            folder.display()
        ))),
    }
}

impl Sessions {
    /// Refuses work that lacks a right it needs, or that could not be undone. Returns notes for the
    /// user.
    pub async fn check_start(&self, task: &NewTask) -> Result<Vec<String>> {
        let settings = &self.settings().workbench;
        if !task.write && task.job.is_none() {
            return Ok(Vec::new());
        }
        let has_check = task.job.as_ref().is_some_and(|job| job.check.is_some());
        if task.read_only || settings.read_only {
            if has_check {
                return Err(Error::conflict(
                    "This job was not started: read-only work runs no command, so it can have no check. Leave the check out; or unset HANDOFF_READ_ONLY, and run `handoff read-only off`.",
                ));
            }
            return Ok(vec![
                "Read-only mode holds for this work, so it can change nothing.".into(),
            ]);
        }
        let grant = match task.job.as_ref().and_then(|job| job.session.as_ref()) {
            None => Grant::Workspace(task.workspace.clone()),
            Some(session) => {
                let session = sessions::get(&mut *self.store.read().await?, session).await?;
                // The session's folders are unknown until its chat is admitted, so there is nothing
                // to check.
                match self.grant_of(&session.view) {
                    Ok(grant) => grant,
                    Err(_) => return Ok(Vec::new()),
                }
            }
        };
        let folders = self.deps.workbench.writable_folders(&grant);
        let needed = [Right::Write]
            .into_iter()
            .chain(has_check.then_some(Right::Command));
        let lacking = needed.filter(|right| !settings.allow.contains(right));
        let lacking: Vec<_> = lacking.map(|right| right.to_string()).collect();
        let mut commands = Vec::from_iter(folders.is_err().then(|| "handoff roots add".to_owned()));
        commands
            .extend((!lacking.is_empty()).then(|| format!("handoff allow {}", lacking.join(" "))));
        if !commands.is_empty() {
            let commands = commands.join(" && ");
            return match task.job {
                Some(_) => Err(Error::conflict(format!(
                    "This job lacks rights that it needs, so it was not started. In {}, run `{commands}`. For work that only reads, use `handoff work --read-only`.",
                    task.workspace.checkout()
                ))),
                None => Ok(vec![format!(
                    "Your settings let it change no file until you run `{commands}`."
                )]),
            };
        }
        let all = self.settings();
        let is_fresh_job = task.job.as_ref().is_some_and(|job| job.session.is_none());
        if is_fresh_job
            && task.backend.unwrap_or(all.chat.backend) == BackendKind::Api
            && !all.api.tools
        {
            return Err(Error::conflict(
                "This job was not started, as the API's model gets no tools to do it with. Run `handoff config set api.tools true`.",
            ));
        }
        if has_check && settings.sandbox {
            let (roots, network) = (
                settings.roots.clone(),
                settings.allow.contains(&Right::Network),
            );
            let problem = self.with_snapshots(move |_| Ok(sandbox_problem(&roots, network)));
            if let Some(problem) = problem.await? {
                return Err(Error::conflict(format!(
                    "This job was not started, as its check cannot run: {problem}"
                )));
            }
        }
        let mut notes = Vec::new();
        for folder in folders? {
            let place = folder.clone();
            let left_out = self.with_snapshots(move |all| all.survey(&place)).await?;
            check_all_can_be_saved(&folder, &left_out)?;
            notes.extend((!left_out.is_empty()).then(|| {
                format!(
                    "Snapshots leave out these ignored paths, so changes to them cannot be undone: {}.",
                    some_of(&left_out)
                )
            }));
        }
        Ok(notes)
    }

    /// Describes the start folder and the rights of a task that no chat has fetched yet.
    pub async fn folder_and_rights(&self, task: &TaskId) -> Option<(String, String)> {
        let view = self.deps.queue.task_info(task).await.ok()??.view;
        let mut db = self.store.read().await.ok()?;
        let (grant, standing) = match sessions::of_task(&mut db, task).await.ok()? {
            // A job's turn or a worker's task has the rights of its run.
            Some((owner, true)) => {
                let prime = owner.view.prime.as_ref().unwrap_or(&owner.view.id);
                let run = sessions::get(&mut db, prime).await.ok()?.run;
                (self.grant_of(&owner.view).ok()?, run.standing_at_work())
            }
            _ => (
                Grant::Workspace(view.workspace),
                Standing::of_work(view.read_only, view.write),
            ),
        };
        drop(db);
        let folder = self.deps.workbench.start_folder(&grant).ok()?;
        Some((
            folder,
            self.describe_rights(&grant, standing, view.write).await,
        ))
    }

    /// Describes a chat's rights for it. With `at_start`, also warns of uncommitted work and of
    /// files that snapshots leave out.
    pub(crate) async fn describe_rights(
        &self,
        grant: &Grant,
        standing: Standing,
        at_start: bool,
    ) -> String {
        let settings = &self.settings().workbench;
        let Ok(folders) = self.deps.workbench.writable_folders(grant) else {
            return String::new();
        };
        let lacking = standing.lacks(settings.sandbox);
        let has = |right: Right| {
            handoff_workbench::allows(settings, right).is_ok() && !lacking.contains(&right)
        };
        let rights = <Right as strum::IntoEnumIterator>::iter().filter(|right| has(*right));
        let rights: Vec<_> = rights.map(|right| right.to_string()).collect();
        let mut text = match rights.is_empty() {
            true => "You have no rights in this folder.".into(),
            false => format!("Your rights: {}.", rights.join(", ")),
        };
        if !has(Right::Write) {
            text += " You cannot change files, so say in your answer what you would change.";
            if has(Right::Command) && settings.sandbox {
                text += " Commands can write only to $TMPDIR.";
            }
            return text;
        }
        text += " Handoff lists for the user every file that you change. `.git` is read-only, so you cannot commit, stash or check out.";
        if !at_start {
            return text;
        }
        let looked = self.with_snapshots(move |all| {
            let git = all.git().ok();
            let is_dirty = |git| {
                folders
                    .iter()
                    .any(|folder| has_uncommitted_work(git, folder))
            };
            let left_out =
                (folders.iter()).flat_map(|folder| all.survey(folder).unwrap_or_default());
            Ok((
                git.as_deref().is_some_and(is_dirty),
                Vec::from_iter(left_out),
            ))
        });
        let (is_dirty, left_out) = looked.await.unwrap_or_default();
        if is_dirty {
            text += " The tree has uncommitted work of the user's: keep it, and never clean or restore files from git.";
        }
        if !left_out.is_empty() {
            text += &format!(
                " Changes to these cannot be undone, so delete nothing in them: {}.",
                some_of(&left_out)
            );
        }
        text
    }
}
