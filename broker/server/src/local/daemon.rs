//! The state of the running daemon that the local API reports and changes.

use std::{
    fs::File,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use handoff_protocol::{
    Error, TaskId,
    api::{DaemonInfo, SettingsReport, Stop},
};
use handoff_settings::{Home, SettingsWatcher, log_files::LogFiles};
use tokio_util::sync::CancellationToken;

use crate::connector::Connector;

pub struct Daemon {
    pub info: DaemonInfo,
    pub home: Home,
    pub watcher: Arc<SettingsWatcher>,
    pub connector: Connector,
    /// Cancelled when a client asks the daemon to stop.
    pub stop: CancellationToken,
    /// The client that asked for the stop will start another daemon.
    pub replaced: AtomicBool,
    pub log: LogFiles,
    pub log_warning: Option<String>,
}

impl Daemon {
    /// Fails while the deny list in `config.toml` cannot be read.
    pub(super) fn may_take_tasks(&self) -> Result<(), Error> {
        let fault = self.watcher.deny_list_fault.borrow().clone();
        fault.map_or(Ok(()), |fault| {
            Err(Error::conflict(format!(
                "No task is taken until the deny list is mended. {fault}"
            )))
        })
    }

    pub(super) fn settings(&self) -> SettingsReport {
        let mut report = self.watcher.report.borrow().clone();
        report.warnings.extend(self.log_warning.clone());
        report
    }

    pub(super) fn stop(&self, request: Stop) {
        self.replaced.store(request.replace, Ordering::Relaxed);
        if !request.replace
            && let Err(error) = File::create(self.home.stopped_marker())
        {
            tracing::warn!(%error, "cannot record the stop");
        }
        self.stop.cancel();
    }

    pub(super) fn remove_from_log(&self, tasks: &[TaskId]) -> Result<(), Error> {
        self.log.remove(tasks).map_err(|error| {
            Error::conflict(format!(
                "The task is removed, but the log still has lines with its id ({error}). Delete the log's files to be rid of them."
            ))
        })
    }
}
