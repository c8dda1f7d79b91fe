//! Where Send was when the message was read back, which spares looking again after a quick fence.

use std::time::Duration;

use tokio::time::Instant;

use crate::tab::Point;

/// The guard checks the click again as it lands, but cannot see one that lands in a frame. So an
/// aim is never much older than one that took a round trip of its own.
const HOLDS_FOR: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct EarlyAim(Option<(String, Point, Instant)>);

impl EarlyAim {
    /// `None`: Send was covered or out of view.
    pub fn take(&mut self, token: &str, send: Option<Point>) {
        self.0 = send.map(|point| (token.into(), point, Instant::now()));
    }

    /// Where to click for this attempt, once.
    pub fn spend(&mut self, token: &str) -> Option<Point> {
        let (taken_for, point, at) = self.0.take()?;
        (taken_for == token && at.elapsed() <= HOLDS_FOR).then_some(point)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_aim_serves_one_prompt_click_of_its_own_attempt() {
        let send = serde_json::from_value(json!({ "x": 1, "y": 2 })).ok();
        let mut aim = EarlyAim::default();

        aim.take("ours", send);
        tokio::time::advance(HOLDS_FOR).await;
        assert!(aim.spend("ours").is_some());
        assert!(aim.spend("ours").is_none());

        aim.take("ours", send);
        assert!(aim.spend("another").is_none());

        aim.take("ours", send);
        tokio::time::advance(HOLDS_FOR + Duration::from_millis(1)).await;
        assert!(aim.spend("ours").is_none());
    }
}
