//! Records what work changes on disk: takes snapshots around each call, lists and prints the
//! changes, and undoes them.
//!
//! A folder's history is divided into steps. A step opens before a patch, download or command, and
//! closes when the last of them has ended. Changes made between steps are the user's, and are never
//! listed or undone.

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
        let snapshots = self.deps.workbench.snapshots.clone();
        let work = tokio::task::spawn_blocking(move || work(&snapshots));
        work.await.map_err(|_| failed_inside())?
    }
}

/// `path` relative to `folder`, with `/` separators, as snapshots store it.
fn relative(path: &Path, folder: &Path) -> Option<String> {
    let parts = path.strip_prefix(folder).ok()?.iter();
    Some(Vec::from_iter(parts.map(|part| part.to_string_lossy())).join("/"))
}

/// Converts a stored step to the workbench's form. Returns `None` if the step is still open.
fn between_snapshots(step: &Step) -> Option<workbench::Step> {
    Some(workbench::Step {
        before: step.before.clone(),
        after: step.after.clone()?,
        named: step.cause.paths.clone().unwrap_or_default(),
        only: step.cause.paths.clone().filter(|_| !step.cause.commands),
        except: step.others.clone(),
    })
}

/// Groups the closed steps by folder, keeping their order.
fn by_folder(steps: &[Step]) -> BTreeMap<PathBuf, Vec<workbench::Step>> {
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    for step in steps {
        let of_folder = folders.entry(step.folder.clone()).or_default();
        of_folder.extend(between_snapshots(step));
    }
    folders
}
