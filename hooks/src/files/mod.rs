//! Handoff's entries in each coding agent's own files: the MCP server, the hooks, the rule and the skill.

mod command;
mod disk;
mod folders;
mod guarded;
mod json;
mod json_hooks;
mod json_server;
mod layout;
mod ledger;
mod markdown;
mod part;
mod plugin;
mod script;
mod toml_server;

use std::{
    fmt,
    path::{Path, PathBuf},
};

use handoff_settings::Home;
use serde::{Deserialize, Serialize};

use crate::Host;
pub use folders::Folders;
pub use guarded::guarded;
pub use json::value_of as parse_json;
pub use ledger::{Change, Ledger};
pub use part::HostFile;

/// The name of the MCP server, the rule and the skill. It is chatgpt-mcp's name, so that users'
/// approvals and habits carry over.
const NAME: &str = "chatgpt-mcp";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    User(Box<Folders>),
    Project(PathBuf),
}

/// One host, set up in one place.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Install {
    pub host: Host,
    pub scope: Scope,
    /// The binary that its commands run.
    pub program: PathBuf,
}

impl Install {
    pub fn project(&self) -> Option<&Path> {
        match &self.scope {
            Scope::User(_) => None,
            Scope::Project(folder) => Some(folder),
        }
    }

    /// Whether the host's files hold this home's commands, even if the ledger has no record of
    /// them.
    pub fn is_present(&self, home: &Home) -> bool {
        // Claude Code and Copilot share a project's `.mcp.json`, so an entry there does not show
        // which of them is set up.
        let identifies_host =
            |file: &HostFile| file.has_hooks() || file.has_server() && self.project().is_none();
        self.files(home)
            .iter()
            .any(|file| identifies_host(file) && file.is_present())
    }
}

/// Why a file was left as it is.
#[derive(Debug)]
pub struct FileError {
    pub path: PathBuf,
    pub defect: Defect,
}

#[derive(Debug)]
pub struct Defect {
    pub line: Option<usize>,
    pub cause: String,
}

impl Defect {
    fn at(line: usize, cause: impl fmt::Display) -> Self {
        Self {
            line: Some(line),
            ..Self::new(cause)
        }
    }

    fn new(cause: impl fmt::Display) -> Self {
        Self {
            line: None,
            cause: cause.to_string(),
        }
    }

    /// Finds the line from `before`, the part of the file that precedes the error.
    fn after(before: &[u8], cause: impl fmt::Display) -> Self {
        Self::at(before.split(|byte| *byte == b'\n').count(), cause)
    }

    fn in_file(self, path: &Path) -> FileError {
        FileError {
            path: path.into(),
            defect: self,
        }
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.path.display())?;
        if let Some(line) = self.defect.line {
            write!(formatter, ", line {line}")?;
        }
        write!(formatter, ": {}", self.defect.cause)
    }
}

impl std::error::Error for FileError {}
