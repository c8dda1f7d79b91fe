//! `handoff diff` and `handoff undo`, and the list of changes that an outcome ends with.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use handoff_client::Client;
use handoff_protocol::changes::{ChangeQuery, Changes, Undo, one_line, some_of};
use handoff_terminal::{
    self as terminal,
    args::{Format, WrongCall, current_folder},
};

use super::place;

const MAX_ROWS: usize = 50;

#[derive(clap::Args)]
pub struct Diff {
    /// A task, a session or an undo
    #[arg(default_value = "last")]
    id: String,
    /// Only this turn of a job
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    turn: Option<u32>,
    /// List the files, with line counts
    #[arg(long)]
    stat: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Args)]
pub struct TakeBack {
    /// A task, `last`, a session, a patch or an undo [default: the latest patch in this repository]
    id: Option<String>,
    /// Only this turn of a job
    #[arg(long, value_name = "N", requires = "id", value_parser = clap::value_parser!(u32).range(1..))]
    turn: Option<u32>,
    /// Leave this file or folder as it is. Repeatable
    #[arg(long, value_name = "PATH")]
    keep: Vec<PathBuf>,
    /// On a conflict, write those files into this new folder, as they were before
    #[arg(long, value_name = "FOLDER")]
    save: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

pub async fn diff(client: &Client, diff: Diff) -> anyhow::Result<()> {
    let (id, query) = (
        place::completed(client, diff.id).await?,
        ChangeQuery { turn: diff.turn },
    );
    let changes = client.changes(&id, &query).await?;
    if let (None, Ok(task)) = (&changes, id.parse()) {
        let task = client.task(&task).await?;
        ensure!(
            task.write,
            "{id} changed no file. A question can only read: changing files takes `handoff work` or `handoff ask --write`"
        );
    }
    let changes = changes.with_context(|| {
        format!("Handoff has no snapshot for {id}: it has changed no file, or its record is gone")
    })?;
    if diff.format.json {
        return terminal::print_json(&changes);
    }
    if diff.stat {
        return terminal::print(list(&changes, usize::MAX));
    }
    terminal::print_bytes(&client.patch(&id, &query).await?)?;
    let without_copy = changes.files.iter().filter(|file| !file.has_copy);
    let without_copy: Vec<_> = without_copy.collect();
    if changes.files.is_empty() {
        terminal::note(format_args!("{}.", changes.headline()));
    } else if !without_copy.is_empty() {
        terminal::note(format_args!(
            "Not in the patch: {}.",
            some_of(&without_copy)
        ));
    }
    changes.problem.iter().for_each(terminal::note);
    Ok(())
}

pub async fn undo(client: &Client, undo: TakeBack) -> anyhow::Result<()> {
    let folder = place::root(&current_folder()?);
    let mut request = Undo {
        turn: undo.turn,
        folder: Some(whole(&folder)?),
        keep: undo
            .keep
            .iter()
            .map(|path| whole(path))
            .collect::<anyhow::Result<_>>()?,
        save: undo.save.as_deref().map(whole).transpose()?,
        ..Undo::default()
    };
    match undo.id {
        Some(id) if id.starts_with("p_") && undo.turn.is_some() => {
            return Err(
                WrongCall("A patch has no turns; leave out --turn, or name its job").into(),
            );
        }
        Some(id) if id.starts_with("p_") => request.patch = Some(id),
        Some(id) => request.work = Some(place::completed(client, id).await?),
        None => {}
    }
    let undone = client.undo(&request).await?;
    if undo.format.json {
        return terminal::print_json(&undone);
    }
    let turn = undo.turn.map(|turn| format!("turn {turn} of "));
    let files: Vec<_> = undone.files.iter().map(|path| one_line(path)).collect();
    terminal::print(format_args!(
        "Undid {}{}:\n{}",
        turn.unwrap_or_default(),
        undone.patch.or(request.work).unwrap_or_default(),
        files.join("\n")
    ))?;
    if !undone.without_copy.is_empty() {
        terminal::note(format_args!(
            "These have no copy in the snapshots, and stay as they are: {}.",
            some_of(&undone.without_copy)
        ));
    }
    if let Some(id) = undone.undo {
        terminal::note(format_args!("`handoff undo {id}` brings it back."));
        if !undone.during_commands.is_empty() {
            terminal::note(format_args!(
                "These changed while a command ran, so Handoff cannot tell by whose hand: {}. If you saved one yourself just then, bring it back, and undo again with `--keep PATH`.",
                some_of(&undone.during_commands)
            ));
        }
    }
    Ok(())
}

/// The absolute path, as the daemon names it. It need not exist, and a link at its end is not
/// followed.
fn whole(path: &Path) -> anyhow::Result<String> {
    let path = std::path::absolute(path)?;
    let mut known = path.ancestors().skip(usize::from(!path.is_dir()));
    let real = known.find_map(|start| {
        let mut real = start.canonicalize().ok()?;
        real.extend(path.strip_prefix(start).ok()?);
        Some(real)
    });
    Ok(real.unwrap_or(path).display().to_string())
}

fn list(changes: &Changes, most: usize) -> String {
    let rows = changes.files.iter().take(most).map(|file| {
        let ignored = if file.ignored { "ignored by git" } else { "" };
        [
            format!("  {}", file.change),
            one_line(&file.path),
            file.extent(),
            ignored.into(),
        ]
    });
    let rows: Vec<_> = rows.collect();
    let mut lines = match rows.is_empty() {
        true => vec![format!("{}.", changes.headline())],
        false => vec![format!("{}:", changes.headline()), terminal::table(&rows)],
    };
    if changes.files.len() > most {
        lines.push(format!("  and {} more", changes.files.len() - most));
    }
    if !changes.left_out.is_empty() {
        lines.push(format!(
            "Not in the snapshots: {}.",
            some_of(&changes.left_out)
        ));
    }
    lines.extend(changes.warnings.iter().chain(&changes.problem).cloned());
    lines.join("\n")
}

/// The list, and what can be done about it.
pub fn report(id: impl std::fmt::Display, changes: &Changes) -> String {
    let next = match &changes.undone_by {
        Some(undo) => format!("\nIt has been undone; `handoff undo {undo}` brings it back."),
        None if changes.files.is_empty() => String::new(),
        None => format!(
            "\n`handoff diff {id}` prints the change, and `handoff undo {id}` takes it back."
        ),
    };
    list(changes, MAX_ROWS) + &next
}
