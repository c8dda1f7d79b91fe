//! `handoff dashboard`, and the dashboard's place in the daemon.

use axum::Router;
use handoff_protocol::{Home, settings::LiveSettings};
use handoff_queue::Queue;
use handoff_sessions::Sessions;
use tokio_util::sync::CancellationToken;

#[derive(clap::Args)]
pub struct Options {}

#[allow(dead_code)]
pub struct Wiring {
    /// The local API, which takes `token`.
    pub api: Router,
    pub token: String,
    pub port: u16,
    pub home: Home,
    pub settings: LiveSettings,
    pub queue: Queue,
    pub sessions: Sessions,
    pub stop: CancellationToken,
}

/// All that the local listener serves.
pub fn beside(wiring: Wiring) -> Router {
    wiring.api
}

pub async fn open(_: Home, _: Options) -> anyhow::Result<()> {
    Ok(())
}
