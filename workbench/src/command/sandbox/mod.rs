//! The OS sandbox. The daemon builds a [`Plan`], and the keeper has the system enforce it.

#[cfg(target_os = "linux")]
mod bubblewrap;
mod confinement;
mod git;
mod hidden;
mod home;
#[cfg(target_os = "linux")]
mod inside;
#[cfg(target_os = "linux")]
mod mounts;
mod placeholders;
mod plan;
mod project;
mod quarantine;
#[cfg(any(target_os = "macos", test))]
mod seatbelt;
mod survey;
mod toolchains;

use std::{
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use handoff_protocol::{Error, changes::one_line, paging};
use handoff_settings::{Home, Kept};
use tokio::sync::mpsc;

#[cfg(target_os = "linux")]
use self::bubblewrap as system;
#[cfg(target_os = "linux")]
pub use self::inside::{ENTER, enter};
#[cfg(target_os = "macos")]
use self::seatbelt as system;
use self::{
    confinement::OwnFolder,
    git::Histories,
    hidden::HiddenFiles,
    home::CommandHome,
    placeholders::{Held, Placeholders},
    plan::{Access, Plan, Tool},
    quarantine::{Quarantine, SearchPhase, Watch},
};
pub use self::{
    confinement::{CHECK_EVERY, Confinement},
    quarantine::Warning,
};
use super::{
    launch::Permits,
    scratch::{self, Quota, Scratch},
};
use crate::{
    Caller, Result, Workbench,
    policy::{ResolvedPath, View},
};

/// The most files that one note names.
const MAX_LISTED: usize = 5;

/// The state that all sandboxed commands share.
pub struct Sandboxes {
    pub scratch: Scratch,
    placeholders: Arc<Placeholders>,
    quarantine: Quarantine,
    histories: Histories,
}

/// What the keeper needs to start a sandboxed command, and what the daemon needs to supervise it.
pub struct Prepared {
    pub plan_file: PathBuf,
    pub environment: Vec<(OsString, OsString)>,
    pub confinement: Confinement,
}

impl Sandboxes {
    /// Sets up the shared state, and cleans up after a daemon that was killed. `warnings` receives
    /// messages for the user.
    pub fn open(home: &Home, warnings: mpsc::UnboundedSender<Warning>) -> Self {
        let records = home.path(Kept::Scratch);
        let sandboxes = Self {
            placeholders: Arc::new(Placeholders::open(records.join("placeholders.json"))),
            quarantine: Quarantine::open(records.clone(), home.path(Kept::Quarantine), warnings),
            scratch: Scratch::open(records.join("location")),
            histories: Histories::default(),
        };
        scratch::remove(&records);
        sandboxes
    }
}

/// Why commands cannot be sandboxed on this machine, with the remedy, or `None` if they can.
pub fn problem(roots: &[PathBuf], network: bool) -> Option<String> {
    find_tool(roots, network).err()
}

fn find_tool(roots: &[PathBuf], network: bool) -> std::result::Result<Tool, String> {
    system::find(roots, network).map_err(|why| {
        format!("{why} Commands are refused until then, or until the user runs `handoff config set workbench.sandbox false`.")
    })
}

/// A path as one short line. A command chooses file names, and one must not pass for a line that
/// Handoff wrote.
fn printable(path: &Path) -> String {
    paging::shortened(&one_line(&path.to_string_lossy()), 200)
}

pub fn prepare(
    workbench: &Workbench,
    view: &View,
    permits: &Permits,
    caller: &Caller,
    workdir: &ResolvedPath,
) -> Result<Prepared> {
    let on_disk = |error: io::Error| {
        Error::unavailable(format!(
            "The sandbox could not be prepared: {error}. Tell the user to check the disks of Handoff's home and of the temporary folder."
        ))
    };
    let tool = find_tool(&view.roots, permits.network.is_some())
        .map_err(|why| Error::conflict(format!("SANDBOX_UNAVAILABLE: {why}")))?;
    let shared = &workbench.commands.sandboxes;
    let user_home = workbench.deps.user_home.as_deref();
    shared.scratch.create().map_err(on_disk)?;
    // The leading dot keeps this name apart from the owners' scratch folders.
    let own_folder = (shared.scratch.folder).join(format!(".{:016x}", rand::random::<u64>()));
    let mut plan = Plan {
        rules: toolchains::rules(view, user_home, permits.network.is_some()),
        protected_names: view.guard.protected.names.clone(),
        scratch: workbench.commands.scratch(&caller.owner),
        own_folder: own_folder.clone(),
        workdir: workdir.place.path(),
        network: permits.network.clone(),
        tool,
        ..Plan::default()
    };
    let own_folder = OwnFolder(own_folder);
    plan.create_folders().map_err(on_disk)?;
    // An earlier command may have broken its home folder. This one then merely lacks its
    // toolchains.
    let _ = CommandHome::of(&plan).link_toolchains(&plan.scratch, user_home, &plan.rules);

    let tops = project::tops(view, workdir)?;
    let missing = (tops.iter().filter(|_| permits.write))
        .flat_map(|top| view.guard.program_folders().map(|name| top.join(name)));
    let held = shared.placeholders.hold(missing.collect());
    let project = project::add_rules(&mut plan, view, &tops, permits.write, &shared.quarantine)?;
    git::add_rules(
        &mut plan,
        view,
        &project.checkouts,
        &shared.histories,
        &workbench.deps.secrets.mask(),
    )
    .map_err(on_disk)?;
    let hidden = HiddenFiles::cover(&mut plan).map_err(on_disk)?;

    let watch = (!project.baselines.is_empty())
        .then(|| (shared.quarantine).watch(project.baselines, held.places().into()))
        .transpose()
        .map_err(on_disk)?;
    plan.ledger = watch.as_ref().map(|watch| watch.file.clone());
    let quota = Quota::new(plan.scratch.clone(), workbench.deps.home.database());
    let confinement = Confinement::new(quota, watch, hidden, held, own_folder);
    Ok(Prepared {
        environment: plan.environment(),
        plan_file: plan.save().map_err(on_disk)?,
        confinement,
    })
}

/// The cleanup that a keeper does if the daemon has died.
#[cfg_attr(windows, allow(dead_code))]
pub struct Cleanup {
    watch: Option<Watch>,
    scratch: PathBuf,
}

#[cfg_attr(windows, allow(dead_code))]
impl Cleanup {
    pub fn run(self) {
        if let Some(watch) = self.watch {
            watch.finish_alone(&SearchPhase::Ended(&|_| false));
        }
        self.scratch.parent().into_iter().for_each(scratch::remove);
    }
}

/// Builds the sandboxed command from a saved plan. The keeper calls this.
pub fn command(plan_file: &Path, words: &[OsString]) -> io::Result<(Command, Cleanup)> {
    let plan: Plan = serde_json::from_slice(&fs::read(plan_file)?)?;
    let cleanup = Cleanup {
        watch: plan.ledger.clone().map(Watch::load).transpose()?,
        scratch: plan.scratch.clone(),
    };
    Ok((system::command(&plan, words)?, cleanup))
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
