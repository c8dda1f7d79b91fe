//! Supervises a sandboxed command while it runs, and cleans up when it has ended.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use super::{
    Held,
    hidden::HiddenFiles,
    quarantine::{SearchPhase, Watch},
};
use crate::command::scratch::{self, Quota};

/// How often [`Confinement::check`] is called. It polls because a disk sends no event as it fills.
pub const CHECK_EVERY: Duration = Duration::from_millis(50);
const SEARCH_EVERY: Duration = Duration::from_millis(250);
/// The pause after a search is at least this many times the search's duration, which limits the
/// load in a large folder.
const PAUSE_FACTOR: u32 = 10;

/// The folder with one command's plan and substitutes. It is removed when dropped.
pub struct OwnFolder(pub PathBuf);

impl Drop for OwnFolder {
    fn drop(&mut self) {
        scratch::remove(&self.0);
    }
}

pub struct Confinement {
    quota: Quota,
    /// `None` once the command has ended. The lock is held throughout a search.
    running: Mutex<Option<Running>>,
    report: Mutex<Report>,
}

struct Running {
    watch: Option<Arc<Watch>>,
    next_search: Instant,
    took_too_much: bool,
    placeholders: Held,
    _own_folder: OwnFolder,
}

struct Report {
    hidden: HiddenFiles,
    notes: Vec<String>,
    /// The name of a hidden file that has become readable, if any.
    uncovered: Option<String>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Drop for Running {
    /// Removes the ledger, which must not be left behind even if the command never started.
    fn drop(&mut self) {
        if let Some(watch) = &self.watch {
            let _ = std::fs::remove_file(&watch.file);
        }
    }
}

impl Confinement {
    pub(super) fn new(
        quota: Quota,
        watch: Option<Arc<Watch>>,
        hidden: HiddenFiles,
        placeholders: Held,
        own_folder: OwnFolder,
    ) -> Self {
        let running = Running {
            watch,
            next_search: Instant::now() + SEARCH_EVERY,
            took_too_much: false,
            placeholders,
            _own_folder: own_folder,
        };
        let report = Report {
            hidden,
            notes: Vec::new(),
            uncovered: None,
        };
        Self {
            quota,
            running: Mutex::new(Some(running)),
            report: Mutex::new(report),
        }
    }

    /// Checks disk use, protected names and hidden files. Returns a reason if the command must end
    /// now.
    pub fn check(&self) -> Option<String> {
        let mut running = lock(&self.running);
        let (running, began) = (running.as_mut()?, Instant::now());
        let is_due = began >= running.next_search;
        let excess = || is_due.then(|| self.quota.excess(false)).flatten();
        if let Some(why) = self.quota.home_disk_is_low().or_else(excess) {
            running.took_too_much = true;
            return Some(why);
        }
        if !is_due {
            return None;
        }
        if let Some(watch) = &running.watch {
            watch.search(&SearchPhase::Running);
            lock(&self.report).notes.extend(watch.take_notes());
            if watch.must_end_command() {
                return Some("protected files kept changing while it ran".into());
            }
        }
        let exposure = self.exposure();
        let pause = SEARCH_EVERY.max(began.elapsed() * PAUSE_FACTOR);
        running.next_search = Instant::now() + pause;
        running.watch.iter().for_each(|watch| watch.extend(pause));
        exposure
    }

    /// Returns a reason if a hidden file has become readable. The command must then end, and its
    /// unread output be dropped.
    pub fn exposure(&self) -> Option<String> {
        let mut report = lock(&self.report);
        if report.uncovered.is_none() {
            report.uncovered = report.hidden.uncovered().map(Into::into);
        }
        let name = report.uncovered.as_ref()?;
        Some(format!(
            "the hidden file {name} was replaced while it ran, so it could read it"
        ))
    }

    /// Does the last checks and cleans up. Call this once every process of the command has exited.
    pub fn finish(&self, has_failed: bool) {
        let Some(running) = lock(&self.running).take() else {
            return;
        };
        let mut notes = Vec::new();
        if let Some(watch) = &running.watch {
            watch.finish(&SearchPhase::Ended(&|path| {
                running.placeholders.any_stands_at(path)
            }));
            notes.extend(watch.take_notes());
        }
        let excess = (self.quota.excess(true)).or_else(|| self.quota.home_disk_is_low());
        if running.took_too_much || excess.is_some() {
            self.quota.empty_scratch();
            let why = excess.map(|why| format!(", as {why}")).unwrap_or_default();
            notes.push(format!("the scratch folder was emptied{why}."));
        }
        self.exposure();
        let mut report = lock(&self.report);
        notes.extend(report.hidden.note(has_failed));
        report.hidden.close();
        report.notes.extend(notes);
    }

    /// Takes the notes that the model has not seen yet. `failure` is the last output of a command
    /// that failed.
    pub fn take_notes(&self, failure: Option<&str>) -> Vec<String> {
        let mut report = lock(&self.report);
        let met = report.hidden.note(false);
        let named = failure.and_then(|output| report.hidden.note_from_output(output));
        report.notes.drain(..).chain(met).chain(named).collect()
    }
}
