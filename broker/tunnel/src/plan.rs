//! The tunnel that the settings ask for. A change of settings restarts the program only if it
//! changes this plan.

use std::path::PathBuf;

use handoff_protocol::{
    Problem,
    api::{TunnelState, TunnelStatus},
    keys::KeyName,
    settings::TunnelKind,
};
use handoff_secrets::KeyStore;
use handoff_settings::Settings;

/// The settings that apply to the chosen kind of tunnel.
#[derive(Clone, PartialEq)]
pub struct Plan {
    pub kind: TunnelKind,
    /// The program to run, or `None` if the user runs the tunnel.
    pub program: Option<PathBuf>,
    pub id: Option<String>,
    pub http2: bool,
    /// The public address that the user configured. It is checked from outside.
    pub public_url: Option<String>,
    pub key: Result<Option<String>, Problem>,
}

/// The program to find on `PATH` if `tunnel.program` is not set.
pub fn usual_program(kind: TunnelKind) -> Option<&'static str> {
    match kind {
        TunnelKind::None => None,
        TunnelKind::Openai => Some("tunnel-client"),
        TunnelKind::Cloudflared | TunnelKind::CloudflaredQuick => Some("cloudflared"),
        TunnelKind::Ngrok => Some("ngrok"),
    }
}

impl Plan {
    pub fn keyless(settings: &Settings) -> Self {
        use TunnelKind::{Cloudflared, CloudflaredQuick, Openai};
        let tunnel = &settings.tunnel;
        let kind = tunnel.kind;
        Self {
            kind,
            program: usual_program(kind)
                .map(|usual| tunnel.program.clone().unwrap_or_else(|| usual.into())),
            id: tunnel.id.clone().filter(|_| kind == Openai),
            http2: tunnel.http2 && matches!(kind, Cloudflared | CloudflaredQuick),
            public_url: (settings.connector.public_url.clone())
                .filter(|_| !matches!(kind, Openai | CloudflaredQuick)),
            key: Ok(None),
        }
    }

    pub async fn new(settings: &Settings, keys: &KeyStore) -> Self {
        let mut plan = Self::keyless(settings);
        if let Some(name) = plan.key_name() {
            plan.key = keys.key(name).await;
        }
        plan
    }

    pub fn key_name(&self) -> Option<KeyName> {
        match self.kind {
            TunnelKind::None | TunnelKind::CloudflaredQuick => None,
            TunnelKind::Openai => Some(KeyName::OpenaiTunnel),
            TunnelKind::Cloudflared => Some(KeyName::Cloudflared),
            TunnelKind::Ngrok => Some(KeyName::Ngrok),
        }
    }

    pub fn starting(&self) -> TunnelStatus {
        TunnelStatus {
            kind: self.kind,
            state: match (&self.program, &self.public_url) {
                (None, None) => TunnelState::Off,
                _ => TunnelState::Starting,
            },
            problem: None,
            origin: self.public_url.clone(),
            id: self.id.clone(),
        }
    }
}
