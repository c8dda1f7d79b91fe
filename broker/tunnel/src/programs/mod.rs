//! What differs between the tunnel programs: how each is started, and how it shows that it works.

mod cloudflared;
mod ngrok;
mod openai;

use std::{fmt::Display, io, path::Path};

use async_trait::async_trait;
use handoff_protocol::{
    Problem, Reason,
    keys::{KeyName, secret_variables},
    settings::TunnelKind,
};
use tokio::process::Command;

use crate::{Target, output, plan::Plan};

/// What one line of output means.
pub enum LogEvent {
    Nothing,
    /// The program's health may have changed.
    News,
    /// An error with no known remedy, from which the program may recover.
    Complaint(String),
    Fault(Problem),
}

pub enum Health {
    /// The tunnel works. Holds its public address if the program chooses that.
    Ready(Option<String>),
    /// The tunnel does not work yet. Says what is missing.
    NotYet(String),
}

/// One run of a program.
#[async_trait]
pub trait Program: Send + Sync {
    fn read_line(&mut self, line: &str) -> LogEvent;

    /// Asks the program itself whether it works, with no request from outside.
    async fn health(&self) -> Health;
}

pub fn down(note: impl Display, action: &str) -> Problem {
    Problem::with_note(Reason::TunnelDown, note).with_action(action)
}

fn said(program: &str, words: &str) -> String {
    format!("{program} says: {}", output::quote(words))
}

fn cannot_write(path: &Path, error: &io::Error) -> Problem {
    let note = format!("cannot write {}: {error}", path.display());
    down(note, "Check that folder, and that its disk has room.")
}

/// Builds the program's command. Its environment has its own key and none of the others.
pub fn prepare(
    plan: &Plan,
    target: &Target,
    path: &Path,
) -> Result<(Command, Box<dyn Program>), Problem> {
    let mut command = Command::new(path);
    for variable in secret_variables() {
        command.env_remove(variable);
    }
    let key = plan.key.clone()?;
    let has_key = key.is_some();
    command.envs(plan.key_name().map(KeyName::variable).zip(key));
    let program: Box<dyn Program> = match plan.kind {
        TunnelKind::Openai => Box::new(openai::prepare(&mut command, plan, target, has_key)?),
        TunnelKind::Ngrok => Box::new(ngrok::prepare(&mut command, plan, target)),
        _ => Box::new(cloudflared::prepare(&mut command, plan, target, has_key)?),
    };
    Ok((command, program))
}

pub fn cannot_start(kind: TunnelKind, path: &Path, error: &io::Error) -> Problem {
    let install = match kind {
        TunnelKind::Openai => {
            "tunnel-client with `brew install openai/tools/tunnel-client` or from github.com/openai/tunnel-client"
        }
        TunnelKind::Ngrok => "ngrok from ngrok.com/download",
        _ => "cloudflared from github.com/cloudflare/cloudflared",
    };
    let note = match error.kind() {
        io::ErrorKind::NotFound => format!("{} was not found", path.display()),
        _ => format!("{} cannot be run: {error}", path.display()),
    };
    down(
        note,
        &format!("Install {install}, or set `tunnel.program` to its whole path."),
    )
}

/// Normalises a URL to the form of `connector.public_url`, so that the two can be compared.
fn origin(url: &str) -> Option<String> {
    let origin = reqwest::Url::parse(url).ok()?.origin();
    origin.is_tuple().then(|| origin.ascii_serialization())
}
