//! The status of the connector and its tunnel.

use serde::{Deserialize, Serialize};
use strum::Display;

use crate::{Problem, Reason, Timestamp, settings::TunnelKind};

/// The header with which OpenAI's tunnel authenticates at `/mcp`, as it has no URL to hold the
/// secret. `Authorization` cannot be used, because a header that ChatGPT sends replaces the
/// tunnel's.
pub const PASS_HEADER: &str = "x-handoff-pass";

/// The times are those of ChatGPT's requests to the connector's present address. They survive a
/// restart.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ConnectorStatus {
    pub port: u16,
    /// Why the endpoint is not listening.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<Problem>,
    pub tunnel: TunnelStatus,
    /// When ChatGPT last made a request of any kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_contact: Option<Timestamp>,
    /// When ChatGPT last listed the tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_listed: Option<Timestamp>,
    /// When ChatGPT last called a tool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_called: Option<Timestamp>,
    /// The tools that ChatGPT last listed differ from the current ones.
    pub needs_refresh: bool,
    /// ChatGPT last used another address or secret, and has not used the present one.
    pub url_changed: bool,
}

impl ConnectorStatus {
    /// What to tell the user while [`needs_refresh`](Self::needs_refresh).
    pub const REFRESH: &str = "Handoff's tools have changed since ChatGPT listed them. \
        Open the app at chatgpt.com/plugins and press Refresh.";

    /// Why ChatGPT could not fetch a task now.
    pub fn obstacle(&self) -> Option<Problem> {
        let broken = self.problem.as_ref().or(self.tunnel.problem.as_ref());
        (broken.cloned()).or_else(|| self.url_changed.then(Self::stale_url))
    }

    /// What to tell the user while [`url_changed`](Self::url_changed).
    pub fn stale_url() -> Problem {
        Problem::with_note(
            Reason::TunnelDown,
            "the connector's address has changed, and ChatGPT still has the old one",
        )
        .with_action(
            "At chatgpt.com/plugins, remove the app and add it again with what `handoff connector-url` prints.",
        )
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TunnelStatus {
    pub kind: TunnelKind,
    pub state: TunnelState,
    /// Why it is down.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<Problem>,
    /// Its public address, without the secret, once that is known. OpenAI's tunnel has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    /// The id of OpenAI's tunnel.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum TunnelState {
    /// The settings name no tunnel. If the user runs one, Handoff does not check it.
    #[default]
    Off,
    /// Becomes `Ready` or `Down` within a minute.
    Starting,
    Ready,
    /// The daemon keeps trying.
    Down,
}

/// The URLs hold the secret.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ConnectorUrls {
    pub local: String,
    /// Absent until the tunnel's address is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub public: Option<String>,
    /// With OpenAI's tunnel, ChatGPT is given this in place of a URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tunnel_id: Option<String>,
}

/// Returns as soon as the status differs from `seen`, or when no time is left.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ConnectorWait {
    pub seen: ConnectorStatus,
    pub wait_ms: u64,
}
