//! `handoff dashboard`.

use std::{process::Stdio, time::Duration};

use anyhow::ensure;
use handoff_client::Client;
use handoff_settings::Home;
use handoff_terminal as terminal;
use tokio::process::Command;

/// A program that opens the link and is still running after this long is the browser itself.
const OPENER_FAILS_WITHIN: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Print the one-time link, and open no browser
    #[arg(long)]
    print_url: bool,
}

pub async fn open(home: Home, options: Options) -> anyhow::Result<()> {
    ensure!(
        !Client::is_remote(&home),
        "The daemon is on another machine. Run `handoff dashboard --print-url` there, and forward the link's port under the same number"
    );
    let link = Client::local(home)?.dashboard_link().await?;
    if !options.print_url {
        if open_in_browser(&link).await {
            return terminal::print("Opened the dashboard in your browser.");
        }
        terminal::note("No browser would open. This link works once, within 10 minutes:");
    }
    terminal::print(link)
}

async fn open_in_browser(link: &str) -> bool {
    let mut openers = open::commands(link).into_iter().map(Command::from);
    let started = openers.find_map(|mut command| {
        for variable in handoff_protocol::keys::secret_variables() {
            command.env_remove(variable);
        }
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .ok()
    });
    let Some(mut opener) = started else {
        return false;
    };
    match tokio::time::timeout(OPENER_FAILS_WITHIN, opener.wait()).await {
        Ok(status) => status.is_ok_and(|status| status.success()),
        Err(_) => true,
    }
}
