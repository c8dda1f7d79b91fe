//! Reloads `config.toml` while the daemon runs. A change of `selectors.toml` or of a key also
//! notifies the readers of the settings.

use std::{
    fs, iter,
    path::{Path, PathBuf},
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use anyhow::Context;
use handoff_protocol::{api::SettingsReport, keys::KeyName};
use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use strum::IntoEnumIterator;
use tokio::sync::{oneshot, watch};

use super::{
    Environment, Resolved,
    file::{self, Mistake},
    resolve_bytes,
    table::ROWS,
};
use crate::{Home, LiveSettings, Settings};

/// How long to wait after a change. An editor saves in steps, between which the file is empty or
/// missing.
const SETTLE: Duration = Duration::from_millis(100);
const MAX_LINKS: usize = 16;

/// Keeps `settings` up to date with the files in the home.
pub struct SettingsWatcher {
    pub settings: LiveSettings,
    pub report: watch::Receiver<SettingsReport>,
    /// The file's mistake, if it is in the deny list. The last valid list may then lack an entry.
    pub deny_list_fault: watch::Receiver<Option<String>>,
    home: Home,
    in_use: watch::Receiver<Files>,
    signals: StopOnDrop,
}

/// A snapshot of every file that a reload reads.
#[derive(Default, PartialEq)]
struct Files {
    /// `None`: it cannot be read.
    config: Option<Vec<u8>>,
    /// `config.toml` and each link target that it leads to.
    links: Vec<PathBuf>,
    companions: Vec<Option<Vec<u8>>>,
}

impl Files {
    fn beside(home: &Home, config: Option<Vec<u8>>) -> Self {
        Self {
            config,
            links: links(home),
            companions: companions(home)
                .map(|file| crate::read_settings(&file).ok())
                .collect(),
        }
    }
}

impl SettingsWatcher {
    /// Follows no file, for a caller that sets the settings itself.
    pub fn unwatched(home: Home, settings: LiveSettings) -> Self {
        Self {
            settings,
            report: watch::channel(SettingsReport::default()).1,
            deny_list_fault: watch::channel(None).1,
            home,
            in_use: watch::channel(Files::default()).1,
            signals: StopOnDrop(mpsc::channel().0),
        }
    }

    /// Returns once the current contents of the files are in use.
    pub async fn catch_up(&self) {
        // Every request calls this, so return quickly if nothing has changed.
        let now = Files::beside(&self.home, file::bytes(&self.home.config()).ok());
        if now.config.is_some() && now == *self.in_use.borrow() {
            return;
        }
        let (done, reloaded) = oneshot::channel();
        let _ = self.signals.0.send(Signal::Now(done));
        let _ = reloaded.await;
    }
}

enum Signal {
    Touched(Vec<PathBuf>),
    /// A request to reload now. Dropping the sender tells the caller that it is done.
    Now(oneshot::Sender<()>),
    Stop,
}

struct StopOnDrop(mpsc::Sender<Signal>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        // The thread may have ended already.
        let _ = self.0.send(Signal::Stop);
    }
}

pub(super) fn watch_in(
    home: &Home,
    first: Resolved,
    environment: Environment,
) -> anyhow::Result<SettingsWatcher> {
    let root = home.root().display();
    home.create()
        .with_context(|| format!("cannot create {root}"))?;
    let (sender, signals) = mpsc::channel();
    let stop = StopOnDrop(sender.clone());
    let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        // Reading the file is an event too. An event without paths means that some were lost.
        if !event.as_ref().is_ok_and(|event| event.kind.is_access()) {
            let paths = event.map(|event| event.paths).unwrap_or_default();
            let _ = sender.send(Signal::Touched(paths));
        }
    });
    let (settings_sender, settings) = watch::channel(Arc::new(first.settings.clone()));
    let (report_sender, report) = watch::channel(first.report.clone());
    let (fault_sender, deny_list_fault) = watch::channel(None);
    let (files_sender, in_use) = watch::channel(Files::default());
    let mut reloader = Reloader {
        deny_list_fault: fault_sender,
        home: home.clone(),
        environment,
        watcher,
        watched: Vec::new(),
        in_use: files_sender,
        good: first.clone(),
        first,
        settings: settings_sender,
        report: report_sender,
    };
    // The file may have changed since `first` was read.
    reloader.reload();
    thread::Builder::new()
        .name("settings".into())
        .spawn(move || reloader.run(&signals))
        .context("cannot start a thread to watch the settings")?;
    Ok(SettingsWatcher {
        settings,
        report,
        deny_list_fault,
        home: home.clone(),
        in_use,
        signals: stop,
    })
}

struct Reloader {
    home: Home,
    environment: Environment,
    /// If the system has no file watches left, the daemon still runs, with a warning.
    watcher: notify::Result<RecommendedWatcher>,
    /// The file, what it links to, and its companions.
    watched: Vec<PathBuf>,
    in_use: watch::Sender<Files>,
    first: Resolved,
    good: Resolved,
    settings: watch::Sender<Arc<Settings>>,
    report: watch::Sender<SettingsReport>,
    deny_list_fault: watch::Sender<Option<String>>,
}

impl Reloader {
    fn run(mut self, signals: &mpsc::Receiver<Signal>) {
        let mut touched = false;
        loop {
            let signal = match touched {
                true => signals.recv_timeout(SETTLE),
                false => signals.recv().map_err(RecvTimeoutError::from),
            };
            match signal {
                Ok(Signal::Touched(paths)) => touched |= self.concerns_us(&paths),
                // An editor may be between emptying the file and writing it.
                Ok(Signal::Now(_))
                    if fs::metadata(self.home.config()).is_ok_and(|file| file.len() == 0) => {}
                Ok(Signal::Now(_done)) => self.reload(),
                Ok(Signal::Stop) | Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => {
                    touched = false;
                    self.reload();
                }
            }
        }
    }

    /// Compares file names only, because the system may report a folder under another path.
    fn concerns_us(&self, paths: &[PathBuf]) -> bool {
        let is_ours = |path: &PathBuf| {
            (self.watched.iter()).any(|watched| watched.file_name() == path.file_name())
        };
        paths.is_empty() || paths.iter().any(is_ours)
    }

    /// Watches folders, as a watch on the file ends when an editor replaces it.
    fn follow_links(&mut self) -> Result<(), String> {
        self.watched = links(&self.home);
        self.watched.extend(companions(&self.home));
        let watcher = self.watcher.as_mut().map_err(|error| error.to_string())?;
        (self.watched.iter().map(PathBuf::as_path))
            .filter_map(Path::parent)
            .try_for_each(|folder| watcher.watch(folder, RecursiveMode::NonRecursive))
            .map_err(|error| error.to_string())
    }

    fn reload(&mut self) {
        // Mark the files as not in use, so that requests wait for this reload.
        self.in_use.send_modify(|files| files.config = None);
        let mut warnings = Vec::new();
        if let Err(cause) = self.follow_links() {
            warnings.push(format!(
                "config.toml cannot be watched ({cause}); run `handoff stop` after changing it"
            ));
        }
        let bytes = file::bytes(&self.home.config());
        let files = Files::beside(&self.home, bytes.as_ref().ok().cloned());
        let outcome = bytes.and_then(|bytes| resolve_bytes(&self.home, &bytes, &self.environment));
        let mistake = (outcome.as_ref().err()).and_then(|error| error.downcast_ref::<Mistake>());
        let fault = mistake.filter(|mistake| mistake.is_in_deny_list());
        self.deny_list_fault
            .send_replace(fault.map(Mistake::to_string));
        self.good.settings.workbench.unreadable = outcome.is_err();
        match outcome {
            Ok(resolved) => self.good = hold_until_restart(resolved, &self.first),
            Err(error) => warnings.push(format!(
                "{error:#}. The last valid settings stay in use, but every local tool is off"
            )),
        }
        let mut report = self.good.report.clone();
        report.warnings.extend(warnings);

        let settings = Arc::new(self.good.settings.clone());
        let companions_changed = files.companions != self.in_use.borrow().companions;
        if companions_changed || settings != *self.settings.borrow() {
            tracing::info!("settings reloaded");
            self.settings.send_replace(settings);
        }
        if report != *self.report.borrow() {
            for warning in &report.warnings {
                tracing::warn!(warning, "settings");
            }
            self.report.send_replace(report);
        }
        self.in_use.send_replace(files);
    }
}

fn links(home: &Home) -> Vec<PathBuf> {
    let target = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let chain = iter::successors(Some(home.config()), target);
    chain.take(MAX_LINKS).collect()
}

/// The other files that crates read again whenever the settings are published.
fn companions(home: &Home) -> impl Iterator<Item = PathBuf> {
    let keys = KeyName::iter().map(|name| home.key_file(name));
    keys.chain([home.selectors()])
}

/// A setting that the daemon reads only at its start keeps its first value, and gets a warning.
pub(super) fn hold_until_restart(mut new: Resolved, first: &Resolved) -> Resolved {
    let lines = new.report.settings.iter_mut().zip(&first.report.settings);
    for (row, (line, first_line)) in ROWS.iter().zip(lines) {
        if !row.needs_restart {
            continue;
        }
        (row.copy)(&mut new.settings, &first.settings);
        if (row.show)(&new.settings) != line.value {
            new.report.warnings.push(format!(
                "{} is now {}, which needs a restart; run `handoff stop`",
                line.key, line.value
            ));
            line.clone_from(first_line);
        }
    }
    new
}
