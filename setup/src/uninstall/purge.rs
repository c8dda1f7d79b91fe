//! Decides which files in the home are Handoff's. The home may be any folder, and chatgpt-mcp uses
//! some of the same names, so a file is never deleted just for being there.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::bail;
use handoff_browser::own_profiles;
use handoff_cdp_worker::{PROFILE_MARK, ProfileHolder, profile_is_open};
use handoff_protocol::keys::KeyName;
use handoff_settings::{self as settings, Home, Kept};
use strum::IntoEnumIterator;
use tokio::time::{Instant, sleep};

const BROWSER_CLOSE: Duration = Duration::from_secs(5);

pub struct Plan {
    /// Files, and folders with all that they hold.
    pub ours: Vec<PathBuf>,
    profiles: Vec<PathBuf>,
    /// The browser processes that had those profiles open.
    browsers: Vec<ProfileHolder>,
}

pub fn plan(home: &Home) -> Plan {
    let resolved = settings::load(home).ok();
    let settings = resolved.as_ref().map(|resolved| &resolved.settings);
    let was_used = was_used(home);
    let mut ours = Vec::new();
    // Another program's `config.toml` would not load as our settings.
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
    let browser = settings.map(|settings| settings.browser.clone());
    let mut profiles = own_profiles(home, &browser.unwrap_or_default());
    profiles.retain(|profile| profile.join(PROFILE_MARK).exists());
    ours.extend(profiles.clone());
    ours.retain(|path| path.symlink_metadata().is_ok());
    ours.sort();
    ours.dedup();
    let browsers = (profiles.iter())
        .filter_map(|profile| ProfileHolder::of(profile))
        .collect();
    Plan {
        ours,
        profiles,
        browsers,
    }
}

/// Those that [`handoff_secrets::purge`] removes. `token` is too common a name to go from a folder that
/// Handoff never used.
pub fn secret_files(home: &Home) -> Vec<PathBuf> {
    let keys = KeyName::iter().map(|name| home.key_file(name));
    let files = keys.chain([home.root().join("connector-secret"), home.token()]);
    let files = files.filter(|file| file.is_file() && was_used(home));
    files.collect()
}

fn was_used(home: &Home) -> bool {
    home.pending_markers().is_dir()
}

/// chatgpt-mcp's log has the same name, but its lines do not name one of our crates.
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
        let is_open = || self.profiles.iter().any(|profile| profile_is_open(profile));
        let is_running = || self.browsers.iter().any(|browser| browser.lives());
        while (is_open() || is_running()) && Instant::now() < deadline {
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
        // Delete the sign that Handoff used this home last, so that a second try still finds the
        // rest.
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
