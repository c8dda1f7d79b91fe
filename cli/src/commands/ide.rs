//! The commands that an IDE runs: `mcp` and `hook`.

use std::{path::PathBuf, sync::Arc};

use anyhow::Context;
use handoff_client::{Client, IdeTools};
use handoff_hooks::{Event, Host};
use handoff_protocol::{Error, Home, settings::Timeouts};

use super::place;
use crate::{settings, terminal};

pub async fn mcp(home: anyhow::Result<Home>) -> anyhow::Result<()> {
    let client = home
        .map_err(|error| Error::invalid(format!("{error:#}")))
        .and_then(Client::from_env);
    let folder = place::current_folder().unwrap_or_else(|_| PathBuf::from("."));
    let root = place::configured_root().map_or(folder.clone(), |root| folder.join(root));
    let tools = Arc::new(IdeTools::new(client, root));
    handoff_mcp::serve_stdio(tools)
        .await
        .context("The MCP connection failed")
}

/// Whatever goes wrong, the IDE gets one line of JSON and carries on.
pub fn hook(home: anyhow::Result<Home>, host: Host, event: Event) {
    let reply = home.and_then(|home| {
        let longest_wait = || {
            let timeouts = settings::load(&home).map(|resolved| resolved.settings.timeouts);
            timeouts.unwrap_or_else(|_| Timeouts::default()).hook
        };
        Ok(handoff_hooks::run(host, event, &home, longest_wait)?)
    });
    let reply = reply.unwrap_or_else(|error| {
        terminal::note(format_args!("handoff: {error:#}"));
        handoff_hooks::no_action()
    });
    let _ = terminal::print(reply);
}
