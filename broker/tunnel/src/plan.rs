//! The tunnel that the settings ask for. A new plan restarts the program, and nothing else does.

use std::path::PathBuf;

use handoff_protocol::{
    Problem,
    api::{TunnelState, TunnelStatus},
    keys::{KeyName, Keys},
    settings::{Settings, TunnelKind},
};

/// Holds only what matters to its kind.
#[derive(Clone, PartialEq)]
pub struct Plan {
    pub kind: TunnelKind,
    /// `None`: the user runs the tunnel.
    pub program: Option<PathBuf>,
    pub id: Option<String>,
    pub http2: bool,
    /// The address that the user named, which is therefore checked from outside.
    pub public_url: Option<String>,
    pub key: Result<Option<String>, Problem>,
}

/// What is looked for on `PATH` unless `tunnel.program` is set.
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

    pub async fn new(settings: &Settings, keys: &dyn Keys) -> Self {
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
