//! Where each host keeps a user's own files, and whether it is on this machine.

use std::{
    env,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::Host;

/// The hosts' folders. They are recorded with an install, so that uninstall finds them from a shell
/// with other variables.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Folders {
    pub user: PathBuf,
    pub(super) claude: PathBuf,
    /// Holds `.claude.json`.
    pub(super) claude_state: PathBuf,
    pub(super) codex: PathBuf,
    /// Holds `.gemini`.
    pub(super) gemini_parent: PathBuf,
    pub(super) copilot: PathBuf,
    pub(super) vscode_profile: PathBuf,
    // The record of another host's install may lack these two.
    #[serde(default)]
    pub(super) opencode: PathBuf,
    #[serde(default)]
    pub(super) pi: PathBuf,
}

impl Folders {
    /// `None` when the user has no home folder.
    pub fn from_env() -> Option<Self> {
        let user = std::path::absolute(env::home_dir()?).ok()?;
        let variable = |name| {
            let path = PathBuf::from(env::var_os(name)?);
            match path.strip_prefix("~") {
                Ok(rest) => Some(user.join(rest)),
                Err(_) => std::path::absolute(path).ok(),
            }
        };
        let xdg_config = variable("XDG_CONFIG_HOME").unwrap_or(user.join(".config"));
        let applications = if cfg!(target_os = "macos") {
            user.join("Library/Application Support")
        } else if cfg!(windows) {
            variable("APPDATA").unwrap_or(user.join("AppData/Roaming"))
        } else {
            xdg_config.clone()
        };
        let profiles = [
            variable("VSCODE_PORTABLE").map(|portable| portable.join("user-data")),
            Some(applications.join("Code")),
            Some(applications.join("Code - Insiders")),
            Some(user.join(".vscode-server/data")),
        ];
        let profile = profiles
            .into_iter()
            .flatten()
            .find(|folder| folder.is_dir());
        Some(Self {
            claude: variable("CLAUDE_CONFIG_DIR").unwrap_or(user.join(".claude")),
            claude_state: variable("CLAUDE_CONFIG_DIR").unwrap_or(user.clone()),
            codex: variable("CODEX_HOME").unwrap_or(user.join(".codex")),
            gemini_parent: variable("GEMINI_CLI_HOME").unwrap_or(user.clone()),
            copilot: variable("COPILOT_HOME").unwrap_or(user.join(".copilot")),
            vscode_profile: profile.unwrap_or(applications.join("Code")).join("User"),
            opencode: xdg_config.join("opencode"),
            pi: variable("PI_CODING_AGENT_DIR").unwrap_or(user.join(".pi/agent")),
            user,
        })
    }

    /// Whether the host has been used here, or `on_path` finds one of its programs.
    pub fn has(&self, host: Host, on_path: &dyn Fn(&str) -> bool) -> bool {
        let found = |folder: &Path, programs: &[&str]| {
            folder.is_dir() || programs.iter().any(|name| on_path(name))
        };
        match host {
            Host::Cursor => found(&self.user.join(".cursor"), &["cursor", "cursor-agent"]),
            Host::Claude => {
                found(&self.claude, &["claude"]) || self.claude_state.join(".claude.json").exists()
            }
            Host::Codex => found(&self.codex, &["codex"]),
            Host::Gemini => found(&self.gemini_parent.join(".gemini"), &["gemini"]),
            // VS Code includes Copilot's harness.
            Host::Copilot => found(&self.copilot, &["copilot"]) || self.has(Host::Vscode, on_path),
            Host::Vscode => found(&self.vscode_profile, &["code", "code-insiders"]),
            Host::Opencode => found(&self.opencode, &["opencode"]),
            // Other programs are called `pi` too, such as Debian's calculator of its digits.
            Host::Pi => found(&self.pi, &[]),
        }
    }
}
