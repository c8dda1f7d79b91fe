//! The values of settings that also cross the local API. The settings themselves are in `base/settings`.

mod backends;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

pub use self::backends::*;

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Display,
    EnumString,
    EnumIter,
    Serialize,
    Deserialize,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum TunnelKind {
    /// The user runs the tunnel, if there is one.
    #[default]
    None,
    Openai,
    Cloudflared,
    CloudflaredQuick,
    Ngrok,
}

/// Something that the user may let a chat do.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Display,
    EnumString,
    EnumIter,
    Serialize,
    Deserialize,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Right {
    Read,
    Write,
    Command,
    Network,
    Download,
    Agents,
    Screen,
    Control,
    Clipboard,
}

impl Right {
    /// Whether the read-only switch turns it off. It turns off writing the clipboard too.
    pub fn changes_things(self) -> bool {
        use Right::*;
        matches!(self, Write | Command | Network | Download | Control)
    }

    pub fn that_change_things() -> impl Iterator<Item = Self> {
        <Self as strum::IntoEnumIterator>::iter().filter(|right| right.changes_things())
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Read => "Read and search files, and the record of earlier chats",
            Self::Write => "Add, change and delete files",
            Self::Command => "Run commands",
            Self::Network => "Let commands use the network",
            Self::Download => "Save files that ChatGPT made",
            Self::Agents => "Start worker chats",
            Self::Screen => "See the screen",
            Self::Control => "Use the pointer and the keyboard",
            Self::Clipboard => "Read and write the clipboard",
        }
    }
}
