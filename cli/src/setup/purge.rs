//! Which files in the home are Handoff's. It may be any folder, and chatgpt-mcp uses some of the
//! same names, so nothing goes for merely being there.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::bail;
use handoff_cdp_worker::PROFILE_MARK;
use handoff_protocol::{Home, Kept, keys::KeyName};
use strum::IntoEnumIterator;
use tokio::time::{Instant, sleep};

use crate::{secrets, settings};

const BROWSER_CLOSE: Duration = Duration::from_secs(5);

pub struct Plan {
    /// Files, and folders with all that they hold.
    pub ours: Vec<PathBuf>,
    profile: Option<PathBuf>,
    /// The process that had the profile open.
    browser: Option<i32>,
}

pub fn plan(home: &Home) -> Plan {
    let resolved = settings::load(home).ok();
    let settings = resolved.as_ref().map(|resolved| &resolved.settings);
    let was_used = was_used(home);
    let mut ours = Vec::new();
    // Another program's config.toml has keys that are none of ours.
    if settings.is_some() || was_used {
        ours.push(home.config());
    }
    if was_used {
        ours.extend(Kept::iter().map(|kept| home.path(kept)));
        ours.extend([home.selectors(), home.daemon_lock(), home.daemon_info()]);
        ours.extend([home.stopped_marker(), home.pending_markers()]);
        for ending in ["", "-wal", "-shm", "-journal"] {
            let mut path = home.database().into_os_string();
            path.push(ending);
            ours.push(path.into());
        }
    }
    let log_dir = settings.and_then(|settings| settings.daemon.log_dir.clone());
    for folder in log_dir.into_iter().chain([home.logs()]) {
        let logs = fs::read_dir(folder).into_iter().flatten().flatten();
        ours.extend(
            logs.map(|entry| entry.path())
                .filter(|path| is_our_log(path)),
        );
    }
    let profile = settings.and_then(|settings| settings.browser.profile.clone());
    let profile = Some(profile.unwrap_or_else(|| home.browser_profile()));
    let profile = profile.filter(|profile| profile.join(PROFILE_MARK).exists());
    ours.extend(profile.clone());
    ours.retain(|path| path.symlink_metadata().is_ok());
    ours.sort();
    ours.dedup();
    let browser = profile.as_deref().and_then(holder);
    Plan {
        ours,
        profile,
        browser,
    }
}

/// Those that [`secrets::purge`] removes. `token` is too common a name to go from a folder that
/// Handoff never used.
pub fn secret_files(home: &Home) -> Vec<PathBuf> {
    let keys = KeyName::iter().map(|name| secrets::key_file(home, name));
    let files = keys.chain([home.root().join("connector-secret"), home.token()]);
    let files = files.filter(|file| file.is_file() && was_used(home));
    files.collect()
}

fn was_used(home: &Home) -> bool {
    home.pending_markers().is_dir()
}

/// chatgpt-mcp's has the same name, but its lines name no crate of ours.
fn is_our_log(path: &Path) -> bool {
    let first_line = || {
        let file = BufReader::new(File::open(path).ok()?.take(64 * 1024));
        serde_json::from_str::<serde_json::Value>(&file.lines().next()?.ok()?).ok()
    };
    let is_ours = |line: serde_json::Value| {
        let target = line["target"].as_str();
        target.is_some_and(|target| target.starts_with("handoff"))
    };
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("handoff.log") && path.is_file() && first_line().is_some_and(is_ours)
}

impl Plan {
    /// A daemon leaves its browser open while a person or a task is using it.
    pub async fn await_browser(&self) -> anyhow::Result<()> {
        let deadline = Instant::now() + BROWSER_CLOSE;
        let is_open = || self.profile.as_deref().is_some_and(is_open);
        // It still writes to the profile after it has given up its lock.
        while (is_open() || self.browser.is_some_and(lives)) && Instant::now() < deadline {
            sleep(Duration::from_millis(50)).await;
        }
        if is_open() {
            bail!(
                "The Chrome that Handoff started is still open, so no data was deleted; close it, and run this again"
            );
        }
        Ok(())
    }

    pub fn carry_out(&self, home: &Home) -> anyhow::Result<()> {
        // What shows that the home was used goes last, so that a second try finds the rest.
        let mut paths: Vec<_> = self.ours.iter().collect();
        paths.sort_by_key(|path| **path == home.pending_markers());
        for path in paths {
            let removed = match path.symlink_metadata() {
                Ok(found) if found.is_dir() => fs::remove_dir_all(path),
                _ => fs::remove_file(path),
            };
            match removed {
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    bail!(
                        "Cannot delete {} ({error}); check its owner, and run this again",
                        path.display()
                    )
                }
                _ => {}
            }
        }
        for folder in [
            home.run(),
            home.logs(),
            home.root().join("data"),
            home.root().into(),
        ] {
            // Fails unless it is empty.
            let _ = fs::remove_dir(folder);
        }
        Ok(())
    }
}

/// On Unix, Chrome's lock is a link to `HOST-PID`, which a crash leaves behind.
fn holder(profile: &Path) -> Option<i32> {
    let lock = fs::read_link(profile.join("SingletonLock")).ok()?;
    lock.to_str()?.rsplit('-').next()?.parse().ok()
}

fn is_open(profile: &Path) -> bool {
    holder(profile).is_some_and(lives) || cfg!(windows) && profile.join("lockfile").exists()
}

#[cfg(unix)]
#[allow(unsafe_code)]
fn lives(pid: i32) -> bool {
    // SAFETY: `kill` takes two numbers, and with signal 0 only asks whether the process exists.
    pid > 1 && unsafe { libc::kill(pid, 0) } == 0
}

#[cfg(not(unix))]
fn lives(_pid: i32) -> bool {
    false
}
