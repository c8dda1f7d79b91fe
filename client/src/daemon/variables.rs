//! Handles the client's environment variables, which a daemon that is already running may not have.

use handoff_protocol::{
    Error,
    api::{SettingSource, SettingsReport},
};
use handoff_settings::READ_ONLY_VARIABLE;

use super::Client;

/// Whether the read-only variable is set. Any value but a clear "no" counts, so that a typo cannot
/// grant rights.
pub fn read_only_is_set() -> bool {
    let value = std::env::var_os(READ_ONLY_VARIABLE).unwrap_or_default();
    let value = value.to_string_lossy().trim().to_lowercase();
    !["", "0", "false", "off", "no"].contains(&value.as_str())
}

impl Client {
    /// If the read-only variable is set, refuses to continue a session that could change things.
    pub(super) async fn check_stays_read_only(&self, session: &str) -> Result<(), Error> {
        if !read_only_is_set() {
            return Ok(());
        }
        if let Some(task) = self.session(session).await?.task
            && self.task(&task).await.is_ok_and(|task| task.read_only)
        {
            return Ok(());
        }
        let mut settings =
            (self.status().await?.into_iter()).flat_map(|status| status.settings.settings);
        match settings.any(|used| used.key == "workbench.read_only" && used.value == "true") {
            true => Ok(()),
            false => Err(Error::conflict(format!(
                "{READ_ONLY_VARIABLE} is set, but this session's work may change things, so nothing was sent. Run `handoff read-only on` first, or unset the variable"
            ))),
        }
    }

    /// A warning for each variable in `own` that the running daemon does not use. With `asks`, the
    /// read-only variable is exempt, because this client applies it to the work that it starts.
    pub async fn unused_variables(&self, own: &SettingsReport, asks: bool) -> Vec<String> {
        let is_for_daemon = |setting: &&SettingSource| {
            setting.is_from_variable()
                && setting.key != "timeouts.hook"
                && !(asks && setting.source == READ_ONLY_VARIABLE)
        };
        let wanted: Vec<_> = own.settings.iter().filter(is_for_daemon).collect();
        if wanted.is_empty() && own.key_variables.is_empty() {
            return Vec::new();
        }
        // If the daemon does not answer, the caller's next call reports that.
        let Ok(Some(status)) = self.status().await else {
            return Vec::new();
        };
        let daemon = status.settings;
        let settings = wanted.into_iter().filter_map(|own| {
            let used = daemon.settings.iter().find(|used| used.key == own.key)?;
            let value = &used.value;
            (used.value != own.value).then(|| (&own.source, format!("`{}` is {value}", used.key)))
        });
        let keys = (own.key_variables.iter())
            .filter(|(name, digest)| daemon.key_variables.get(*name) != Some(digest))
            .map(|(name, _)| (name, "key does not come from it".into()));
        let fix = match self.home() {
            Some(_) => "run `handoff stop`, then this again",
            None => "set it where the daemon runs",
        };
        let sentence = |(name, instead)| {
            format!(
                "{name} is not used, as the daemon is already running, and its {instead}. To use it, {fix}."
            )
        };
        settings.chain(keys).map(sentence).collect()
    }
}
