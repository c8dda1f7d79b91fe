//! The tunnels that the daemon runs, the keys that they need, and what it knows of ChatGPT's visits.

mod addresses;
mod keys;
mod supervision;
mod synthetic;

use std::{fs, time::Duration};

use handoff_protocol::api::{ConnectorStatus, TunnelState};

pub use self::synthetic::SyntheticTunnel;
use crate::support::{Rig, eventually, within};

/// Follows the running daemon's connector until its status is as wanted.
async fn until(rig: &Rig, wanted: impl Fn(&ConnectorStatus) -> bool) -> ConnectorStatus {
    let api = rig.api();
    let mut status = api.status().await.unwrap().unwrap().connector;
    while !wanted(&status) {
        let what = format!("a change from {status:?}");
        let changed = within(&what, api.await_connector(&status, Duration::MAX)).await;
        status = changed.unwrap();
    }
    status
}

pub async fn ready(rig: &Rig) -> ConnectorStatus {
    until(rig, |status| status.tunnel.state == TunnelState::Ready).await
}

/// Waits until the tunnel is down with `text` in its problem, and returns the whole problem.
async fn down(rig: &Rig, text: &str) -> String {
    let problem =
        |status: &ConnectorStatus| status.tunnel.problem.as_ref().map(ToString::to_string);
    let status = until(rig, |status| {
        problem(status).is_some_and(|all| all.contains(text))
    })
    .await;
    assert_eq!(status.tunnel.state, TunnelState::Down);
    problem(&status).unwrap()
}

/// Waits until the log holds `text`, and returns all of it.
async fn logged(rig: &Rig, text: &str) -> String {
    let log = || fs::read_to_string(rig.home.logs().join("handoff.log")).ok();
    eventually(text, async || log().filter(|log| log.contains(text))).await
}
