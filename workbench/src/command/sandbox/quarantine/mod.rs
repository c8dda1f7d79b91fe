//! Quarantines files that appear under protected names while a command may write.
//!
//! A sandbox can make a path read-only only if it exists, so the folder is searched while the
//! command runs and after it ends. The system does not say who made a file, and it may have been
//! the user. So nothing is deleted: the file is moved to Handoff's home, and the user is told.

mod baseline;
mod search;

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    time::{Duration, SystemTime},
};

use cap_std::fs::Dir;
use handoff_protocol::changes::list_at_most;
use handoff_settings::write_private;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

pub use self::{baseline::Baseline, search::SearchPhase};
use self::{
    baseline::is_empty_folder,
    search::{Finding, Outcome},
};
use super::{MAX_LISTED, placeholders};
use crate::{command::walk::Entry, files::Place};

/// A margin for coarse file times and for a search that starts late.
const SLACK: Duration = Duration::from_secs(5);
const LEDGER: &str = "ledger";
/// The extension of a file in which a keeper leaves a warning for the next daemon.
const WARNING: &str = "warning";

/// A message that tells the user what was quarantined.
#[derive(Serialize, Deserialize)]
pub struct Warning {
    pub folder: PathBuf,
    pub text: String,
}

pub struct Quarantine {
    /// The folder with a ledger for each command that may write.
    ledgers: PathBuf,
    destination: PathBuf,
    watches: Mutex<Vec<Weak<Watch>>>,
    warnings: mpsc::UnboundedSender<Warning>,
}

/// Everything that a search needs. It is saved, so that a keeper or the next daemon can search
/// after a crash.
#[derive(Serialize, Deserialize)]
struct Ledger {
    baselines: Vec<Baseline>,
    placeholders: Vec<Place>,
    destination: PathBuf,
    began: SystemTime,
}

/// Watches one command's folders for new protected entries.
pub struct Watch {
    /// The ledger file. Its modification time is the latest time at which the command may still be
    /// running.
    pub file: PathBuf,
    ledger: Ledger,
    /// A handle to each folder, which stays valid if the user renames the folder.
    tops: Vec<Option<Dir>>,
    warnings: Option<mpsc::UnboundedSender<Warning>>,
    report: Mutex<Report>,
}

#[derive(Default)]
struct Report {
    /// Notes that the model has not been given yet.
    notes: Vec<String>,
    /// How many searches have found something.
    count: usize,
    is_breached: bool,
}

impl Quarantine {
    /// Finishes what a killed daemon and its keepers left undone.
    pub fn open(
        ledgers: PathBuf,
        destination: PathBuf,
        warnings: mpsc::UnboundedSender<Warning>,
    ) -> Self {
        let files = |kind: &'static str| {
            let all = fs::read_dir(&ledgers).into_iter().flatten().flatten();
            (all.map(|file| file.path())).filter(move |it| it.extension() == Some(kind.as_ref()))
        };
        for file in files(LEDGER) {
            let until = fs::metadata(&file).and_then(|found| found.modified());
            if let (Ok(watch), Ok(until)) = (Watch::load(file), until) {
                watch.finish_alone(&SearchPhase::Recovering(watch.ledger.began - SLACK..until));
            }
        }
        let read = |file| serde_json::from_slice(&fs::read(file).ok()?).ok();
        for warning in files(WARNING).filter_map(read) {
            warn(&warnings, warning);
        }
        Self {
            ledgers,
            destination,
            watches: Mutex::default(),
            warnings,
        }
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Weak<Watch>>> {
        self.watches.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn running(&self) -> Vec<Arc<Watch>> {
        let mut watches = self.lock();
        watches.retain(|watch| watch.strong_count() > 0);
        watches.iter().filter_map(Weak::upgrade).collect()
    }

    pub fn watch(
        &self,
        baselines: Vec<Baseline>,
        placeholders: Vec<Place>,
    ) -> io::Result<Arc<Watch>> {
        let ledger = Ledger {
            baselines,
            placeholders,
            destination: self.destination.clone(),
            began: SystemTime::now(),
        };
        let file = (self.ledgers).join(format!("{:016x}.{LEDGER}", rand::random::<u64>()));
        fs::create_dir_all(&self.ledgers)?;
        write_private(&file, &serde_json::to_vec(&ledger)?)?;
        let watch = Arc::new(Watch::new(file, ledger, Some(self.warnings.clone())));
        watch.extend(Duration::ZERO);
        self.lock().push(Arc::downgrade(&watch));
        Ok(watch)
    }
}

fn warn(warnings: &mpsc::UnboundedSender<Warning>, warning: Warning) {
    tracing::warn!("{}", warning.text);
    // Sending fails only if nobody is listening.
    let _ = warnings.send(warning);
}

impl Watch {
    fn new(
        file: PathBuf,
        ledger: Ledger,
        warnings: Option<mpsc::UnboundedSender<Warning>>,
    ) -> Self {
        let tops = ledger.baselines.iter();
        Self {
            tops: tops.map(|it| it.top.open_folder().ok()).collect(),
            file,
            ledger,
            warnings,
            report: Mutex::default(),
        }
    }

    pub fn load(file: PathBuf) -> io::Result<Self> {
        let ledger = serde_json::from_slice(&fs::read(&file)?)?;
        Ok(Self::new(file, ledger, None))
    }

    fn report(&self) -> MutexGuard<'_, Report> {
        self.report.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Records that the command may run for `time` longer.
    pub fn extend(&self, time: Duration) {
        let ledger = File::options().append(true).open(&self.file);
        let _ = ledger.and_then(|ledger| ledger.set_modified(SystemTime::now() + time + SLACK));
    }

    /// Whether a search would quarantine the entry. A new command must not take such an entry for
    /// the user's.
    pub fn would_quarantine(&self, entry: &Entry) -> bool {
        let objects = |baseline: &Baseline| {
            baseline.could_have_made(entry)
                && baseline.is_new(entry)
                && !baseline.is_repository(entry)
        };
        self.ledger.baselines.iter().any(objects) && !is_empty_folder(entry)
    }

    pub fn search(&self, phase: &SearchPhase) {
        for (baseline, top) in self.ledger.baselines.iter().zip(&self.tops) {
            let Some(top) = top else { continue };
            let found = search::search(baseline, top, phase, &self.ledger.destination);
            if found.is_empty() {
                continue;
            }
            let (words, mut report) = (describe(&found), self.report());
            report.count += 1;
            report.is_breached |= (found.iter())
                .any(|(_, it)| matches!(it, Outcome::Stuck(_) | Outcome::RepositoryReplaced));
            let folder = baseline.top.path();
            let text = format!(
                "While a chat's command ran in {}, {words}. If you made that yourself, move it back.",
                folder.display()
            );
            let warning = Warning { folder, text };
            for (path, outcome) in &found {
                tracing::info!(?path, ?outcome, "a protected name changed");
            }
            match &self.warnings {
                Some(warnings) => warn(warnings, warning),
                None => {
                    let name = format!("{:08x}.{WARNING}", rand::random::<u32>());
                    let _ = fs::write(
                        self.file.with_file_name(name),
                        serde_json::to_vec(&warning).unwrap_or_default(),
                    );
                }
            }
            report.notes.push(format!(
                "{words}. Git or an IDE runs what is under such names, so commands may not change them. Use $TMPDIR for a trial, or tell the user what to change."
            ));
        }
    }

    /// Whether the command must end, because protected entries keep appearing or one could not be
    /// quarantined.
    pub fn must_end_command(&self) -> bool {
        let report = self.report();
        report.is_breached || report.count > 1
    }

    pub fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut self.report().notes)
    }

    /// Makes the last search, after the command has ended, and removes the ledger.
    pub fn finish(&self, phase: &SearchPhase) {
        self.search(phase);
        let _ = fs::remove_file(&self.file);
    }

    /// Like [`Self::finish`], for when the daemon that started the watch has died.
    pub fn finish_alone(&self, phase: &SearchPhase) {
        // Lock the ledger, because the keeper and the next daemon may both get here.
        let lock = File::open(&self.file).and_then(|ledger| ledger.lock().map(|()| ledger));
        if matches!(phase, SearchPhase::Recovering(_)) && !self.file.exists() {
            return;
        }
        (self.ledger.placeholders.iter().rev()).for_each(placeholders::remove);
        self.finish(phase);
        drop(lock);
    }
}

fn describe(found: &[Finding]) -> String {
    let outcomes: BTreeMap<&Path, _> = (found.iter())
        .map(|(path, outcome)| (path.as_path(), outcome))
        .collect();
    let sentences = outcomes.into_iter().map(|(path, outcome)| {
        let name = super::printable(path);
        match outcome {
            Outcome::Moved { to, restored } => {
                let to = super::printable(to);
                match restored {
                    true => format!("{name} was replaced: the earlier one is back, and the new one was moved to {to}"),
                    false => format!("{name} appeared, and was moved to {to}"),
                }
            }
            Outcome::LinkRestored => format!("the link {name} was removed, and is back"),
            Outcome::Stuck(why) => format!("{name} appeared, and could not be moved away ({why})"),
            Outcome::RepositoryReplaced => {
                format!("the repository {name} was replaced, so its hooks and config were not protected")
            }
        }
    });
    list_at_most(MAX_LISTED, &Vec::from_iter(sentences), "; ")
}
