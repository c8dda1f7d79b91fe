//! Everything that doctor looks at. One hop's failure does not hide the others, and no fact holds
//! a secret or a conversation's text.

use std::{collections::BTreeMap, env, fs, io::Read, path::PathBuf};

use handoff_client::Client;
use handoff_protocol::{
    Home, Problem,
    api::{DaemonStatus, SettingsReport},
    settings::{BackendKind, Fallback, Right},
};
use serde::Serialize;

use crate::{hosts, service, settings, tunnel};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Facts {
    pub system: &'static str,
    /// `None`: the daemon is on another machine.
    pub local: Option<Local>,
    pub daemon: Result<DaemonStatus, String>,
    pub backends: BTreeMap<BackendKind, Result<Backend, String>>,
    pub hosts: Vec<Host>,
    /// As this terminal finds it. `None`: no desktop right is allowed, or the daemon is elsewhere.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub desktop: Option<Result<(), String>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Local {
    #[serde(skip)]
    pub config: PathBuf,
    #[serde(skip)]
    pub database: PathBuf,
    pub settings: Result<SettingsReport, String>,
    /// `None`: there is none yet.
    pub database_bytes: Result<Option<u64>, String>,
    pub service: Option<service::Installed>,
}

#[derive(Serialize)]
pub struct Backend {
    pub problem: Option<Problem>,
    pub layout: Option<String>,
    pub doubt: Option<String>,
}

#[derive(Serialize)]
pub struct Host {
    pub name: String,
    pub detail: String,
    pub fix: Option<String>,
}

impl Facts {
    /// As the daemon has it, which may have been started with other variables.
    pub fn setting(&self, key: &str) -> Option<&str> {
        let mut settings = self.daemon.as_ref().ok()?.settings.settings.iter();
        let setting = settings.find(|setting| setting.key == key)?;
        Some(&setting.value)
    }

    pub fn backend(&self) -> Option<BackendKind> {
        self.setting("chat.backend")?.parse().ok()
    }
}

/// `is_local`: the daemon is that of `home`.
pub async fn gather(client: &Client, home: &Home, is_local: bool) -> Facts {
    let daemon = daemon(client).await.map_err(|error| format!("{error:#}"));
    let mut facts = Facts {
        system: env::consts::OS,
        local: None,
        daemon,
        backends: BTreeMap::new(),
        hosts: Vec::new(),
        desktop: None,
    };
    if is_local {
        let settings = settings::load(home).map_err(|error| format!("{error:#}"));
        facts.local = Some(Local {
            config: home.config(),
            database: home.database(),
            settings: settings.map(|resolved| resolved.report),
            database_bytes: database_bytes(home),
            service: service::status(home).await,
        });
    }
    let allowed = facts.setting("workbench.allow").unwrap_or_default();
    let rights = [Right::Screen, Right::Control, Right::Clipboard];
    if facts.local.is_some()
        && rights
            .iter()
            .any(|right| allowed.contains(&right.to_string()))
    {
        let problem = tokio::task::spawn_blocking(handoff_desktop::problem).await;
        let problem = problem.unwrap_or_else(|error| Some(error.to_string()));
        facts.desktop = Some(problem.map_or(Ok(()), Err));
    }
    let fallback = facts
        .setting("chat.fallback")
        .and_then(|to| to.parse().ok());
    let fallback = (fallback == Some(Fallback::Api)).then_some(BackendKind::Api);
    for kind in facts.backend().into_iter().chain(fallback) {
        if kind != BackendKind::Manual && !facts.backends.contains_key(&kind) {
            let diagnosis = client.diagnosis_of(kind).await.map(|diagnosis| Backend {
                problem: diagnosis.problem,
                layout: diagnosis.layout,
                doubt: diagnosis.doubt,
            });
            facts
                .backends
                .insert(kind, diagnosis.map_err(|error| error.message));
        }
    }
    let hosts = hosts::check(home).into_iter().map(|check| Host {
        name: check.host.to_string(),
        detail: check.detail,
        fix: check.fix,
    });
    facts.hosts = hosts.collect();
    facts
}

/// Starts one, which proves that it can start.
async fn daemon(client: &Client) -> anyhow::Result<DaemonStatus> {
    tunnel::settled(client, client.check_connector().await?).await?;
    let status = client.status().await?;
    status.ok_or_else(|| anyhow::anyhow!("The daemon was stopped meanwhile"))
}

/// Only the daemon opens it as a database; this much can be told without one.
fn database_bytes(home: &Home) -> Result<Option<u64>, String> {
    const HEADER: &[u8] = b"SQLite format 3\0";
    let look = || {
        let file = fs::File::options()
            .read(true)
            .write(true)
            .open(home.database())?;
        let mut start = Vec::new();
        (&file).take(HEADER.len() as u64).read_to_end(&mut start)?;
        match start.is_empty() || start == HEADER {
            true => Ok(file.metadata()?.len()),
            false => Err(std::io::Error::other("it is not a SQLite file")),
        }
    };
    match look() {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error.to_string()),
    }
}
