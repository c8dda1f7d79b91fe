//! Handoff's home folder and its settings. A variable wins over `config.toml`, which wins over the
//! default. Every setting is defined in `table.rs`.

mod choices;
pub mod deny;
pub mod edit;
mod file;
mod handover;
mod home;
pub mod log_files;
mod parse;
mod reload;
pub mod reserve;
mod routing;
mod row;
mod table;

use std::{
    collections::{BTreeMap, HashMap},
    env,
    ffi::OsString,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use handoff_protocol::{
    api::{SettingSource, SettingsReport},
    keys::KeyName,
};
use sha2::{Digest, Sha256};
use strum::IntoEnumIterator;

pub use self::{
    choices::*,
    file::read_settings,
    handover::*,
    home::{Home, Kept, write_private},
    reload::*,
    routing::chooses_a_route,
    table::*,
};
use self::{
    parse::{Given, Input},
    table::ROWS,
};

pub const READ_ONLY_VARIABLE: &str = "HANDOFF_READ_ONLY";

/// Always holds the last settings that were valid.
pub type LiveSettings = tokio::sync::watch::Receiver<std::sync::Arc<Settings>>;

#[derive(Debug, Clone)]
pub struct Resolved {
    pub settings: Settings,
    pub report: SettingsReport,
}

/// The variables that are set and not empty.
#[derive(Clone, Default)]
struct Environment(HashMap<OsString, OsString>);

impl Environment {
    fn of_this_process() -> Self {
        Self(env::vars_os().collect())
    }

    fn get(&self, name: &str) -> anyhow::Result<Option<&str>> {
        let Some(value) = self.0.get(&OsString::from(name)) else {
            return Ok(None);
        };
        let text = value.to_str();
        let text = text.with_context(|| format!("{name} is not UTF-8; correct or unset it"))?;
        Ok(Some(text.trim()).filter(|text| !text.is_empty()))
    }
}

/// `--home`, else `CHATGPT_MCP_HOME`, else `~/.chatgpt-mcp`.
pub fn home(flag: Option<PathBuf>) -> anyhow::Result<Home> {
    let given = [flag, env::var_os("CHATGPT_MCP_HOME").map(PathBuf::from)];
    let given = (given.into_iter().flatten()).find(|path| !path.as_os_str().is_empty());
    let path = expand_tilde(given.as_deref().unwrap_or(Path::new("~/.chatgpt-mcp")))
        .context("your home folder is unknown; set HOME, or pass --home with a whole path")?;
    let path = std::path::absolute(&path)
        .with_context(|| format!("cannot locate {}; pass a whole path", path.display()))?;
    Ok(Home::new(path))
}

/// `None`: it starts with `~`, and the user has no home folder.
pub fn expand_tilde(path: &Path) -> Option<PathBuf> {
    match path.strip_prefix("~") {
        Ok(rest) => Some(env::home_dir()?.join(rest)),
        Err(_) => Some(path.into()),
    }
}

pub fn description(key: &str) -> Option<&'static str> {
    row::find(key).map(|row| row.summary())
}

pub fn load(home: &Home) -> anyhow::Result<Resolved> {
    resolve(home, &Environment::of_this_process())
}

fn resolve(home: &Home, environment: &Environment) -> anyhow::Result<Resolved> {
    resolve_bytes(home, &file::bytes(&home.config())?, environment)
}

fn resolve_bytes(home: &Home, bytes: &[u8], environment: &Environment) -> anyhow::Result<Resolved> {
    let file = file::parse(&home.config(), bytes)?;
    let mut settings = Settings::default();
    let mut sources = Vec::new();
    for row in ROWS {
        let mut apply = |given: &Given, unit, place: &str| {
            let input = Input {
                given,
                unit,
                home: home.root(),
            };
            (row.apply)(&mut settings, &input).map_err(|problem| file::Mistake {
                key: row.key.into(),
                message: format!("{place} {problem}{}", given.quoted_for_error()),
            })
        };
        let mut source = "default";
        // Validate the file's value even if a variable overrides it, so that a mistake shows at
        // once.
        if let Some(entry) = file.entries.get(row.key) {
            let place = file::place(&home.config(), entry.line);
            if !entry.given.is_blank() {
                apply(&entry.given, None, &format!("{place}: {}", row.key))?;
                source = "config.toml";
            }
        }
        for variable in row.variables {
            if let Some(text) = environment.get(variable)? {
                let given = Given::One(text.into());
                // Read-only from any source wins.
                let input = Input {
                    given: &given,
                    unit: None,
                    home: home.root(),
                };
                if row.key != "workbench.read_only" || parse::switch(&input) != Ok(false) {
                    apply(&given, row.variable_unit, variable)?;
                    source = variable;
                    settings.workbench.read_only_by_variable |= *variable == READ_ONLY_VARIABLE;
                }
                break;
            }
        }
        sources.push(SettingSource {
            key: row.key.into(),
            value: (row.show)(&settings),
            source: source.into(),
        });
    }

    settings.chat.is_unchosen = !sources.iter().any(routing::chooses_a_route);

    let port = settings.daemon.port;
    if port != 0 && port == settings.connector.port {
        bail!(
            "daemon.port (HANDOFF_HTTP_PORT) and connector.port (HANDOFF_REMOTE_MCP_PORT) are \
             both {port}; give each a port of its own"
        );
    }
    let report = SettingsReport {
        settings: sources,
        warnings: Vec::new(),
        key_variables: key_variables(environment),
    };
    Ok(Resolved { settings, report })
}

/// A short digest of each key variable that is set. A tunnel's variable is left out, because it may
/// be set for the tunnel's own program.
fn key_variables(environment: &Environment) -> BTreeMap<String, String> {
    let names = KeyName::iter().map(KeyName::variable);
    let digest = |name: &str| {
        let key = environment.get(name).ok()??;
        Some((name.into(), hex::encode(&Sha256::digest(key)[..3])))
    };
    (names.filter(|name| name.starts_with("HANDOFF_")))
        .filter_map(digest)
        .collect()
}

/// The settings as this process sees them. The report is empty if they have a mistake, which is
/// reported elsewhere.
pub fn own_report(home: &Home) -> SettingsReport {
    load(home).map(|own| own.report).unwrap_or_default()
}

#[cfg(test)]
mod tests;
