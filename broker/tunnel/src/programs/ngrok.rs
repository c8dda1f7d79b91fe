//! The ngrok agent. Its state is read from its log, because its web interface's port may belong to
//! another agent.

use async_trait::async_trait;
use handoff_protocol::PrivatePorts;
use serde_json::Value;
use tokio::process::Command;

use super::{Health, LogEvent, Program, down, origin, said};
use crate::{Target, plan::Plan, probe};

const NAME: &str = "ngrok";
const GIVE_TOKEN: &str =
    "Copy your authtoken from ngrok's dashboard, and run `handoff key set ngrok`.";

#[derive(Default)]
pub struct Ngrok {
    ports: PrivatePorts,
    origin: Option<String>,
    connected: bool,
}

/// Adds ngrok's arguments. A key is optional, because ngrok may have one in its own settings.
pub fn prepare(command: &mut Command, plan: &Plan, target: &Target) -> Ngrok {
    command.args(["http", &format!("127.0.0.1:{}", target.port)]);
    command.args([
        "--log",
        "stdout",
        "--log-format",
        "json",
        "--log-level",
        "info",
    ]);
    // The inspector would store every question and answer.
    command.arg("--inspect=false");
    if let Some(url) = &plan.public_url {
        command.args(["--url", url]);
    }
    Ngrok {
        ports: target.ports.clone(),
        ..Ngrok::default()
    }
}

fn remedy(error: &str) -> Option<&'static str> {
    let (_, code) = error.split_once("ERR_NGROK_")?;
    match code.split(|letter: char| !letter.is_ascii_digit()).next()? {
        "4018" | "105" | "107" => Some(GIVE_TOKEN),
        "108" => Some("Stop your other ngrok agents; your plan allows no more at once."),
        "334" => Some("Stop the other ngrok agent that serves this address."),
        _ => Some("Look up that error at ngrok.com/docs/errors."),
    }
}

#[async_trait]
impl Program for Ngrok {
    fn read_line(&mut self, line: &str) -> LogEvent {
        let Ok(entry @ Value::Object(_)) = serde_json::from_str(line) else {
            // ngrok repeats its last error as plain text, a few words to a line.
            return match line.trim_start_matches("ERROR:").trim() {
                "" => LogEvent::Nothing,
                words => LogEvent::Complaint(said(NAME, words)),
            };
        };
        let text = |field: &str| entry[field].as_str().unwrap_or_default();
        let (message, error) = (text("msg"), text("err"));
        match message {
            "started tunnel" => (self.origin, self.connected) = (origin(text("url")), true),
            // Keep commands away from the web interface, which can open more tunnels.
            "starting web service" => {
                probe::port_in(text("addr"))
                    .into_iter()
                    .for_each(|port| self.ports.add(port));
                return LogEvent::Nothing;
            }
            "client session established" => self.connected = true,
            _ if matches!(text("lvl"), "eror" | "crit") && !matches!(error, "" | "<nil>") => {
                let lost = message.contains("session");
                self.connected &= !lost;
                // Move the error code to the front, or the quote would be cut off before it.
                let code = error
                    .split_whitespace()
                    .find(|word| word.starts_with("ERR_NGROK_"));
                let first_line = error.lines().next().unwrap_or_default();
                let words = match code.filter(|code| !first_line.contains(code)) {
                    Some(code) => said(NAME, &format!("{code}: {first_line}")),
                    None => said(NAME, first_line),
                };
                return match remedy(error) {
                    Some(action) => LogEvent::Fault(down(words, action)),
                    None if lost => {
                        LogEvent::Fault(down(words, "Check your network; ngrok keeps trying."))
                    }
                    None => LogEvent::Complaint(words),
                };
            }
            _ => return LogEvent::Nothing,
        }
        LogEvent::News
    }

    async fn health(&self) -> Health {
        match self.connected && self.origin.is_some() {
            true => Health::Ready(self.origin.clone()),
            false => Health::NotYet(format!("{NAME} has no connection to its service")),
        }
    }
}
