//! The commands about the daemon itself: `status`, `stop`, `resume` and `connector-url`.

use anyhow::Context;
use handoff_client::Client;
use handoff_protocol::{
    Timestamp,
    api::{ConnectorStatus, DaemonStatus, ProUsage, SettingsReport, TunnelState},
};
use handoff_queue::store::pro_messages;
use handoff_settings::{self as settings, Home};
use handoff_setup::tunnel;
use handoff_terminal::{self as terminal, args::Format};
use serde_json::json;

const NOT_RUNNING: &str = "The daemon is not running";

pub async fn status(client: &Client, format: Format) -> anyhow::Result<()> {
    match client.status().await? {
        Some(status) if format.json => terminal::print_json(&status),
        Some(status) => print_settings(&summary(&status), &status.settings),
        None => {
            let home = client.home().context(NOT_RUNNING)?;
            let resolved = settings::load(home).context(NOT_RUNNING)?;
            let (report, per_week) = (resolved.report, resolved.settings.chat.pro_per_week);
            let sent = pro_messages::count_in(&home.database(), Timestamp::now()).await;
            let pro = sent.map(|this_week| ProUsage {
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
            let pro = pro.map_or_else(String::new, |pro| format!("\nPro messages: {pro}."));
            print_settings(
                &format!("{NOT_RUNNING}; it starts when needed.{pro}"),
                &report,
            )
        }
    }
}

fn summary(status: &DaemonStatus) -> String {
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
    terminal::table(&rows)
}

pub fn print_settings(heading: &str, report: &SettingsReport) -> anyhow::Result<()> {
    let mut rows = vec![["SETTING", "FROM", "VALUE"].map(String::from)];
    for setting in &report.settings {
        rows.push([&setting.key, &setting.source, &setting.value].map(String::clone));
    }
    terminal::print(format_args!("{heading}\n\n{}", terminal::table(&rows)))?;
    for warning in &report.warnings {
        terminal::note(format_args!("warning: {warning}"));
    }
    Ok(())
}

pub async fn stop(client: &Client, format: Format) -> anyhow::Result<()> {
    let stopped = client.stop().await?;
    // A daemon that crashed has left its variables for the next.
    if let (None, Some(home)) = (&stopped, client.home()) {
        settings::forget_variables(home);
    }
    match stopped {
        daemon if format.json => {
            terminal::print_json(&json!({ "stopped": daemon.is_some(), "daemon": daemon }))
        }
        Some(daemon) => terminal::print(format_args!("Stopped the daemon (pid {}).", daemon.pid)),
        None => terminal::print(format_args!("{NOT_RUNNING}.")),
    }
}

pub async fn resume(client: &Client, connector: bool) -> anyhow::Result<()> {
    if connector {
        client.forget_page_only().await?;
        return terminal::print("Every model's next question tries the connector.");
    }
    client.resume().await?;
    terminal::print("Sending may go on.")
}

/// Warns of this process's variables that the daemon does not use. `asks` is set if the command
/// starts work.
pub async fn name_unused_variables(client: &Client, home: &Home, asks: bool) {
    let own = settings::own_report(home);
    for unused in client.unused_variables(&own, asks).await {
        terminal::note(format_args!("warning: {unused}"));
    }
}
