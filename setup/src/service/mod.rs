//! `handoff service`: has the system start the daemon at login.
//!
//! The service runs `serve --service`, and restarts it only after a crash. A daemon that was
//! stopped or replaced exits with 0 and is not restarted. Clients can still start a daemon
//! themselves.

mod definition;
mod manager;

use std::{fs, io, path::PathBuf, process::ExitCode};

use anyhow::{Context, bail};
use handoff_protocol::keys::KeyName;
use handoff_settings::{self as settings, Home, write_private};
use handoff_terminal::{self as terminal, args::Format};
use serde::Serialize;
use strum::IntoEnumIterator;

use self::{definition::Definition, manager::Manager};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start the daemon now and at each login, with launchd or a systemd user unit
    Install {
        /// Print the service's file, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Remove the service; the daemon then starts when it is needed
    Uninstall,
    /// Say whether the service is installed and will start
    Status(Format),
}

pub async fn run(home: &Home, command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Install { dry_run } => install(home, dry_run).await?,
        Command::Uninstall => match uninstall(home).await? {
            Some(path) => terminal::print(format_args!("Removed {}.", path.display()))?,
            None => terminal::print("The service is not installed.")?,
        },
        Command::Status(format) => {
            let service = status(home).await;
            match &service {
                _ if format.json => terminal::print_json(&serde_json::json!({
                    "installed": service.is_some(),
                    "service": service,
                }))?,
                Some(service) => terminal::print(service.account())?,
                None => terminal::print(
                    "The service is not installed; the daemon starts when it is needed.",
                )?,
            }
            if let Some(Installed { fault: Some(_), .. }) = service {
                terminal::note(REPAIR);
                return Ok(ExitCode::FAILURE);
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

pub const REPAIR: &str = "Run `handoff service install`.";

#[derive(Serialize)]
pub struct Installed {
    manager: Manager,
    path: PathBuf,
    /// Why it would not start this program at the next login.
    pub fault: Option<String>,
}

impl Installed {
    pub fn account(&self) -> String {
        let (path, manager) = (self.path.display(), self.manager);
        match &self.fault {
            Some(fault) => format!("{path} {fault}."),
            None => format!("{manager} starts the daemon at login ({path})."),
        }
    }
}

pub fn is_possible() -> bool {
    Manager::of_this_system().is_some()
}

/// The service's file, if there is one. Without it no manager is asked anything.
pub fn file(home: &Home) -> Option<PathBuf> {
    installed(home).map(|(_, path)| path)
}

fn installed(home: &Home) -> Option<(Manager, PathBuf)> {
    let name = definition::name(home);
    Manager::iter().find_map(|manager| {
        let path = manager.path(&name).ok().filter(|path| path.exists())?;
        Some((manager, path))
    })
}

pub async fn status(home: &Home) -> Option<Installed> {
    let (manager, path) = installed(home)?;
    let text = fs::read_to_string(&path).unwrap_or_default();
    let fault = if !Definition::of(home).is_ok_and(|ours| ours.is_started_by(manager, &text)) {
        Some("starts another program than this one".into())
    } else {
        let enabled = manager.is_enabled(&definition::name(home)).await;
        enabled.err().map(|error| format!("is not on: {error:#}"))
    };
    Some(Installed {
        manager,
        path,
        fault,
    })
}

pub async fn install(home: &Home, dry_run: bool) -> anyhow::Result<()> {
    let Some(manager) = Manager::of_this_system() else {
        bail!(
            "This system has neither launchd nor systemd. The daemon starts by itself when it is needed; to have it up sooner, add `handoff serve` to your login items"
        );
    };
    let report = settings::load(home)?.report;
    let definition = Definition::of(home)?;
    let (name, path) = (&definition.name, manager.path(&definition.name)?);
    let text = match manager {
        Manager::Launchd => definition.property_list(),
        Manager::Systemd => definition.unit(!dry_run && manager::has_desktop().await),
    };
    if dry_run {
        let path = path.display();
        return terminal::print(format_args!("Would write {path}:\n\n{}", text.trim_end()));
    }

    handoff_client::ProgramCopy::of(home).install()?;
    let before = fs::read(&path).ok();
    if before.as_deref() != Some(text.as_bytes()) || manager.is_enabled(name).await.is_err() {
        let folder = path.parent().unwrap_or(&path);
        (home.create())
            .and_then(|()| fs::create_dir_all(folder))
            .and_then(|()| write_private(&path, text.as_bytes()))
            .with_context(|| format!("Cannot write {}; check its folder", path.display()))?;
        if let Err(error) = manager.enable(name, &path).await {
            let _ = match before {
                Some(before) => write_private(&path, &before),
                None => fs::remove_file(&path),
            };
            bail!(
                "The service is not installed: {error:#}. Try again from your desktop session; without the service, the daemon starts when it is needed"
            );
        }
    }
    terminal::print(format_args!(
        "{manager} starts the daemon at login ({}).",
        path.display()
    ))?;

    for setting in report.settings {
        if setting.is_from_variable() {
            let (key, source) = (setting.key, setting.source);
            terminal::note(format_args!(
                "warning: the service does not see {source}; save it with `handoff config set {key} VALUE`"
            ));
        }
    }
    for key in KeyName::iter().filter(|key| std::env::var_os(key.variable()).is_some()) {
        terminal::note(format_args!(
            "warning: the service does not see {}; it needs the key stored, as by `handoff key set {key}`",
            key.variable()
        ));
    }
    Ok(())
}

/// Gives the file that it removed.
pub async fn uninstall(home: &Home) -> anyhow::Result<Option<PathBuf>> {
    let Some((manager, path)) = installed(home) else {
        return Ok(None);
    };
    // A failure is only a warning, because the service cannot start again once its file is deleted.
    if let Err(error) = manager.disable(&definition::name(home)).await {
        terminal::note(format_args!("warning: {error:#}"));
    }
    match fs::remove_file(&path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            bail!(
                "Cannot delete {} ({error}); delete it yourself",
                path.display()
            )
        }
        _ => manager.forget().await,
    }
    Ok(Some(path))
}
