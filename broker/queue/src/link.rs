//! Whether ChatGPT can reach the connector. The queue asks before it sends a task that needs the
//! connector, and the connector answers over a channel.

use handoff_protocol::{Problem, Reason};
use tokio::{
    sync::{mpsc, oneshot, watch},
    time::Instant,
};

/// The queue's end of the channel.
pub struct Link {
    checks: mpsc::UnboundedSender<LinkCheck>,
    app_added_at: watch::Receiver<Option<Instant>>,
}

/// The connector's end of the channel.
pub struct LinkRequests {
    pub checks: mpsc::UnboundedReceiver<LinkCheck>,
    /// When ChatGPT first listed the tools at the present address, if this daemon saw that.
    pub app_added_at: watch::Sender<Option<Instant>>,
}

/// A request to check the link.
pub struct LinkCheck {
    /// Whether a recent success is not enough.
    pub fresh: bool,
    reply: oneshot::Sender<Result<(), Problem>>,
}

impl Link {
    pub fn channel() -> (Self, LinkRequests) {
        let (check_sender, checks) = mpsc::unbounded_channel();
        let (app_added_at, added_receiver) = watch::channel(None);
        let link = Self {
            checks: check_sender,
            app_added_at: added_receiver,
        };
        (
            link,
            LinkRequests {
                checks,
                app_added_at,
            },
        )
    }

    pub(crate) async fn check(&self, fresh: bool) -> Result<(), Problem> {
        let (reply, outcome) = oneshot::channel();
        let _ = self.checks.send(LinkCheck { fresh, reply });
        outcome
            .await
            .unwrap_or_else(|_| Err(Reason::TunnelDown.into()))
    }

    pub(crate) fn app_added_at(&self) -> Option<Instant> {
        *self.app_added_at.borrow()
    }
}

impl LinkCheck {
    /// Runs `check` in the background, for as long as the queue waits for its outcome.
    pub fn answer(mut self, check: impl Future<Output = Result<(), Problem>> + Send + 'static) {
        tokio::spawn(async move {
            tokio::select! {
                biased;
                () = self.reply.closed() => {}
                outcome = check => drop(self.reply.send(outcome)),
            }
        });
    }
}
