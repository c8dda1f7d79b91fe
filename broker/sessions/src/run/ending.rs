//! How a run's work ends, and how a report that arrives after the end reopens its job.

use handoff_protocol::{Reason, TaskId};
use serde::{Deserialize, Serialize};

use super::{Context, Effect, Job, Order, Progress, Run};

/// A job that failed because a report or verdict was missing, which may still arrive.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Lapsed {
    pub job: Job,
    pub turn: TaskId,
    pub reason: Reason,
}

impl Run {
    /// Cleans up after work that has ended for any reason. Every task and job of the prime ends
    /// through this function.
    pub(super) fn end_work(&mut self, context: &mut Context) {
        self.drop_job();
        self.withdraw_turn();
        if self.moving.as_ref().is_some_and(|moving| moving.automatic) {
            self.abort_move("its work has ended", context);
        }
        self.dismiss_workers(context);
        self.prime.recaps.clear();
        self.told_to_go_on = false;
        context
            .effects
            .push(Effect::EndCommands(context.session.clone()));
    }

    /// Ends unfinished work, and drops the waiting messages so that they cannot restart it.
    pub(super) fn abort_work(&mut self, context: &mut Context) {
        let unsent = self.prime.drop_user_messages();
        if unsent > 0 {
            context.event(format!("Waiting messages, never delivered: {unsent}."));
        }
        self.abort_move("its work has ended", context);
        self.end_work(context);
        self.cut_short = true;
    }

    /// Handles the outcome of a turn that was not part of a job.
    pub(super) fn lone_turn_ended(&mut self, progress: &Progress, context: &mut Context) {
        // An attached chat gets its workers' reports in later turns, so its work goes on.
        let awaits_reports = self.wakes_on_reports && !self.turn_is_asked && self.awake() > 0;
        match progress {
            Progress::Answered(_) if awaits_reports => {}
            Progress::Answered(_) => self.end_work(context),
            Progress::Withdrawn => self.abort_work(context),
            // Unlike `abort_work`, keep a message or move that the user asked for: it is new work.
            _ => {
                self.end_work(context);
                self.cut_short = true;
            }
        }
    }

    /// The tasks whose late answer could reopen a failed job.
    pub(super) fn lapsed_tasks(&self) -> impl Iterator<Item = &TaskId> {
        (self.lapsed.iter()).flat_map(|lapsed| [&lapsed.job.task, &lapsed.turn])
    }

    /// Drops the run's references to tasks that are being removed.
    pub fn forget(&mut self, removed: &[TaskId]) {
        self.lapsed
            .take_if(|lapsed| removed.contains(&lapsed.job.task));
        self.forget_workers(removed);
    }

    pub fn lapsed_turn(&self) -> Option<&TaskId> {
        self.lapsed.as_ref().map(|lapsed| &lapsed.turn)
    }

    /// Reopens a failed job when its late report arrives. The report is checked or judged as usual,
    /// but no further turn follows.
    pub(super) fn observe_lapsed_job(&mut self, context: &mut Context) {
        let Some(lapsed) = self.lapsed.take() else {
            return;
        };
        let is_idle = self.job.is_none() && self.prime.turn.is_none() && self.moving.is_none();
        let [job, turn] = [&lapsed.job.task, &lapsed.turn].map(|task| context.fact(task).progress);
        match (job, turn) {
            (Progress::Answered(_) | Progress::Withdrawn, _) | (_, Progress::Withdrawn) => {}
            (_, Progress::Answered(_)) if is_idle => {
                context
                    .event("The job's last task has been answered late, so it is decided again.");
                self.orders.push(Order::Reopen(lapsed.job.task.clone()));
                self.job = Some(
                    lapsed
                        .job
                        .with_late_answer(lapsed.turn, lapsed.reason, context),
                );
                self.paused_at = None;
            }
            _ => self.lapsed = Some(lapsed),
        }
    }
}
