//! Finds, starts, replaces or stops the daemon of a home on this machine.

use std::{
    fs, io,
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use handoff_protocol::{
    Error, Timestamp,
    api::{API_VERSION, DaemonInfo, Stop, VERSION},
};
use handoff_settings::Home;
use semver::Version;
use tokio::time::Instant;

use super::{
    endpoint::{self, Endpoint, check_api},
    failure::{Backoff, Failure},
    locks,
    program::daemon_program,
    spawn,
};

const STOP_DEADLINE: Duration = Duration::from_secs(30);
/// How long to wait for the start lock. Its holder may have to stop one daemon and start another.
const START_LOCK_DEADLINE: Duration = STOP_DEADLINE.saturating_add(spawn::DEADLINE);

/// Whether a call may start a daemon, or replace an older one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Always,
    /// For waits, which must not restart a daemon that the user ended with `handoff stop`.
    UnlessStopped,
    Never,
}

pub struct Local {
    home: Home,
    http: reqwest::Client,
    /// This binary's path. It is read early, because Linux reports a different path once an upgrade
    /// has replaced the file.
    program: io::Result<PathBuf>,
    /// The file at `program` is now an older version, so replacing the daemon would gain nothing.
    downgraded: AtomicBool,
}

impl Local {
    pub fn new(home: Home) -> Result<Self, Error> {
        Ok(Self {
            program: daemon_program(&home),
            home,
            http: endpoint::http_client(false)?,
            downgraded: AtomicBool::new(false),
        })
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    pub async fn endpoint(&self, start: Start) -> Result<Endpoint, Failure> {
        let daemon = match self.running()? {
            Some(daemon) if start == Start::Never || !self.replaces(&daemon) => daemon,
            None if !self.may(start) => return Err(Failure::NotRunning),
            _ => self.start_under_lock(start).await?,
        };
        check_api(&daemon)?;
        let endpoint = self.endpoint_of(&daemon)?;
        endpoint.check_responds().await?;
        Ok(endpoint)
    }

    pub async fn stop(&self) -> Result<Option<DaemonInfo>, Failure> {
        if !self.daemon_lives()? {
            return Ok(None);
        }
        // Hold the start lock, so that no new daemon takes the daemon lock before its release is
        // seen.
        let _lock = self.start_lock().await?;
        let (began, mut backoff) = (Instant::now(), Backoff::default());
        let daemon = loop {
            match self.running() {
                Err(Failure::Lost(_)) if began.elapsed() < STOP_DEADLINE => backoff.pause().await,
                outcome => break outcome?,
            }
        };
        if let Some(daemon) = &daemon {
            self.end(daemon, Stop { replace: false }).await?;
        }
        Ok(daemon)
    }

    fn may(&self, start: Start) -> bool {
        match start {
            Start::Always => true,
            Start::UnlessStopped => !self.home.stopped_marker().exists(),
            Start::Never => false,
        }
    }

    fn replaces(&self, daemon: &DaemonInfo) -> bool {
        (is_older(daemon) || self.reinstalled_since(daemon))
            && !self.downgraded.load(Ordering::Relaxed)
    }

    /// Whether the binary was reinstalled after the daemon started, as an install from git may keep
    /// the version number. A file dated in the future does not count, or every new daemon would
    /// look outdated.
    fn reinstalled_since(&self, daemon: &DaemonInfo) -> bool {
        let written = |program| fs::metadata(program).ok()?.modified().ok();
        let written = self.program.as_ref().ok().and_then(written);
        daemon.version == VERSION
            && written
                .map(Timestamp::from)
                .is_some_and(|written| daemon.started_at < written && written <= Timestamp::now())
    }

    /// The running daemon, if any. The lock is checked first, because after a crash the recorded
    /// port may belong to another program.
    fn running(&self) -> Result<Option<DaemonInfo>, Failure> {
        if !self.daemon_lives()? {
            return Ok(None);
        }
        let recorded = fs::read(self.home.daemon_info()).ok();
        match recorded.and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
            Some(daemon) => Ok(Some(daemon)),
            None => Err(Failure::lost(format!(
                "A daemon holds {} but is not listening; see {}, and end it if it is stuck",
                self.home.daemon_lock().display(),
                self.home.logs().display()
            ))),
        }
    }

    async fn start_under_lock(&self, start: Start) -> Result<DaemonInfo, Failure> {
        let _lock = self.start_lock().await?;
        match self.running()? {
            Some(daemon) if !self.replaces(&daemon) => return Ok(daemon),
            Some(older) => self.end(&older, Stop { replace: true }).await?,
            None if !self.may(start) => return Err(Failure::NotRunning),
            None => {}
        }
        let program = self.program.as_ref().map_err(|error| {
            Failure::fatal(format!(
                "Cannot find Handoff's own program ({error}); start the daemon with `handoff serve`"
            ))
        })?;
        let started = spawn::daemon(program, &self.home).await;
        match (self.running(), started) {
            // Use a running daemon even if this start failed. `handoff serve` does not take the
            // start lock, so it may have come first.
            (Ok(Some(daemon)), started) => {
                let downgraded = started.is_ok() && is_older(&daemon);
                self.downgraded.store(downgraded, Ordering::Relaxed);
                Ok(daemon)
            }
            (Ok(None), Ok(())) => Err(Failure::lost(format!(
                "The daemon ended right after it started; see {}",
                self.home.logs().display()
            ))),
            (_, Err(failure @ Failure::Silent(_))) | (Err(failure), _) | (_, Err(failure)) => {
                Err(failure)
            }
        }
    }

    async fn end(&self, daemon: &DaemonInfo, stop: Stop) -> Result<(), Failure> {
        let stuck = |cause: &dyn std::fmt::Display| {
            Failure::fatal(format!(
                "The daemon did not stop; end process {} yourself. {cause}",
                daemon.pid
            ))
        };
        let asked = self.endpoint_of(daemon)?.ask_to_stop(stop).await;
        asked.map_err(|failure| stuck(&Error::from(failure)))?;
        let gone = locks::daemon_gone(&self.home, STOP_DEADLINE).await;
        gone.map_err(|error| stuck(&format_args!("Waiting for its lock: {error}")))
    }

    fn endpoint_of(&self, daemon: &DaemonInfo) -> Result<Endpoint, Failure> {
        let token = fs::read_to_string(self.home.token()).map_err(|error| {
            Failure::fatal(format!(
                "Cannot read {} ({error}); end process {} so that the next daemon writes it",
                self.home.token().display(),
                daemon.pid
            ))
        })?;
        Ok(Endpoint {
            http: self.http.clone(),
            url: format!("http://127.0.0.1:{}", daemon.port),
            token: token.trim().into(),
            advice: "run `handoff stop` and try again",
            pid: Some(daemon.pid),
        })
    }

    fn daemon_lives(&self) -> Result<bool, Failure> {
        locks::daemon_lives(&self.home).map_err(|error| self.unusable(&error))
    }

    async fn start_lock(&self) -> Result<locks::Held, Failure> {
        let turn = locks::start_lock(&self.home, START_LOCK_DEADLINE).await;
        turn.map_err(|error| match error.kind() {
            io::ErrorKind::TimedOut => Failure::silent(
                "Another Handoff process is stuck starting the daemon; end it and try again".into(),
            ),
            _ => self.unusable(&error),
        })
    }

    fn unusable(&self, error: &io::Error) -> Failure {
        Failure::fatal(format!(
            "Cannot use {} as Handoff's home ({error}); pass a folder that you can write to with --home",
            self.home.root().display()
        ))
    }
}

fn is_older(daemon: &DaemonInfo) -> bool {
    match (Version::parse(&daemon.version), Version::parse(VERSION)) {
        (Ok(theirs), Ok(ours)) => (daemon.api, theirs) < (API_VERSION, ours),
        _ => daemon.api < API_VERSION,
    }
}
