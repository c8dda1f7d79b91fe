//! The reference model: what is known about a task, from which its status follows.

use std::collections::BTreeMap;

use handoff_protocol::{Reason, Status};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Happening {
    Claim,
    Release,
    Fence,
    Receipt,
    ProvenNotSent,
    Fetch,
    CardShown,
    CardCleared,
    Submit(&'static str),
    Fail,
    TimeOut(Reason),
    Cancel,
    Paste,
}

#[derive(Debug, Clone, Default)]
pub struct Life {
    pub result: Option<&'static str>,
    pub addenda: Vec<&'static str>,
    pub may_be_sent: bool,
    pub by_hand: bool,
    /// How many outcomes there have been.
    pub outcomes: u32,
    claimed: bool,
    receipt: bool,
    fetched: bool,
    card: bool,
    gave_up: Option<Status>,
    cancelled: bool,
}

impl Life {
    pub fn status(&self) -> Status {
        let facts = [
            self.cancelled.then_some(Status::Cancelled),
            self.result.map(|_| Status::Completed),
            self.gave_up,
            self.card.then_some(Status::WaitingApproval),
            self.fetched.then_some(Status::Processing),
            self.receipt.then_some(Status::Dispatched),
            self.claimed.then_some(Status::Dispatching),
        ];
        facts.into_iter().flatten().next().unwrap_or(Status::Queued)
    }

    /// Whether it is accepted. What is refused changes nothing.
    pub fn take(&mut self, happening: Happening) -> bool {
        use Happening::*;
        let before = self.status();
        let is_final = self.cancelled || self.result.is_some();
        let waiting = !is_final && self.gave_up.is_none();
        let delivered = self.receipt || self.fetched;
        let unsent = waiting && !delivered && !self.may_be_sent;
        match happening {
            Claim if unsent && !self.claimed && !self.by_hand => self.claimed = true,
            Release if unsent && self.claimed => self.claimed = false,
            Fence if unsent && self.claimed => self.may_be_sent = true,
            Receipt if self.may_be_sent => self.receipt = true,
            ProvenNotSent if waiting && self.may_be_sent && !delivered => {
                (self.may_be_sent, self.claimed) = (false, false);
            }
            Fetch if !self.fetched && !is_final => {
                (self.fetched, self.card, self.gave_up) = (true, false, None);
            }
            Fetch if !self.cancelled => {}
            CardShown if waiting && delivered && !self.card => self.card = true,
            CardCleared if waiting && self.card => self.card = false,
            Submit(text) if !is_final => self.result = Some(text),
            Submit(text) if self.result == Some(text) || self.addenda.contains(&text) => {}
            Submit(text) => {
                self.addenda.push(text);
                self.outcomes += u32::from(!self.cancelled);
            }
            Fail if waiting => self.gave_up = Some(Status::Failed),
            TimeOut(reason) if waiting && (!self.fetched || reason == Reason::NotSubmitted) => {
                self.gave_up = Some(Status::TimedOut);
            }
            Cancel if self.result.is_none() => self.cancelled = true,
            Paste if unsent => (self.by_hand, self.claimed) = (true, false),
            Paste if waiting && self.by_hand => {}
            _ => return false,
        }
        self.outcomes += u32::from(self.status() != before && !self.status().is_open());
        true
    }
}

/// A task, and who has heard of its present outcome.
#[derive(Debug, Clone, Default)]
pub struct Task {
    pub prompt: String,
    pub life: Life,
    /// How often each bound conversation was told.
    pub told: BTreeMap<&'static str, u32>,
    pub outcome_fetched: bool,
}

impl Task {
    pub fn take(&mut self, happening: Happening) -> bool {
        let before = (self.life.status(), self.life.outcomes);
        let accepted = self.life.take(happening);
        if (self.life.status(), self.life.outcomes) != before {
            self.told.values_mut().for_each(|times| *times = 0);
            self.outcome_fetched = false;
        }
        accepted
    }

    pub fn is_open(&self) -> bool {
        self.life.status().is_open()
    }

    /// A fetch does not say who made it, so conversations that share a task each hear once.
    pub fn is_pending_for(&self, conversation: &str) -> bool {
        self.told.get(conversation).is_some_and(|times| {
            let shared = self.told.len() > 1;
            self.is_open() || *times < 3 && !self.outcome_fetched || *times == 0 && shared
        })
    }
}
