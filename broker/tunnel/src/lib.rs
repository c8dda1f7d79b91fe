//! Keeps one tunnel program running, and tells whether ChatGPT can reach the connector through it.

mod output;
mod plan;
mod probe;
mod process;
mod programs;
mod supervisor;

use std::{sync::Arc, time::Duration};

use handoff_protocol::{
    Home, Timestamp,
    api::{TunnelState, TunnelStatus},
    keys::Keys,
    settings::LiveSettings,
};
use tokio::sync::{mpsc, oneshot, watch};

pub use plan::usual_program;
pub use supervisor::Supervisor;

/// Spares a run of tasks the round trip, and a metered tunnel the requests.
const SUCCESS_LASTS: Duration = Duration::from_secs(60);
/// Longer than a look, or than a locked keyring takes to refuse.
const LOOK_DEADLINE: Duration = Duration::from_secs(15);

/// Where the tunnel leads.
pub struct Target {
    pub port: u16,
    /// What opens `/mcp` in a header, for a tunnel with no URL to hold the secret.
    pub pass: String,
    /// For the program's own files.
    pub home: Home,
}

/// A wish for a new look, which is answered by being dropped.
type Ask = oneshot::Sender<()>;

#[derive(Clone)]
pub struct Tunnel {
    status: watch::Receiver<TunnelStatus>,
    last_look: watch::Receiver<Timestamp>,
    asks: mpsc::UnboundedSender<Ask>,
}

impl Tunnel {
    /// Nothing is started until the supervisor runs.
    pub fn new(settings: LiveSettings, keys: Arc<dyn Keys>) -> (Self, Supervisor) {
        let first = plan::Plan::keyless(&settings.borrow()).starting();
        let (report, status) = watch::channel(first);
        let (looked, last_look) = watch::channel(Timestamp::default());
        let (asks, asked) = mpsc::unbounded_channel();
        let tunnel = Self {
            status,
            last_look,
            asks,
        };
        (
            tunnel,
            Supervisor::new(settings, keys, report, looked, asked),
        )
    }

    pub fn status(&self) -> watch::Receiver<TunnelStatus> {
        self.status.clone()
    }

    /// Returns once the status is that of a new look.
    pub async fn look(&self) {
        let (ask, answered) = oneshot::channel();
        let _ = self.asks.send(ask);
        let _ = tokio::time::timeout(LOOK_DEADLINE, answered).await;
    }

    /// Returns once the status can be trusted, and is not `Starting`.
    /// A recent success stands in for a look unless `fresh`.
    pub async fn settle(&self, fresh: bool) {
        // By the wall clock, which goes on while the machine sleeps.
        let recent = Timestamp::now().is_within(SUCCESS_LASTS, *self.last_look.borrow());
        let state = self.status.borrow().state;
        if fresh || !recent || state != TunnelState::Ready {
            self.look().await;
        }
        let mut status = self.status();
        let _ = (status.wait_for(|status| status.state != TunnelState::Starting)).await;
    }
}
