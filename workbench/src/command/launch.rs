//! Works out from the policy how to start a command: its program, arguments, environment and
//! sandbox.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    io,
    path::PathBuf,
    sync::Arc,
};

use handoff_browser::debugging_ports;
use handoff_protocol::{Error, settings::Right};

use super::{
    environment, keeper,
    sandbox::{self, Confinement},
    script::Script,
};
use crate::{
    Caller, Result, Workbench,
    policy::{ResolvedPath, View, allows},
};

/// What a command was allowed when it started. A sandbox cannot be narrowed later, so the command
/// is ended if the settings come to allow less.
#[derive(Debug, Clone)]
pub struct Permits {
    areas: Vec<PathBuf>,
    pub sandbox: bool,
    pub write: bool,
    /// The ports that the command cannot reach, or `None` if it has no network.
    pub network: Option<BTreeSet<u16>>,
    denied: Vec<String>,
    revealed: Vec<String>,
}

impl Permits {
    pub fn of(workbench: &Workbench, view: &View) -> Self {
        let settings = &view.settings;
        let closed = || {
            let mut closed = workbench.deps.ports.watch().borrow().clone();
            closed.extend(debugging_ports(&workbench.deps.home, &settings.browser));
            closed
        };
        Self {
            areas: view.areas.iter().map(|area| area.place.path()).collect(),
            sandbox: settings.workbench.sandbox,
            write: allows(&settings.workbench, Right::Write).is_ok(),
            network: allows(&settings.workbench, Right::Network)
                .is_ok()
                .then(closed),
            denied: settings.chat.deny.clone(),
            revealed: settings.workbench.reveal.clone(),
        }
    }

    pub fn are_within(&self, now: &Self) -> bool {
        let network = match (&self.network, &now.network) {
            (Some(closed), Some(closed_now)) => closed.is_superset(closed_now),
            (had, _) => had.is_none(),
        };
        let confined = self.sandbox
            && network
            && (now.write || !self.write)
            && now.denied.iter().all(|entry| self.denied.contains(entry))
            && self
                .revealed
                .iter()
                .all(|entry| now.revealed.contains(entry));
        self.areas.iter().all(|area| now.areas.contains(area)) && (confined || !now.sandbox)
    }
}

/// Everything needed to start a command. It is kept until the command has ended.
pub struct Launch {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
    pub environment: BTreeMap<OsString, OsString>,
    pub folder: PathBuf,
    pub tty: bool,
    pub permits: Permits,
    pub confinement: Option<Arc<Confinement>>,
}

pub fn prepare(
    workbench: &Workbench,
    view: &View,
    caller: &Caller,
    workdir: &ResolvedPath,
    script: Script,
) -> Result<Launch> {
    let on_disk = |error: io::Error| {
        Error::unavailable(format!(
            "The command could not be prepared: {}. Tell the user to check Handoff's disk.",
            error.kind()
        ))
    };
    let permits = Permits::of(workbench, view);
    let mut environment = environment::inherited(&view.settings.workbench.env);
    environment.extend(script.variable);
    let (mut plan_file, mut confinement) = (None, None);
    if permits.sandbox {
        let prepared = sandbox::prepare(workbench, view, &permits, caller, workdir)?;
        environment.extend(prepared.environment);
        plan_file = Some(prepared.plan_file);
        confinement = Some(Arc::new(prepared.confinement));
    }
    Ok(Launch {
        program: keeper::program().map_err(on_disk)?,
        arguments: keeper::arguments(plan_file, script.words),
        environment,
        folder: workdir.place.path(),
        tty: script.tty,
        permits,
        confinement,
    })
}
