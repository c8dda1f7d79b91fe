//! Keeps one tunnel program running, and tells whether ChatGPT can reach the connector through it.

mod link;
mod output;
mod plan;
mod probe;
mod process;
mod programs;
mod supervisor;
mod visits;

use std::{sync::Arc, time::Duration};

use handoff_protocol::{
    PrivatePorts, Timestamp,
    api::{TunnelState, TunnelStatus},
};
use handoff_secrets::KeyStore;
use handoff_settings::{Home, LiveSettings};
use tokio::sync::{mpsc, oneshot, watch};

pub use link::Link;
pub use plan::usual_program;
pub use supervisor::Supervisor;
pub use visits::Visit;

/// How long a successful check is trusted. This saves a round trip for each task, and requests on a
/// metered tunnel.
const SUCCESS_LASTS: Duration = Duration::from_secs(60);
/// The longest wait for a check. It exceeds a check's own timeouts, and the time that a locked
/// keyring takes to refuse.
const LOOK_DEADLINE: Duration = Duration::from_secs(15);

/// The local endpoint that the tunnel leads to.
pub struct Target {
    pub port: u16,
    /// The header value that authorises `/mcp`, for a tunnel that has no URL to carry the secret.
    pub pass: String,
    /// Where the tunnel program's own files go.
    pub home: Home,
    /// Gets the ports of the tunnel program's own servers.
    pub ports: PrivatePorts,
}

/// A request for a new check. Dropping it signals that the check is done.
type CheckRequest = oneshot::Sender<()>;

#[derive(Clone)]
pub struct Tunnel {
    status: watch::Receiver<TunnelStatus>,
    last_look: watch::Receiver<Timestamp>,
    asks: mpsc::UnboundedSender<CheckRequest>,
}

impl Tunnel {
    /// Creates the tunnel's handle and its supervisor. Nothing starts until the supervisor runs.
    pub fn new(settings: LiveSettings, keys: Arc<KeyStore>) -> (Self, Supervisor) {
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

    /// A tunnel that no supervisor runs, whose status is whatever `status` holds.
    pub fn unsupervised(status: watch::Receiver<TunnelStatus>) -> Self {
        Self {
            status,
            last_look: watch::channel(Timestamp::default()).1,
            asks: mpsc::unbounded_channel().0,
        }
    }

    pub fn status(&self) -> watch::Receiver<TunnelStatus> {
        self.status.clone()
    }

    /// Checks the tunnel, and returns once the status reflects that check.
    pub async fn look(&self) {
        let (ask, answered) = oneshot::channel();
        let _ = self.asks.send(ask);
        let _ = tokio::time::timeout(LOOK_DEADLINE, answered).await;
    }

    /// Waits until the status is current and is not `Starting`. A recent success counts as current
    /// unless `fresh` is set.
    pub async fn settle(&self, fresh: bool) {
        // Use the wall clock, which keeps running while the machine sleeps.
        let recent = Timestamp::now().is_within(SUCCESS_LASTS, *self.last_look.borrow());
        let state = self.status.borrow().state;
        if fresh || !recent || state != TunnelState::Ready {
            self.look().await;
        }
        let mut status = self.status();
        let _ = (status.wait_for(|status| status.state != TunnelState::Starting)).await;
    }
}
