//! Hands a daemon's variables to the next one, if it crashes or is replaced. Whoever starts that
//! one, such as a hook, may have none of them.

use std::{collections::BTreeMap, fs, io};

use super::{Environment, Resolved, SettingsWatcher, reload::watch_in, resolve};
use crate::{Home, Kept, READ_ONLY_VARIABLE, write_private};

/// The variables that a daemon's settings are resolved with.
pub struct DaemonVariables {
    home: Home,
    environment: Environment,
}

impl DaemonVariables {
    /// Starts from this process's variables. With `inherit`, the last daemon's variables fill the
    /// gaps, and its read-only mode wins.
    pub fn new(home: &Home, inherit: bool) -> Self {
        let mut environment = Environment::of_this_process();
        let left = fs::read(home.path(Kept::Variables))
            .ok()
            .filter(|_| inherit);
        let left: Option<BTreeMap<String, String>> =
            left.and_then(|bytes| serde_json::from_slice(&bytes).ok());
        for (name, value) in left.unwrap_or_default() {
            if name == READ_ONLY_VARIABLE || matches!(environment.get(&name), Ok(None)) {
                environment.0.insert(name.into(), value.into());
            }
        }
        Self {
            home: home.clone(),
            environment,
        }
    }

    pub fn load(&self) -> anyhow::Result<Resolved> {
        resolve(&self.home, &self.environment)
    }

    /// Keeps the settings up to date from here on, and saves the variables that are in use.
    pub fn watch(self, first: Resolved) -> anyhow::Result<SettingsWatcher> {
        let in_use: BTreeMap<_, _> = (first.report.settings.iter())
            .filter(|setting| setting.is_from_variable())
            .filter_map(|setting| {
                let value = self.environment.get(&setting.source).ok()??;
                Some((&setting.source, value))
            })
            .collect();
        if in_use.is_empty() {
            forget_variables(&self.home);
        } else if let Err(error) = write_private(
            &self.home.path(Kept::Variables),
            &serde_json::to_vec(&in_use)?,
        ) {
            tracing::warn!(%error, "cannot save the daemon's variables");
        }
        watch_in(&self.home, first, self.environment)
    }
}

/// Deletes the saved variables after the user has stopped the daemon, so that the next one starts
/// afresh.
pub fn forget_variables(home: &Home) {
    if let Err(error) = fs::remove_file(home.path(Kept::Variables))
        && error.kind() != io::ErrorKind::NotFound
    {
        tracing::warn!(%error, "cannot remove the daemon's variables");
    }
}
