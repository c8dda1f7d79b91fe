//! Points this home at a daemon on another machine.
//!
//! Hosts strip variables from what they start, and their files get shared. So the address and
//! token go in the home, which every command line names already.

use std::{
    env, fs,
    io::{self, IsTerminal},
    thread,
};

use anyhow::{Context, anyhow, bail};
use handoff_client::{Client, RemoteAddress};
use handoff_protocol::ErrorCode;
use handoff_settings::Home;
use handoff_terminal as terminal;
use tokio::runtime::Builder;

use super::{HostOptions, shown};

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

pub fn configure(home: &Home, options: &HostOptions, dry_run: bool) -> anyhow::Result<()> {
    if options.local {
        return forget(home, dry_run);
    }
    let Some(url) = options.remote.clone().or_else(|| variable("HANDOFF_URL")) else {
        return Ok(());
    };
    let path = RemoteAddress::path(home);
    if !dry_run {
        let address = RemoteAddress {
            url: url.clone(),
            token: token()?,
        };
        try_out(&address)?;
        address
            .save(home)
            .with_context(|| format!("Cannot write {}", path.display()))?;
    }
    terminal::print(format_args!(
        "The daemon at {url}\n  write  {} (its address and token)",
        shown(&path)
    ))
}

pub fn forget(home: &Home, dry_run: bool) -> anyhow::Result<()> {
    let path = RemoteAddress::path(home);
    if !path.exists() {
        return Ok(());
    }
    if !dry_run {
        fs::remove_file(&path).with_context(|| format!("Cannot delete {}", path.display()))?;
    }
    terminal::print(format_args!(
        "The daemon on another machine\n  delete {} (its address and token)",
        shown(&path)
    ))
}

fn token() -> anyhow::Result<String> {
    let token = match variable("HANDOFF_TOKEN") {
        Some(token) => token,
        None if io::stdin().is_terminal() => {
            rpassword::prompt_password("The contents of the file `token` in the daemon's home: ")?
        }
        None => {
            let start = io::Read::take(io::stdin().lock(), handoff_secrets::LONGEST_KEY as u64);
            (io::BufRead::lines(start).next().transpose()?).unwrap_or_default()
        }
    };
    let token = token.trim_start_matches('\u{feff}').trim();
    if token.is_empty() {
        bail!(
            "No token was given; pass the contents of the file `token` in the daemon's home on stdin, or in HANDOFF_TOKEN"
        );
    }
    Ok(token.into())
}

/// Checks the token now, so that it does not fail in the middle of an agent's work. An unreachable
/// port is only a warning, because it may not be forwarded yet.
fn try_out(address: &RemoteAddress) -> anyhow::Result<()> {
    let client = Client::remote(&address.url, &address.token)?;
    // The caller may be inside a runtime already.
    let call = thread::spawn(move || {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        io::Result::Ok(runtime.block_on(client.daemon()))
    });
    match call
        .join()
        .map_err(|_| anyhow!("Cannot call the daemon"))??
    {
        Err(error) if error.code == ErrorCode::Unavailable => {
            terminal::note(format_args!("warning: {error}"))
        }
        outcome => drop(outcome?),
    }
    Ok(())
}
