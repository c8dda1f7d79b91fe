//! The commands that a coding agent runs: `mcp` and `hook`.

use std::{path::PathBuf, process::ExitCode, sync::Arc, time::Duration};

use anyhow::Context;
use handoff_client::{AgentTools, Client};
use handoff_hooks::{Event, Hook, Host, Origin, Reply};
use handoff_protocol::Error;
use handoff_settings::{self as settings, Home};
use handoff_terminal::{
    self as terminal,
    args::{current_folder, duration, listed, named},
};
use strum::VariantNames;

use super::{block_on, place};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Serve the coding agent's tools over MCP on stdin and stdout
    Mcp,
    /// Run as a coding agent's hook: JSON on stdin, one line of JSON out
    Hook(HookArgs),
}

#[derive(clap::Args)]
pub struct HookArgs {
    #[arg(value_parser = listed::<Host>())]
    host: Host,
    #[arg(value_parser = named::<Event>(Event::VARIANTS.iter().copied()))]
    event: Event,
    /// The timeout that the coding agent's file gives this hook; it stops waiting in good time
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,
    /// Resume with a message on stderr and exit code 2, for Claude Code's asyncRewake
    #[arg(long)]
    wake: bool,
    /// This is a project's hook. Of several copies of a hook, only one acts on an event
    #[arg(long)]
    in_project: bool,
    /// This is the plugin's hook
    #[arg(long, conflicts_with = "in_project")]
    in_plugin: bool,
}

pub fn run(home: anyhow::Result<Home>, command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Hook(args) => Ok(hook(home, args)),
        Command::Mcp => block_on(mcp(home)).map(|()| ExitCode::SUCCESS),
    }
}

async fn mcp(home: anyhow::Result<Home>) -> anyhow::Result<()> {
    let own_settings = home.as_ref().map(settings::own_report).unwrap_or_default();
    let client = home
        .map_err(|error| Error::invalid(format!("{error:#}")))
        .and_then(Client::from_env);
    let folder = current_folder().unwrap_or_else(|_| PathBuf::from("."));
    // A host with no folder open passes `${workspaceFolder}` on as it stands.
    let root = place::configured_root().filter(|root| !root.to_string_lossy().starts_with("${"));
    let root = root.map_or(folder.clone(), |root| folder.join(root));
    let tools = Arc::new(AgentTools::new(
        client,
        own_settings,
        root,
        handoff_hooks::KNOWN_HOSTS,
    ));
    handoff_mcp::serve_stdio(tools)
        .await
        .context("The MCP connection failed")
}

/// Whatever goes wrong, the coding agent gets one line of JSON and carries on.
fn hook(home: anyhow::Result<Home>, args: HookArgs) -> ExitCode {
    let hook = Hook {
        host: args.host,
        event: args.event,
        timeout: args.timeout,
        wake: args.wake,
        origin: match (args.in_project, args.in_plugin) {
            (true, _) => Origin::Project,
            (_, true) => Origin::Plugin,
            _ => Origin::User,
        },
    };
    let reply = home.and_then(|home| Ok(hook.run(&home)?));
    let reply = reply.unwrap_or_else(|error| {
        terminal::note(format_args!("handoff: {error:#}"));
        Reply::no_action()
    });
    match reply {
        Reply::Json(reply) => {
            let _ = terminal::print(reply);
            ExitCode::SUCCESS
        }
        Reply::Wake(message) => {
            terminal::note(message);
            ExitCode::from(2)
        }
    }
}
