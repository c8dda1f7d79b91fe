//! The settings of the local tools, their record, and work that outlives a chat.

use std::{path::PathBuf, time::Duration};

use handoff_protocol::settings::Right;
use strum::{Display, EnumIter, EnumString};

use super::minutes;

pub const READ_ONLY_VARIABLE: &str = "HANDOFF_READ_ONLY";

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
