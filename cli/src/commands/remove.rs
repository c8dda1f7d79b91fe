//! `handoff rm`.

use std::{
    collections::BTreeSet,
    io::{self, IsTerminal},
    time::Duration,
};

use anyhow::Context;
use handoff_client::Client;
use handoff_protocol::{
    ErrorCode, TaskId, TaskView, Timestamp,
    api::{Removed, TaskSearch},
};
use handoff_setup::Dialogue;
use handoff_terminal::{
    self as terminal,
    args::{Format, WrongCall},
};
use serde_json::{Value, json};

use super::{list, place};
use crate::args::TaskRef;

const PAGE: u32 = 1_000;
const NOTHING_REMOVED: &str = "Nothing was removed";
const MAX_LISTED: usize = 20;
/// A shorter part is found in some id by chance, as `30d` is if `--older-than` was forgotten.
const SHORTEST_SURE_PART: usize = 6;

#[derive(clap::Args)]
pub struct Remove {
    /// Each a task's id, a unique part of one, or `last`
    #[arg(value_name = "ID", required_unless_present_any = ["older_than", "all"])]
    ids: Vec<TaskRef>,
    /// Instead, this repository's tasks that ended longer ago than this, such as 30d; asks first
    #[arg(long, value_name = "TIME", conflicts_with = "ids", value_parser = age)]
    older_than: Option<Duration>,
    /// With --older-than, the tasks of every repository
    #[arg(long, conflicts_with = "ids", requires = "older_than")]
    all: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    format: Format,
}

/// Unlike a time-out, a bare number is refused: whoever types 30 here means days.
fn age(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(text)
        .map_err(|_| "pass a time with its unit, such as 12h, 30d or 6months")
}

pub async fn run(client: &Client, remove: Remove) -> anyhow::Result<()> {
    let ids = match remove.older_than {
        Some(age) => confirmed(client, age, &remove).await?,
        None if remove.ids.len() > 1 => named(client, &remove).await.context(NOTHING_REMOVED)?,
        None => named(client, &remove).await?,
    };
    let mut removed = Vec::new();
    match &ids[..] {
        [id] => removed.push(client.remove(id).await?),
        ids => {
            for page in ids.chunks(PAGE as usize) {
                let outcome = client.remove_all(page).await;
                removed.extend(match outcome {
                    Err(error) if removed.is_empty() && error.code == ErrorCode::Conflict => {
                        return Err(error).context(NOTHING_REMOVED);
                    }
                    outcome => outcome?,
                });
            }
        }
    }
    let them = if ids.len() == 1 { "it" } else { "some of them" };
    for backup in BTreeSet::from_iter(removed.iter().flat_map(|task| &task.backups)) {
        terminal::note(format_args!(
            "The backup {backup} still holds {them}. Delete that file if nothing may be left."
        ));
    }
    let outcomes = ids.iter().zip(&removed);
    if remove.format.json {
        let objects: Vec<_> = outcomes.map(as_json).collect();
        return match (&remove.ids[..], &objects[..]) {
            ([_], [object]) => terminal::print_json(object),
            _ => terminal::print_json(&objects),
        };
    }
    match ids.len() {
        count @ 2.. if remove.older_than.is_some() => {
            terminal::print(format_args!("Removed {count} tasks."))
        }
        _ => outcomes.map(as_sentence).try_for_each(terminal::print),
    }
}

/// Every name is checked first, so that a mistake in one removes nothing.
async fn named(client: &Client, remove: &Remove) -> anyhow::Result<Vec<TaskId>> {
    let (mut tasks, mut is_sure) = (Vec::<TaskView>::new(), true);
    for name in &remove.ids {
        let id = place::task_id(client, name.clone()).await?;
        if let TaskRef::Part(part) = name {
            let after_prefix = part.rsplit('_').next().unwrap_or_default();
            is_sure &= after_prefix.len() >= SHORTEST_SURE_PART || part == id.as_str();
        }
        if tasks.iter().all(|task| task.task_id != id) {
            tasks.push(client.task(&id).await?);
        }
    }
    if !is_sure {
        terminal::note(format_args!(
            "So short a part of an id can match by chance. This would remove:
{}",
            list::table(&tasks, true)
        ));
    }
    if_agreed(tasks, is_sure || remove.yes)
}

/// Lists the old tasks, and returns them if the user agrees.
async fn confirmed(client: &Client, age: Duration, remove: &Remove) -> anyhow::Result<Vec<TaskId>> {
    let repository = (!remove.all).then(place::repository).transpose()?;
    let scope = repository.as_deref().unwrap_or("all repositories");
    let cutoff = Timestamp::now().before(age);
    let when = format!("ended before {cutoff}");
    let tasks = older_than(client, cutoff, repository.clone()).await?;
    if tasks.is_empty() {
        terminal::note(format_args!("In {scope}, no task {when}."));
        return Ok(Vec::new());
    }
    let listed = &tasks[..tasks.len().min(MAX_LISTED)];
    terminal::note(format_args!(
        "In {scope}, these {when}:\n{}",
        list::table(listed, remove.all)
    ));
    if tasks.len() > listed.len() {
        terminal::note(format_args!(
            "and {} older ones",
            tasks.len() - listed.len()
        ));
    }
    if_agreed(tasks, remove.yes)
}

/// The ids of `tasks`, or none if the user says no.
fn if_agreed(tasks: Vec<TaskView>, is_agreed: bool) -> anyhow::Result<Vec<TaskId>> {
    if !is_agreed {
        if !io::stdin().is_terminal() {
            return Err(WrongCall(
                "There is no terminal to ask on, so nothing was removed; pass --yes",
            )
            .into());
        }
        let question = match tasks.len() {
            1 => "Delete this task for good?".into(),
            count => format!("Delete these {count} tasks for good?"),
        };
        if !Dialogue::open(false, false)?.confirm(&question, false)? {
            terminal::note("Nothing was removed.");
            return Ok(Vec::new());
        }
    }
    Ok(tasks.into_iter().map(|task| task.task_id).collect())
}

async fn older_than(
    client: &Client,
    cutoff: Timestamp,
    repository: Option<String>,
) -> anyhow::Result<Vec<TaskView>> {
    let mut search = TaskSearch {
        repository,
        removable_before: Some(cutoff),
        limit: Some(PAGE),
        ..TaskSearch::default()
    };
    let mut tasks = Vec::new();
    loop {
        let page = client.search(&search).await?;
        let Some(last) = page.last() else { break };
        search.before = Some(last.task_id.clone());
        tasks.extend(page);
    }
    // Deleting cannot be undone, so check that the daemon, which may be remote, applied the filters.
    tasks.retain(|task: &TaskView| {
        task.finished_at.is_some_and(|ended| ended < cutoff)
            && (search.repository.as_ref()).is_none_or(|own| *own == task.workspace.repository)
    });
    Ok(tasks)
}

fn as_json((id, Removed { parts, backups }): (&TaskId, &Removed)) -> Value {
    let mut removed = json!({ "taskId": id, "removed": true });
    for (name, list) in [("parts", json!(parts)), ("backups", json!(backups))] {
        if list != json!([]) {
            removed[name] = list;
        }
    }
    removed
}

fn as_sentence((id, removed): (&TaskId, &Removed)) -> String {
    match removed.parts.len() {
        0 => format!("Removed {id}."),
        1 => format!("Removed {id}, and the task that was part of it."),
        count => format!("Removed {id}, and the {count} tasks that were part of it."),
    }
}
