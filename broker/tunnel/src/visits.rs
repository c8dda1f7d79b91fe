//! When ChatGPT last reached the connector, and at which address. This survives a restart.

use std::{fs, path::PathBuf, time::Duration};

use handoff_protocol::{Timestamp, api::TunnelStatus, settings::TunnelKind, tools::ToolSpec};
use handoff_settings::{Home, Kept, write_private};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// How far the saved times may lag, which shows only after a crash.
const STALE: Duration = Duration::from_secs(60);

/// The kind of request that ChatGPT made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Visit {
    Connect,
    List,
    Call,
}

/// The address that the app in ChatGPT must have, with only a digest of the secret.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Address {
    /// The tunnel's origin or id. `None`: not known, or not yet.
    place: Option<String>,
    /// OpenAI's tunnel has no use for the secret.
    secret_digest: Option<String>,
}

impl Address {
    pub fn new(tunnel: &TunnelStatus, secret: &str) -> Self {
        Self {
            place: tunnel.id.clone().or_else(|| tunnel.origin.clone()),
            secret_digest: (tunnel.kind != TunnelKind::Openai).then(|| digest(secret)),
        }
    }

    fn differs_from(&self, other: &Self) -> bool {
        let places = self.place.as_ref().zip(other.place.as_ref());
        self.secret_digest != other.secret_digest || places.is_some_and(|(one, other)| one != other)
    }
}

fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}

/// A digest of everything that ChatGPT caches about the tools.
pub fn tools_digest(tools: &[ToolSpec]) -> String {
    let described = tools.iter().map(|tool| {
        let effect = format!("{:?}", tool.effect);
        serde_json::json!([
            tool.name,
            tool.title,
            tool.description,
            effect,
            tool.input_schema
        ])
    });
    digest(&serde_json::Value::from_iter(described).to_string())
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Visits {
    address: Address,
    pub contact: Option<Timestamp>,
    pub listed: Option<Timestamp>,
    pub called: Option<Timestamp>,
    /// The digest of what was listed.
    pub tools: Option<String>,
}

fn file(home: &Home) -> PathBuf {
    home.path(Kept::ChatGptVisits)
}

impl Visits {
    /// A damaged file is read as empty, which at worst loses a notification.
    pub fn load(home: &Home) -> Self {
        let bytes = fs::read(file(home)).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    pub fn save(&self, home: &Home) -> std::io::Result<()> {
        write_private(&file(home), &serde_json::to_vec(self)?)
    }

    /// Whether this differs enough from `saved` to be written. Saving every call's time would add
    /// two disk flushes to each call.
    pub fn is_news_beside(&self, saved: &Self) -> bool {
        let is_stale = |now: Option<Timestamp>, then: Option<Timestamp>| match now.zip(then) {
            Some((now, then)) => now.since(then) >= STALE,
            None => now != then,
        };
        (&self.address, self.listed, &self.tools) != (&saved.address, saved.listed, &saved.tools)
            || is_stale(self.contact, saved.contact)
            || is_stale(self.called, saved.called)
    }

    pub fn were_elsewhere(&self, now: &Address) -> bool {
        self.contact.is_some() && self.address.differs_from(now)
    }

    pub fn record(&mut self, visit: Visit, mut address: Address, tools: &str) {
        if self.were_elsewhere(&address) {
            *self = Self::default();
        }
        address.place = address.place.or(self.address.place.take());
        self.address = address;
        self.contact = Some(Timestamp::now());
        match visit {
            Visit::Connect => {}
            Visit::List => (self.listed, self.tools) = (self.contact, Some(tools.into())),
            Visit::Call => self.called = self.contact,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_first_call_is_news_and_so_is_one_a_minute_later() {
        let at = |contact, called: Option<i64>| Visits {
            contact: Some(Timestamp(contact)),
            called: called.map(Timestamp),
            ..Visits::default()
        };
        assert!(at(1, Some(1)).is_news_beside(&at(0, None)));
        assert!(!at(59_000, Some(59_000)).is_news_beside(&at(0, Some(0))));
        assert!(at(60_000, Some(60_000)).is_news_beside(&at(0, Some(0))));
    }
}
