//! Where Send was when the message was read back, which spares looking again after a quick fence.

use std::time::Duration;

use tokio::time::Instant;

use crate::tab::Point;

/// The guard checks the click again as it lands, but cannot see one that lands in a frame. So an
/// aim is never much older than one that took a round trip of its own.
const HOLDS_FOR: Duration = Duration::from_millis(10);

struct Aim {
    token: String,
    /// The page script's context, whose guard awaits the click. A new document has another.
    context: i64,
    send: Point,
    at: Instant,
}

#[derive(Default)]
pub struct EarlyAim(Option<Aim>);

impl EarlyAim {
    /// `send` is `None` if Send was covered or out of view.
    pub fn keep(&mut self, token: &str, context: Option<i64>, send: Option<Point>) {
        self.0 = context.zip(send).map(|(context, send)| Aim {
            token: token.into(),
            context,
            send,
            at: Instant::now(),
        });
    }

    /// Where to click for this attempt, once.
    pub fn spend(&mut self, token: &str, context: Option<i64>) -> Option<Point> {
        let aim = self.0.take()?;
        let holds = aim.token == token && Some(aim.context) == context;
        (holds && aim.at.elapsed() <= HOLDS_FOR).then_some(aim.send)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_aim_serves_one_prompt_click_of_its_own_attempt_and_document() {
        let send = serde_json::from_value(json!({ "x": 1, "y": 2 })).ok();
        let mut aim = EarlyAim::default();

        aim.keep("ours", Some(1), send);
        tokio::time::advance(HOLDS_FOR).await;
        assert!(aim.spend("ours", Some(1)).is_some());
        assert!(aim.spend("ours", Some(1)).is_none());

        for (token, context) in [("another", Some(1)), ("ours", Some(2)), ("ours", None)] {
            aim.keep("ours", Some(1), send);
            assert!(aim.spend(token, context).is_none());
        }

        aim.keep("ours", Some(1), send);
        tokio::time::advance(HOLDS_FOR + Duration::from_millis(1)).await;
        assert!(aim.spend("ours", Some(1)).is_none());
    }
}
