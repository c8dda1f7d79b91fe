//! `handoff demo`: one whole handoff, in which only ChatGPT and the IDE are simulated.

mod ide;
mod sandbox;
mod story;

use std::{env, path::PathBuf, process::ExitCode};

use anyhow::{Context, anyhow};
use handoff_stand_in::{Config, StandIn};
use tokio::signal::unix::{SignalKind, signal};

use self::sandbox::Sandbox;
use crate::terminal;

pub async fn run() -> anyhow::Result<ExitCode> {
    let browser = browser()?;
    let interruption = interruption().context("Cannot catch Ctrl-C")?;
    let chatgpt = StandIn::start(Config::default())
        .context("Cannot start the simulated ChatGPT; check that 127.0.0.1 is up")?;
    let mut sandbox = Sandbox::create(&browser, chatgpt.url())?;
    let outcome = tokio::select! {
        told = story::tell(&mut sandbox, &chatgpt) => told.map(|()| ExitCode::SUCCESS),
        code = interruption => {
            terminal::note("\nInterrupted; cleaning up.");
            Ok(code)
        }
    };
    let removed = sandbox.remove().await;
    if let (Err(_), Err(error)) = (&outcome, &removed) {
        terminal::note(format_args!("warning: {error:#}"));
    }
    outcome.and_then(|code| removed.map(|()| code))
}

/// The browser's path is the only setting of the user's that the demo heeds.
fn browser() -> anyhow::Result<PathBuf> {
    let chosen = ["CHATGPT_MCP_CHROME_PATH", "CHROME_BIN"]
        .into_iter()
        .find_map(|name| env::var_os(name).filter(|path| !path.is_empty()))
        .map(PathBuf::from);
    let program = handoff_cdp_worker::find_browser(chosen.as_deref()).map_err(|problem| {
        anyhow!(
            "{} Install Chrome or Chromium, or set CHATGPT_MCP_CHROME_PATH to its program.",
            problem.detail
        )
    })?;
    Ok(std::path::absolute(program)?)
}

/// Catches the signals from now on. It ends with the code that a shell reports for the first.
fn interruption() -> std::io::Result<impl Future<Output = ExitCode>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        let number = tokio::select! {
            _ = interrupt.recv() => libc::SIGINT,
            _ = terminate.recv() => libc::SIGTERM,
            _ = hangup.recv() => libc::SIGHUP,
        };
        ExitCode::from(128 + number as u8)
    })
}
