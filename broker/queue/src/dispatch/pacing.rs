//! The gap between sends, shared by all chats.

use std::time::Duration;

use handoff_settings::LiveSettings;
use tokio::{
    sync::{Mutex, MutexGuard, watch},
    time::Instant,
};

pub struct Pacer {
    settings: LiveSettings,
    turn: Mutex<()>,
    last_send: watch::Sender<Option<Instant>>,
}

/// The right to send next. The gap starts when it is dropped.
pub struct Slot<'a> {
    pacer: &'a Pacer,
    _turn: Option<MutexGuard<'a, ()>>,
}

impl Pacer {
    pub fn new(settings: LiveSettings, since_last_send: Option<Duration>) -> Self {
        let last_send = since_last_send.and_then(|since| Instant::now().checked_sub(since));
        Self {
            settings,
            turn: Mutex::new(()),
            last_send: watch::Sender::new(last_send),
        }
    }

    /// Waits for this send's turn. With no gap, sends run side by side, but their times are noted
    /// in case a gap is set later.
    pub async fn slot(&self) -> Slot<'_> {
        let mut turn = None;
        if !self.gap().is_zero() {
            turn = Some(self.turn.lock().await);
            let mut settings = self.settings.clone();
            while let Some(due) = self.next_due() {
                tokio::select! {
                    () = tokio::time::sleep_until(due) => {}
                    Ok(()) = settings.changed() => {}
                }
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

    fn gap(&self) -> Duration {
        self.settings.borrow().chat.min_send_gap
    }

    fn next_due(&self) -> Option<Instant> {
        let gap = self.gap();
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
    use std::sync::Arc;

    use handoff_settings::Settings;
    use tokio::time::sleep;

    use super::*;

    /// Every time is in seconds.
    struct Rig {
        pacer: Pacer,
        settings: watch::Sender<Arc<Settings>>,
        start: Instant,
    }

    impl Rig {
        fn new(gap: u64, since_last_send: Option<u64>) -> Self {
            let (settings, live) = watch::channel(Arc::default());
            let rig = Self {
                pacer: Pacer::new(live, since_last_send.map(Duration::from_secs)),
                settings,
                start: Instant::now(),
            };
            rig.set_gap(gap);
            rig
        }

        fn set_gap(&self, gap: u64) {
            self.settings.send_modify(|settings| {
                Arc::make_mut(settings).chat.min_send_gap = Duration::from_secs(gap);
            });
        }

        async fn send(&self) -> u64 {
            let _slot = self.pacer.slot().await;
            self.start.elapsed().as_secs()
        }
    }

    #[tokio::test(start_paused = true)]
    async fn chats_take_turns_a_gap_apart_counting_the_last_daemons_send() {
        let rig = Rig::new(5, Some(2));
        let sends = futures::future::join_all([rig.send(), rig.send(), rig.send()]);
        assert_eq!(sends.await, [3, 8, 13]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_gap_that_is_set_during_a_send_without_one_counts_from_its_end() {
        let rig = Rig::new(0, None);
        let slot = rig.pacer.slot().await;
        rig.set_gap(5);
        let sending = async {
            sleep(Duration::from_secs(2)).await;
            drop(slot);
        };
        assert_eq!(tokio::join!(sending, rig.send()).1, 7);
    }

    #[tokio::test(start_paused = true)]
    async fn a_send_that_waits_follows_a_gap_that_is_lifted_lowered_or_raised() {
        for (gap, sent) in [(0, 2), (1, 2), (5, 5), (90, 90)] {
            let rig = Rig::new(60, Some(0));
            let change = async {
                sleep(Duration::from_secs(2)).await;
                rig.set_gap(gap);
            };
            assert_eq!(tokio::join!(rig.send(), change).0, sent, "{gap}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn sends_after_the_gap_is_lifted_do_not_put_off_one_that_waits() {
        let rig = Rig::new(5, Some(0));
        let others = async {
            for _ in 0..10 {
                sleep(Duration::from_secs(2)).await;
                rig.set_gap(0);
                rig.send().await;
            }
        };
        assert_eq!(tokio::join!(rig.send(), others).0, 2);
    }

    #[tokio::test(start_paused = true)]
    async fn the_gap_holds_once_the_settings_can_change_no_more() {
        let rig = Rig::new(5, Some(0));
        drop(rig.settings);
        rig.pacer.slot().await;
        assert_eq!(rig.start.elapsed().as_secs(), 5);
    }
}
