//! Whether the user has Handoff's plugin, whose files are in `hooks/plugin`.

use toml_edit::DocumentMut;

use super::{Folders, disk, json};
use crate::Host;

/// A host names a plugin `NAME@MARKETPLACE`.
const PREFIX: &str = "handoff@";

impl Folders {
    /// A settings file that cannot be read counts as having no plugin.
    pub fn has_plugin(&self, host: Host) -> bool {
        self.plugin_is_enabled(host).unwrap_or(false)
    }

    fn plugin_is_enabled(&self, host: Host) -> Option<bool> {
        let read = |path: std::path::PathBuf| {
            let text = disk::read(&path).ok()??;
            Some(text.trim_start_matches(disk::BYTE_ORDER_MARK).to_owned())
        };
        match host {
            Host::Claude => {
                let settings = json::value_of(&read(self.claude.join("settings.json"))?)?;
                let mut plugins = settings["enabledPlugins"].as_object()?.iter();
                Some(plugins.any(|(name, enabled)| name.starts_with(PREFIX) && enabled == true))
            }
            Host::Codex => {
                let config: DocumentMut = read(self.codex.join("config.toml"))?.parse().ok()?;
                let mut plugins = config.get("plugins")?.as_table_like()?.iter();
                Some(plugins.any(|(name, plugin)| {
                    let enabled = plugin.get("enabled").and_then(|item| item.as_bool());
                    name.starts_with(PREFIX) && enabled != Some(false)
                }))
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use handoff_protocol::api::VERSION;
    use handoff_settings::Home;
    use serde_json::Value;

    use crate::{
        Host,
        files::{Install, Scope, layout::FORWARDED_VARIABLES},
    };

    fn plugin_file(name: &str) -> String {
        std::fs::read_to_string(format!("{}/plugin/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
    }

    fn parse(text: &str) -> Value {
        serde_json::from_str(text).unwrap()
    }

    #[test]
    fn the_plugin_has_this_version_and_the_hooks_that_setup_writes() {
        for host in [Host::Claude, Host::Codex] {
            let manifest = parse(&plugin_file(&format!(".{host}-plugin/plugin.json")));
            assert_eq!(manifest["version"], VERSION);
            let plugin = plugin_file(manifest["hooks"].as_str().unwrap())
                .replace(
                    r#"sh \"${CLAUDE_PLUGIN_ROOT}/scripts/launch\""#,
                    "handoff --home /h",
                )
                .replace("--in-plugin", "--in-project");
            let install = Install {
                host,
                scope: Scope::Project("/p".into()),
                program: "handoff".into(),
            };
            let files = install.files(&Home::new("/h"));
            let hooks = files.iter().find(|file| file.has_hooks()).unwrap();
            let written = parse(&hooks.with_our_entries("").unwrap());
            for (event, entries) in written["hooks"].as_object().unwrap() {
                assert_eq!(&parse(&plugin)["hooks"][event], entries, "{host}");
            }
        }
    }

    /// The plugin's server is set up for no folder.
    #[test]
    fn each_command_names_a_tool_that_resumes_and_passes_the_workspace() {
        for name in ["ask", "review"] {
            let text = plugin_file(&format!("commands/{name}.md"));
            let mut tools = crate::created_task::TOOLS.iter();
            assert!(tools.any(|tool| text.contains(tool)), "{name}");
            assert!(text.contains("`workspace`"), "{name}");
        }
    }

    #[test]
    fn codex_passes_the_same_variables_to_the_plugins_server() {
        let servers = parse(&plugin_file("codex.mcp.json"));
        let passed = servers["mcpServers"]["chatgpt-mcp"]["env_vars"].as_array();
        for name in FORWARDED_VARIABLES {
            assert!(passed.unwrap().contains(&name.into()), "{name}");
        }
    }
}
