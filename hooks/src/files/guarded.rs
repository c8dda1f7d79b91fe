//! Each host's files that the local tools must keep chats away from.

use handoff_protocol::AgentFiles;
use strum::IntoEnumIterator;

use crate::Host;

/// The files of every host, installed or not, because the project may later be opened on another
/// machine.
pub fn guarded() -> Vec<AgentFiles> {
    Host::iter().map(of).collect()
}

fn of(host: Host) -> AgentFiles {
    let none = AgentFiles::default();
    match host {
        Host::Cursor => AgentFiles {
            folders: &[".cursor"],
            often_linked: &[".cursor/hooks.json"],
            ..none
        },
        Host::Claude => AgentFiles {
            folders: &[".claude"],
            others: &[".mcp.json"],
            often_linked: &[".claude/settings.json"],
            logins: &[".claude.json", ".claude/.credentials.json"],
        },
        Host::Codex => AgentFiles {
            folders: &[".codex"],
            often_linked: &[".codex/config.toml", ".codex/hooks.json"],
            logins: &[".codex/auth.json"],
            ..none
        },
        Host::Gemini => AgentFiles {
            folders: &[".gemini"],
            often_linked: &[".gemini/settings.json"],
            ..none
        },
        Host::Copilot => AgentFiles {
            folders: &[".copilot", ".github/hooks"],
            ..none
        },
        Host::Vscode => AgentFiles {
            folders: &[".vscode"],
            ..none
        },
        Host::Opencode => AgentFiles {
            folders: &[".opencode"],
            others: &["opencode.json", "opencode.jsonc", ".config/opencode"],
            often_linked: &[
                ".opencode/opencode.json",
                ".opencode/plugins",
                ".config/opencode/opencode.json",
                ".config/opencode/opencode.jsonc",
                ".config/opencode/plugins",
            ],
            logins: &[".local/share/opencode"],
        },
        Host::Pi => AgentFiles {
            folders: &[".pi"],
            often_linked: &[
                ".pi/agent",
                ".pi/agent/settings.json",
                ".pi/agent/mcp.json",
                ".pi/agent/extensions",
                ".pi/extensions",
            ],
            logins: &[
                ".pi/agent/auth.json",
                ".pi/agent/mcp-auth.json",
                ".pi/agent/models.json",
            ],
            ..none
        },
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use handoff_settings::Home;

    use super::*;
    use crate::files::{Install, Scope};

    #[test]
    fn each_file_in_which_setup_names_a_program_is_guarded() {
        let (root, guarded) = (Path::new("/project"), guarded());
        let places = guarded
            .iter()
            .flat_map(|files| [files.folders, files.others])
            .flatten();
        let places: Vec<_> = places.map(|place| root.join(place)).collect();
        for host in Host::iter() {
            let install = Install {
                host,
                scope: Scope::Project(root.into()),
                program: "handoff".into(),
            };
            let mut files = install.files(&Home::new("/home"));
            files.retain(|file| file.has_hooks() || file.has_server());
            assert!(!files.is_empty(), "{host}");
            for file in files {
                let is_guarded = places.iter().any(|place| file.path.starts_with(place));
                assert!(is_guarded, "{}", file.path.display());
            }
        }
    }
}
