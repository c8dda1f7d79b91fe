//! Turns and saves that wait for a release or an approval.

use tokio::sync::oneshot;

use super::{Site, State};
use crate::{Approval, Pause, Paused, Wait};

pub struct Waiter {
    paused: Paused,
    /// Carries the answer when the pause was for approval.
    resume: oneshot::Sender<Option<Approval>>,
}

impl Site {
    pub async fn wait(&self, conversation_id: &str, pause: Pause, wait: Wait) {
        match wait {
            Wait::For(duration) => tokio::time::sleep(duration).await,
            Wait::UntilReleased => drop(self.pause(conversation_id, pause).await),
        }
    }

    pub async fn wait_for_approval(&self, conversation_id: &str) -> Approval {
        let answer = self.pause(conversation_id, Pause::Approval).await;
        answer.unwrap_or(Approval::Deny)
    }

    async fn pause(&self, conversation_id: &str, pause: Pause) -> Option<Approval> {
        let (resume, resumed) = oneshot::channel();
        let paused = Paused {
            conversation_id: conversation_id.into(),
            pause,
        };
        {
            let mut state = self.lock();
            state.waiters.push(Waiter { paused, resume });
            state.note_pauses();
        }
        resumed.await.ok().flatten()
    }
}

impl State {
    pub fn release(&mut self, conversation_id: Option<&str>) -> usize {
        self.resume(conversation_id, None)
    }

    pub fn answer_approval(&mut self, conversation_id: Option<&str>, answer: Approval) -> usize {
        self.resume(conversation_id, Some(answer))
    }

    /// Brings the record up to date, leaving out turns that were stopped while they waited.
    pub fn note_pauses(&mut self) {
        self.waiters.retain(|waiter| !waiter.resume.is_closed());
        let paused = self.waiters.iter().map(|waiter| waiter.paused.clone());
        self.record
            .send_modify(|record| record.paused = paused.collect());
    }

    fn resume(&mut self, conversation_id: Option<&str>, answer: Option<Approval>) -> usize {
        let is_meant = |waiter: &mut Waiter| {
            (waiter.paused.pause == Pause::Approval) == answer.is_some()
                && conversation_id.is_none_or(|id| id == waiter.paused.conversation_id)
        };
        let meant = self.waiters.extract_if(.., is_meant);
        let resumed = meant
            .filter_map(|waiter| waiter.resume.send(answer).ok())
            .count();
        self.note_pauses();
        resumed
    }
}
