//! The commands that say what chats may do: `roots`, `allow`, `deny` and `read-only`.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use handoff_client::Client;
use handoff_protocol::settings::Right;
use handoff_settings::{self as settings, Home, WorkbenchSettings};
use handoff_setup::permissions::{self, approve, too_wide, warnings};
use handoff_terminal::{
    self as terminal,
    args::{Format, listed},
};
use handoff_workbench::named_roots;
use serde_json::json;
use strum::IntoEnumIterator;
use toml_edit::Value;

use super::place;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Approve the folders that ChatGPT may use
    #[command(subcommand)]
    Roots(Roots),
    /// Let ChatGPT do more in your approved folders; with no RIGHT, show what it may do
    Allow {
        #[arg(value_name = "RIGHT", ignore_case = true, value_delimiter = ',', value_parser = listed::<Right>())]
        rights: Vec<Right>,
    },
    /// Take rights away again
    Deny {
        #[arg(required = true, value_name = "RIGHT", ignore_case = true, value_delimiter = ',', value_parser = listed::<Right>())]
        rights: Vec<Right>,
    },
    /// The kill switch: let ChatGPT change nothing, and end its commands
    ReadOnly {
        /// [default: show how it is]
        #[arg(ignore_case = true)]
        switch: Option<Switch>,
    },
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Switch {
    On,
    Off,
}

#[derive(clap::Subcommand)]
pub enum Roots {
    /// Approve a folder, with all below it
    Add {
        /// [default: this repository]
        folder: Option<PathBuf>,
    },
    /// List them, with the names by which ChatGPT knows them
    List(Format),
    /// Withdraw a folder
    Remove {
        /// Its path, or its name
        folder: PathBuf,
    },
}

pub async fn run(home: Home, command: Command) -> anyhow::Result<()> {
    ensure!(
        !Client::is_remote(&home),
        "The daemon is on another machine, whose settings decide this; run it there"
    );
    let load = || settings::load(&home).map(|resolved| resolved.settings.workbench);
    match command {
        Command::Roots(Roots::List(format)) => list(&load()?, format),
        Command::Roots(Roots::Add { folder }) => add(&home, load()?, folder).await,
        Command::Roots(Roots::Remove { folder }) => remove(&home, load()?, &folder).await,
        Command::Allow { rights } if rights.is_empty() => show_rights(&load()?),
        Command::Allow { rights } => set_rights(&home, &load()?, &rights, true).await,
        Command::Deny { rights } => set_rights(&home, &load()?, &rights, false).await,
        Command::ReadOnly { switch } => read_only(&home, switch).await,
    }
}

/// Saves the setting and waits for a running daemon to load it. Also returns the daemon's value,
/// which a variable may override.
async fn save(
    home: &Home,
    key: &str,
    value: Value,
) -> anyhow::Result<(WorkbenchSettings, Option<String>)> {
    let (change, note) = permissions::save(home, key, Some(value))?;
    note.into_iter().for_each(terminal::note);
    let settings = change.resolved().settings.workbench.clone();
    let status = Client::local(home.clone())?.status().await;
    let status = status.context("The setting is saved, but the daemon has not taken it up")?;
    let in_daemon = status.and_then(|status| {
        status
            .settings
            .settings
            .into_iter()
            .find(|setting| setting.key == key)
    });
    Ok((settings, in_daemon.map(|setting| setting.value)))
}

async fn save_roots(home: &Home, roots: &[PathBuf]) -> anyhow::Result<WorkbenchSettings> {
    let value = permissions::roots_value(roots)?;
    Ok(save(home, "workbench.roots", value).await?.0)
}

fn list(settings: &WorkbenchSettings, format: Format) -> anyhow::Result<()> {
    let roots = named_roots(&settings.roots);
    if format.json {
        let rows = roots.iter().map(|root| json!({ "name": format!("/{}", root.name), "path": root.path, "problem": root.locate().err() }));
        return terminal::print_json(&rows.collect::<Vec<_>>());
    }
    if roots.is_empty() {
        terminal::note(
            "No folder is approved, so ChatGPT has no local tools. `handoff roots add` approves one.",
        );
        return Ok(());
    }
    let rows = roots.iter().map(|root| {
        [
            format!("/{}", root.name),
            root.path.display().to_string(),
            root.locate().err().unwrap_or_default().into(),
        ]
    });
    terminal::print(terminal::table(&rows.collect::<Vec<_>>()))
}

async fn add(
    home: &Home,
    mut settings: WorkbenchSettings,
    folder: Option<PathBuf>,
) -> anyhow::Result<()> {
    let folder = folder.map_or_else(|| place::repository().map(PathBuf::from), Ok)?;
    let real = approve(home, &mut settings.roots, &folder)?;
    let settings = save_roots(home, &settings.roots).await?;
    if let Some(warning) = too_wide(&real) {
        terminal::note(format_args!("warning: {warning}"));
    }
    let name = named_roots(&settings.roots)
        .into_iter()
        .find(|root| root.path == real)
        .map(|root| root.name);
    terminal::print(format_args!(
        "Approved {}, which ChatGPT knows as /{}.",
        real.display(),
        name.unwrap_or_default()
    ))?;
    show_summary(&settings)
}

async fn remove(home: &Home, mut settings: WorkbenchSettings, folder: &Path) -> anyhow::Result<()> {
    let spellings = [folder.canonicalize().ok(), std::path::absolute(folder).ok()];
    let roots = named_roots(&settings.roots);
    let by_path = roots
        .iter()
        .position(|root| spellings.contains(&Some(root.path.clone())));
    let by_name = || {
        roots
            .iter()
            .position(|root| Path::new("/").join(folder) == Path::new("/").join(&root.name))
    };
    let Some(index) = by_path.or_else(by_name) else {
        bail!(
            "{} is not an approved folder; `handoff roots list` shows them",
            folder.display()
        );
    };
    let gone = settings.roots.remove(index);
    save_roots(home, &settings.roots).await?;
    terminal::print(format_args!("{} is no longer approved.", gone.display()))
}

fn show_rights(settings: &WorkbenchSettings) -> anyhow::Result<()> {
    let row = |right: Right| {
        let state = match settings.allow.contains(&right) {
            true if settings.read_only && right.changes_things() => "off (read-only)",
            true => "on",
            false => "off",
        };
        [right.to_string(), state.into(), right.meaning().into()]
    };
    terminal::print(terminal::table(&Right::iter().map(row).collect::<Vec<_>>()))
}

fn show_summary(settings: &WorkbenchSettings) -> anyhow::Result<()> {
    let names: Vec<_> = settings.allow.iter().map(Right::to_string).collect();
    terminal::print(format_args!(
        "Allowed: {}. `handoff allow` lists every right.",
        if names.is_empty() {
            "nothing".into()
        } else {
            names.join(", ")
        }
    ))?;
    for warning in warnings(settings) {
        terminal::note(format_args!("warning: {warning}"));
    }
    Ok(())
}

async fn set_rights(
    home: &Home,
    settings: &WorkbenchSettings,
    rights: &[Right],
    on: bool,
) -> anyhow::Result<()> {
    let value = permissions::rights_value(settings, rights, on);
    show_summary(&save(home, "workbench.allow", value).await?.0)
}

async fn read_only(home: &Home, switch: Option<Switch>) -> anyhow::Result<()> {
    let is_on = match switch {
        // A running daemon may not have this command's variables.
        None => match Client::local(home.clone())?.status().await? {
            Some(status) => (status.settings.settings.iter())
                .any(|used| used.key == "workbench.read_only" && used.value == "true"),
            None => settings::load(home)?.settings.workbench.read_only,
        },
        Some(switch) => {
            let saved = save(home, "workbench.read_only", (switch == Switch::On).into()).await;
            let (settings, in_daemon) = match saved {
                // This error is the daemon's, so the setting has been saved.
                Err(error) if error.is::<handoff_protocol::Error>() => return Err(error),
                saved => saved.context(
                    "The switch is not saved. To end every command now, run `handoff stop`",
                )?,
            };
            let is_on = in_daemon.map_or(settings.read_only, |value| value == "true");
            ensure!(
                switch == Switch::On || !is_on,
                "Saved, but HANDOFF_READ_ONLY keeps read-only mode on. Unset it, and run `handoff stop`"
            );
            switch == Switch::On
        }
    };
    terminal::print(match is_on {
        true => "Read-only mode is on: chats can change nothing and run no command.",
        false => "Read-only mode is off.",
    })
}
