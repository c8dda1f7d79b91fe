//! Handoff's entries in each IDE's own files: the MCP server, the hooks, the rule and the skill.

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

/// The name of the MCP server, the rule and the skill. It is the old tool's, so that users'
/// approvals and habits carry over.
const NAME: &str = "chatgpt-mcp";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    User(Folders),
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

    /// Whether the files run this home's commands, whatever the ledger says.
    pub fn is_present(&self, home: &Home) -> bool {
        // In a project, two hosts share the file with the MCP entry.
        let telling =
            |file: &HostFile| file.has_hooks() || file.has_server() && self.project().is_none();
        self.files(home)
            .iter()
            .any(|file| telling(file) && file.is_present())
    }
}

/// Why a file was left as it is.
#[derive(Debug)]
pub struct Refusal {
    pub path: PathBuf,
    pub flaw: Flaw,
}

#[derive(Debug)]
pub struct Flaw {
    pub line: Option<usize>,
    pub cause: String,
}

impl Flaw {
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

    /// `before` is all of the file that comes before the flaw.
    fn after(before: &[u8], cause: impl fmt::Display) -> Self {
        Self::at(before.split(|byte| *byte == b'\n').count(), cause)
    }

    fn of(self, path: &Path) -> Refusal {
        Refusal {
            path: path.into(),
            flaw: self,
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.path.display())?;
        if let Some(line) = self.flaw.line {
            write!(formatter, ", line {line}")?;
        }
        write!(formatter, ": {}", self.flaw.cause)
    }
}

impl std::error::Error for Refusal {}
