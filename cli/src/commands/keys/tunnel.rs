//! The commands about the tunnel and the connector: `tunnel`, `connector-url` and `rotate-secret`.

use std::process::ExitCode;

use anyhow::bail;
use handoff_client::Client;
use handoff_protocol::{
    Timestamp,
    api::{ConnectorStatus, TunnelState},
    settings::TunnelKind,
};
use handoff_setup::tunnel::settled;
use handoff_terminal::{self as terminal, args::Format};

const TRIAL_ONLY: &str = "for a trial only: its address changes whenever it or the daemon starts";

pub async fn show(client: &Client, format: Format) -> anyhow::Result<ExitCode> {
    let status = settled(client, client.check_connector().await?).await?;
    match format.json {
        true => terminal::print_json(&status)?,
        false => {
            let mut rows = rows(&status);
            rows.extend((status.obstacle()).map(|problem| ["Problem".into(), problem.to_string()]));
            terminal::print(terminal::table(&rows))?;
        }
    }
    Ok(ExitCode::from(u8::from(status.obstacle().is_some())))
}

fn rows(status: &ConnectorStatus) -> Vec<[String; 2]> {
    let tunnel = &status.tunnel;
    let state = tunnel.state;
    let summary = match (tunnel.kind, state) {
        (_, TunnelState::Off) => "none is set up; any that you run is taken on trust".into(),
        (TunnelKind::None, _) => format!("your own, {state}"),
        (kind @ TunnelKind::CloudflaredQuick, _) => format!("{kind}, {state} ({TRIAL_ONLY})"),
        (kind, _) => format!("{kind}, {state}"),
    };
    let times = [
        ("connected", status.last_contact),
        ("listed the tools", status.last_listed),
        ("called one", status.last_called),
    ];
    let times = times.iter().filter_map(|(what, time)| {
        let ago = terminal::roughly(Timestamp::now().since((*time)?));
        Some(format!("{what} {ago} ago"))
    });
    let visits = match status.last_contact {
        Some(_) => times.collect::<Vec<_>>().join(", "),
        None => "has not connected at this address".into(),
    };
    let rows = [
        ("Tunnel", Some(summary)),
        ("Address", tunnel.id.clone().or(tunnel.origin.clone())),
        ("Connector", Some(format!("127.0.0.1:{}", status.port))),
        ("ChatGPT", Some(visits)),
        (
            "To do",
            status
                .needs_refresh
                .then(|| ConnectorStatus::REFRESH.into()),
        ),
    ];
    let rows = rows.into_iter();
    rows.filter_map(|(name, value)| Some([name.into(), value?]))
        .collect()
}

/// Prints what ChatGPT must be given.
pub async fn connector_url(client: &Client, desktop: bool, format: Format) -> anyhow::Result<()> {
    let mut status = client.check_connector().await?;
    if status.tunnel.origin.is_none() && status.tunnel.id.is_none() {
        status = settled(client, status).await?;
    }
    let mut urls = client.connector().await?;
    if desktop {
        if urls.tunnel_id.is_some() {
            bail!(
                "OpenAI's tunnel leads to one app only. For the desktop app too, choose another `tunnel.kind`"
            );
        }
        for url in urls.public.iter_mut().chain([&mut urls.local]) {
            *url = format!("{}desktop/mcp", url.trim_end_matches("mcp"));
        }
    }
    if format.json {
        return terminal::print_json(&urls);
    }
    let tunnel = status.tunnel;
    match (urls.tunnel_id.or(urls.public), tunnel.kind, tunnel.problem) {
        (None, TunnelKind::None, _) => {
            terminal::note(
                "This address works on this machine only. For ChatGPT, set `tunnel.kind`; or run a tunnel of your own and set `connector.public_url`.",
            );
            terminal::print(urls.local)
        }
        (None, _, Some(problem)) => bail!("There is no address to give yet. {problem}"),
        (None, _, None) => bail!("There is no address to give yet; `handoff tunnel` says why"),
        (Some(address), kind, problem) => {
            match kind {
                TunnelKind::Openai => terminal::note(
                    "OpenAI's tunnel has no URL. In ChatGPT choose Tunnel, and pick the one with this id.",
                ),
                TunnelKind::CloudflaredQuick => {
                    terminal::note(format_args!("A quick tunnel is {TRIAL_ONLY}."));
                }
                _ => {}
            }
            if let Some(problem) = problem {
                terminal::note(format_args!("warning: {problem}"));
            }
            terminal::print(address)
        }
    }
}

pub async fn rotate_secret(client: &Client, format: Format) -> anyhow::Result<()> {
    client.rotate_secret().await?;
    if client.connector().await?.tunnel_id.is_some() && !format.json {
        return terminal::print(
            "The secret is replaced. OpenAI's tunnel does not use it, so ChatGPT needs no change.",
        );
    }
    terminal::note(
        "The secret is replaced, and the old URL no longer works. At chatgpt.com/plugins, remove the app and add it again with the new one.",
    );
    connector_url(client, false, format).await
}
