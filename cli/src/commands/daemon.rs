//! The commands that steer the daemon itself: `stop` and `resume`.

use handoff_client::Client;
use handoff_settings::{self as settings, Home};
use handoff_terminal::{self as terminal, args::Format};
use serde_json::json;

pub const NOT_RUNNING: &str = "The daemon is not running";

pub async fn stop(client: &Client, format: Format) -> anyhow::Result<()> {
    let stopped = client.stop().await?;
    // A daemon that crashed has left its variables for the next.
    if let (None, Some(home)) = (&stopped, client.home()) {
        settings::forget_variables(home);
    }
    match stopped {
        daemon if format.json => {
            terminal::print_json(&json!({ "stopped": daemon.is_some(), "daemon": daemon }))
        }
        Some(daemon) => terminal::print(format_args!("Stopped the daemon (pid {}).", daemon.pid)),
        None => terminal::print(format_args!("{NOT_RUNNING}.")),
    }
}

pub async fn resume(client: &Client, connector: bool) -> anyhow::Result<()> {
    if connector {
        client.forget_page_only().await?;
        return terminal::print("Every model's next question tries the connector.");
    }
    client.resume().await?;
    terminal::print("Sending may go on.")
}

/// Warns of this process's variables that the daemon does not use. `asks` is set if the command
/// starts work.
pub async fn name_unused_variables(client: &Client, home: &Home, asks: bool) {
    let own = settings::own_report(home);
    for unused in client.unused_variables(&own, asks).await {
        terminal::note(format_args!("warning: {unused}"));
    }
}
