//! `handoff uninstall`.

mod purge;

use std::process::ExitCode;

use anyhow::Context;
use handoff_client::{Client, ProgramCopy};
use handoff_secrets as secrets;
use handoff_settings::Home;

use crate::{
    dialogue::{Dialogue, exit_code},
    hosts::{self, HostOptions},
    service,
};

#[derive(clap::Args)]
#[group(skip)]
#[command(mut_arg("remote", |flag| flag.hide(true)), mut_arg("local", |flag| flag.hide(true)))]
pub struct Options {
    /// Ask nothing
    #[arg(short, long)]
    yes: bool,
    /// Show what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
    /// Also remove the tasks, settings, logs, Chrome profile, keys and login service
    #[arg(long, conflicts_with_all = ["host", "project"])]
    purge: bool,
    #[command(flatten)]
    hosts: HostOptions,
}

pub async fn run(home: Home, options: Options) -> anyhow::Result<ExitCode> {
    let talk = Dialogue::open(options.yes, options.dry_run)?;
    let mut confirm = |question: &str| talk.confirm(question, true);
    let removed = hosts::remove(&home, &options.hosts, options.dry_run, &mut confirm)?;
    if options.purge {
        remove_everything(&home, &talk, options.dry_run).await?;
    } else if options.hosts.is_everything() && !options.dry_run {
        // Stop the daemon, or its tunnel would stay open.
        if Client::local(home.clone())?.stop().await?.is_some() {
            talk.say("Stopped the daemon.")?;
        }
        remove_program_copy(&home, &talk)?;
        let service = service::file(&home).map_or("", |_| ", and so does the login service");
        if !purge::plan(&home).ours.is_empty() {
            talk.say(format_args!(
                "Your tasks, settings and keys stay in {}{service}; `handoff uninstall --purge` removes them.",
                home.root().display()
            ))?;
        }
    }
    Ok(exit_code(removed))
}

/// Deletes the copy that an install from npm keeps, unless something still runs it.
fn remove_program_copy(home: &Home, talk: &Dialogue) -> anyhow::Result<()> {
    let copy = ProgramCopy::of(home);
    let path = copy.path();
    if !path.exists() || service::file(home).is_some() || hosts::any_installed(home)? {
        return Ok(());
    }
    copy.remove().with_context(|| {
        format!(
            "Cannot delete {}; close your agents, and run this again",
            path.display()
        )
    })?;
    talk.say(format_args!("Deleted {}.", path.display()))
}

async fn remove_everything(home: &Home, talk: &Dialogue, dry_run: bool) -> anyhow::Result<()> {
    let paths = purge::plan(home)
        .ours
        .into_iter()
        .chain(purge::secret_files(home));
    let paths = paths.chain(service::file(home));
    let list: String = paths
        .map(|path| format!("\n  {}", path.display()))
        .collect();
    if list.is_empty() {
        return talk.say(format_args!(
            "Handoff has no data in {}.",
            home.root().display()
        ));
    }
    let verb = if dry_run { "would" } else { "will" };
    talk.say(format_args!(
        "These {verb} be deleted, with their entries in the keyring:{list}"
    ))?;
    if dry_run {
        return Ok(());
    }
    if talk.asks() && !talk.confirm("Delete them? Tasks and answers cannot be restored.", false)? {
        return talk.say("Nothing was deleted.");
    }

    let before_the_stop = purge::plan(home);
    service::uninstall(home).await?;
    Client::local(home.clone())?.stop().await?;
    before_the_stop.await_browser().await?;
    // Stopping leaves files of its own, so the plan is made again.
    let plan = purge::plan(home);
    // Remove the secrets first, so that a locked keyring leaves the settings in place for another
    // try.
    if !purge::secret_files(home).is_empty() {
        secrets::purge(home)?;
    }
    plan.carry_out(home)?;
    talk.done("Deleted")?;
    if home.root().exists() {
        talk.say(format_args!(
            "{} stays, for the files in it that Handoff did not make.",
            home.root().display()
        ))?;
    }
    talk.say("If you added the app in ChatGPT, remove it at https://chatgpt.com/plugins. The program itself is still installed.")
}
