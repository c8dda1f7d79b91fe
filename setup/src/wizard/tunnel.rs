//! Waits for the daemon to bring the tunnel up.

use anyhow::bail;
use handoff_protocol::api::ConnectorStatus;

use super::Setup;
use crate::{dialogue::AGAIN, tunnel};

pub async fn bring_up(setup: &Setup) -> anyhow::Result<ConnectorStatus> {
    let Setup { client, talk, .. } = setup;
    talk.heading("The tunnel")?;
    loop {
        let status = tunnel::settled(client, client.check_connector().await?).await?;
        let Some(problem) = status.problem.as_ref().or(status.tunnel.problem.as_ref()) else {
            talk.done(tunnel::account(&status))?;
            if let Some(caveat) = tunnel::caveat(&status) {
                talk.say(format_args!(
                    "That shows only that this machine reaches OpenAI. {caveat}"
                ))?;
            }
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

/// After a failed test, mentions the tunnel if no call from ChatGPT has ever come through it.
pub async fn mention_if_suspect(setup: &Setup) -> anyhow::Result<()> {
    let status = setup.client.status().await.ok().flatten();
    match status.and_then(|status| tunnel::caveat(&status.connector)) {
        Some(caveat) => (setup.talk).say(format_args!(
            "No call has come through the tunnel. {caveat}"
        )),
        None => Ok(()),
    }
}
