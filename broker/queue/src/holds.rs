//! Why open tasks are not moving just now, and when to call a person.
//!
//! A hold is only ever what a lane sees at this moment, so it is not stored. That also lets a full
//! disk be reported.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use handoff_protocol::{Error, ErrorCode, Problem, Reason, Status, TaskId, settings::BackendKind};
use tokio::sync::{broadcast, watch};

use crate::{
    Change, Queue, Result,
    account::Account,
    obstacle::needs_person,
    store::{self, bindings, tasks::Task},
};

/// An outcome that nobody has taken by now had nobody waiting.
const UNCLAIMED_AFTER: Duration = Duration::from_secs(2);

/// Something for a desktop notification.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Alert {
    pub title: String,
    pub body: String,
}

#[derive(PartialEq)]
struct Hold {
    problem: Problem,
    /// The backend on which no other task could be sent either.
    blocks: Option<BackendKind>,
}

pub struct Holds {
    by_task: Mutex<BTreeMap<TaskId, Hold>>,
    /// Why the scheduler cannot read the queue.
    pub unreadable: watch::Sender<Option<Problem>>,
    alerts: broadcast::Sender<Alert>,
}

impl Default for Holds {
    fn default() -> Self {
        Self {
            by_task: Mutex::default(),
            unreadable: watch::Sender::default(),
            alerts: broadcast::Sender::new(64),
        }
    }
}

impl Holds {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<TaskId, Hold>> {
        self.by_task.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn on(&self, id: &TaskId) -> Option<Problem> {
        self.lock().get(id).map(|hold| hold.problem.clone())
    }

    /// The oldest task that has run into something in every task's way on this backend.
    pub fn blocking(&self, backend: BackendKind) -> Option<(TaskId, Problem)> {
        self.lock()
            .iter()
            .find(|(_, hold)| hold.blocks == Some(backend))
            .map(|(id, hold)| (id.clone(), hold.problem.clone()))
    }

    pub fn blocking_count(&self) -> usize {
        self.lock()
            .values()
            .filter(|hold| hold.blocks.is_some())
            .count()
    }

    fn alert(&self, title: impl Into<String>, body: impl Into<String>) {
        // An error only says that nobody is listening.
        let _ = self.alerts.send(Alert {
            title: title.into(),
            body: body.into(),
        });
    }

    fn call_person(&self, problem: &Problem) {
        self.alert(
            "Handoff needs you",
            format!("{} {}", problem.detail, problem.action),
        );
    }
}

/// The reason's usual advice is for a full disk, and would not mend a damaged file.
pub fn storage_problem(error: &Error) -> Problem {
    let problem = Problem::from(Reason::StorageFailed);
    match error.code {
        ErrorCode::Internal => problem.with_action(&error.message),
        _ => problem,
    }
}

impl Queue {
    pub fn alerts(&self) -> broadcast::Receiver<Alert> {
        self.holds.alerts.subscribe()
    }

    pub fn alert(&self, title: &str, body: &str) {
        self.holds.alert(title, body);
    }

    pub(crate) fn pause(&self) -> Option<Problem> {
        self.account.borrow().pause(self.now())
    }

    pub(crate) fn hold(&self, id: &TaskId, problem: Problem, blocks: Option<BackendKind>) {
        let hold = Hold { problem, blocks };
        let mut holds = self.holds.lock();
        if holds.get(id) == Some(&hold) {
            return;
        }
        if holds
            .values()
            .all(|other| other.problem.reason != hold.problem.reason)
        {
            tracing::info!(task = %id, reason = %hold.problem.reason, detail = hold.problem.detail, "task held");
            if needs_person(hold.problem.reason) {
                self.holds.call_person(&hold.problem.clone().for_task(id));
            }
        }
        let earlier = holds.insert(id.clone(), hold);
        self.holds_changed(
            id,
            blocks.is_some() || earlier.is_some_and(|hold| hold.blocks.is_some()),
        );
    }

    pub(crate) fn release_hold(&self, id: &TaskId) {
        if let Some(hold) = self.holds.lock().remove(id) {
            self.holds_changed(id, hold.blocks.is_some());
        }
    }

    fn holds_changed(&self, id: &TaskId, for_all: bool) {
        self.publish(if for_all {
            Change::All
        } else {
            Change::Task(id.clone())
        });
        if for_all {
            self.reschedule.notify_one();
        }
    }

    /// Pauses all sending if `reason` is about the account.
    pub(crate) async fn heed(&self, reason: Reason) {
        let (settings, now) = (self.settings(), self.now());
        let changed = match reason {
            Reason::RateLimited => {
                self.change_account(|account| account.throttled(&settings.chat.backoff, now))
            }
            Reason::AccountWarning => self.change_account(|account| Account {
                warned: true,
                ..account
            }),
            _ => false,
        };
        if changed {
            tracing::warn!(%reason, "sending paused");
            self.holds
                .call_person(&self.pause().unwrap_or(reason.into()));
            // The pause holds in memory even if the disk is full.
            let _ = self.save_account().await;
        }
    }

    pub(crate) async fn heed_clock(&self) {
        let (settings, now) = (self.settings(), self.now());
        let near = |account: Account| account.within_reach(&settings.chat.backoff, now);
        let account = *self.account.borrow();
        if near(account) != account && self.change_account(near) {
            // It holds in memory even if the disk is full.
            let _ = self.save_account().await;
        }
    }

    /// Gives queued tasks a reason while the scheduler's reads fail.
    pub(crate) fn heed_read<T>(&self, read: Result<T>) -> Option<T> {
        let problem = read.as_ref().err().map(storage_problem);
        if self.holds.unreadable.send_replace(problem.clone()) != problem {
            self.publish(Change::All);
        }
        read.ok()
    }

    /// The user's word that sending may go on after an account warning. A throttle runs its time.
    pub async fn resume(&self) -> Result<()> {
        self.change_account(|account| Account {
            warned: false,
            ..account
        });
        self.save_account().await
    }

    fn change_account(&self, change: impl FnOnce(Account) -> Account) -> bool {
        let changed = self.account.send_if_modified(|account| {
            let next = change(*account);
            std::mem::replace(account, next) != next
        });
        self.publish(Change::All);
        self.reschedule.notify_one();
        changed
    }

    async fn save_account(&self) -> Result<()> {
        let queue = self.clone();
        self.write(move |write| {
            let account = *queue.account.borrow();
            Box::pin(store::account::save(&mut write.db, account))
        })
        .await
    }

    pub(crate) fn alert_after_move(&self, task: Task) {
        match task.state.status {
            Status::WaitingApproval => self.holds.call_person(&Reason::ApprovalNeeded.into()),
            // Its session takes the outcome.
            _ if task.header.part.is_some() => {}
            Status::Completed | Status::Failed | Status::TimedOut => {
                let queue = self.clone();
                tokio::spawn(async move {
                    tokio::time::sleep(UNCLAIMED_AFTER).await;
                    // A task that was removed meanwhile needs no alert.
                    let _ = queue.alert_if_unclaimed(task).await;
                });
            }
            _ => {}
        }
    }

    async fn alert_if_unclaimed(&self, task: Task) -> Result<()> {
        let (id, outcome) = (&task.header.id, task.state.outcome);
        let latest = self.stored(id).await?;
        if latest.state.outcome != outcome
            || latest.state.status.is_open()
            || latest.fetched_outcome == outcome
            || bindings::was_announced(&mut *self.store.read().await?, id, outcome).await?
        {
            return Ok(());
        }
        let title = &task.header.title;
        match task.state.problem.map(|problem| problem.for_task(id)) {
            _ if latest.addenda > 0 => self.holds.alert(
                "ChatGPT has sent an addendum",
                format!("{title}\nRun `handoff show {id}`."),
            ),
            Some(problem) => self.holds.alert(
                "A handoff got no answer",
                format!("{title}\n{} {}", problem.detail, problem.action),
            ),
            None => self.holds.alert(
                "ChatGPT has answered",
                format!("{title}\nRun `handoff show {id}`."),
            ),
        }
        Ok(())
    }
}
