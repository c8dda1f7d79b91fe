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
}

impl Host {
    /// The one that chatgpt-mcp had hooks for.
    pub const OF_THE_OLD_TOOL: Self = Self::Cursor;

    pub fn title(self) -> &'static str {
        match self {
            Self::Cursor => "Cursor",
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
            Self::Copilot => "Copilot",
            Self::Vscode => "VS Code",
        }
    }

    /// What may still be missing when all its files are in place.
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
