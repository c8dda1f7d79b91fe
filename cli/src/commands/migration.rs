//! `handoff import` and `handoff bundle`.

use std::{path::PathBuf, process::ExitCode};

use handoff_settings::Home;
use handoff_setup::import;
use handoff_terminal::args::Format;

use super::{block_on, bundle};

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
}

pub fn run(home: Home, command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Import {
            path,
            dry_run,
            format,
        } => block_on(import::run(&home, path.as_deref(), dry_run, format))?,
        Command::Bundle(bundle) => bundle::run(&home, bundle)?,
    }
    Ok(ExitCode::SUCCESS)
}
