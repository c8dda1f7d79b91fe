//! `handoff doctor`: gathers the facts about every hop, then judges them.

mod check;
mod facts;
mod judge;
mod outline;
mod storage;

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
    time::Duration,
};

use handoff_client::Client;
use handoff_protocol::{Problem, Reason, api::VERSION, settings::BackendKind};
use handoff_settings::Home;
use serde_json::json;

pub use self::check::Check;
use handoff_terminal::{self as terminal, args::Format};

use self::check::Verdict;

const CONSENT_PATIENCE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Report only the page's outline and which selectors match, without any of its text
    #[arg(long)]
    page: bool,
    /// Write only the macOS app's accessibility tree, without any of its text
    #[arg(long, conflicts_with = "page")]
    ax: bool,
    #[command(flatten)]
    format: Format,
}

pub async fn run(client: &Client, home: &Home, options: Options) -> anyhow::Result<ExitCode> {
    let healthy = match options {
        Options { page: true, .. } => {
            outline::run(client, BackendKind::Browser, options.format).await?
        }
        Options { ax: true, .. } => {
            outline::run(client, BackendKind::Macos, options.format).await?
        }
        Options { format, .. } => walk(client, home, format).await?,
    };
    Ok(ExitCode::from(u8::from(!healthy)))
}

/// Runs the checks from inside the daemon, for the dashboard.
pub async fn from_within(client: &Client, home: &Home) -> Vec<Check> {
    judge::all(&facts::gather(client, home, true).await)
}

async fn walk(client: &Client, home: &Home, format: Format) -> anyhow::Result<bool> {
    let line = (!format.json).then(terminal::StatusLine::start);
    let mut facts = facts::gather(client, home, client.home().is_some()).await;
    if let Some(line) = line.as_ref().filter(|_| io::stdin().is_terminal())
        && awaited_consent(client, &facts, line).await
    {
        facts = facts::gather(client, home, client.home().is_some()).await;
    }
    // Only the command reads the databases through. That is too slow for the dashboard, which
    // checks unasked.
    for database in facts
        .local
        .iter_mut()
        .flat_map(|local| &mut local.databases)
    {
        database.read_through().await;
    }
    drop(line);
    let checks = judge::all(&facts);
    let failed = checks.iter().filter(|check| check.verdict == Verdict::Fail);
    let failed = failed.count();
    if format.json {
        let report =
            json!({ "ok": failed == 0, "version": VERSION, "checks": checks, "facts": facts });
        terminal::print_json(&report)?;
    } else {
        let ending = match failed {
            0 if facts.backend() == Some(BackendKind::Manual) => "Nothing is broken.".into(),
            0 => "Nothing is broken. `handoff canary --runs 1` proves a real round trip.".into(),
            1 => "1 check failed.".into(),
            count => format!("{count} checks failed."),
        };
        terminal::print(format_args!("{}\n\n{ending}", table(&checks)))?;
    }
    Ok(failed == 0)
}

/// If Chrome is showing its consent dialog, gives the user time to answer. Returns whether it
/// waited.
async fn awaited_consent(
    client: &Client,
    facts: &facts::Facts,
    line: &terminal::StatusLine,
) -> bool {
    let is_asking = |problem: &Problem| problem.reason == Reason::BrowserConsentNeeded;
    let mut backends = facts.backends.values().flatten();
    let Some(problem) = backends.find_map(|backend| backend.problem.clone().filter(is_asking))
    else {
        return false;
    };
    line.note(format_args!("{} {}", problem.detail, problem.action));
    let answered = async {
        while (client.diagnosis_of(BackendKind::Browser).await)
            .is_ok_and(|diagnosis| diagnosis.problem.as_ref().is_some_and(is_asking))
        {
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    };
    let _ = tokio::time::timeout(CONSENT_PATIENCE, answered).await;
    true
}

fn table(checks: &[Check]) -> String {
    let mut rows = Vec::new();
    for check in checks {
        rows.push([
            check.verdict.to_string(),
            check.name.clone(),
            check.detail.clone(),
        ]);
        let fix = check.fix.iter();
        rows.extend(fix.map(|fix| [String::new(), String::new(), format!("Fix: {fix}")]));
    }
    terminal::table(&rows)
}
