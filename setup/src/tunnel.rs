//! What several commands need to know and say about the tunnel.

use std::time::Duration;

use handoff_client::Client;
use handoff_protocol::{
    api::{ConnectorStatus, TunnelState},
    settings::TunnelKind,
};
use handoff_terminal as terminal;

/// The daemon calls a tunnel ready or down well within this.
const START_DEADLINE: Duration = Duration::from_secs(90);

/// A cause of failure on OpenAI's side, which tunnel-client cannot see.
const OPENAI_CAVEAT: &str = "\
ChatGPT lists OpenAI's tunnel only if it is associated with your ChatGPT workspace, at \
https://platform.openai.com/settings/organization/tunnels. If that page offers no workspace, or \
ChatGPT reports a 401 (some personal plans do), run `handoff setup --tunnel ngrok`.";

/// Why a tunnel that is ready may still not work. `None`: no such cause is known, or a call has
/// come through.
pub fn caveat(connector: &ConnectorStatus) -> Option<&'static str> {
    (connector.tunnel.kind == TunnelKind::Openai && connector.last_called.is_none())
        .then_some(OPENAI_CAVEAT)
}

/// The status once the tunnel is no longer starting.
pub async fn settled(
    client: &Client,
    mut status: ConnectorStatus,
) -> anyhow::Result<ConnectorStatus> {
    let is_starting = |status: &ConnectorStatus| {
        status.problem.is_none() && status.tunnel.state == TunnelState::Starting
    };
    if is_starting(&status) {
        terminal::note("Waiting for the tunnel to start.");
    }
    while is_starting(&status) {
        let next = client.await_connector(&status, START_DEADLINE).await?;
        if std::mem::replace(&mut status, next) == status {
            break;
        }
    }
    Ok(status)
}

pub fn account(connector: &ConnectorStatus) -> String {
    let tunnel = &connector.tunnel;
    let kind = match tunnel.kind {
        TunnelKind::None => "Your own tunnel".into(),
        kind => format!("The {kind} tunnel"),
    };
    let place = tunnel.origin.as_ref().or(tunnel.id.as_ref());
    let place = place
        .map(|place| format!(" at {place}"))
        .unwrap_or_default();
    format!("{kind} is {}{place}", tunnel.state)
}
