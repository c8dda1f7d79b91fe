//! Turns facts into a verdict for each hop, in the order in which a task passes them.

use handoff_protocol::{
    Reason, Timestamp,
    api::{ConnectorStatus, DaemonStatus, TunnelState},
    settings::{BackendKind, TunnelKind},
};
use handoff_terminal as terminal;

use super::{
    check::{Check, Verdict},
    facts::{Backend, Facts, Local},
    storage::Database,
};
use crate::{service, tunnel};

pub fn all(facts: &Facts) -> Vec<Check> {
    let mut checks = Vec::new();
    let status = facts.daemon.as_ref().ok();
    match &facts.local {
        Some(local) => {
            checks.extend(settings(local, status));
            checks.extend(databases(local, &facts.daemon));
        }
        None => checks.push(Check::skip("settings", "They are on the daemon's machine.")),
    }
    let blamed = checks.iter().find(|check| check.verdict == Verdict::Fail);
    checks.push(match (&facts.daemon, blamed) {
        (Ok(DaemonStatus { daemon, .. }), _) => Check::ok(
            "daemon",
            format!(
                "Version {}, pid {}, port {}",
                daemon.version, daemon.pid, daemon.port
            ),
        ),
        (Err(_), Some(cause)) => Check::skip(
            "daemon",
            &format!("It cannot work without its {}.", cause.name),
        ),
        (Err(error), None) => Check::fail(
            "daemon",
            error,
            "Do as that says; `handoff serve` on the daemon's machine shows why it does not start.",
        ),
    });
    match status {
        Some(_) if !facts.is_set_up => checks.push(Check::fail(
            "backend",
            "No route to a model has been chosen.",
            "Run `handoff setup`.",
        )),
        Some(status) => {
            checks.push(queue(status));
            checks.extend(backends(facts));
            checks.extend(connector(facts, &status.connector));
        }
        None => checks.extend(
            ["backend", "tunnel", "chatgpt"].map(|name| Check::skip(name, "It takes a daemon.")),
        ),
    }
    if facts
        .local
        .as_ref()
        .is_some_and(|local| local.browser_is_open_to_others)
    {
        let detail = "Other people have accounts here, and `browser.args` keeps the browser out of consent mode, so they can drive your ChatGPT.";
        let fix = "Take --headless and --remote-debugging-port out of `browser.args`; or accept it with `handoff config set browser.consent false`.";
        checks.push(Check::fail("sharing", detail, fix).mild());
    }
    checks.extend(facts.desktop.as_ref().map(|desktop| match desktop {
        Ok(()) => Check::ok("desktop", "The screen and its controls can be reached."),
        Err(problem) => Check::warn("desktop", problem),
    }));
    checks.extend(facts.hosts.iter().map(|host| match &host.fix {
        Some(fix) => Check::fail(&host.name, &host.detail, fix),
        None if host.left_out => Check::skip(&host.name, &host.detail),
        None => Check::ok(&host.name, &host.detail),
    }));
    if facts.hosts.is_empty() {
        checks.push(Check::skip("hosts", "No coding agent was found."));
    }
    let installed = facts
        .local
        .as_ref()
        .and_then(|local| local.service.as_ref());
    checks.extend(installed.map(|installed| match installed.fault {
        Some(_) => Check::fail("service", installed.account(), service::REPAIR).mild(),
        None => Check::ok("service", installed.account()),
    }));
    checks
}

fn settings(local: &Local, status: Option<&DaemonStatus>) -> Vec<Check> {
    const NAME: &str = "settings";
    let report = match &local.settings {
        Ok(report) => report,
        Err(error) => {
            let fix = "Correct that in the file.";
            return vec![Check::fail(NAME, error, fix)];
        }
    };
    let warnings = status.map_or(&report.warnings, |status| &status.settings.warnings);
    let warn = |warning: &String| Check::warn(NAME, warning);
    let mut checks: Vec<_> = warnings.iter().map(warn).collect();
    let in_use = status.iter().flat_map(|status| &status.settings.settings);
    for (ours, theirs) in report.settings.iter().zip(in_use) {
        if ours.key == theirs.key
            && ours.value != theirs.value
            && (ours.is_from_variable() || theirs.is_from_variable())
        {
            let detail = format!(
                "{} is {} here, but the daemon was started with {} ({}).",
                ours.key, ours.value, theirs.value, theirs.source
            );
            let fix = "Put it in config.toml with `handoff config set`, and run `handoff stop`.";
            checks.push(Check::fail(NAME, detail, fix).mild());
        }
    }
    if checks.is_empty() {
        checks.push(Check::ok(NAME, local.config.display().to_string()));
    }
    checks
}

/// One check while all is well, else one for each file that is not.
fn databases(local: &Local, daemon: &Result<DaemonStatus, String>) -> Vec<Check> {
    const NAME: &str = "database";
    let judge = |database: &Database| {
        let path = database.path.display().to_string();
        match (&database.found, daemon) {
            (Err(trouble), _) => Some(Check::fail(NAME, trouble.cause(&path), trouble.fix())),
            (_, Err(error)) if error.contains(&path) => {
                Some(Check::fail(NAME, error, "Do as that says."))
            }
            _ if database.too_slow => Some(Check::warn(
                NAME,
                &format!(
                    "{path} was not read to its end in time; `PRAGMA integrity_check` in sqlite3 does that."
                ),
            )),
            _ => None,
        }
    };
    let mut checks: Vec<_> = local.databases.iter().filter_map(judge).collect();
    if checks.is_empty() {
        checks.push(match daemon {
            Ok(_) => Check::ok(NAME, local.databases[0].path.display().to_string()),
            Err(_) => Check::skip(NAME, "Only the daemon opens it."),
        });
    }
    checks
}

fn queue(status: &DaemonStatus) -> Check {
    let queue = &status.queue;
    match &queue.blocked {
        Some(problem) if problem.reason == Reason::RateLimited => {
            Check::problem("queue", problem).mild()
        }
        Some(problem) => Check::problem("queue", problem),
        None => Check::ok(
            "queue",
            format!("{} queued, {} running", queue.queued, queue.running),
        ),
    }
}

fn backends(facts: &Facts) -> Vec<Check> {
    let mut checks = Vec::new();
    if facts.backend() == Some(BackendKind::Manual) {
        checks.push(Check::skip("backend", "Tasks are sent by hand."));
    }
    for (kind, backend) in &facts.backends {
        let name = kind.to_string();
        let found = match backend {
            Err(error) => vec![Check::fail(
                &name,
                error,
                "Run `handoff stop`, and try again.",
            )],
            Ok(backend) if !kind.capabilities().chatgpt => {
                let address = facts.setting(&format!("{kind}.base_url"));
                vec![match (&backend.problem, &backend.doubt) {
                    (Some(problem), _) => Check::problem(&name, problem),
                    (_, Some(doubt)) => Check::warn(&name, doubt),
                    _ => Check::ok(
                        &name,
                        address.or(backend.layout.as_deref()).unwrap_or_default(),
                    ),
                }]
            }
            Ok(backend) => interface(&name, backend),
        };
        let is_second_route = facts.backend() != Some(*kind);
        checks.extend(
            found
                .into_iter()
                .map(|check| if is_second_route { check.mild() } else { check }),
        );
    }
    checks
}

/// Splits one diagnosis into three checks. Its reason says which of them failed.
fn interface(name: &str, backend: &Backend) -> Vec<Check> {
    use Reason::*;
    let layout = backend.layout.as_deref().unwrap_or("recognised");
    let hops = [
        (name, "Handoff can reach it".to_owned()),
        ("login", "Logged in".into()),
        ("layout", format!("Ready for a message ({layout})")),
    ];
    let stop = backend
        .problem
        .as_ref()
        .map(|problem| match problem.reason {
            BrowserUnreachable
            | BrowserConsentNeeded
            | PageLoading
            | SelectorsInvalid
            | DesktopAppUnreachable
            | AccessibilityDenied
            | WindowNotVisible => (0, problem),
            SessionNotReady | Challenge | AccountWarning | RateLimited => (1, problem),
            _ => (2, problem),
        });
    let judge = |(index, (name, detail)): (usize, (&str, String))| match stop {
        Some((at, problem)) if at == index => Check::problem(name, problem),
        Some((at, _)) if at < index => Check::skip(name, "Not reached."),
        Some((_, problem)) if index == 1 && problem.reason == UnknownLayout => {
            Check::skip(name, "An unknown layout does not show it.")
        }
        _ => Check::ok(name, detail),
    };
    hops.into_iter().enumerate().map(judge).collect()
}

fn connector(facts: &Facts, status: &ConnectorStatus) -> Vec<Check> {
    let backend = facts.pro_backend().or(facts.backend());
    let reply = facts.setting("chat.reply");
    let has_tunnel = status.tunnel.state != TunnelState::Off;
    let unused = match backend {
        Some(kind) if !kind.capabilities().chatgpt => true,
        Some(BackendKind::Manual) => !has_tunnel,
        _ => reply == Some("page"),
    };
    if unused {
        let why = match backend {
            Some(BackendKind::Manual) => {
                "No tunnel is set; by hand, an answer can be pasted without one."
            }
            _ => "Answers do not come through the connector.",
        };
        return ["tunnel", "chatgpt"]
            .map(|name| Check::skip(name, why))
            .into();
    }
    let checks = [
        match &status.problem {
            Some(problem) => Check::problem("connector", problem),
            None => Check::ok(
                "connector",
                format!("Listening on 127.0.0.1:{}", status.port),
            ),
        },
        tunnel(status),
        contact(status),
    ];
    let has_other_way = reply == Some("auto");
    checks
        .map(|check| if has_other_way { check.mild() } else { check })
        .into()
}

fn tunnel(status: &ConnectorStatus) -> Check {
    const NAME: &str = "tunnel";
    match (&status.tunnel.problem, status.tunnel.state) {
        _ if status.problem.is_some() => Check::skip(NAME, "It has no connector to lead to."),
        (Some(problem), _) => Check::problem(NAME, problem),
        (_, TunnelState::Off) if status.last_contact.is_some() => {
            let fix = "Give its address with `handoff setup --public-url URL`.";
            Check::fail(NAME, "Your tunnel is taken on trust, and not checked.", fix).mild()
        }
        (_, TunnelState::Off) => Check::fail(NAME, "No tunnel is set up.", "Run `handoff setup`."),
        (_, TunnelState::Ready) if status.tunnel.kind == TunnelKind::CloudflaredQuick => {
            let detail = format!("{}, until its next start.", tunnel::account(status));
            let fix = "For a fixed address, run `handoff setup --tunnel` with another kind.";
            Check::fail(NAME, detail, fix).mild()
        }
        (_, TunnelState::Ready) => Check::ok(NAME, tunnel::account(status)),
        _ => Check::fail(
            NAME,
            tunnel::account(status),
            "Run `handoff doctor` again in a minute.",
        ),
    }
}

fn contact(status: &ConnectorStatus) -> Check {
    const NAME: &str = "chatgpt";
    let ago = |time| terminal::roughly(Timestamp::now().since(time));
    match (status.last_contact, status.last_called) {
        _ if status.url_changed => Check::problem(NAME, &ConnectorStatus::stale_url()),
        _ if status.needs_refresh => Check::fail(
            NAME,
            "Its list of tools is out of date.",
            ConnectorStatus::REFRESH,
        )
        .mild(),
        (None, _) => Check::fail(
            NAME,
            "ChatGPT has never reached the connector.",
            match tunnel::caveat(status) {
                Some(caveat) => format!("Run `handoff setup` to add the app. {caveat}"),
                None => "Run `handoff setup` to add the app.".into(),
            },
        ),
        (Some(last), None) => Check::ok(
            NAME,
            format!("Last contact {} ago; no tool called yet", ago(last)),
        ),
        (Some(last), Some(called)) => Check::ok(
            NAME,
            format!(
                "Last contact {} ago; last tool call {} ago",
                ago(last),
                ago(called)
            ),
        ),
    }
}
