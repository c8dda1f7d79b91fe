//! OpenAI's tunnel-client, which polls OpenAI for requests and has no public address.

use std::{
    fs, io,
    path::PathBuf,
    time::{Duration, UNIX_EPOCH},
};

use async_trait::async_trait;
use handoff_protocol::{PrivatePorts, Problem, Timestamp, api::PASS_HEADER};
use handoff_settings::Kept;
use serde_json::Value;
use tokio::process::Command;

use super::{Health, LogEvent, Program, cannot_write, down, said};
use crate::{Target, plan::Plan, probe};

const NAME: &str = "tunnel-client";
const PASS_VARIABLE: &str = "HANDOFF_TUNNEL_PASS";
const LAST_POLL: &str = "commands_poll_last_successful_timestamp_seconds";
/// How long a successful poll counts as recent. A poll ends within half a minute.
const POLL_LASTS: Duration = Duration::from_secs(120);
const GIVE_KEY: &str =
    "Make an OpenAI key with Tunnels Read and Use, and run `handoff key set openai-tunnel`.";
const GIVE_ID: &str = "Create a tunnel on OpenAI's platform site, choose your ChatGPT workspace for it, and set `tunnel.id` to its id.";

pub struct TunnelClient {
    ports: PrivatePorts,
    /// The file in which tunnel-client writes its health server's address.
    url_file: PathBuf,
    failed_at: Option<Timestamp>,
}

pub fn prepare(
    command: &mut Command,
    plan: &Plan,
    target: &Target,
    has_key: bool,
) -> Result<TunnelClient, Problem> {
    let Some(id) = &plan.id else {
        return Err(down("`tunnel.id` is not set", GIVE_ID));
    };
    if !has_key {
        return Err(down("OpenAI's tunnel has no key", GIVE_KEY));
    }
    let url_file = target.home.path(Kept::TunnelClientUrl);
    match fs::remove_file(&url_file) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            return Err(cannot_write(&url_file, &error));
        }
        _ => {}
    }
    let url = format!("http://127.0.0.1:{}/mcp", target.port);
    let header = format!("{PASS_HEADER}: env:{PASS_VARIABLE}");
    command
        .args(["run", "--control-plane.tunnel-id", id])
        .args(["--mcp.server-url", &url, "--mcp.extra-headers", &header])
        .args(["--health.listen-addr", "127.0.0.1:0", "--health.url-file"])
        .arg(&url_file)
        .args(["--log.format", "json"])
        .env(PASS_VARIABLE, &target.pass);
    // These common variable names would hide the log from Handoff, or add a second server.
    for variable in ["LOG_FILE", "LOG_LEVEL", "MCP_COMMAND"] {
        command.env_remove(variable);
    }
    Ok(TunnelClient {
        ports: target.ports.clone(),
        url_file,
        failed_at: None,
    })
}

#[async_trait]
impl Program for TunnelClient {
    fn read_line(&mut self, line: &str) -> LogEvent {
        let Ok(entry @ Value::Object(_)) = serde_json::from_str(line) else {
            return LogEvent::Complaint(said(NAME, line));
        };
        let text = |field: &str| entry[field].as_str().unwrap_or_default();
        let (message, error) = (text("msg"), text("error"));
        let words = said(NAME, format!("{message}: {error}").trim_end_matches(": "));
        if message.starts_with("poll") && message.ends_with("backing off") {
            self.failed_at = Some(Timestamp::now());
            let has_status = |status: u16| {
                let mut words = error.split(|letter: char| letter.is_whitespace() || letter == ',');
                entry["status_code"] == status
                    || words.any(|word| word.trim_end_matches(':') == status.to_string())
            };
            let action = match [401, 403, 404].map(has_status) {
                [true, ..] | [_, true, _] => GIVE_KEY,
                [.., true] => GIVE_ID,
                _ => "Check your network, `tunnel.id` and the key; tunnel-client keeps trying.",
            };
            return LogEvent::Fault(down(words, action));
        }
        if message.starts_with("poller recovered") {
            self.failed_at = None;
            return LogEvent::News;
        }
        match text("level") {
            "ERROR" => LogEvent::Complaint(words),
            _ => LogEvent::Nothing,
        }
    }

    /// Also requires a recent successful poll, because tunnel-client reports ready even with a bad
    /// key.
    async fn health(&self) -> Health {
        let not_yet = |missing: &str| Health::NotYet(format!("{NAME} {missing}"));
        let written = fs::read_to_string(&self.url_file).unwrap_or_default();
        let Some(port) = probe::port_in(&written) else {
            return not_yet("has not opened its health server");
        };
        match probe::health(&self.ports, port, "/readyz").await {
            Some(page) if page.ok => {}
            Some(page) => return Health::NotYet(said(NAME, &page.text)),
            None => return not_yet("does not answer"),
        }
        let metrics = probe::health(&self.ports, port, "/metrics").await;
        let polled = metrics
            .and_then(|page| last_poll(&page.text))
            .filter(|polled| {
                Some(*polled) > self.failed_at && Timestamp::now().since(*polled) < POLL_LASTS
            });
        match polled {
            Some(_) => Health::Ready(None),
            None => not_yet("has had no answer from OpenAI"),
        }
    }
}

fn last_poll(metrics: &str) -> Option<Timestamp> {
    metrics.lines().find_map(|line| {
        let sample = line.strip_prefix(LAST_POLL)?;
        let value = sample.rsplit('}').next()?.split_whitespace().next()?;
        let since_epoch = Duration::try_from_secs_f64(value.parse().ok()?).ok()?;
        UNIX_EPOCH.checked_add(since_epoch).map(Timestamp::from)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_poll_is_read_in_each_form_that_prometheus_allows() {
        for (sample, seconds) in [
            (" 0", Some(0)),
            (" 1.7e+09", Some(1_700_000_000)),
            ("{scope=\"a b\"} 12 1700000000000", Some(12)),
            ("_total 5", None),
            (" NaN", None),
        ] {
            let metrics = format!("# HELP {LAST_POLL} 9\nother 7\n{LAST_POLL}{sample}\n");
            let expected = seconds.map(|seconds: i64| Timestamp(seconds * 1000));
            assert_eq!(last_poll(&metrics), expected, "{sample}");
        }
    }
}
