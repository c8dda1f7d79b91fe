//! Decides which of the old settings become ours. What the user has set here always stays.

use std::path::{Path, PathBuf};

use handoff_protocol::{api::SettingSource, keys::KeyName};
use handoff_secrets as secrets;
use handoff_settings::{self as settings, Home, Resolved, edit};
use toml_edit::Value;

use super::{
    Found,
    env_file::EnvFile,
    report::{Report, Setting},
    variables::{self, Fate, Form},
    workers::{self, Worker},
};

const MAX_WORKERS: usize = 8;
const OLDER_PROFILE: &str = "chrome-chatgpt-debug";

pub struct Plan {
    /// For the tasks that name none.
    pub workspace: Option<PathBuf>,
    present: Resolved,
    changes: Vec<(&'static str, Option<Value>)>,
    token: Option<String>,
    lines: Vec<Setting>,
}

pub fn plan(home: &Home, found: &Found) -> anyhow::Result<Plan> {
    let file = found.env_file.as_deref().map(EnvFile::read).transpose()?;
    let file = file.unwrap_or_default();
    let workers = found
        .workers_file
        .as_deref()
        .map(workers::read)
        .transpose()?;
    let workers = workers.unwrap_or_default();
    let mut plan = Plan {
        workspace: file.path("HANDOFF_WORKSPACE_ROOT"),
        present: settings::load(home)?,
        changes: Vec::new(),
        token: None,
        lines: Vec::new(),
    };
    for (name, text) in &file.variables {
        match name.as_str() {
            "CHATGPT_WORKER_URL" if workers.len() > 1 => plan.ignore(name, SEVERAL_CHATS),
            "CHROME_BIN" if file.get("CHATGPT_MCP_CHROME_PATH").is_some() => {
                plan.ignore(name, "CHATGPT_MCP_CHROME_PATH wins over it");
            }
            _ => plan.consider(home, name, name, text, &file),
        }
    }
    for line in &file.unreadable_lines {
        plan.ignore(&format!("line {line} of .env"), "it is not NAME=value");
    }
    plan.consider_workers(home, &workers);
    if found.env_file.is_some() {
        plan.keep_login(home, &file);
    }
    Ok(plan)
}

const SEVERAL_CHATS: &str =
    "one shared chat would take the tasks one at a time; each now gets a new chat";

impl Plan {
    pub fn denied(&self) -> Vec<String> {
        self.present.settings.chat.deny.clone()
    }

    fn ignore(&mut self, name: &str, why: &str) {
        self.lines.push(Setting::new(name, false, why));
    }

    fn present(&self, key: &str) -> Option<&SettingSource> {
        (self.present.report.settings.iter()).find(|setting| setting.key == key)
    }

    /// `name` is what the report calls it.
    fn consider(&mut self, home: &Home, name: &str, variable: &str, text: &str, file: &EnvFile) {
        match variables::fate(variable) {
            Some(Fate::Setting { key, shipped, .. }) if text.trim_end_matches('/') == shipped => {
                let ours = self.present(key).map_or("", |ours| &ours.value);
                self.ignore(name, &format!("it is the old default; {key} stays {ours}"));
            }
            Some(Fate::Setting { key, form, .. }) => match value(form, text, file.path(variable)) {
                Some(value) => self.set(home, name, key, value),
                None => self.ignore(name, "it is not a number"),
            },
            Some(Fate::Token) if home.key_file(KeyName::Bearer).exists() => {
                self.ignore(name, "a bearer key is stored already");
            }
            Some(Fate::Token) => match secrets::checked_key(text) {
                Ok(token) => {
                    self.token = Some(token.into());
                    self.lines.push(Setting::new(name, true, "the bearer key"));
                }
                Err(error) => self.ignore(name, &error.to_string()),
            },
            Some(Fate::Signpost) if file.path(variable).is_some_and(|path| path.exists()) => {
                self.ignore(name, "it only tells an import of this folder where to look");
            }
            Some(Fate::Signpost) => self.ignore(
                name,
                "what it names is not there; pass the file to `handoff import`",
            ),
            Some(Fate::Gone(instead)) => self.ignore(name, instead),
            None => self.ignore(name, "it is no variable of chatgpt-mcp 0.5"),
        }
    }

    fn set(&mut self, home: &Home, name: &str, key: &'static str, value: Value) {
        if let Some(ours) = self.present(key).filter(|ours| ours.source != "default") {
            let why = format!("{key} is already {}, from {}", ours.value, ours.source);
            return self.ignore(name, &why);
        }
        if self.changes.iter().any(|(taken, _)| *taken == key) {
            return self.ignore(name, &format!("{key} comes from .env"));
        }
        // Validate this change together with the others, because two valid ports can still clash.
        self.changes.push((key, Some(value)));
        match edit::change(home, &self.changes) {
            Ok(change) => {
                let shown = change.setting(key).map_or("", |setting| &setting.value);
                self.lines
                    .push(Setting::new(name, true, &format!("{key} = {shown}")));
            }
            Err(error) => {
                self.changes.pop();
                self.ignore(name, &format!("{error:#}"));
            }
        }
    }

    fn consider_workers(&mut self, home: &Home, workers: &[Worker]) {
        let Some(first) = workers.first() else { return };
        let none = EnvFile::default();
        if workers.len() == 1 {
            self.consider(
                home,
                "workerUrl",
                "CHATGPT_WORKER_URL",
                &first.worker_url,
                &none,
            );
        } else {
            let count = workers.len().min(MAX_WORKERS) as i64;
            self.set(
                home,
                &format!("{} workers", workers.len()),
                "chat.workers",
                count.into(),
            );
            self.ignore("workerUrl", SEVERAL_CHATS);
        }
        self.consider(
            home,
            "cdpEndpoint",
            "CHATGPT_CDP_ENDPOINT",
            &first.cdp_endpoint,
            &none,
        );
        if workers
            .iter()
            .any(|worker| worker.cdp_endpoint != first.cdp_endpoint)
        {
            self.ignore("other cdpEndpoints", "all chats are tabs of one browser");
        }
        if workers.iter().any(|worker| worker.http_port.is_some()) {
            self.ignore("httpPort", "one daemon serves all workers");
        }
    }

    /// Keeps using the old Chrome profile, in which the user is logged in to ChatGPT.
    fn keep_login(&mut self, home: &Home, file: &EnvFile) {
        let profile_in = |home: &Path| home.join("chrome-profile");
        if file.get("CHATGPT_CDP_USER_DATA_DIR").is_some() || profile_in(home.root()).exists() {
            return;
        }
        let profiles = [
            file.path("CHATGPT_MCP_HOME").map(|old| profile_in(&old)),
            std::env::home_dir().map(|user| user.join(OLDER_PROFILE)),
        ];
        if let Some(profile) = profiles.into_iter().flatten().find(|path| path.is_dir()) {
            let profile = profile.to_string_lossy();
            self.set(
                home,
                "Chrome's profile",
                "browser.profile",
                (&*profile).into(),
            );
        }
    }

    pub fn carry_out(self, home: &Home, report: &mut Report) -> anyhow::Result<()> {
        report.settings = self.lines;
        if let Some(token) = self.token.filter(|_| !report.dry_run) {
            let use_keyring = self.present.settings.daemon.keyring;
            secrets::set_key(home, use_keyring, KeyName::Bearer, &token)?;
        }
        let mut needs_restart = false;
        if !report.dry_run && !self.changes.is_empty() {
            let change = edit::change(home, &self.changes)?;
            needs_restart = change.needs_restart();
            change.apply()?;
        }
        if needs_restart && home.daemon_info().exists() {
            let warning =
                "The running daemon takes up ports and log settings only after `handoff stop`.";
            report.warnings.push(warning.into());
        }
        Ok(())
    }
}

/// `None`: a duration is not a number.
fn value(form: Form, text: &str, as_path: Option<PathBuf>) -> Option<Value> {
    let unit = match form {
        Form::Plain => return Some(edit::typed(&[text.into()])),
        Form::Program if !text.contains(std::path::is_separator) => return Some(text.into()),
        Form::Path | Form::Program => return Some((&*as_path?.to_string_lossy()).into()),
        Form::Durations(unit) => unit,
    };
    let duration = |count: &str| {
        let duration = humantime::parse_duration(&format!("{}{unit}", count.trim())).ok()?;
        Some(humantime::format_duration(duration).to_string())
    };
    let durations = text.trim_end_matches(',').split(',').map(duration);
    Some(edit::typed(&durations.collect::<Option<Vec<_>>>()?))
}
