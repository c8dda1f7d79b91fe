//! The settings of the local tools, their record, and work that outlives a chat.

use std::{path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

use super::minutes;

pub const READ_ONLY_VARIABLE: &str = "HANDOFF_READ_ONLY";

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

/// What a chat gets that has fetched no task.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, EnumIter)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Unbound {
    Ask,
    Allow,
    Deny,
}

#[derive(Debug, Clone, PartialEq)]
pub struct WorkbenchSettings {
    pub roots: Vec<PathBuf>,
    pub allow: Vec<Right>,
    pub unbound: Unbound,
    pub read_only: bool,
    /// The daemon's own variable turned `read_only` on. The next daemon may lack it, so new tasks store it.
    pub read_only_by_variable: bool,
    pub sandbox: bool,
    /// Globs of key and environment files that are not hidden.
    pub reveal: Vec<String>,
    /// More folders that commands may read, such as a toolchain's.
    pub readable: Vec<PathBuf>,
    /// More variables that commands inherit.
    pub env: Vec<String>,
    pub download_mb: u32,
    /// The file is broken, so it is unknown what the user allows now.
    pub unreadable: bool,
}

impl Default for WorkbenchSettings {
    fn default() -> Self {
        Self {
            roots: Vec::new(),
            allow: vec![Right::Read],
            unbound: Unbound::Ask,
            read_only: false,
            read_only_by_variable: false,
            sandbox: true,
            reveal: Vec::new(),
            readable: Vec::new(),
            env: Vec::new(),
            download_mb: 20,
            unreadable: false,
        }
    }
}

impl WorkbenchSettings {
    /// Whether the connector lists the local tools. It lists all or none, as ChatGPT keeps the list.
    pub fn is_in_use(&self) -> bool {
        !self.roots.is_empty() || self.allow.contains(&Right::Agents)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RecordSettings {
    /// 0: for good.
    pub days: u32,
    pub session_mb: u32,
    pub total_mb: u32,
}

impl Default for RecordSettings {
    fn default() -> Self {
        Self {
            days: 30,
            session_mb: 192,
            total_mb: 2048,
        }
    }
}

/// Who decides whether a goal without a check is met.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, EnumIter)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Judge {
    Chat,
    Api,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct WorkSettings {
    /// How many worker chats may be awake at once.
    pub agents: usize,
    /// In estimated tokens.
    pub compact_at: u32,
    /// Unset: it depends on who asked for the move.
    pub move_time: Option<Duration>,
    pub turns: u32,
    pub time: Duration,
    pub judge: Judge,
    pub check_time: Duration,
}

impl Default for WorkSettings {
    fn default() -> Self {
        Self {
            agents: 2,
            compact_at: 400_000,
            move_time: None,
            turns: 20,
            time: minutes(240),
            judge: Judge::Chat,
            check_time: minutes(15),
        }
    }
}
