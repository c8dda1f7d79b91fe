//! `handoff import`: takes over the tasks and settings of chatgpt-mcp, and only reads its files.

mod env_file;
mod files;
mod history;
mod report;
mod settings;
mod snapshot;
mod sources;
mod variables;
mod workers;

use std::{fs, path::Path};

use anyhow::{Context, bail};
use handoff_client::Client;
use handoff_protocol::import::{Effect, Imported, OldTask};
use handoff_settings::{Home, Kept};

pub use self::sources::Found;
use handoff_terminal::{self as terminal, args::Format};

use self::{files::Recovery, report::Report};

/// Keeps each transaction short, as the daemon's other writes wait for it.
const BATCH_TASKS: usize = 100;
const BATCH_BYTES: usize = 4 << 20;

/// What chatgpt-mcp has left in the usual places. Call it before Cursor's old MCP entry is
/// replaced, as that entry says where the old `.env` is.
pub fn find(home: &Home) -> Option<Found> {
    Some(sources::usual(home)).filter(|found| !found.is_empty())
}

/// Imports what was found, and prints the report.
pub async fn offer(home: &Home, found: Found, dry_run: bool) -> anyhow::Result<()> {
    take(home, &found, dry_run, Format { json: false }).await
}

pub async fn run(
    home: &Home,
    path: Option<&Path>,
    dry_run: bool,
    format: Format,
) -> anyhow::Result<()> {
    anyhow::ensure!(
        !Client::is_remote(home),
        "The daemon is on another machine; copy the old files there, and run this there"
    );
    let found = match path {
        Some(path) => sources::at(home, path)?,
        None => find(home).with_context(|| {
            format!(
                "Found nothing of chatgpt-mcp in {}. Pass its folder, database, .env or workers file.",
                home.root().display()
            )
        })?,
    };
    if path.is_none() && found.env_file.is_none() {
        terminal::note(
            "Found no .env of chatgpt-mcp. To take its settings too, pass the folder that has it.",
        );
    }
    take(home, &found, dry_run, format).await
}

async fn take(home: &Home, found: &Found, dry_run: bool, format: Format) -> anyhow::Result<()> {
    // Everything is read before anything is written, so a bad file leaves no half of an import.
    let plan = settings::plan(home, found)?;
    let history = match &found.database {
        Some(path) => {
            let cannot_import = || format!("Cannot import {}", path.display());
            let database = snapshot::read(path).await.with_context(cannot_import)?;
            Some(history::translate(database, plan.workspace.as_deref()))
        }
        None => None,
    };
    let mut report = Report::new(found, dry_run);
    let mut recovery = Recovery::new(plan.denied());
    // Apply the settings first, so that a daemon started for the import uses the old ports.
    plan.carry_out(home, &mut report)?;

    if let Some(history) = history {
        report.warnings.extend(history.warnings);
        report.unreadable = history.unreadable;
        let client = Client::local(home.clone())?;
        let (mut batch, mut bytes) = (Vec::new(), 0);
        let mut tasks = history.tasks.into_iter().peekable();
        while let Some(mut task) = tasks.next() {
            recovery.fill(&mut task);
            bytes += serde_json::to_vec(&task)?.len();
            batch.push(task);
            if batch.len() >= BATCH_TASKS || bytes >= BATCH_BYTES || tasks.peek().is_none() {
                let imported = match dry_run {
                    true => batch.iter().map(as_if_new).collect(),
                    false => client.import(&batch).await.context(
                        "The import stopped part of the way; it is safe to run it again",
                    )?,
                };
                (batch.drain(..).zip(imported))
                    .for_each(|(task, outcome)| report.add(&task, &outcome));
                bytes = 0;
            }
        }
    }
    if !dry_run {
        // If this marker cannot be written, setup merely offers the import again.
        let _ = (home.create()).and_then(|()| fs::write(home.path(Kept::Imported), ""));
    }
    match format.json {
        true => terminal::print_json(&report)?,
        false => terminal::print(&report)?,
    }
    if !report.unreadable.is_empty() {
        bail!(
            "Some tasks could not be read. Correct their rows in a copy of the database, and import that."
        );
    }
    Ok(())
}

/// A dry run starts no daemon, so it cannot tell what is there already.
fn as_if_new(task: &OldTask) -> Imported {
    let missing = task.files.iter().filter(|file| file.content.is_err());
    Imported {
        effect: Effect::Added,
        missing_files: missing.map(|file| file.id.clone()).collect(),
    }
}
