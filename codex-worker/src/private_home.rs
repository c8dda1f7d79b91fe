//! The `CODEX_HOME` of one process. Codex loads hooks, plugins, MCP servers and AGENTS.md from
//! there, and no flag keeps AGENTS.md out. So each process gets an empty folder, with links to the
//! user's login and with only their settings for the provider and the model.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use handoff_protocol::{Problem, Reason};
use handoff_settings::write_private;
use tempfile::TempDir;
use tokio::process::Command;
use toml::{Table, Value};

use crate::catalog::{Catalog, TOOL_OUTPUT_LIMIT};

const LOGIN: &str = "auth.json";
/// Codex takes this while it renews the login.
const LOGIN_LOCK: &str = "auth.lock";
/// May hold a provider's key.
const VARIABLES: &str = ".env";

const INHERITED: [&str; 15] = [
    "model",
    "model_provider",
    "model_providers",
    "model_reasoning_effort",
    "model_reasoning_summary",
    "model_verbosity",
    "model_context_window",
    "model_auto_compact_token_limit",
    "service_tier",
    "oss_provider",
    "openai_base_url",
    "chatgpt_base_url",
    "forced_login_method",
    "forced_chatgpt_workspace_id",
    "analytics",
];

/// These decide only how a request travels. Every other feature is switched off.
pub const TRANSPORT_FEATURES: [&str; 4] = [
    "enable_request_compression",
    "fast_mode",
    "respect_system_proxy",
    "system_proxy_fallback",
];

/// What is not a feature, and the features that act before a thread starts.
fn restrictions() -> Table {
    toml::toml! {
        cli_auth_credentials_store = "file"
        check_for_update_on_startup = false
        web_search = "disabled"
        project_doc_max_bytes = 0
        project_root_markers = []
        include_apps_instructions = false
        include_collaboration_mode_instructions = false
        include_environment_context = false
        include_permissions_instructions = false
        tool_output_token_limit = TOOL_OUTPUT_LIMIT

        [agents]
        enabled = false

        [skills]
        include_instructions = false
        bundled = { enabled = false }

        [tools]
        experimental_request_user_input = { enabled = false }
        update_plan = { enabled = false }

        [features]
        apps = false
        hooks = false
        plugins = false
    }
}

/// The user's config.toml.
pub struct UserConfig(Table);

impl UserConfig {
    pub fn read(home: &Path) -> Result<Self, Problem> {
        let path = home.join("config.toml");
        let parsed = match fs::read_to_string(&path) {
            // Only the message: the whole error quotes the line, which may hold a key.
            Ok(text) => (text.parse()).map_err(|error: toml::de::Error| error.message().into()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Table::new()),
            Err(error) => Err(error.to_string()),
        };
        parsed.map(Self).map_err(|cause: String| {
            let note = format!("{} cannot be read: {cause}", path.display());
            Problem::with_note(Reason::CodexFailed, note).with_fix_then_retry("Correct that file")
        })
    }

    /// A login in the keyring is filed under its folder's path, so no other folder can use it.
    pub fn uses_keyring(&self) -> bool {
        let store = self.0.get("cli_auth_credentials_store");
        matches!(store.and_then(Value::as_str), Some("keyring" | "auto"))
    }

    fn restricted(&self) -> Table {
        let inherit = |from: &Table, names: &[&str]| {
            let pairs = from
                .iter()
                .filter(|(name, _)| names.contains(&name.as_str()));
            Table::from_iter(pairs.map(|(name, value)| (name.clone(), value.clone())))
        };
        let mut config = inherit(&self.0, &INHERITED);
        config.extend(restrictions());
        if let (Some(Value::Table(ours)), Some(Value::Table(theirs))) =
            (config.get_mut("features"), self.0.get("features"))
        {
            ours.extend(inherit(theirs, &TRANSPORT_FEATURES));
        }
        // "persistent" is a way of working for a day on end, with a tool of its own.
        if let Some(effort) = config.get_mut("model_reasoning_effort")
            && effort.as_str() == Some("persistent")
        {
            *effort = "xhigh".into();
        }
        config
    }
}

/// Deleted when dropped, along with Codex's logs of the turn.
pub struct PrivateHome(TempDir);

/// Codex writes a renewed login through the link. A copy would go stale, and log the user out.
#[cfg(unix)]
fn link(target: &Path, name: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, name)
}

/// A symbolic link needs a privilege on Windows.
#[cfg(not(unix))]
fn link(target: &Path, name: &Path) -> io::Result<()> {
    match target.exists() {
        true => fs::hard_link(target, name),
        false => Ok(()),
    }
}

pub fn has_login(home: &Path) -> bool {
    home.join(LOGIN).exists()
}

pub fn create_folder(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// What a private home is made from.
pub struct Sources<'a> {
    pub user_home: &'a Path,
    /// The folder whose login is used.
    pub login_home: &'a Path,
    pub config: &'a UserConfig,
    pub catalog: &'a Catalog,
}

impl PrivateHome {
    pub fn create(parent: &Path, sources: &Sources) -> io::Result<Self> {
        create_folder(parent)?;
        let home = Self(tempfile::tempdir_in(parent)?);
        let root = home.0.path();
        fs::create_dir(home.working_folder())?;
        if has_login(sources.login_home) {
            for name in [LOGIN, LOGIN_LOCK] {
                link(&sources.login_home.join(name), &root.join(name))?;
            }
        }
        link(&sources.user_home.join(VARIABLES), &root.join(VARIABLES))?;
        let mut config = sources.config.restricted();
        if let Some(catalog) = sources.catalog.to_json() {
            let path = root.join("models.json");
            fs::write(&path, catalog)?;
            let path = path.display().to_string();
            config.insert("model_catalog_json".into(), path.into());
        }
        write_private(&root.join("config.toml"), config.to_string().as_bytes())?;
        Ok(home)
    }

    fn working_folder(&self) -> PathBuf {
        self.0.path().join("empty")
    }

    pub fn apply_to(&self, command: &mut Command) {
        command.current_dir(self.working_folder());
        command.env("CODEX_HOME", self.0.path());
        command.env_remove("CODEX_SQLITE_HOME");
        // Codex then has nowhere to run a command or open a file.
        command.env("CODEX_EXEC_SERVER_URL", "none");
        // The rehearsal's listener must be reached directly.
        let direct = env::var("NO_PROXY").or_else(|_| env::var("no_proxy"));
        let direct = match direct.unwrap_or_default().as_str() {
            "*" => "*".into(),
            "" => "127.0.0.1".into(),
            hosts => format!("{hosts},127.0.0.1"),
        };
        command.envs([("NO_PROXY", &direct), ("no_proxy", &direct)]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_provider_and_the_model_are_inherited() {
        let folder = tempfile::tempdir().unwrap();
        let text = "\u{feff}# Mine\r\nmodel = 'm'\r\nweb_search = 'live'\r\nnotify = ['say']\r\n\
            model_reasoning_effort = 'persistent'\r\n\
            [model_providers.p]\r\nname = 'p'\r\n[mcp_servers.x]\r\ncommand = 'x'\r\n\
            [features]\r\nhooks = true\r\nmemories = true\r\nrespect_system_proxy = true\r\n";
        fs::write(folder.path().join("config.toml"), text).unwrap();
        let mut expected = restrictions();
        expected.extend(toml::toml! {
            model = "m"
            model_reasoning_effort = "xhigh"
            model_providers = { p = { name = "p" } }
            features = { apps = false, hooks = false, plugins = false, respect_system_proxy = true }
        });
        let config = UserConfig::read(folder.path()).unwrap();
        assert_eq!(config.restricted(), expected);
    }

    #[test]
    fn a_broken_line_is_not_quoted() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("config.toml"), "token = \"hunter2").unwrap();
        let problem = UserConfig::read(folder.path()).err().unwrap();
        assert!(problem.detail.contains("config.toml") && !problem.detail.contains("hunter2"));
    }
}
