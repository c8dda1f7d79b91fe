//! Guides the user through adding the app in ChatGPT, and ticks off ChatGPT's requests.

use anyhow::{Context, bail};
use handoff_protocol::api::ConnectorStatus;
use handoff_settings::Settings;
use tokio::time::Instant;

use super::Setup;
use crate::dialogue::AGAIN;

/// Starts the line that holds the connector's address.
pub const ADDRESS_FOLLOWS: &str = "   Server URL: ";

const APPROVAL: &str = "\
ChatGPT may ask you to approve a tool call, in each new chat; Handoff never answers for you. To be
asked less, open the app's settings in ChatGPT and set its permission to \"Allow all tools\". If it
still asks, `handoff config set chat.reuse workspace` keeps one chat for each repository.";

pub async fn add(
    setup: &Setup,
    settings: &Settings,
    mut status: ConnectorStatus,
) -> anyhow::Result<()> {
    let Setup { client, talk, .. } = setup;
    talk.heading("The app in ChatGPT")?;
    if is_added(&status) {
        return talk.done("ChatGPT has the app");
    }
    let name = settings.chat.app.as_deref().unwrap_or("Handoff");
    if status.needs_refresh && !status.url_changed {
        talk.say(ConnectorStatus::REFRESH)?;
    } else {
        if status.url_changed {
            talk.say("The connector's address has changed. Remove the old app in ChatGPT first.")?;
        }
        let urls = client.connector().await?;
        let address = match urls.tunnel_id {
            Some(id) => format!("   Tunnel: {id}"),
            None => {
                let url = urls
                    .public
                    .context("The tunnel has no address yet; run `handoff setup` again")?;
                format!(
                    "{ADDRESS_FOLLOWS}{url}\n   (That address is a password: give it to nobody else.)"
                )
            }
        };
        talk.say(format_args!(
            "\
1. Open https://chatgpt.com/plugins, press the plus button, and choose \"Add custom MCP server\".
2. Fill in:
   Name: {name}
   Authentication: none
{address}
3. Read the warning and tick its box, press \"Create as a plugin\", and install the plugin.
If that choice is missing, your plan or workspace does not allow custom apps: press Ctrl-C, and
see `handoff setup --reply page` or `--backend api`."
        ))?;
    }
    talk.say("Waiting for ChatGPT.")?;

    let (earlier, mut reached) = (status.last_contact, false);
    let deadline = Instant::now() + setup.options.patience;
    while !is_added(&status) {
        let Some(left) = deadline.checked_duration_since(Instant::now()) else {
            let what = match reached {
                true => {
                    "reached the connector, but did not list its tools; press Refresh on the app's page"
                }
                false => "has not reached the connector; add the app as shown above",
            };
            let caveat = crate::tunnel::caveat(&status).map(|caveat| format!("{caveat} "));
            bail!("ChatGPT {what}. {}{AGAIN}", caveat.unwrap_or_default());
        };
        let seen = status;
        status = client.await_connector(&seen, left).await?;
        if status.tunnel.problem != seen.tunnel.problem {
            status
                .tunnel
                .problem
                .iter()
                .try_for_each(|problem| talk.say(problem))?;
        }
        if let (Some(old), Some(new)) = (&seen.tunnel.origin, &status.tunnel.origin)
            && old != new
        {
            bail!(
                "The tunnel's address changed meanwhile; remove the app if you added it. {AGAIN}"
            );
        }
        if !reached && status.last_contact.is_some() && status.last_contact != earlier {
            reached = true;
            talk.done("ChatGPT reached the connector")?;
        }
    }
    talk.done("ChatGPT has Handoff's tools")?;
    talk.say(APPROVAL)
}

/// ChatGPT keeps the list of tools, so a call proves as much as a listing.
fn is_added(status: &ConnectorStatus) -> bool {
    status.last_listed.or(status.last_called).is_some()
        && !(status.needs_refresh || status.url_changed)
}
