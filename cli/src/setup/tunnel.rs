//! Waits for the daemon to bring the tunnel up.

use std::time::Duration;

use anyhow::bail;
use handoff_protocol::api::{ConnectorStatus, TunnelState};
use tokio::time::Instant;

use super::{Setup, dialogue::AGAIN};
use crate::doctor;

/// The daemon gives its verdict on a starting tunnel sooner.
const START_DEADLINE: Duration = Duration::from_secs(120);

pub async fn bring_up(setup: &Setup) -> anyhow::Result<ConnectorStatus> {
    let Setup { client, talk, .. } = setup;
    talk.heading("The tunnel")?;
    loop {
        let mut status = client.check_connector().await?;
        if status.tunnel.state == TunnelState::Starting {
            talk.say("Starting it; this can take a minute.")?;
        }
        let deadline = Instant::now() + START_DEADLINE;
        while status.tunnel.state == TunnelState::Starting && status.problem.is_none() {
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                bail!("The tunnel did not start; `handoff doctor` may say why. {AGAIN}");
            };
            status = client.await_connector(&status, left).await?;
        }
        let Some(problem) = status.problem.as_ref().or(status.tunnel.problem.as_ref()) else {
            talk.done(doctor::tunnel_account(&status))?;
            return Ok(status);
        };
        if !talk.asks() {
            bail!("{problem} {AGAIN}");
        }
        talk.say(format_args!("{} {}", problem.detail, problem.action))?;
        talk.line(
            "Press Enter to look again, or Ctrl-C to stop; `handoff setup` goes on from here.",
        )?;
    }
}
