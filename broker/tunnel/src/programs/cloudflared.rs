//! Cloudflare's cloudflared: a named tunnel, or a quick one with a new address at each start.

use async_trait::async_trait;
use handoff_protocol::{PrivatePorts, Problem, settings::TunnelKind};
use handoff_settings::{Kept, write_private};
use serde_json::Value;
use tokio::process::Command;

use super::{Health, LogEvent, Program, cannot_write, down, said};
use crate::{Target, plan::Plan, probe};

const NAME: &str = "cloudflared";
const GIVE_TOKEN: &str =
    "Copy the tunnel's token from Cloudflare's dashboard, and run `handoff key set cloudflared`.";

pub struct Cloudflared {
    ports: PrivatePorts,
    quick: bool,
    http2: bool,
    metrics_port: Option<u16>,
}

pub fn prepare(
    command: &mut Command,
    plan: &Plan,
    target: &Target,
    has_key: bool,
) -> Result<Cloudflared, Problem> {
    let quick = plan.kind == TunnelKind::CloudflaredQuick;
    if !quick && !has_key {
        return Err(down("the named tunnel has no token", GIVE_TOKEN));
    }
    if !quick && plan.public_url.is_none() {
        let action = "Set it to the hostname that you gave the tunnel in Cloudflare's dashboard.";
        return Err(down("`connector.public_url` is not set", action));
    }
    // Use a config file of our own, because ingress rules in the user's config.yml would answer
    // every request with 404.
    let config = target.home.path(Kept::CloudflaredConfig);
    write_private(&config, b"no-autoupdate: true\n")
        .map_err(|error| cannot_write(&config, &error))?;
    command.args(["tunnel", "--config"]).arg(config);
    command.args(["--no-autoupdate", "--metrics", "127.0.0.1:0"]);
    if plan.http2 {
        command.args(["--protocol", "http2"]);
    }
    match quick {
        true => command.args(["--url", &format!("http://127.0.0.1:{}", target.port)]),
        false => command.arg("run"),
    };
    // These variables would start another tunnel, or hide the log from Handoff.
    for variable in [
        "TUNNEL_NAME",
        "TUNNEL_HOSTNAME",
        "TUNNEL_LOGLEVEL",
        "TUNNEL_LOG_OUTPUT",
    ] {
        command.env_remove(variable);
    }
    Ok(Cloudflared {
        ports: target.ports.clone(),
        quick,
        http2: plan.http2,
        metrics_port: None,
    })
}

#[async_trait]
impl Program for Cloudflared {
    fn read_line(&mut self, line: &str) -> LogEvent {
        // Its final error message has no timestamp or level.
        let (level, message) = match line.splitn(3, ' ').collect::<Vec<_>>()[..] {
            [_, level @ ("DBG" | "INF" | "WRN" | "ERR" | "FTL"), message] => (level, message),
            _ => ("FTL", line),
        };
        let lowercase = message.to_lowercase();
        let has = |words: &str| lowercase.contains(words);
        if has("starting metrics server") {
            self.metrics_port = probe::port_in(message);
            return LogEvent::News;
        }
        let words = said(NAME, message);
        match level {
            "DBG" | "INF" | "WRN" if has("connection") => LogEvent::News,
            "DBG" | "INF" | "WRN" => LogEvent::Nothing,
            _ if has("--help") => LogEvent::Nothing,
            _ if !self.quick && (has("token is not valid") || has("unauthorized")) => {
                LogEvent::Fault(down(words, GIVE_TOKEN))
            }
            _ if !self.http2 && has("dial") && has("quic ") => LogEvent::Fault(down(
                words,
                "If your network blocks UDP, set `tunnel.http2 = true`.",
            )),
            _ => LogEvent::Complaint(words),
        }
    }

    /// Asks the metrics server, because cloudflared logs a quick tunnel's address before it works,
    /// if it ever does.
    async fn health(&self) -> Health {
        let Some(port) = self.metrics_port else {
            return Health::NotYet(format!("{NAME} has not opened its metrics server"));
        };
        if !probe::health(&self.ports, port, "/ready")
            .await
            .is_some_and(|page| page.ok)
        {
            let advice = match self.http2 {
                true => "",
                false => "; where UDP is blocked, it needs `tunnel.http2 = true`",
            };
            return Health::NotYet(format!("{NAME} has no connection to Cloudflare{advice}"));
        }
        if !self.quick {
            return Health::Ready(None);
        }
        let page = probe::health(&self.ports, port, "/quicktunnel").await;
        match page.and_then(|page| quick_origin(&page.text)) {
            None => Health::NotYet(format!("{NAME} has not named its address")),
            origin => Health::Ready(origin),
        }
    }
}

fn quick_origin(page: &str) -> Option<String> {
    let page: Value = serde_json::from_str(page).ok()?;
    super::origin(&format!("https://{}", page["hostname"].as_str()?))
}
