//! Turns the rows of the old database into tasks that have ended.

use std::{collections::HashMap, path::Path};

use anyhow::Context;
use handoff_client::workspace;
use handoff_protocol::{
    Answer, NewTask, Problem, Reason, Status, Timestamp, Workspace,
    import::{Ending, OldFile, OldTask},
    paging::fitting,
};
use handoff_queue::legacy::{OldDatabase, OldRow};
use serde::de::DeserializeOwned;

const KNOWN_VERSION: i64 = 7;
/// The old tool recorded a workspace only for a task with files.
const UNKNOWN_WORKSPACE: &str = "(chatgpt-mcp)";
const LONGEST_ERROR: usize = 300;

#[derive(Default)]
pub struct History {
    /// Their files have no text yet.
    pub tasks: Vec<OldTask>,
    pub unreadable: Vec<String>,
    pub warnings: Vec<String>,
}

fn text<'a>(row: &'a OldRow, column: &str) -> Option<&'a str> {
    row.get(column)
        .map(String::as_str)
        .filter(|text| !text.is_empty())
}

fn required<'a>(row: &'a OldRow, column: &str) -> anyhow::Result<&'a str> {
    text(row, column).with_context(|| format!("it has no {column}"))
}

fn time(row: &OldRow, column: &str) -> Option<Timestamp> {
    humantime::parse_rfc3339_weak(text(row, column)?)
        .ok()
        .map(Timestamp::from)
}

fn conversation(row: &OldRow) -> Option<&str> {
    text(row, "cursor_conversation_id").filter(|name| *name != "unscoped")
}

fn by_task(rows: &[OldRow]) -> HashMap<&str, Vec<&OldRow>> {
    let mut grouped = HashMap::<_, Vec<_>>::new();
    for row in rows {
        grouped
            .entry(text(row, "task_id").unwrap_or_default())
            .or_default()
            .push(row);
    }
    grouped
}

/// `usual_root` is the workspace that the old settings name.
pub fn translate(database: OldDatabase, usual_root: Option<&Path>) -> History {
    let mut history = History::default();
    if database.version > KNOWN_VERSION {
        history.warnings.push(format!(
            "The database is of version {}, later than chatgpt-mcp 0.5. What that version added is not taken.",
            database.version
        ));
    }
    let (files, dispatches) = (by_task(&database.files), by_task(&database.dispatches));
    let id = |row| text(row, "id").unwrap_or("a task with no id");
    let files_of = |row| files.get(id(row)).map_or(&[][..], Vec::as_slice);
    let recorded_root = |row| {
        text(row, "workspace_root").or_else(|| {
            let file = files_of(row).first()?;
            text(file, "source_path")?.strip_suffix(text(file, "relative_path")?)
        })
    };
    // A coding agent's conversation stays in one workspace.
    let roots: HashMap<_, _> = (database.tasks.iter())
        .filter_map(|row| Some((conversation(row)?, recorded_root(row)?)))
        .collect();
    let mut workspaces = HashMap::new();
    for row in &database.tasks {
        let root = recorded_root(row).or_else(|| roots.get(conversation(row)?).copied());
        let root = root.map(Path::new).or(usual_root);
        let source = Source {
            row,
            files: files_of(row),
            chat: (dispatches.get(id(row))).and_then(|rows| text(rows.last()?, "chat_url")),
        };
        let workspace = workspaces.entry(root).or_insert_with(|| describe(root));
        match source.task(workspace.clone(), &mut history.warnings) {
            Ok(task) => history.tasks.push(task),
            Err(error) => history
                .unreadable
                .push(format!("{}: {error:#}", fitting(id(row), 64))),
        }
    }
    history
}

/// The branch and commit of that time are not known.
fn describe(root: Option<&Path>) -> Workspace {
    let root = root.filter(|root| root.is_absolute());
    let described = root.and_then(|root| workspace::describe(root).ok());
    let name = root.map_or(UNKNOWN_WORKSPACE.into(), |root| {
        root.components().as_path().display().to_string()
    });
    described.map_or_else(
        || Workspace {
            root: name.clone(),
            repository: name,
            ..Workspace::default()
        },
        |described| Workspace {
            branch: None,
            commit: None,
            ..described
        },
    )
}

struct Source<'a> {
    row: &'a OldRow,
    files: &'a [&'a OldRow],
    chat: Option<&'a str>,
}

impl Source<'_> {
    fn task(&self, workspace: Workspace, warnings: &mut Vec<String>) -> anyhow::Result<OldTask> {
        let row = self.row;
        let created_at = time(row, "created_at").context("its created_at is not a time")?;
        let dispatched_at = time(row, "dispatched_at").or(time(row, "dispatch_started_at"));
        let processing_at = time(row, "processing_at");
        let finished_at = time(row, "completed_at")
            .or(processing_at)
            .or(dispatched_at);
        let finished_at = finished_at.unwrap_or(created_at);
        let status = required(row, "status")?;
        let ending = match text(row, "result") {
            Some(result) => Ending::Answered {
                answer: Answer {
                    result: result.into(),
                    metadata: self.json("result_metadata_json", warnings),
                    ..Answer::default()
                },
                chat: self.chat.map(Into::into),
            },
            None if status == "CANCELLED" => Ending::Cancelled,
            None => self.unanswered(status, dispatched_at.is_some()),
        };
        Ok(OldTask {
            id: required(row, "id")?.parse()?,
            asked: NewTask {
                kind: text(row, "type")
                    .and_then(|kind| kind.parse().ok())
                    .unwrap_or_default(),
                prompt: required(row, "prompt")?.into(),
                context: self.json("context_json", warnings).unwrap_or_default(),
                conversation: conversation(row).map(Into::into),
                workspace,
                ..NewTask::default()
            },
            files: self
                .files
                .iter()
                .map(|row| file(row))
                .collect::<Result<_, _>>()?,
            ending,
            // If the answer came late, the asker was told only of the timeout.
            fetched: status != "READY_BUT_CURSOR_IDLE"
                && time(row, "cursor_followup_at") >= Some(finished_at),
            created_at,
            dispatched_at,
            processing_at,
            finished_at,
        })
    }

    /// Ignores a damaged JSON column, so that the question and the answer are still imported.
    fn json<T: DeserializeOwned>(&self, column: &str, warnings: &mut Vec<String>) -> Option<T> {
        serde_json::from_str(text(self.row, column)?).unwrap_or_else(|_| {
            let id = text(self.row, "id").unwrap_or_default();
            warnings.push(format!("{id} goes without its {column}, which is damaged."));
            None
        })
    }

    fn unanswered(&self, old_status: &str, dispatched: bool) -> Ending {
        let sent =
            dispatched || matches!(old_status, "DISPATCHED" | "PROCESSING" | "WAITING_APPROVAL");
        let mut note = format!("it was {old_status} there, and ");
        note += &match (sent, self.chat) {
            (false, _) => "had not been sent".into(),
            (true, None) => "had been sent".into(),
            (true, Some(chat)) => format!("had been sent to {chat}"),
        };
        if let Some(error) = text(self.row, "error") {
            note += &format!("; its error: {}", fitting(error, LONGEST_ERROR));
        }
        let mut problem = Problem::with_note(Reason::Imported, note);
        if sent {
            problem = problem.with_action(
                "Look for the answer in ChatGPT, and pass it to `handoff answer ID`; or ask again with `handoff retry ID`.",
            );
        }
        let status = match old_status {
            "FAILED" | "COMPLETED" | "READY_BUT_CURSOR_IDLE" => Status::Failed,
            _ => Status::TimedOut,
        };
        Ending::Unanswered { status, problem }
    }
}

fn file(row: &OldRow) -> anyhow::Result<OldFile> {
    Ok(OldFile {
        id: required(row, "file_id")?.parse()?,
        relative_path: required(row, "relative_path")?.into(),
        size: required(row, "size_bytes")?
            .parse()
            .context("a file's size_bytes is not a number")?,
        sha256: required(row, "sha256")?.into(),
        content: Err(String::new()),
    })
}
