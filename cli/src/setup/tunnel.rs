//! Waits for the daemon to bring the tunnel up.

use anyhow::bail;
use handoff_protocol::api::ConnectorStatus;

use super::{Setup, dialogue::AGAIN};
use crate::tunnel;

pub async fn bring_up(setup: &Setup) -> anyhow::Result<ConnectorStatus> {
    let Setup { client, talk, .. } = setup;
    talk.heading("The tunnel")?;
    loop {
        let status = tunnel::settled(client, client.check_connector().await?).await?;
        let Some(problem) = status.problem.as_ref().or(status.tunnel.problem.as_ref()) else {
            talk.done(tunnel::account(&status))?;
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
