//! `handoff import`.

use std::path::PathBuf;

use handoff_settings::Home;
use handoff_setup::import;
use handoff_terminal::args::Format;

#[derive(clap::Args)]
pub struct Import {
    /// Its folder, database, .env or workers file [default: what is found in the home and in Cursor's MCP entry]
    path: Option<PathBuf>,
    /// Show what would be taken, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    format: Format,
}

pub async fn run(home: &Home, args: Import) -> anyhow::Result<()> {
    import::run(home, args.path.as_deref(), args.dry_run, args.format).await
}
