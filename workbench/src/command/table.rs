//! The table of commands that are running, or whose exit has not been reported yet.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use handoff_protocol::{Error, ErrorCode};
use handoff_secrets::masking::Mask;

use super::{launch::Launch, output, process::Process, sandbox::Sandboxes, scratch};
use crate::{Caller, Done, Result};

const MAX_RUNNING: usize = 64;
const MAX_UNREAD: usize = 4;

pub struct Commands {
    pub(super) sandboxes: Sandboxes,
    processes: Mutex<BTreeMap<u32, Arc<Process>>>,
    /// When each owner's commands were last ended.
    stops: Mutex<BTreeMap<String, Instant>>,
}

#[derive(Debug, Clone)]
pub struct Running {
    pub owner: String,
    pub id: u32,
}

/// Ends and forgets an owner's commands when dropped.
pub struct EndOnDrop<'a>(pub &'a Commands, pub &'a str);

impl Drop for EndOnDrop<'_> {
    fn drop(&mut self) {
        self.0.forget(|owner| owner == self.1);
    }
}

impl Commands {
    pub fn new(sandboxes: Sandboxes) -> Self {
        Self {
            sandboxes,
            processes: Mutex::default(),
            stops: Mutex::default(),
        }
    }

    pub(super) fn scratch(&self, owner: &str) -> PathBuf {
        self.sandboxes.scratch.folder.join(owner)
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<u32, Arc<Process>>> {
        self.processes
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn stops(&self) -> MutexGuard<'_, BTreeMap<String, Instant>> {
        self.stops.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn end(&self, owner: &str, why: &str) {
        self.stops().insert(owner.into(), Instant::now());
        self.of(owner).for_each(|process| process.end(why));
    }

    pub fn check_not_stopped(&self, caller: &Caller) -> Result<()> {
        match self.stops().get(&caller.owner) {
            Some(stop) if *stop > caller.began => Err(Error::conflict(
                "This chat's work has just been stopped, so this call was not carried out.",
            )),
            _ => Ok(()),
        }
    }

    pub(super) fn all(&self) -> Vec<Arc<Process>> {
        self.lock().values().cloned().collect()
    }

    fn of(&self, owner: &str) -> impl Iterator<Item = Arc<Process>> {
        self.all()
            .into_iter()
            .filter(move |process| process.caller.owner == owner)
    }

    pub(super) fn check_room(&self, owner: &str) -> Result<()> {
        let unread = self
            .of(owner)
            .filter(|process| process.exit_code().is_some());
        let unread: Vec<_> = unread.map(|process| process.id.to_string()).collect();
        match unread.len() < MAX_UNREAD {
            true => Ok(()),
            false => Err(Error::conflict(format!(
                "EXEC_RESULTS_UNREAD: Commands have ended whose results you have not read. Call write_stdin for session IDs {}, then run this again.",
                unread.join(", ")
            ))),
        }
    }

    pub(super) fn start(&self, caller: Caller, launch: Launch) -> Result<Arc<Process>> {
        let mut processes = self.lock();
        self.check_not_stopped(&caller)?;
        if processes
            .values()
            .filter(|process| process.exit_code().is_none())
            .count()
            >= MAX_RUNNING
        {
            return Err(Error::conflict(format!(
                "{MAX_RUNNING} commands are running, which is the most. Wait for one, or end it by writing U+0003 to it."
            )));
        }
        let mut ids = std::iter::repeat_with(|| rand::random_range(1000..100_000));
        let id = ids
            .find(|id| !processes.contains_key(id))
            .unwrap_or_default();
        let process = Process::start(id, caller, launch).map_err(|error| {
            Error::unavailable(format!("The command could not be started: {error}."))
        })?;
        processes.insert(id, process.clone());
        Ok(process)
    }

    /// Finds one of the owner's commands. Another owner's id gets the same error as an unknown one.
    pub(super) fn find(&self, owner: &str, id: u32) -> Result<Arc<Process>> {
        self.of(owner).find(|process| process.id == id).ok_or_else(|| {
            let message = format!("Unknown session ID {id}: its exit has been reported, or Handoff has restarted since. Run the command again if you need to.");
            Error::new(ErrorCode::NotFound, message)
        })
    }

    /// Takes a command's new output as a tool result. Once its exit is reported, the command is
    /// forgotten.
    pub(super) fn report(
        &self,
        process: &Process,
        started: Instant,
        most_tokens: Option<usize>,
        mask: &Mask,
    ) -> Done {
        let budget = most_tokens.map_or(output::BUDGET, |tokens| {
            tokens.saturating_mul(4).min(output::BUDGET)
        });
        let taken = process.take(budget, mask);
        if taken.exit_code.is_some() {
            self.lock().remove(&process.id);
        }
        Done {
            exited_badly: taken.exit_code.is_some_and(|code| code != 0),
            output: output::reply(process.id, taken, started.elapsed()),
            patch: None,
        }
    }

    pub(super) fn reminders(&self, owner: &str) -> Vec<String> {
        let reminder = |process: Arc<Process>| {
            let id = process.id;
            match process.exit_code() {
                Some(code) => Some(format!(
                    "Command {id} has exited with code {code}. Read its output with write_stdin, session_id {id}."
                )),
                None => process.is_newly_forgotten().then(|| {
                    format!(
                        "Command {id} is still running. Poll it with write_stdin, session_id {id}."
                    )
                }),
            }
        };
        self.of(owner).filter_map(reminder).collect()
    }

    pub(super) fn running(&self) -> Vec<Running> {
        let running = self
            .all()
            .into_iter()
            .filter(|process| process.exit_code().is_none());
        running
            .map(|process| Running {
                owner: process.caller.owner.clone(),
                id: process.id,
            })
            .collect()
    }

    fn forget(&self, is_gone: impl Fn(&str) -> bool) {
        for (_, process) in self
            .lock()
            .extract_if(.., |_, process| is_gone(&process.caller.owner))
        {
            process.end("its session is over");
        }
    }

    /// The owners that have a scratch folder. Names that start with a dot are running commands' own
    /// folders.
    fn scratch_owners(&self) -> BTreeSet<String> {
        let folders = fs::read_dir(self.scratch("")).into_iter().flatten();
        (folders.flatten())
            .map(|folder| folder.file_name().to_string_lossy().into_owned())
            .filter(|name| !name.starts_with('.'))
            .collect()
    }

    /// The owners that have a command, an unread result or a scratch folder.
    pub(super) fn owners(&self) -> BTreeSet<String> {
        let mut owners = self.scratch_owners();
        owners.extend(
            self.all()
                .iter()
                .map(|process| process.caller.owner.clone()),
        );
        owners.extend(self.stops().keys().cloned());
        owners
    }

    pub(super) fn retain_owners(&self, wanted: impl Fn(&str) -> bool) {
        self.forget(|owner| !wanted(owner));
        self.stops().retain(|owner, _| wanted(owner));
        for owner in self.scratch_owners().iter().filter(|owner| !wanted(owner)) {
            scratch::remove(&self.scratch(owner));
        }
    }
}
