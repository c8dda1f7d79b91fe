//! What ChatGPT has said about the whole account, and the pause that follows. Pure.

use std::time::Duration;

use handoff_protocol::{Problem, Reason, Timestamp};

/// After a back-off, only one chat works for this long. Another throttle in that time makes the
/// next back-off longer.
const RECOVERY: Duration = Duration::from_secs(30 * 60);
/// The longest timer for a pause. Timers stand still while the machine sleeps, but a pause runs on,
/// and no event says that the machine woke.
const LONGEST_TIMER: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Account {
    pub throttled_until: Timestamp,
    pub throttles: u32,
    pub warned: bool,
}

impl Account {
    pub fn pause(&self, now: Timestamp) -> Option<Problem> {
        if self.warned {
            return Some(Reason::AccountWarning.into());
        }
        (now < self.throttled_until).then(|| {
            Problem::with_note(
                Reason::RateLimited,
                format!("until {}", self.throttled_until),
            )
        })
    }

    fn is_recovering(&self, now: Timestamp) -> bool {
        self.throttles > 0 && now < self.throttled_until.after(RECOVERY)
    }

    pub fn chat_limit(&self, configured: usize, now: Timestamp) -> usize {
        if self.is_recovering(now) {
            1
        } else {
            configured
        }
    }

    /// How long until the pause or the limit on chats may have changed by itself.
    pub fn next_change(&self, now: Timestamp) -> Option<Duration> {
        let ends = [self.throttled_until, self.throttled_until.after(RECOVERY)];
        ends.into_iter()
            .find(|end| *end > now)
            .map(|end| end.since(now).min(LONGEST_TIMER))
    }

    /// Limits the pause to the longest back-off, which it could exceed after the clock is set back.
    pub fn capped(self, backoff: &[Duration], now: Timestamp) -> Self {
        let latest = now.after(backoff.iter().max().copied().unwrap_or_default());
        Self {
            throttled_until: self.throttled_until.min(latest),
            ..self
        }
    }

    /// Starts the next back-off, unless one is running: several chats may report the same throttle.
    pub fn throttled(self, backoff: &[Duration], now: Timestamp) -> Self {
        if now < self.throttled_until {
            return self;
        }
        let earlier = if self.is_recovering(now) {
            self.throttles
        } else {
            0
        };
        let pause = backoff
            .get(earlier as usize)
            .or(backoff.last())
            .copied()
            .unwrap_or_default();
        Self {
            throttled_until: now.after(pause),
            throttles: earlier + 1,
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use handoff_settings::ChatSettings;

    use super::*;

    #[test]
    fn back_off_grows_while_throttles_keep_coming_and_starts_over_after_a_calm() {
        let minute = |count: i64| Timestamp((1_000 + count) * 60_000);
        let backoff = ChatSettings::default().backoff;
        let mut account = Account::default();
        for (seen, until) in [(0, 5), (1, 5), (6, 21), (22, 52), (53, 83), (113, 118)] {
            account = account.throttled(&backoff, minute(seen));
            assert_eq!(account.throttled_until, minute(until));
        }
        assert_eq!(
            account.pause(minute(117)).map(|problem| problem.reason),
            Some(Reason::RateLimited)
        );
        assert_eq!(account.pause(minute(118)), None);
        assert_eq!(
            [147, 148].map(|at| account.chat_limit(4, minute(at))),
            [1, 4]
        );
    }
}
