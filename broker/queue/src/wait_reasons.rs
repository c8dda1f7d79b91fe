//! Why an open task is not moving, and which reason it shows when there are several.
//!
//! A wait reason is what a lane sees at this moment, so it is kept in memory only. That also lets a
//! full disk be reported.

use std::{
    collections::{BTreeMap, HashSet},
    sync::{Mutex, MutexGuard, PoisonError},
};

use handoff_protocol::{Error, ErrorCode, Problem, Reason, Status, TaskId, settings::BackendKind};
use tokio::sync::watch;

use crate::{Change, Queue, Result, obstacle::needs_person};

/// Everything that could explain a task's state.
#[derive(Debug, Clone, Default)]
pub struct Causes {
    /// Stored with the state: why the task ended, or that it awaits an approval.
    pub stored: Option<Problem>,
    /// The user is to send the task by hand.
    pub is_manual: bool,
    /// An earlier task may still change files in the same checkout.
    pub earlier_writer: Option<Problem>,
    /// The wait reason that the task's lane or session has set.
    pub own: Option<Problem>,
    /// What stops every task on its backend.
    pub backend: Option<Problem>,
}

/// Chooses the reason that a task shows. Every view of a task gets its reason from here.
pub fn shown_reason(status: Status, causes: Causes) -> Option<Problem> {
    if causes.stored.is_some() || !status.is_open() {
        return causes.stored;
    }
    match status {
        Status::Queued if causes.is_manual => Some(Reason::AwaitingPaste.into()),
        Status::Queued => causes.earlier_writer.or(causes.own).or(causes.backend),
        _ => causes.earlier_writer.or(causes.own),
    }
}

#[derive(PartialEq)]
struct WaitReason {
    problem: Problem,
    /// The backend on which no other task could be sent either.
    blocks: Option<BackendKind>,
}

/// How the chats were taken when the scheduler last looked.
#[derive(Default)]
pub struct Occupancy {
    pub with_lane: HashSet<TaskId>,
    /// The backends that may open no more chats.
    pub full: HashSet<BackendKind>,
    /// The tasks that need one particular chat, which is taken.
    pub passed_over: HashSet<TaskId>,
}

#[derive(Default)]
pub struct WaitReasons {
    pub occupancy: watch::Sender<Occupancy>,
    by_task: Mutex<BTreeMap<TaskId, WaitReason>>,
    /// Why the scheduler cannot read the queue.
    pub unreadable: watch::Sender<Option<Problem>>,
}

impl WaitReasons {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<TaskId, WaitReason>> {
        self.by_task.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn of(&self, id: &TaskId) -> Option<Problem> {
        self.lock().get(id).map(|wait| wait.problem.clone())
    }

    pub fn lacks_free_chat(&self, id: &TaskId, backend: BackendKind) -> bool {
        let chats = self.occupancy.borrow();
        !chats.with_lane.contains(id)
            && (chats.full.contains(&backend) || chats.passed_over.contains(id))
    }

    /// The oldest task that has met a problem which blocks all of `backend`, and that problem.
    pub fn blocking(&self, backend: BackendKind) -> Option<(TaskId, Problem)> {
        self.lock()
            .iter()
            .find(|(_, wait)| wait.blocks == Some(backend))
            .map(|(id, wait)| (id.clone(), wait.problem.clone()))
    }

    pub fn blocking_count(&self) -> usize {
        let waits = self.lock();
        waits.values().filter(|wait| wait.blocks.is_some()).count()
    }
}

/// The wait reason for a database error. A damaged file gets the error's own advice, because the
/// usual advice is for a full disk.
pub fn storage_problem(error: &Error) -> Problem {
    let problem = Problem::from(Reason::StorageFailed);
    match error.code {
        ErrorCode::Internal => problem.with_action(&error.message),
        _ => problem,
    }
}

impl Queue {
    /// Records why a task waits. The user is alerted once for each reason that needs a person.
    pub(crate) fn set_wait_reason(
        &self,
        id: &TaskId,
        problem: Problem,
        blocks: Option<BackendKind>,
    ) {
        let wait = WaitReason { problem, blocks };
        let mut waits = self.wait_reasons.lock();
        if waits.get(id) == Some(&wait) {
            return;
        }
        let reason = wait.problem.reason;
        if waits.values().all(|other| other.problem.reason != reason) {
            tracing::info!(task = %id, %reason, detail = wait.problem.detail, "task held");
            if needs_person(reason) {
                self.alert_user(&wait.problem.clone().for_task(id));
            }
        }
        let earlier = waits.insert(id.clone(), wait);
        let was_blocking = earlier.is_some_and(|wait| wait.blocks.is_some());
        self.wait_reason_changed(id, blocks.is_some() || was_blocking);
    }

    pub(crate) fn clear_wait_reason(&self, id: &TaskId) {
        if let Some(wait) = self.wait_reasons.lock().remove(id) {
            self.wait_reason_changed(id, wait.blocks.is_some());
        }
    }

    fn wait_reason_changed(&self, id: &TaskId, affects_all: bool) {
        if affects_all {
            self.publish(Change::All);
            self.reschedule.notify_one();
        } else {
            self.publish(Change::Task(id.clone()));
        }
    }

    /// Gives queued tasks a reason while the scheduler's reads fail.
    pub(crate) fn note_queue_read<T>(&self, read: Result<T>) -> Option<T> {
        let problem = read.as_ref().err().map(storage_problem);
        if self.wait_reasons.unreadable.send_replace(problem.clone()) != problem {
            self.publish(Change::All);
        }
        read.ok()
    }
}

#[cfg(test)]
mod tests {
    use Reason::*;

    use super::*;

    #[test]
    fn the_most_specific_cause_is_shown() {
        let mut causes = Causes::default();
        let shown = |causes: &Causes| {
            [Status::Queued, Status::Processing, Status::Completed]
                .map(|status| shown_reason(status, causes.clone()).map(|problem| problem.reason))
        };
        assert_eq!(shown(&causes), [None; 3]);
        causes.backend = Some(RateLimited.into());
        assert_eq!(shown(&causes), [Some(RateLimited), None, None]);
        causes.own = Some(ChatBusy.into());
        assert_eq!(shown(&causes), [Some(ChatBusy), Some(ChatBusy), None]);
        causes.earlier_writer = Some(CheckoutBusy.into());
        assert_eq!(
            shown(&causes),
            [Some(CheckoutBusy), Some(CheckoutBusy), None]
        );
        causes.is_manual = true;
        assert_eq!(
            shown(&causes),
            [Some(AwaitingPaste), Some(CheckoutBusy), None]
        );
        causes.stored = Some(TaskDamaged.into());
        assert_eq!(shown(&causes), [Some(TaskDamaged); 3]);
    }
}
