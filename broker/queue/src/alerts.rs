//! Desktop notifications: a task needs the user, or it has an outcome that nobody fetched.

use std::time::Duration;

use handoff_protocol::{Problem, Reason, Status};
use tokio::sync::broadcast;

use crate::{
    Queue, Result,
    store::{bindings, tasks::Task},
};

/// If nobody has fetched an outcome after this long, nobody was waiting for it.
const UNCLAIMED_AFTER: Duration = Duration::from_secs(2);

/// Something for a desktop notification.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Alert {
    pub title: String,
    pub body: String,
}

impl Queue {
    pub fn alerts(&self) -> broadcast::Receiver<Alert> {
        self.alerts.subscribe()
    }

    pub fn alert(&self, title: &str, body: &str) {
        // An error only says that nobody is listening.
        let _ = self.alerts.send(Alert {
            title: title.into(),
            body: body.into(),
        });
    }

    pub(crate) fn alert_user(&self, problem: &Problem) {
        let body = format!("{} {}", problem.detail, problem.action);
        self.alert("Handoff needs you", &body);
    }

    pub(crate) fn alert_after_move(&self, task: Task) {
        match task.state.status {
            Status::WaitingApproval => self.alert_user(&Reason::ApprovalNeeded.into()),
            // The session that posted the task handles its outcome.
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
            _ if latest.addenda > 0 => self.alert(
                "ChatGPT has sent an addendum",
                &format!("{title}\nRun `handoff show {id}`."),
            ),
            Some(problem) => self.alert(
                "A handoff got no answer",
                &format!("{title}\n{} {}", problem.detail, problem.action),
            ),
            None => self.alert(
                "ChatGPT has answered",
                &format!("{title}\nRun `handoff show {id}`."),
            ),
        }
        Ok(())
    }
}
