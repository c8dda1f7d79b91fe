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
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Event {
    PreTool,
    PostTool,
    Stop,
}
