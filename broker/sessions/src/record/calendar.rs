//! The date used to expire the record. A clock that is briefly wrong must not wipe the record.

use std::time::Duration;

use handoff_protocol::Timestamp;
use tokio::time::Instant;

/// A longer gap between two prunings means either a long absence or a wrong clock. The new date is
/// trusted only once it has lasted.
const LEAP: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const BELIEVED_AFTER: Duration = super::PRUNE_EVERY;
/// How far the date advances while a jump is in doubt, so that the record still ages if no daemon
/// runs long enough to trust the clock.
const ADVANCE_IN_DOUBT: Duration = Duration::from_secs(2 * 24 * 60 * 60);

#[derive(Default)]
pub struct RetentionClock {
    doubted_since: Option<Instant>,
}

impl RetentionClock {
    /// Returns `now`, or roughly the time of the last pruning while a jump of the clock is in
    /// doubt.
    pub fn today(&mut self, swept_at: Option<Timestamp>, now: Timestamp) -> Timestamp {
        let leapt_from = swept_at.filter(|then| now.since(*then) > LEAP);
        match (leapt_from, self.doubted_since) {
            (Some(then), None) => {
                self.doubted_since = Some(Instant::now());
                then.after(ADVANCE_IN_DOUBT)
            }
            (Some(then), Some(since)) if since.elapsed() < BELIEVED_AFTER => then,
            _ => {
                self.doubted_since = None;
                now
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_leap_is_believed_only_once_it_has_lasted() {
        let (mut calendar, then) = (RetentionClock::default(), Timestamp(1_800_000_000_000));
        let (next_week, next_year) = (then.after(LEAP), then.after(52 * LEAP));
        assert_eq!(
            calendar.today(Some(then), next_year),
            then.after(ADVANCE_IN_DOUBT)
        );
        assert_eq!(calendar.today(Some(then), next_year), then);
        tokio::time::advance(BELIEVED_AFTER).await;
        assert_eq!(calendar.today(Some(then), next_week), next_week);

        assert_eq!(
            calendar.today(Some(next_week), next_year),
            next_week.after(ADVANCE_IN_DOUBT)
        );
        tokio::time::advance(BELIEVED_AFTER).await;
        assert_eq!(calendar.today(Some(next_week), next_year), next_year);
        assert_eq!(calendar.today(Some(next_year), then), then);
    }
}
