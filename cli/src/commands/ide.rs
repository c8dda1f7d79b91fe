//! The commands that an IDE runs: `mcp` and `hook`.

use std::{path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::Context;
use handoff_client::{Client, IdeTools};
use handoff_hooks::{Event, Host};
use handoff_protocol::{Error, Home, settings::Timeouts};

use strum::VariantNames;

use super::{block_on, place};
use crate::{args::named, settings, terminal};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Serve the IDE's tools over MCP on stdin and stdout
    Mcp,
    /// Run as an IDE's hook: JSON on stdin, one line of JSON out
    Hook {
        #[arg(value_parser = named::<Host>(Host::VARIANTS.iter().copied()))]
        host: Host,
        #[arg(value_parser = named::<Event>(Event::VARIANTS.iter().copied()))]
        event: Event,
    },
}

pub fn run(home: anyhow::Result<Home>, command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Hook { host, event } => hook(home, host, event),
        Command::Mcp => block_on(mcp(home))?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn mcp(home: anyhow::Result<Home>) -> anyhow::Result<()> {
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
fn hook(home: anyhow::Result<Home>, host: Host, event: Event) {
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
