//! What an import took, and what it left.

use std::fmt;

use handoff_protocol::{
    TaskId,
    import::{Effect, Ending, Imported, OldTask},
};
use handoff_terminal as terminal;
use serde::Serialize;

use super::Found;

const LONGEST_LIST: usize = 20;

#[derive(Serialize)]
pub struct Setting {
    name: String,
    pub taken: bool,
    /// What it became, or why not.
    detail: String,
}

impl Setting {
    pub fn new(name: &str, taken: bool, detail: &str) -> Self {
        Self {
            name: name.into(),
            taken,
            detail: detail.into(),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Unanswered {
    task_id: TaskId,
    sent: bool,
    title: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct MissingFile {
    task_id: TaskId,
    path: String,
    why: String,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub dry_run: bool,
    #[serde(flatten)]
    found: Found,
    pub settings: Vec<Setting>,
    added: usize,
    updated: usize,
    unchanged: usize,
    /// Those whose answer has arrived since the last import.
    answered: Vec<TaskId>,
    conflicts: Vec<TaskId>,
    /// Among the added and the updated.
    unanswered: Vec<Unanswered>,
    missing_files: Vec<MissingFile>,
    pub unreadable: Vec<String>,
    pub warnings: Vec<String>,
}

impl Report {
    pub fn new(found: &Found, dry_run: bool) -> Self {
        Self {
            dry_run,
            found: found.clone(),
            ..Self::default()
        }
    }

    pub fn add(&mut self, task: &OldTask, imported: &Imported) {
        match imported.effect {
            Effect::Added => self.added += 1,
            Effect::Updated => self.updated += 1,
            Effect::Unchanged => self.unchanged += 1,
            Effect::Answered => self.answered.push(task.id.clone()),
            Effect::Conflict => self.conflicts.push(task.id.clone()),
        }
        if matches!(imported.effect, Effect::Added | Effect::Updated)
            && matches!(task.ending, Ending::Unanswered { .. })
        {
            let line = task.asked.prompt.trim().lines().next().unwrap_or_default();
            self.unanswered.push(Unanswered {
                task_id: task.id.clone(),
                sent: task.dispatched_at.is_some(),
                title: line.chars().take(60).collect(),
            });
        }
        let missing = task
            .files
            .iter()
            .filter(|file| imported.missing_files.contains(&file.id));
        self.missing_files.extend(missing.map(|file| MissingFile {
            task_id: task.id.clone(),
            path: file.relative_path.clone(),
            why: file.content.clone().err().unwrap_or_default(),
        }));
    }

    fn counts(&self) -> String {
        if self.dry_run {
            return format!("Tasks: {}, less any that are here already.", self.added);
        }
        let others = [
            (self.answered.len(), "newly answered"),
            (self.updated, "updated"),
            (self.unchanged + self.conflicts.len(), "here already"),
        ];
        let others = others.iter().filter(|(count, _)| *count > 0);
        let others: String = others
            .map(|(count, what)| format!(", {count} {what}"))
            .collect();
        format!(
            "Tasks: {} added{others}. `handoff list --all` shows them.",
            self.added
        )
    }
}

/// Nothing, if there are no rows.
fn section(heading: &str, rows: impl Iterator<Item = Vec<String>>, most: usize) -> Option<String> {
    let mut rows: Vec<Vec<String>> = rows
        .map(|row| [vec![String::new()], row].concat())
        .collect();
    let hidden = rows.len().saturating_sub(most);
    // The newest come last, and matter most.
    rows.drain(..hidden);
    let more = match hidden {
        0 => String::new(),
        hidden => format!("\n  and {hidden} older; --json lists all"),
    };
    (!rows.is_empty()).then(|| format!("{heading}\n{}{more}", terminal::table(&rows)))
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let settings = |heading, taken| {
            let lines = self
                .settings
                .iter()
                .filter(|setting| setting.taken == taken);
            let rows = lines.map(|setting| vec![setting.name.clone(), setting.detail.clone()]);
            section(heading, rows, usize::MAX)
        };
        let ids = |heading, ids: &[TaskId]| {
            section(
                heading,
                ids.iter().map(|id| vec![id.to_string()]),
                LONGEST_LIST,
            )
        };
        let lines = |heading, lines: &[String]| {
            section(
                heading,
                lines.iter().map(|line| vec![line.clone()]),
                LONGEST_LIST,
            )
        };
        let unanswered = self.unanswered.iter().map(|task| {
            let sent = if task.sent { "was sent" } else { "not sent" };
            vec![task.task_id.to_string(), sent.into(), task.title.clone()]
        });
        let missing = (self.missing_files.iter()).map(|file| {
            vec![
                file.task_id.to_string(),
                file.path.clone(),
                file.why.clone(),
            ]
        });
        let parts = [
            Some(format!("Read {}.", self.found)),
            settings("Settings taken:", true),
            settings("Settings ignored:", false),
            self.found.database.is_some().then(|| self.counts()),
            ids("Answered since the last import:", &self.answered),
            ids(
                "Cancelled or answered otherwise here, so the old answer is not taken:",
                &self.conflicts,
            ),
            section(
                "Without an answer, and sent only if you run `handoff retry ID`. Stop chatgpt-mcp first, or both may send:",
                unanswered,
                LONGEST_LIST,
            ),
            section(
                "Attached files that could not be recovered:",
                missing,
                LONGEST_LIST,
            ),
            lines("Not imported:", &self.unreadable),
            lines("Warnings:", &self.warnings),
            self.dry_run
                .then(|| "This was a dry run: nothing was changed.".into()),
        ];
        formatter.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n"))
    }
}
