//! Tracks the commands and downloads that may be changing files right now.

use std::path::{Path, PathBuf};

use handoff_protocol::checkouts_overlap;
use handoff_workbench::{Scope, is_linked_worktree};

use crate::store::steps::{Author, Cause, Step};

/// The activities in progress. The mutex around this value also serialises every use of the
/// snapshots.
#[derive(Default)]
pub struct Timeline(pub(super) Vec<Activity>);

/// The commands and downloads of one chat, or a job's check.
pub(super) struct Activity {
    pub owner: String,
    pub author: Author,
    pub folders: Vec<PathBuf>,
    /// The number of calls that have not returned. A command may outlive its call.
    pub calls: usize,
    /// What each call may change, with the ids of the snapshots taken when it began.
    pub scopes: Vec<(Scope, Vec<String>)>,
    /// Whether the activity has finished and only its closing snapshot remains to be taken.
    pub has_ended: bool,
}

impl Timeline {
    fn in_folder(&self, folder: &Path) -> impl DoubleEndedIterator<Item = &Activity> {
        (self.0.iter()).filter(move |activity| activity.folders.iter().any(|own| own == folder))
    }

    /// The author of the newest unfinished activity in exactly this folder.
    pub(super) fn author_in(&self, folder: &Path) -> Option<Author> {
        let latest = self.in_folder(folder).rfind(|own| !own.has_ended);
        latest.map(|activity| activity.author.clone())
    }

    /// The id of any work other than `work` that may be changing files in `folder`.
    pub(super) fn rival(&self, folder: &Path, work: Option<&str>) -> Option<&str> {
        let others = (self.0.iter()).filter(|activity| Some(&*activity.author.work) != work);
        let mut there =
            others.filter(|activity| activity.folders.iter().any(|own| overlap(own, folder)));
        Some(&there.next()?.author.work)
    }

    pub(super) fn continuation(&self, folder: &Path) -> Option<(Author, Cause)> {
        let cause = Cause {
            commands: true,
            ..Cause::default()
        };
        Some((self.author_in(folder)?, cause))
    }

    /// The scopes of the calls that ran during an open step, each with whether the call began with
    /// the step. `None` means that any change may belong to the step, as after a crash.
    pub(super) fn scopes_during(&self, step: &Step) -> Option<Vec<(Scope, bool)>> {
        let all = (self.in_folder(&step.folder)).flat_map(|activity| &activity.scopes);
        let scopes: Vec<_> = all
            .map(|(scope, began)| (scope.clone(), began.contains(&step.before.id)))
            .collect();
        let is_unbounded = scopes.iter().any(|own| matches!(own.0, Scope::Anything));
        (step.cause.paths.is_none() && !scopes.is_empty() && !is_unbounded).then_some(scopes)
    }
}

pub(super) fn overlap(one: &Path, other: &Path) -> bool {
    let [one, other] = [one, other].map(|folder| (folder, is_linked_worktree(folder)));
    checkouts_overlap(one, other)
}
