//! Talks to launchd and to systemd's user manager.

use std::{
    env,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, bail};
use serde::Serialize;
use strum::{Display, EnumIter, IntoEnumIterator};
use tokio::{
    process::Command,
    time::{Instant, sleep, timeout},
};

/// Removing the service waits for the daemon to stop.
const DEADLINE: Duration = Duration::from_secs(40);
/// launchd goes on refusing a service for about 5 s after it has been taken off.
const UNLOADING: Duration = Duration::from_secs(10);
const ASK_AGAIN: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, PartialEq, Serialize, Display, EnumIter)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Manager {
    Launchd,
    Systemd,
}

impl Manager {
    pub fn of_this_system() -> Option<Self> {
        Self::iter().find(|manager| which::which(manager.program()).is_ok())
    }

    fn program(self) -> &'static str {
        match self {
            Self::Launchd => "launchctl",
            Self::Systemd => "systemctl",
        }
    }

    pub fn path(self, name: &str) -> anyhow::Result<PathBuf> {
        let user = env::home_dir().context("Your home folder is unknown; set HOME")?;
        Ok(match self {
            Self::Launchd => user.join(format!("Library/LaunchAgents/{name}.plist")),
            Self::Systemd => (env::var_os("XDG_CONFIG_HOME").map(PathBuf::from))
                .filter(|folder| folder.is_absolute())
                .unwrap_or_else(|| user.join(".config"))
                .join(format!("systemd/user/{name}.service")),
        })
    }

    pub async fn is_enabled(self, name: &str) -> anyhow::Result<()> {
        match self {
            Self::Launchd => self.call(&["print", &target(name)]).await,
            Self::Systemd => self.call(&["is-enabled", &unit(name)]).await,
        }
    }

    /// Starts it too.
    pub async fn enable(self, name: &str, path: &Path) -> anyhow::Result<()> {
        match self {
            Self::Launchd => {
                // launchd reads the file only when it loads the service.
                self.disable(name).await?;
                self.call(&["enable", &target(name)]).await?;
                let path = path.to_string_lossy();
                let deadline = Instant::now() + UNLOADING;
                loop {
                    match self.call(&["bootstrap", &domain(), &path]).await {
                        Err(_) if Instant::now() < deadline => sleep(ASK_AGAIN).await,
                        outcome => return outcome,
                    }
                }
            }
            Self::Systemd => {
                self.call(&["daemon-reload"]).await?;
                // This also drops the link from a target that the unit no longer names.
                self.call(&["reenable", &unit(name)]).await?;
                self.call(&["start", &unit(name)]).await
            }
        }
    }

    /// Stops a daemon that it started.
    pub async fn disable(self, name: &str) -> anyhow::Result<()> {
        match self {
            Self::Launchd if self.is_enabled(name).await.is_err() => Ok(()),
            Self::Launchd => {
                // `bootout` returns, even with an error, while the daemon is still stopping.
                let outcome = self.call(&["bootout", &target(name)]).await;
                let deadline = Instant::now() + DEADLINE;
                while self.is_enabled(name).await.is_ok() {
                    if Instant::now() >= deadline {
                        outcome?;
                        bail!("launchd has not unloaded the service");
                    }
                    sleep(ASK_AGAIN).await;
                }
                Ok(())
            }
            Self::Systemd => self.call(&["disable", "--now", &unit(name)]).await,
        }
    }

    /// Tells the manager that the file is gone. If this fails, the next login has the same effect.
    pub async fn forget(self) {
        if self == Self::Systemd {
            let _ = self.call(&["daemon-reload"]).await;
        }
    }

    async fn call(self, arguments: &[&str]) -> anyhow::Result<()> {
        let mut command = Command::new(self.program());
        command
            .args((self == Self::Systemd).then_some("--user"))
            .args(arguments)
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let call = format!("`{} {}`", self.program(), arguments[0]);
        let output = timeout(DEADLINE, command.output()).await;
        let output = output
            .with_context(|| format!("{call} did not answer"))?
            .with_context(|| format!("cannot run {call}"))?;
        if !output.status.success() {
            let said = [output.stderr, output.stdout].concat();
            let said = String::from_utf8_lossy(&said);
            match said.lines().find(|line| !line.trim().is_empty()) {
                Some(line) => bail!("{call} said: {}", line.trim().trim_end_matches('.')),
                None => bail!("{call} failed ({})", output.status),
            }
        }
        Ok(())
    }
}

/// Whether the user's desktop tells systemd of its session; not all do.
pub async fn has_desktop() -> bool {
    let question = ["is-active", "graphical-session.target"];
    Manager::Systemd.call(&question).await.is_ok()
}

fn unit(name: &str) -> String {
    format!("{name}.service")
}

fn target(name: &str) -> String {
    format!("{}/{name}", domain())
}

#[cfg(unix)]
#[allow(unsafe_code)]
fn domain() -> String {
    // SAFETY: `getuid` takes nothing, touches no memory and cannot fail.
    format!("gui/{}", unsafe { libc::getuid() })
}

#[cfg(not(unix))]
fn domain() -> String {
    "gui".into()
}
