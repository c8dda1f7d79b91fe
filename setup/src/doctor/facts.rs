//! Everything that doctor looks at. One hop's failure does not hide the others, and no fact holds
//! a secret or a conversation's text.

use std::{collections::BTreeMap, env, path::PathBuf};

use handoff_client::Client;
use handoff_protocol::{
    Problem,
    api::{DaemonStatus, SettingsReport},
    settings::{BackendKind, Right},
};
use handoff_settings::{self as settings, Fallback, Home};
use serde::Serialize;

use super::storage::{self, Database};
use crate::{hosts, service, tunnel};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Facts {
    pub system: &'static str,
    /// `None`: the daemon is on another machine.
    pub local: Option<Local>,
    pub daemon: Result<DaemonStatus, String>,
    /// Whether the user has chosen a route. Until then no backend is tried.
    pub is_set_up: bool,
    pub backends: BTreeMap<BackendKind, Result<Backend, String>>,
    pub hosts: Vec<Host>,
    /// The desktop as this process sees it. `None` if no desktop right is allowed, or the daemon is
    /// remote.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub desktop: Option<Result<(), String>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Local {
    #[serde(skip)]
    pub config: PathBuf,
    /// The queue's, then the sessions'.
    #[serde(skip)]
    pub databases: [Database; 2],
    pub settings: Result<SettingsReport, String>,
    /// The size of the queue's database, or `None` if it does not exist yet.
    pub database_bytes: Result<Option<u64>, String>,
    pub service: Option<service::Installed>,
    #[serde(skip)]
    pub browser_is_open_to_others: bool,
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
    #[serde(skip)]
    pub left_out: bool,
}

impl Facts {
    /// A setting's value in the daemon, which may have been started with other variables.
    pub fn setting(&self, key: &str) -> Option<&str> {
        let mut settings = self.daemon.as_ref().ok()?.settings.settings.iter();
        let setting = settings.find(|setting| setting.key == key)?;
        Some(&setting.value)
    }

    pub fn backend(&self) -> Option<BackendKind> {
        self.setting("chat.backend")?.parse().ok()
    }

    /// The backends outside ChatGPT that have a setting of their own changed, as a route that
    /// setup added beside the default has.
    fn configured_backends(&self) -> Vec<BackendKind> {
        let settings = (self.daemon.iter()).flat_map(|status| &status.settings.settings);
        settings
            .filter(|setting| setting.source != "default")
            .filter_map(|setting| setting.key.split_once('.')?.0.parse::<BackendKind>().ok())
            .filter(|kind| !kind.capabilities().chatgpt)
            .collect()
    }

    /// `chat.pro_backend`, if any task could go there.
    pub fn pro_backend(&self) -> Option<BackendKind> {
        let pro = self.setting("chat.pro_backend")?.parse().ok();
        pro.filter(|_| {
            self.backend()
                .is_some_and(|usual| !usual.capabilities().chatgpt)
        })
    }
}

/// `is_local`: the daemon is that of `home`.
pub async fn gather(client: &Client, home: &Home, is_local: bool) -> Facts {
    let daemon = daemon(client).await.map_err(|error| format!("{error:#}"));
    let mut facts = Facts {
        system: env::consts::OS,
        local: None,
        daemon,
        is_set_up: true,
        backends: BTreeMap::new(),
        hosts: Vec::new(),
        desktop: None,
    };
    if is_local {
        let settings = settings::load(home).map_err(|error| format!("{error:#}"));
        // The daemon may have been started with other variables.
        let mut in_use = (facts.daemon.iter()).flat_map(|status| &status.settings.settings);
        facts.is_set_up = in_use.any(settings::chooses_a_route)
            || (settings.as_ref().ok()).is_none_or(|ours| ours.settings.chat.is_set_up(home));
        let databases = storage::look(home).await;
        facts.local = Some(Local {
            config: home.config(),
            browser_is_open_to_others: (settings.as_ref()).is_ok_and(|resolved| {
                handoff_cdp_worker::is_open_to_others(&resolved.settings.browser)
            }),
            settings: settings.map(|resolved| resolved.report),
            database_bytes: databases[0].bytes(),
            databases,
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
    let routes = [facts.backend(), facts.pro_backend(), fallback];
    for kind in (routes.into_iter().flatten()).chain(facts.configured_backends()) {
        if facts.is_set_up && kind != BackendKind::Manual && !facts.backends.contains_key(&kind) {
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
        left_out: check.left_out,
    });
    facts.hosts = hosts.collect();
    facts
}

/// Starts the daemon if necessary, which proves that it can start.
async fn daemon(client: &Client) -> anyhow::Result<DaemonStatus> {
    tunnel::settled(client, client.check_connector().await?).await?;
    let status = client.status().await?;
    status.ok_or_else(|| anyhow::anyhow!("The daemon was stopped meanwhile"))
}
