//! The user's keys, as the daemon sees them.

use std::{collections::HashMap, time::Duration};

use handoff_protocol::{Problem, Reason, keys::KeyName};
use handoff_settings::Home;
use tokio::{sync::Mutex, time::Instant};

use super::vault::{Keyring, Record};
use crate::KnownSecrets;

/// How long the keyring's refusal is cached, because a locked keyring may show a prompt on every
/// request.
pub(super) const REFUSAL_LASTS: Duration = Duration::from_secs(5 * 60);

/// Reads a key's file on each call, so a new key takes effect at once, but asks the keyring only
/// when that file has changed.
pub struct KeyStore {
    home: Home,
    keyring: Option<&'static dyn Keyring>,
    known: Mutex<HashMap<KeyName, Known>>,
    /// Gets each key that is read, so that it is masked from then on.
    pub secrets: KnownSecrets,
}

struct Known {
    record: Record,
    key: Result<String, Problem>,
    at: Instant,
}

impl KeyStore {
    pub fn new(home: Home, use_keyring: bool) -> Self {
        Self::with(home, super::os_keyring(use_keyring))
    }

    pub(super) fn with(home: Home, keyring: Option<&'static dyn Keyring>) -> Self {
        Self {
            home,
            keyring,
            known: Mutex::default(),
            secrets: KnownSecrets::default(),
        }
    }
}

fn unreadable(name: KeyName, error: impl std::fmt::Display) -> Problem {
    let reason = match name {
        KeyName::Api => Reason::ApiNotConfigured,
        KeyName::Bearer => Reason::SecretUnavailable,
        KeyName::OpenaiTunnel | KeyName::Cloudflared | KeyName::Ngrok => Reason::TunnelDown,
    };
    let action = format!("Make the key readable, or set {}.", name.variable());
    Problem::with_note(reason, error).with_action(&action)
}

impl KeyStore {
    /// The current key, or `None` if the user has given none.
    pub async fn key(&self, name: KeyName) -> Result<Option<String>, Problem> {
        if let Some(key) = super::key_in_environment(name) {
            return Ok(Some(key));
        }
        let mut known = self.known.lock().await;
        let file = self.home.key_file(name);
        let record = Record::at(&file);
        let Some(record) = record.map_err(|error| unreadable(name, error))? else {
            return Ok(None);
        };
        if let Some(known) = known.get(&name)
            && known.record == record
            && (known.key.is_ok() || known.at.elapsed() < REFUSAL_LASTS)
        {
            return known.key.clone().map(Some);
        }
        let (asked, keyring) = (record.clone(), self.keyring);
        let opened =
            tokio::task::spawn_blocking(move || super::open_key(&asked, &file, keyring, name));
        let opened = opened.await.unwrap_or_else(|error| Err(error.into()));
        let opened = opened.inspect(|key| self.secrets.add(key));
        let key = opened.map_err(|error| unreadable(name, error));
        let now_known = Known {
            record,
            key: key.clone(),
            at: Instant::now(),
        };
        known.insert(name, now_known);
        key.map(Some)
    }
}
