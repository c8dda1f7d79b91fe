//! A task's life, as a pure function of state, event and time.

use handoff_protocol::{Problem, Reason, Status, Timestamp};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct State {
    pub status: Status,
    pub problem: Option<Problem>,
    /// The task's first message may have been sent.
    pub fenced: bool,
    /// Counts outcomes, as a late result is a second one to announce.
    pub outcome: u32,
    /// The task timed out at some point.
    pub timed_out: bool,
    pub dispatched_at: Option<Timestamp>,
    pub processing_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    Claim,
    /// The claim is given up before the fence.
    Release,
    /// The first message is about to be sent.
    Fence,
    /// A later message is about to be sent.
    FenceAgain,
    /// The first message is proven not sent.
    NotSent,
    Receipt,
    /// The chat was full and rejected the first message, so the task goes back to the queue.
    Displace,
    Fetch,
    ApprovalShown,
    ApprovalCleared,
    Submit,
    /// An answer comes for a task that has ended.
    Addendum,
    Fail(Problem),
    TimeOut(Problem),
    Cancel,
    /// A job that has failed is decided again, as its last turn has been answered after all.
    Reopen,
}

impl State {
    pub fn fetched(&self) -> bool {
        self.processing_at.is_some()
    }

    /// `None`: the event is not allowed now.
    pub fn step(&self, event: &Event, now: Timestamp) -> Option<Self> {
        use Status::*;
        let mut next = self.clone();
        match (event, self.status) {
            (Event::Fetch | Event::Receipt, Completed | Cancelled) | (Event::Cancel, Cancelled) => {
            }
            // An addendum is one more outcome to announce, unless the asker cancelled the task.
            (Event::Addendum, Completed | Failed | TimedOut) => next.outcome += 1,
            (Event::Addendum, Cancelled) => {}
            (_, Completed | Cancelled) => return None,

            (Event::Claim, Queued) => next.open(Dispatching),
            (Event::Release, Dispatching) if !self.fenced => next.open(Queued),
            (Event::Fence, Dispatching) if !self.fenced => next.fenced = true,
            (Event::FenceAgain, Dispatched | Processing) => {}
            (Event::NotSent, Dispatching) | (Event::Displace, Dispatched) if self.fenced => {
                next.open(Queued);
                next.fenced = false;
                next.dispatched_at = None;
            }
            (Event::Receipt, status) if self.fenced => {
                next.dispatched_at.get_or_insert(now);
                if status == Dispatching {
                    next.open(Dispatched);
                }
            }
            // The first fetch proves delivery, even after we gave up on it.
            (Event::Fetch, _) if !self.fetched() => {
                next.open(Processing);
                next.dispatched_at.get_or_insert(now);
                next.processing_at = Some(now);
            }
            (Event::Fetch, _) => {}
            (Event::ApprovalShown, Dispatched | Processing) => {
                next.open(WaitingApproval);
                next.problem = Some(Reason::ApprovalNeeded.into());
            }
            (Event::ApprovalCleared, WaitingApproval) => next.open(if self.fetched() {
                Processing
            } else {
                Dispatched
            }),

            (Event::Reopen, Failed) => next.open(Processing),
            (Event::Submit, _) => next.settle(Completed, None, now),
            (Event::Cancel, _) => next.settle(Cancelled, None, now),
            (Event::Fail(problem), status) if self.may_end_with(problem, status) => {
                next.settle(Failed, Some(problem), now)
            }
            (Event::TimeOut(problem), status) if self.may_end_with(problem, status) => {
                next.settle(TimedOut, Some(problem), now);
                next.timed_out = true;
            }
            _ => return None,
        }
        Some(next)
    }

    /// Adopts an outcome that chatgpt-mcp recorded. `None`: it changes nothing, or Handoff's own
    /// outcome takes precedence.
    pub fn import(&self, mut old: Self) -> Option<Self> {
        let is_imported = |problem: &Problem| problem.reason == Reason::Imported;
        let allowed = match (self.status, old.status) {
            (Status::Completed | Status::Cancelled, _) => false,
            (_, status) if status.is_open() => false,
            (Status::Queued, _) | (_, Status::Completed) => true,
            _ => self.problem.as_ref().is_some_and(is_imported),
        };
        old.outcome = self.outcome;
        (allowed && old != *self).then(|| Self {
            outcome: self.outcome + 1,
            ..old
        })
    }

    /// Ends a damaged task. It is completed if its answer has survived.
    pub fn end_as_damaged(&mut self, has_answer: bool, now: Timestamp) {
        self.status = match self.status {
            _ if has_answer => Status::Completed,
            Status::Cancelled => Status::Cancelled,
            _ => Status::Failed,
        };
        if self.finished_at.is_none() {
            self.outcome = self.outcome.saturating_add(1);
            self.finished_at = Some(now);
        }
    }

    /// Whether the task may end for this reason. A fetch that arrived meanwhile disproves some
    /// reasons.
    fn may_end_with(&self, problem: &Problem, status: Status) -> bool {
        status.is_open()
            && !(self.fetched()
                && matches!(problem.reason, Reason::DeliveryUnknown | Reason::NotFetched))
    }

    fn open(&mut self, status: Status) {
        self.status = status;
        self.problem = None;
        self.finished_at = None;
    }

    fn settle(&mut self, status: Status, problem: Option<&Problem>, now: Timestamp) {
        self.status = status;
        self.problem = problem.cloned();
        self.outcome += 1;
        self.finished_at = Some(now);
    }
}
