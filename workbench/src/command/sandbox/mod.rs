//! The OS sandbox. The daemon draws up a [`Plan`], and the keeper has the system enforce it.

#[cfg(target_os = "linux")]
mod bubblewrap;
mod home;
#[cfg(target_os = "linux")]
mod inside;
mod placeholders;
mod project;
#[cfg(any(target_os = "macos", test))]
mod seatbelt;
mod toolchains;

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
    process::Command,
};

use handoff_protocol::Error;
use serde::{Deserialize, Serialize};

#[cfg(target_os = "linux")]
use self::bubblewrap as system;
use self::home::CommandHome;
#[cfg(target_os = "linux")]
pub use self::inside::{ENTER, enter};
pub use self::placeholders::{Held, Placeholders};
#[cfg(target_os = "macos")]
use self::seatbelt as system;
use super::launch::Terms;
use crate::{
    Caller, Result, Workbench,
    files::Place,
    policy::{Spot, View},
};

/// What a command may do at a path and below it, up to the next rule.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    /// The system's own, or a toolchain's.
    Read,
    /// Writes are thrown away, or fail where the system cannot do that.
    Cache,
    /// Starts empty, and is thrown away.
    Blank,
    /// In a root. It cannot be renamed either.
    Project {
        place: Place,
        write: bool,
    },
    Hidden {
        is_folder: bool,
    },
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    /// In this order a folder comes before what it holds. Where no rule applies, there is nothing.
    pub rules: BTreeMap<PathBuf, Access>,
    /// Names that nothing new may take, where the system can forbid that.
    pub protected_names: Vec<String>,
    pub scratch: PathBuf,
    pub workdir: PathBuf,
    /// The ports that stay closed. `None`: there is no network.
    pub network: Option<BTreeSet<u16>>,
    /// Takes the place of a hidden file.
    pub empty_file: PathBuf,
    pub tool: Tool,
}

/// The system's sandbox program, and what it can do.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Tool {
    pub path: PathBuf,
    pub has_overlays: bool,
    pub can_stop_nesting: bool,
}

impl Plan {
    pub fn environment(&self) -> Vec<(OsString, OsString)> {
        let scratch = if cfg!(target_os = "linux") {
            Path::new("/tmp")
        } else {
            &self.scratch
        };
        CommandHome::of(self).variables(scratch)
    }
}

/// Why commands cannot be confined on this machine, and the remedy.
pub fn problem(roots: &[PathBuf], network: bool) -> Option<String> {
    find_tool(roots, network).err()
}

fn find_tool(roots: &[PathBuf], network: bool) -> std::result::Result<Tool, String> {
    system::find(roots, network).map_err(|why| {
        format!("{why} Commands are refused until then, or until the user runs `handoff config set workbench.sandbox false`.")
    })
}

pub fn plan(
    workbench: &Workbench,
    view: &View,
    terms: &Terms,
    caller: &Caller,
    workdir: &Spot,
) -> Result<(Plan, Held)> {
    let tool = find_tool(&view.roots, terms.network.is_some())
        .map_err(|why| Error::conflict(format!("SANDBOX_UNAVAILABLE: {why}")))?;
    let commands = &workbench.commands;
    let user_home = workbench.parts.user_home.as_deref();
    let mut rules = toolchains::rules(view, user_home, terms.network.is_some());
    let held = project::add_rules(
        &mut rules,
        view,
        workdir,
        terms.write,
        &commands.placeholders,
    )?;
    let (scratch, empty_file) = (
        commands.scratch(&caller.owner),
        commands.own_folder().join("empty"),
    );
    let prepare = || -> io::Result<PathBuf> {
        fs::create_dir_all(&scratch)?;
        fs::create_dir_all(commands.own_folder())?;
        fs::File::options()
            .create(true)
            .append(true)
            .open(&empty_file)?;
        scratch.canonicalize()
    };
    let scratch = prepare().map_err(|error| {
        Error::unavailable(format!(
            "Handoff cannot make a scratch folder: {}.",
            error.kind()
        ))
    })?;
    let plan = Plan {
        rules,
        protected_names: view.guard.protected_names().map(Into::into).collect(),
        scratch,
        workdir: workdir.place.path(),
        network: terms.network.clone(),
        empty_file,
        tool,
    };
    // A command may have made anything of its home; it then has no toolchain, and that is all.
    let _ = CommandHome::of(&plan).link_toolchains(&plan.scratch, user_home, &plan.rules);
    Ok((plan, held))
}

/// For the keeper.
pub fn command(plan_file: &Path, words: &[OsString]) -> io::Result<Command> {
    let plan = fs::read(plan_file)?;
    fs::remove_file(plan_file)?;
    system::command(&serde_json::from_slice(&plan)?, words)
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
mod system {
    use super::*;

    pub fn find(_: &[PathBuf], _: bool) -> std::result::Result<Tool, String> {
        Err("Handoff has no sandbox for this system; it has one under WSL.".into())
    }

    pub fn command(_: &Plan, _: &[OsString]) -> io::Result<Command> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
