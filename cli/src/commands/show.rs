//! `handoff show`.

use std::path::Path;

use anyhow::ensure;
use handoff_client::{Client, request::Drift, workspace};
use handoff_protocol::{
    AnsweredBy, ErrorCode, ModelChoice, Question, Status, TaskId, TaskView, Timestamp, Usage, Via,
    Workspace,
    api::{Progress, ThreadEntry},
    findings, returned_files,
};
use handoff_terminal as terminal;
use serde_json::json;

use super::{place, wait};
use crate::args::OneTask;

/// What a line of the thread takes with a whole id.
const THREAD_COLUMNS: usize = 115;

/// Showing a task does not mark it as fetched, so the agent that asked is still resumed.
pub async fn run(client: &Client, OneTask { id, format }: OneTask) -> anyhow::Result<()> {
    let id = place::task_id(client, id).await?;
    // What is left of a damaged task is still shown.
    let question = match client.question(&id).await {
        Err(error) if error.code == ErrorCode::Conflict => {
            terminal::note(format_args!("warning: {error}"));
            Question::default()
        }
        question => question?,
    };
    let Progress {
        task,
        answer,
        mut changes,
        thread,
    } = client.progress(&id).await?;
    if task.write && task.status.is_open() {
        changes = client.changes(id.as_str(), &Default::default()).await?;
    }
    if format.json {
        let mut extra = json!({
            "prompt": question.prompt,
            "context": question.context,
            "files": question.files,
            "changedFiles": workspace::changed_files(&task.workspace, &question.files),
            "thread": thread,
        });
        if let Some(changes) = changes {
            extra["changes"] = json!(changes);
        }
        return wait::print_json(&task, answer.as_ref(), extra);
    }
    let drift = Drift::since(&task.workspace, &question);
    let mut facts = facts(&task, &thread);
    let mut add = |label: &str, values: Vec<String>| {
        let labels = std::iter::once(label).chain(std::iter::repeat(""));
        facts.extend(
            labels
                .zip(values)
                .map(|(label, value)| [label.into(), value]),
        );
    };
    add(
        "Files",
        question
            .files
            .into_iter()
            .map(|file| file.relative_path)
            .collect(),
    );
    if let Some(coverage) = &task.coverage {
        add("The model", vec![coverage.summary.clone()]);
        for (label, paths) in coverage.lists().filter(|_| !coverage.is_complete()) {
            add(label, paths);
        }
    }
    add("Thread", thread_lines(&thread, &task));
    add("Changed since", drift_lines(drift));
    let listed = answer
        .as_ref()
        .and_then(|answer| answer.findings.as_deref());
    add("Findings", Vec::from_iter(listed.map(findings::summary)));
    let returned = returned_files::report(&id, &task.returned_files(answer.as_ref()));
    add(
        "Returned files",
        returned
            .iter()
            .flat_map(|it| it.lines())
            .map(String::from)
            .collect(),
    );
    if let Some(metadata) = answer.as_ref().and_then(|answer| answer.metadata.as_ref()) {
        add("Summary", metadata.summary.iter().cloned().collect());
        add(
            "Confidence",
            metadata
                .confidence
                .iter()
                .map(ToString::to_string)
                .collect(),
        );
        add(
            "Other metadata",
            metadata.other.iter().map(ToString::to_string).collect(),
        );
    }
    let changes = changes.map(|changes| format!("\n\n{}", super::changes::report(&id, &changes)));
    let mut text = format!(
        "{}{}\n\n{}\n\n{}",
        terminal::table(&facts),
        changes.unwrap_or_default(),
        if task.is_job { "Objective" } else { "Question" },
        question.prompt.trim_end()
    );
    if let Some(answer) = answer {
        terminal::print(text + "\n\nAnswer\n")?;
        text = answer.text().trim_end().to_owned() + task.addenda_text().trim_end();
        return wait::print_answer(&task, &answer, &(text + "\n"));
    }
    terminal::print(text + task.addenda_text().trim_end())
}

pub async fn save(
    client: &Client,
    OneTask { id, format }: OneTask,
    folder: &Path,
) -> anyhow::Result<()> {
    let id = place::task_id(client, id).await?;
    let Progress { task, answer, .. } = client.progress(&id).await?;
    let files = task.returned_files(answer.as_ref());
    files
        .iter()
        .filter_map(|file| file.complaint())
        .for_each(terminal::note);
    let paths = client.save_returned_files(&id, &files, folder).await?;
    ensure!(
        !paths.is_empty(),
        "{id} is {}, and has no returned files to save",
        task.status
    );
    let paths: Vec<_> = paths
        .iter()
        .map(|path| path.display().to_string())
        .collect();
    match format.json {
        true => terminal::print_json(&json!({ "taskId": id, "saved": paths })),
        false => terminal::print(paths.join("\n")),
    }
}

/// A line for each task, with `>` at the one shown. None if that one stands alone.
fn thread_lines(thread: &[ThreadEntry], shown: &TaskView) -> Vec<String> {
    let is_narrow = terminal::columns().is_some_and(|columns| columns < THREAD_COLUMNS);
    let row = |entry: &ThreadEntry| {
        let (id, title_columns) = match is_narrow {
            true => (entry.id.short(), 28),
            false => (entry.id.as_str(), 40),
        };
        let mark = if entry.id == shown.task_id { '>' } else { ' ' };
        let (relation, state) = (entry.relation.to_string(), entry.state.to_string());
        [
            format!("{mark} {id}"),
            relation,
            state,
            terminal::clipped(&entry.title, title_columns),
        ]
    };
    let rows: Vec<_> = thread
        .iter()
        .filter(|_| thread.len() > 1)
        .map(row)
        .collect();
    terminal::table(&rows).lines().map(String::from).collect()
}

fn facts(task: &TaskView, thread: &[ThreadEntry]) -> Vec<[String; 2]> {
    // A thread that could not be read is empty, and proves no removal.
    let is_kept = |id: &TaskId| thread.is_empty() || thread.iter().any(|entry| entry.id == *id);
    let earlier = |id: &TaskId| match is_kept(id) {
        true => id.to_string(),
        false => format!("{id} (removed)"),
    };
    let problem = task.problem.as_ref();
    let answered_by = task.answered_by.as_ref();
    let took = |finished: Timestamp| {
        format!(
            "{finished}, after {}",
            terminal::roughly(finished.since(task.created_at))
        )
    };
    [
        ("Task", Some(task.task_id.to_string())),
        ("Title", Some(task.title.clone())),
        (
            "Type",
            Some(match task.is_job {
                true => "job".into(),
                false => task.kind.to_string(),
            }),
        ),
        ("Status", Some(task.status.to_string())),
        (
            "Queue position",
            task.queue_position
                .map(|position| match task.waits_for_chat {
                    true => format!("{position}, waiting for a free chat"),
                    false => position.to_string(),
                }),
        ),
        (
            "Reason",
            problem.map(|problem| format!("{}: {}", problem.reason, problem.detail)),
        ),
        ("Next step", problem.map(|problem| problem.action.clone())),
        ("Workspace", Some(place_of(&task.workspace))),
        ("Asked", Some(task.created_at.to_string())),
        ("Finished", task.finished_at.map(took)),
        ("Retry of", task.retry_of.as_ref().map(earlier)),
        ("Follows", task.follow_up_to.as_ref().map(earlier)),
        ("Chat", task.chat_url.clone()),
        ("Asked for", Some(parts_of(&task.requested).join(", "))),
        (
            if task.status == Status::Completed {
                "Answered by"
            } else {
                "Sent to"
            },
            answered_by.map(who),
        ),
        ("Tokens", answered_by.and_then(|by| by.usage).map(tokens)),
        // Only ChatGPT has several ways to answer, and "api" would misname Codex.
        (
            "Answer via",
            (task.via.filter(|via| *via != Via::Api)).map(|via| via.to_string()),
        ),
        ("Warning", answered_by.and_then(AnsweredBy::warning)),
    ]
    .into_iter()
    .filter_map(|(label, value)| Some([label.into(), value.filter(|value| !value.is_empty())?]))
    .collect()
}

fn drift_lines(drift: Drift) -> Vec<String> {
    let changed = drift
        .changed
        .iter()
        .map(|path| format!("{path} (modified)"));
    let deleted = drift.deleted.iter().map(|path| format!("{path} (missing)"));
    let diff = drift.diff_changed.then(|| "the diff".into());
    changed.chain(deleted).chain(diff).collect()
}

fn place_of(workspace: &Workspace) -> String {
    let mut text = workspace.root.clone();
    if let Some(branch) = &workspace.branch {
        text += &format!(" on {branch}");
    }
    if let Some(commit) = &workspace.commit {
        text += &format!(" at {commit:.12}");
    }
    text
}

fn parts_of(choice: &ModelChoice) -> Vec<String> {
    let effort = choice.effort.map(|effort| format!("effort {effort}"));
    let research = choice.deep_research.then(|| "deep research".into());
    [choice.model.clone(), effort, research]
        .into_iter()
        .flatten()
        .collect()
}

pub fn tokens(usage: Usage) -> String {
    format!("{} in, {} out", usage.input_tokens, usage.output_tokens)
}

pub fn who(by: &AnsweredBy) -> String {
    let mut parts = parts_of(&by.selected);
    parts.extend(
        by.reply_model
            .iter()
            .filter(|model| Some(*model) != by.selected.model.as_ref())
            .map(|model| format!("the reply names {model}")),
    );
    parts.push(format!("{} backend", by.backend));
    parts.extend(
        by.fallback
            .then(|| "as ChatGPT was limited or logged out".into()),
    );
    parts.join(", ")
}
