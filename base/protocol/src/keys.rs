//! The keys that the user gives Handoff for other services.

use strum::{Display, EnumIter, EnumString, IntoEnumIterator, IntoStaticStr};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Display, EnumString, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum KeyName {
    OpenaiTunnel,
    Cloudflared,
    Ngrok,
    Api,
    /// Opens the connector at `/mcp`.
    Bearer,
}

impl KeyName {
    /// The variable that wins over the stored key.
    pub fn variable(self) -> &'static str {
        match self {
            Self::OpenaiTunnel => "CONTROL_PLANE_API_KEY",
            Self::Cloudflared => "TUNNEL_TOKEN",
            Self::Ngrok => "NGROK_AUTHTOKEN",
            Self::Api => "HANDOFF_API_KEY",
            Self::Bearer => "HANDOFF_REMOTE_MCP_TOKEN",
        }
    }
}

/// Every variable that may hold a secret. Neither the browser nor a tunnel inherits them.
pub fn secret_variables() -> impl Iterator<Item = &'static str> {
    let others = ["HANDOFF_TOKEN", "OPENAI_API_KEY"];
    KeyName::iter().map(KeyName::variable).chain(others)
}
