//! `handoff demo`: one whole handoff, in which only ChatGPT and the coding agent are simulated.

mod agent;
mod rehearsal;
mod sandbox;
mod story;

use std::{env, path::PathBuf, process::ExitCode};

use anyhow::{Context, anyhow};
use handoff_stand_in::{Config, StandIn};
use handoff_terminal as terminal;

use self::sandbox::Sandbox;
use crate::interruption;

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Try `handoff setup` instead; your own files and account are not touched
    #[arg(long)]
    setup: bool,
}

pub async fn run(options: Options) -> anyhow::Result<ExitCode> {
    let browser = browser()?;
    let interruption = interruption::catch().context("Cannot catch Ctrl-C")?;
    let chatgpt = StandIn::start(Config::default())
        .context("Cannot start the simulated ChatGPT; check that 127.0.0.1 is up")?;
    let mut sandbox = Sandbox::create(&browser, chatgpt.url())?;
    let showing = async {
        match options.setup {
            true => rehearsal::run(&mut sandbox, &chatgpt).await,
            false => story::tell(&mut sandbox, &chatgpt).await,
        }
    };
    let outcome = tokio::select! {
        biased;
        code = interruption => {
            terminal::note("\nInterrupted; cleaning up.");
            Ok(code)
        }
        shown = showing => shown.map(|()| ExitCode::SUCCESS),
    };
    let removed = sandbox.remove().await;
    if let (Err(_), Err(error)) = (&outcome, &removed) {
        terminal::note(format_args!("warning: {error:#}"));
    }
    outcome.and_then(|code| removed.map(|()| code))
}

/// Finds the browser. Its path is the only one of the user's settings that the demo reads.
fn browser() -> anyhow::Result<PathBuf> {
    let chosen = ["CHATGPT_MCP_CHROME_PATH", "CHROME_BIN"]
        .into_iter()
        .find_map(|name| env::var_os(name).filter(|path| !path.is_empty()))
        .map(PathBuf::from);
    let program = handoff_browser::find_browser(chosen.as_deref()).map_err(|problem| {
        anyhow!(
            "{} Install Chrome or Chromium, or set CHATGPT_MCP_CHROME_PATH to its program.",
            problem.detail
        )
    })?;
    Ok(std::path::absolute(program)?)
}
