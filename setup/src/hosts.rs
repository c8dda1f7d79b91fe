//! Sets up the coding agents on this machine, takes Handoff out of them again, and says what it does.

mod check;
mod remote;
mod report;

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use handoff_client::{Client, ProgramCopy, workspace};
use handoff_hooks::{
    Host,
    files::{Folders, Install, Ledger, Scope},
};
use handoff_settings::Home;
use handoff_terminal::args::current_folder;
use strum::IntoEnumIterator;

pub use self::check::*;
use handoff_terminal::{self as terminal, args::listed};

use self::report::Report;

type Confirm<'a> = &'a mut dyn FnMut(&str) -> anyhow::Result<bool>;

#[derive(Default, clap::Args)]
pub struct HostOptions {
    /// Only these coding agents [default: all that are found]
    #[arg(long, value_name = "HOSTS", value_delimiter = ',', ignore_case = true, value_parser = listed::<Host>())]
    pub host: Vec<Host>,
    /// One project's files, not your user's [default: this repository]
    #[arg(long, value_name = "DIR", num_args = 0..=1)]
    pub project: Option<Option<PathBuf>>,
    /// Use the daemon on another machine, at this forwarded address; its token comes from
    /// HANDOFF_TOKEN or stdin [default: $HANDOFF_URL]
    #[arg(long, value_name = "URL")]
    pub remote: Option<String>,
    /// Go back to a daemon on this machine
    #[arg(long, conflicts_with = "remote")]
    pub local: bool,
}

impl HostOptions {
    /// The folder may be gone, and still be in the ledger.
    fn project_folder(&self) -> anyhow::Result<Option<PathBuf>> {
        let folder = match &self.project {
            None => return Ok(None),
            Some(None) => workspace::enclosing(&current_folder()?),
            Some(Some(folder)) => {
                std::path::absolute(folder).context("--project needs a folder")?
            }
        };
        Ok(Some(folder.canonicalize().unwrap_or(folder)))
    }

    /// Whether the daemon is on another machine once these options have been applied.
    pub fn is_remote(&self, home: &Home) -> bool {
        !self.local && (self.remote.is_some() || Client::is_remote(home))
    }

    /// Whether these options leave out no host and no project.
    pub fn is_everything(&self) -> bool {
        self.host.is_empty() && self.project.is_none()
    }

    fn admits(&self, host: Host) -> bool {
        self.host.is_empty() || self.host.contains(&host)
    }
}

fn folders() -> anyhow::Result<Folders> {
    Folders::from_env().context("Your home folder is unknown; set HOME")
}

fn program(home: &Home) -> anyhow::Result<PathBuf> {
    handoff_client::installed_program(home).context("Cannot tell where this program is")
}

pub fn quoted(path: &Path) -> String {
    let text = path.to_string_lossy();
    shlex::try_quote(&text).unwrap_or(text.clone()).into()
}

/// The hosts that `options` name, or else those that are found.
pub fn wanted(options: &HostOptions) -> anyhow::Result<Vec<Host>> {
    let folders = folders()?;
    let is_wanted = |host: &Host| {
        options.host.contains(host) || options.host.is_empty() && is_found(&folders, *host)
    };
    Ok(Host::iter().filter(is_wanted).collect())
}

fn is_found(folders: &Folders, host: Host) -> bool {
    folders.has(host, &|program| which::which(program).is_ok())
}

/// The plugin finds the home only by its variable or its default place, not through `--home`.
fn uses_plugin(folders: &Folders, host: Host, home: &Home) -> bool {
    folders.has_plugin(host) && handoff_settings::home(None).is_ok_and(|usual| usual == *home)
}

fn title(install: &Install) -> String {
    match install.project() {
        Some(project) => format!("{} in {}", install.host.title(), shown(project)),
        None => install.host.title().into(),
    }
}

fn shown(path: &Path) -> String {
    match std::env::home_dir().and_then(|user| path.strip_prefix(user).ok()) {
        Some(rest) => Path::new("~").join(rest).display().to_string(),
        None => path.display().to_string(),
    }
}

/// The ledger, plus any install in the user's files or in `project` that is missing from it.
fn known_installs(home: &Home, project: Option<&Path>) -> anyhow::Result<Ledger> {
    let mut ledger = Ledger::load(home)?;
    let program = program(home)?;
    let scopes = [
        Some(Scope::User(folders()?.into())),
        project.map(|root| Scope::Project(root.into())),
    ];
    for scope in scopes.into_iter().flatten() {
        for host in Host::iter() {
            ledger.adopt(Install {
                host,
                scope: scope.clone(),
                program: program.clone(),
            });
        }
    }
    Ok(ledger)
}

/// False if some host's file could not be written.
pub fn install(
    home: &Home,
    options: &HostOptions,
    dry_run: bool,
    confirm: Confirm<'_>,
) -> anyhow::Result<bool> {
    let folders = folders()?;
    let scope = match options.project_folder()? {
        None => Scope::User(folders.clone().into()),
        Some(root) if !root.is_dir() => bail!(
            "{} is not a folder; pass --project one that exists",
            root.display()
        ),
        Some(root) if folders.user.canonicalize().is_ok_and(|user| user == root) => {
            bail!(
                "{} is your home folder, not a project; leave out --project",
                root.display()
            )
        }
        Some(root) => Scope::Project(root),
    };
    let program = program(home)?;
    if let Some(path) = [&program, home.root()]
        .iter()
        .find(|path| path.to_str().is_none())
    {
        bail!(
            "{} is not UTF-8, so no coding agent's file can name it; move it",
            path.display()
        );
    }
    let mut ledger = Ledger::load(home)?;
    remote::configure(home, options, dry_run)?;
    if ProgramCopy::is_needed() {
        terminal::print(format_args!(
            "Handoff itself\n  copy   {} (npm's folders do not last, so your agents run this copy)",
            shown(&program)
        ))?;
    }
    if !dry_run {
        ProgramCopy::of(home).install()?;
    }

    let hosts = wanted(options)?;
    if hosts.is_empty() {
        let names: Vec<String> = Host::iter().map(|host| host.to_string()).collect();
        terminal::print(format_args!(
            "No coding agent was found. Name yours with --host {}, or have any other MCP client run:\n  {} --home {} mcp",
            names.join(","),
            quoted(&program),
            quoted(home.root())
        ))?;
    }
    let mut report = Report::new(dry_run);
    let mut any_written = false;
    for host in hosts {
        let install = Install {
            host,
            scope: scope.clone(),
            program: program.clone(),
        };
        terminal::print(title(&install))?;
        if options.is_everything() && uses_plugin(&folders, host, home) && !install.is_present(home)
        {
            terminal::print("  uses Handoff's plugin, and needs nothing more")?;
            continue;
        }
        let files = install.files(home);
        let changes: Vec<_> = files.iter().map(|file| ledger.plan_to_add(file)).collect();
        let sound = changes.iter().all(Result::is_ok);
        let files = report.plan(changes.into_iter())?;
        if files.is_empty() && sound {
            terminal::print("  already set up")?;
        }
        if dry_run || !files.is_empty() && !confirm(&format!("Set up {}?", host.title()))? {
            continue;
        }
        ledger.remember(&install)?;
        for file in &files {
            any_written |= report.allow(ledger.add(file)).is_some();
        }
        for step in install.manual_steps().iter().filter(|_| !files.is_empty()) {
            terminal::print(format_args!("  Your step: {step}"))?;
        }
    }
    if any_written {
        terminal::print(
            "Restart each agent that is running. It will ask before it uses Handoff's tools, as setup approves nothing for you.",
        )?;
        if matches!(scope, Scope::Project(_)) {
            terminal::print(
                "The MCP entries and hooks name paths on this machine, so keep them out of version control.",
            )?;
        }
    }
    if let (Scope::User(_), Some(old)) = (&scope, check::old_hooks_here(home)) {
        terminal::note(format_args!(
            "warning: {}. {}",
            old.detail,
            old.fix.unwrap_or_default()
        ));
    }
    Ok(!report.refused)
}

/// Without `--project`, from the user's files and every project's. False if some file could not be written.
pub fn remove(
    home: &Home,
    options: &HostOptions,
    dry_run: bool,
    confirm: Confirm<'_>,
) -> anyhow::Result<bool> {
    let project = options.project_folder()?;
    let here =
        current_folder().and_then(|folder| Ok(workspace::enclosing(&folder).canonicalize()?));
    let mut ledger = known_installs(home, project.clone().or(here.ok()).as_deref())?;
    let mut installs = ledger.installs().to_vec();
    installs.retain(|install| {
        options.admits(install.host)
            && (project.is_none() || install.project() == project.as_deref())
    });
    if installs.is_empty() {
        terminal::print("Handoff is in none of these agents' files.")?;
    }
    let mut all_removed = true;
    for install in &installs {
        terminal::print(title(install))?;
        let mut report = Report::new(dry_run);
        let files = ledger.unshared_files(install);
        for shared in install
            .files(home)
            .iter()
            .filter(|file| files.iter().all(|own| own.path != file.path))
        {
            terminal::print(format_args!(
                "  keep   {} (another agent uses it)",
                shown(&shared.path)
            ))?;
        }
        let files = report.plan(files.iter().map(|file| ledger.plan_to_remove(file)))?;
        if files.is_empty() && !report.refused {
            terminal::print("  nothing left to remove")?;
        }
        if dry_run {
            ledger.forget_without_saving(install);
        } else if files.is_empty() || confirm(&format!("Remove Handoff from {}?", title(install)))?
        {
            for file in files {
                if let Some(Some(copy)) = report.allow(ledger.remove(file)) {
                    terminal::print(format_args!(
                        "  keep   {} (the entries that setup replaced)",
                        shown(&copy)
                    ))?;
                }
            }
            if !report.refused {
                ledger.forget(install)?;
            }
        }
        all_removed &= !report.refused;
    }
    let folders = folders()?;
    for host in Host::iter().filter(|host| options.admits(*host) && project.is_none()) {
        if uses_plugin(&folders, host, home) {
            terminal::print(format_args!(
                "{} still has Handoff's plugin; remove it there, under /plugins.",
                host.title()
            ))?;
        }
    }
    if ledger.installs().is_empty() && options.is_everything() {
        remote::forget(home, dry_run)?;
    }
    Ok(all_removed)
}

/// Whether any agent's files still run this home's commands.
pub fn any_installed(home: &Home) -> anyhow::Result<bool> {
    Ok(!Ledger::load(home)?.installs().is_empty())
}
