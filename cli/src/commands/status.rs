//! `handoff status`.

use anyhow::Context;
use handoff_client::Client;
use handoff_protocol::{
    Status, TaskView, Timestamp,
    api::{ConnectorStatus, DaemonStatus, ProUsage, SettingsReport, TunnelState},
};
use handoff_queue::store::overview;
use handoff_settings as settings;
use handoff_setup::tunnel;
use handoff_terminal::{self as terminal, args::Format, task::status_of};
use serde_json::json;

use super::daemon::NOT_RUNNING;

/// With these, the usual status fits 24 lines of 80 columns.
const MAX_TASKS: usize = 4;
const MAX_SETTINGS: usize = 6;
const TITLE_COLUMNS: usize = 38;

type Row = [String; 2];

pub async fn run(client: &Client, format: Format) -> anyhow::Result<()> {
    match client.status().await? {
        Some(status) if format.json => terminal::print_json(&status),
        Some(status) => {
            let mut rows = summary(&status);
            rows.extend(task_rows(&client.activity().await?.open, &status));
            print(rows, &status.settings)
        }
        None => {
            let home = client.home().context(NOT_RUNNING)?;
            let resolved = settings::load(home).context(NOT_RUNNING)?;
            let (report, per_week) = (resolved.report, resolved.settings.chat.pro_per_week);
            let counts = overview::counts_in(&home.database(), Timestamp::now()).await;
            let pro = counts.pro_this_week.map(|this_week| ProUsage {
                this_week,
                per_week,
            });
            if format.json {
                let SettingsReport {
                    settings, warnings, ..
                } = report;
                let mut status =
                    json!({ "daemon": null, "settings": settings, "warnings": warnings });
                if let Some(pro) = pro {
                    status["pro"] = json!(pro);
                }
                return terminal::print_json(&status);
            }
            terminal::print(format_args!("{NOT_RUNNING}; it starts when needed."))?;
            let queue = (counts.open_tasks.filter(|count| *count > 0)).map(|count| {
                [
                    "Queue".into(),
                    format!("{count} open, to go on when the daemon starts"),
                ]
            });
            let pro = pro.map(|pro| ["Pro".into(), pro.to_string()]);
            print(queue.into_iter().chain(pro).collect(), &report)
        }
    }
}

fn summary(status: &DaemonStatus) -> Vec<Row> {
    let (daemon, queue, connector) = (&status.daemon, &status.queue, &status.connector);
    let ago = |time| terminal::roughly(Timestamp::now().since(time));
    let contact = connector.last_contact.map_or_else(
        || "not yet called by ChatGPT".into(),
        |time| format!("last called {} ago", ago(time)),
    );
    let (version, pid, port, up) = (
        &daemon.version,
        daemon.pid,
        daemon.port,
        ago(daemon.started_at),
    );
    let (queued, running, workers) = (queue.queued, queue.running, queue.workers);
    let mut rows = vec![
        [
            "Daemon".into(),
            format!("running for {up}: version {version}, pid {pid}, port {port}"),
        ],
        [
            "Queue".into(),
            format!("{queued} queued, {running} running, up to {workers} at once"),
        ],
        ["Pro".into(), queue.pro.to_string()],
        [
            "Connector".into(),
            format!("port {}, {contact}", connector.port),
        ],
    ];
    if connector.tunnel.state != TunnelState::Off {
        rows.push(["Tunnel".into(), tunnel::account(connector)]);
    }
    if connector.needs_refresh {
        rows.push(["ChatGPT".into(), ConnectorStatus::REFRESH.into()]);
    }
    rows.extend(queue.page_only.iter().map(|mark| {
        let (model, until) = (&mark.model, mark.until);
        let text = format!(
            "questions to {model} skip the connector until {until}; `handoff resume --connector` ends that"
        );
        ["Page only".into(), text]
    }));
    let obstacle = connector.obstacle();
    let mut problems: Vec<_> = queue.blocked.iter().chain(&obstacle).collect();
    problems.dedup();
    rows.extend(
        problems
            .iter()
            .map(|problem| ["Problem".into(), problem.to_string()]),
    );
    rows
}

/// The running and the waiting tasks, each group followed by what its tasks are doing.
fn task_rows(open: &[TaskView], status: &DaemonStatus) -> Vec<Row> {
    let (waiting, running): (Vec<_>, Vec<_>) =
        open.iter().partition(|task| task.status == Status::Queued);
    let mut rows = Vec::new();
    for (label, tasks, count) in [
        ("Running", running, status.queue.running),
        ("Waiting", waiting, status.queue.queued),
    ] {
        let shown = &tasks[..tasks.len().min(MAX_TASKS)];
        let mut lines = Vec::new();
        for alike in shown.chunk_by(|one, next| explanation(one) == explanation(next)) {
            lines.extend(alike.iter().map(|task| {
                format!(
                    "{}  {}",
                    task.task_id,
                    terminal::clipped(&task.title, TITLE_COLUMNS)
                )
            }));
            lines.push(format!("  {}", explanation(alike[0])));
        }
        lines.extend(more(count as usize, shown.len(), "list --all"));
        rows.extend(labelled(label, lines));
    }
    rows
}

fn explanation(task: &TaskView) -> String {
    match &task.problem {
        Some(problem) => format!("{}: {}", problem.reason, problem.detail),
        None if task.waits_for_chat => "QUEUED: waiting for a free chat".into(),
        None => status_of(task),
    }
}

fn changed_settings(report: &SettingsReport) -> Vec<Row> {
    let mut changed = Vec::from_iter(
        report
            .settings
            .iter()
            .filter(|setting| setting.source != "default"),
    );
    // Settings from environment variables come first, so that shortening the list does not hide them.
    changed.sort_by_key(|setting| !setting.is_from_variable());
    let mut lines = Vec::new();
    for setting in changed.iter().take(MAX_SETTINGS) {
        let line = format!("{} = {}", setting.key, setting.value);
        lines.push(match setting.is_from_variable() {
            true => format!("{line}, from {}", setting.source),
            false => line,
        });
    }
    lines.extend(more(changed.len(), lines.len(), "config"));
    if lines.is_empty() {
        lines.push("all at their defaults; `handoff config` lists them".into());
    }
    labelled("Settings", lines)
}

fn more(count: usize, shown: usize, command: &str) -> Option<String> {
    (count > shown).then(|| format!("and {} more; see `handoff {command}`", count - shown))
}

fn labelled(label: &str, lines: Vec<String>) -> Vec<Row> {
    let labels = std::iter::once(label).chain(std::iter::repeat(""));
    labels
        .zip(lines)
        .map(|(label, line)| [label.into(), line])
        .collect()
}

fn print(mut rows: Vec<Row>, report: &SettingsReport) -> anyhow::Result<()> {
    rows.extend(changed_settings(report));
    terminal::print(terminal::table(&rows))?;
    for warning in &report.warnings {
        terminal::note(format_args!("warning: {warning}"));
    }
    Ok(())
}
