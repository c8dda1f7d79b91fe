//! What each command does.

pub mod actions;
pub mod agent;
pub mod ask;
pub mod bundle;
pub mod canary;
pub mod changes;
pub mod chats;
pub mod config;
pub mod daemon;
pub mod dashboard;
mod dry_run;
pub mod import;
pub mod input;
pub mod keys;
pub mod list;
mod piped;
pub mod place;
mod progress;
pub mod remove;
pub mod review;
pub mod sessions;
pub mod shell;
pub mod show;
pub mod status;
pub mod wait;
pub mod work;
pub mod workbench;

use handoff_client::Client;
use handoff_settings::Home;
use handoff_terminal as terminal;
use tokio::runtime::Builder;

pub fn serve(home: Home, background: bool) -> anyhow::Result<()> {
    run_on(
        Builder::new_multi_thread(),
        handoff_daemon::serve(home, background),
    )
}

pub fn block_on<Output>(
    work: impl Future<Output = anyhow::Result<Output>>,
) -> anyhow::Result<Output> {
    run_on(Builder::new_current_thread(), work)
}

fn run_on<Output>(
    mut builder: Builder,
    work: impl Future<Output = anyhow::Result<Output>>,
) -> anyhow::Result<Output> {
    let runtime = builder.enable_all().build()?;
    let outcome = runtime.block_on(work);
    // A blocked read of stdin must not keep the process alive.
    runtime.shutdown_background();
    outcome
}

/// Serves for the login service. If a client has already started a daemon, this succeeds, so that
/// the service manager does not retry.
pub fn serve_as_service(home: Home) -> anyhow::Result<()> {
    serve(home.clone(), false).or_else(|error| {
        let other = block_on(async { Ok(Client::local(home)?.status().await?) });
        match other {
            Ok(Some(_)) => terminal::print("A daemon is already running."),
            _ => Err(error),
        }
    })
}
