//! The gap between sends, shared by all chats.

use std::time::Duration;

use tokio::{
    sync::{Mutex, MutexGuard, watch},
    time::Instant,
};

pub struct Pacer {
    turn: Mutex<()>,
    last_send: watch::Sender<Option<Instant>>,
}

/// The right to send next. The gap starts when it is dropped.
pub struct Slot<'a> {
    pacer: &'a Pacer,
    _turn: Option<MutexGuard<'a, ()>>,
}

impl Pacer {
    pub fn new(since_last_send: Option<Duration>) -> Self {
        let last_send = since_last_send.and_then(|since| Instant::now().checked_sub(since));
        Self {
            turn: Mutex::new(()),
            last_send: watch::Sender::new(last_send),
        }
    }

    /// With no gap, sends need not take turns. They are still timed, for a gap that is set later.
    /// The gap is read again after each wait, or such sends could put this one off for ever.
    pub async fn slot(&self, gap: impl Fn() -> Duration) -> Slot<'_> {
        let mut turn = None;
        if !gap().is_zero() {
            turn = Some(self.turn.lock().await);
            while let Some(due) = self.next_due(gap()) {
                tokio::time::sleep_until(due).await;
            }
        }
        self.note_send();
        Slot {
            pacer: self,
            _turn: turn,
        }
    }

    fn note_send(&self) {
        self.last_send.send_replace(Some(Instant::now()));
    }

    fn next_due(&self, gap: Duration) -> Option<Instant> {
        let due = (*self.last_send.borrow())? + gap;
        (due > Instant::now()).then_some(due)
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.pacer.note_send();
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn chats_take_turns_a_gap_apart_counting_the_last_daemons_send() {
        let (pacer, start) = (Pacer::new(Some(Duration::from_secs(2))), Instant::now());
        let send = || async {
            let _slot = pacer.slot(|| Duration::from_secs(5)).await;
            start.elapsed().as_secs()
        };
        assert_eq!(
            futures::future::join_all([send(), send(), send()]).await,
            [3, 8, 13]
        );
    }

    #[tokio::test(start_paused = true)]
    async fn a_gap_that_is_set_during_a_send_without_one_counts_from_its_end() {
        let (pacer, start) = (Pacer::new(None), Instant::now());
        let slot = pacer.slot(|| Duration::ZERO).await;
        let sending = async {
            sleep(Duration::from_secs(2)).await;
            drop(slot);
        };
        let next = async {
            let _slot = pacer.slot(|| Duration::from_secs(5)).await;
            start.elapsed().as_secs()
        };
        assert_eq!(tokio::join!(sending, next).1, 7);
    }

    #[tokio::test(start_paused = true)]
    async fn sends_after_the_gap_is_lifted_do_not_put_off_one_that_waits() {
        let (pacer, start) = (Pacer::new(Some(Duration::ZERO)), Instant::now());
        let gap = Cell::new(Duration::from_secs(5));
        let waiting = async {
            let _slot = pacer.slot(|| gap.get()).await;
            start.elapsed().as_secs()
        };
        let others = async {
            for _ in 0..10 {
                sleep(Duration::from_secs(2)).await;
                gap.set(Duration::ZERO);
                pacer.slot(|| gap.get()).await;
            }
        };
        assert_eq!(tokio::join!(waiting, others).0, 5);
    }
}
