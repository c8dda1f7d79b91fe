//! Detects outages: times in which ChatGPT's tool calls could not reach Handoff.

use std::{sync::atomic::Ordering, time::Duration};

use handoff_protocol::Timestamp;
use tokio::time::Instant;

use crate::Queue;

/// When the wall clock gains this much on the monotonic one, the machine has slept.
const SLEEP: Duration = Duration::from_secs(10);
/// The two clocks may differ by this much without anyone having set one.
const DRIFT: Duration = Duration::from_secs(1);

/// A moment from which to tell whether the connector has been out of reach.
#[derive(Debug, Clone, Copy)]
pub struct Checkpoint {
    pub monotonic: Instant,
    wall: Timestamp,
    failed_calls: u64,
}

impl Checkpoint {
    pub fn now(queue: &Queue) -> Self {
        Self {
            monotonic: Instant::now(),
            wall: queue.now(),
            failed_calls: queue.failed_calls.load(Ordering::Relaxed),
        }
    }

    pub fn slept(&self, queue: &Queue) -> bool {
        queue.now().since(self.wall) > self.monotonic.elapsed() + SLEEP
    }

    pub fn was_set_back(&self, queue: &Queue) -> bool {
        queue.now().after(DRIFT) < self.wall.after(self.monotonic.elapsed())
    }

    pub fn outage(&self, queue: &Queue) -> bool {
        self.slept(queue) || queue.failed_calls.load(Ordering::Relaxed) != self.failed_calls
    }
}
