//! The gap between sends, shared by all chats.

use std::time::Duration;

use tokio::{
    sync::{Mutex, MutexGuard},
    time::Instant,
};

pub struct Pacer {
    last_send: Mutex<Option<Instant>>,
}

/// The right to send next. The gap starts when it is dropped.
pub struct Slot<'a>(MutexGuard<'a, Option<Instant>>);

impl Pacer {
    pub fn new(since_last_send: Option<Duration>) -> Self {
        Self {
            last_send: Mutex::new(
                since_last_send.and_then(|since| Instant::now().checked_sub(since)),
            ),
        }
    }

    /// With no gap, sends need not take turns.
    pub async fn slot(&self, gap: Duration) -> Option<Slot<'_>> {
        if gap.is_zero() {
            return None;
        }
        let last_send = self.last_send.lock().await;
        if let Some(last_send) = *last_send {
            tokio::time::sleep_until(last_send + gap).await;
        }
        Some(Slot(last_send))
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        *self.0 = Some(Instant::now());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn chats_take_turns_a_gap_apart_counting_the_last_daemons_send() {
        let (pacer, start) = (Pacer::new(Some(Duration::from_secs(2))), Instant::now());
        let send = || async {
            let _slot = pacer.slot(Duration::from_secs(5)).await;
            start.elapsed().as_secs()
        };
        assert_eq!(
            futures::future::join_all([send(), send(), send()]).await,
            [3, 8, 13]
        );
    }
}
