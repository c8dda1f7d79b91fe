//! The coding agents that Handoff knows.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString, VariantNames};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Display, EnumIter, EnumString, Serialize, Deserialize,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[serde(rename_all = "lowercase")]
pub enum Host {
    Cursor,
    Claude,
    Codex,
    Gemini,
    /// Copilot CLI, and VS Code's Copilot harness.
    Copilot,
    /// VS Code's Local harness.
    Vscode,
    Opencode,
    Pi,
}

impl Host {
    /// The only host for which chatgpt-mcp had hooks.
    pub const LEGACY: Self = Self::Cursor;

    pub fn title(self) -> &'static str {
        match self {
            Self::Cursor => "Cursor",
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
            Self::Copilot => "Copilot",
            Self::Vscode => "VS Code",
            Self::Opencode => "OpenCode",
            Self::Pi => "Pi",
        }
    }

    /// A step that the user may still have to take after setup, and that doctor cannot check.
    pub fn caveat(self) -> Option<&'static str> {
        (self == Self::Codex)
            .then_some("Codex runs the hooks only once you have trusted them in /hooks")
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Event {
    PreTool,
    PostTool,
    Stop,
}

/// Where a copy of a hook is configured. A host may run several copies for one event.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display)]
#[strum(serialize_all = "lowercase")]
pub enum Origin {
    User,
    Project,
    Plugin,
}
