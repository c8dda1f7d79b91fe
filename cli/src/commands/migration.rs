//! The commands that take the place of chatgpt-mcp's.

mod aliases;
mod bundle;

use std::{
    env,
    path::{Path, PathBuf},
    process::ExitCode,
};

use handoff_protocol::Home;

use super::block_on;
use crate::{
    args::{self, Args, Format},
    import,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Take over the tasks and settings of chatgpt-mcp; nothing is sent, and its files stay as they are
    Import {
        /// Its folder, database, .env or workers file [default: what is found in the home and in Cursor's MCP entry]
        path: Option<PathBuf>,
        /// Show what would be taken, and change nothing
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        format: Format,
    },
    /// Zip this workspace's text files, with credentials masked, for a review by hand
    Bundle(bundle::Bundle),
    /// chatgpt-mcp's name: keep the daemon running, and answer the old hooks on their port
    #[command(hide = true, aliases = ["all", "http", "status-api"])]
    Worker,
    /// chatgpt-mcp's name: keep the daemon running
    #[command(hide = true, aliases = ["browser-worker", "browser-broker"])]
    RemoteMcp,
}

/// Under the old program's name, no argument means `worker`.
pub fn implied() -> Option<Args> {
    let mut arguments = env::args_os();
    let is_old_name = Path::new(&arguments.next()?).file_stem()? == "chatgpt-mcp";
    (is_old_name && arguments.next().is_none()).then_some(Args {
        home: None,
        command: args::Command::Migration(Command::Worker),
    })
}

pub fn run(home: Home, command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Import {
            path,
            dry_run,
            format,
        } => block_on(import::run(&home, path.as_deref(), dry_run, format))?,
        Command::Bundle(bundle) => bundle::run(&home, bundle)?,
        Command::Worker => block_on(aliases::run(&home, true))?,
        Command::RemoteMcp => block_on(aliases::run(&home, false))?,
    }
    Ok(ExitCode::SUCCESS)
}
