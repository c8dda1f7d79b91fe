//! What work changes on disk: snapshots around each call, the list and the patch of an outcome,
//! and undo.
//!
//! A folder's time is cut into steps. One opens before a patch, a download or a command, and closes
//! when the last of those has ended. What changes between steps is the user's, and is never listed
//! or undone.

mod activities;
mod outcome;
mod start;
mod timeline;
mod undo;
mod warnings;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use handoff_workbench::{self as workbench, Snapshots};

pub use self::activities::Timeline;
use crate::{Result, Sessions, failed_inside, store::steps::Step};

impl Sessions {
    async fn with_snapshots<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Snapshots) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let snapshots = self.parts.workbench.snapshots.clone();
        let work = tokio::task::spawn_blocking(move || work(&snapshots));
        work.await.map_err(|_| failed_inside())?
    }
}

/// `path` as a snapshot of `folder` names it.
fn relative(path: &Path, folder: &Path) -> Option<String> {
    let parts = path.strip_prefix(folder).ok()?.iter();
    Some(Vec::from_iter(parts.map(|part| part.to_string_lossy())).join("/"))
}

/// `None` while it is open.
fn between_snapshots(step: &Step) -> Option<workbench::Step> {
    Some(workbench::Step {
        before: step.before.clone(),
        after: step.after.clone()?,
        named: step.cause.paths.clone().unwrap_or_default(),
        only: step.cause.paths.clone().filter(|_| !step.cause.commands),
        except: step.others.clone(),
    })
}

/// Each folder's steps, in order.
fn by_folder(steps: &[Step]) -> BTreeMap<PathBuf, Vec<workbench::Step>> {
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    for step in steps {
        let of_folder = folders.entry(step.folder.clone()).or_default();
        of_folder.extend(between_snapshots(step));
    }
    folders
}
