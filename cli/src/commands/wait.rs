//! Following a task to its outcome, and printing that: `wait`, `recover` and the end of `ask`.

use std::{process::ExitCode, time::Duration};

use handoff_client::{Client, WaitEvent};
use handoff_protocol::{
    Answer, AnsweredBy, Status, TaskId, TaskType, TaskView, Via, api::Progress, findings,
    returned_files,
};
use handoff_terminal::{
    self as terminal, StatusLine,
    args::Format,
    task::{by_another, status_of},
};
use serde::Serialize;
use serde_json::{Value, json};

use super::{changes, place, progress, show};
use crate::args::OneTask;

/// What shells report for a program that Ctrl-C ended.
pub const INTERRUPTED: u8 = 130;

pub async fn run(
    client: &Client,
    task: OneTask,
    timeout: Option<Duration>,
) -> anyhow::Result<ExitCode> {
    let id = place::task_id(client, task.id).await?;
    follow(client, &id, timeout, None, task.format, json!({})).await
}

pub async fn recover(client: &Client, task: OneTask) -> anyhow::Result<ExitCode> {
    let id = place::task_id(client, task.id).await?;
    print_outcome(&client.recover(&id).await?, task.format, json!({}))
}

/// `opening` is printed once Ctrl-C is being caught. `extra` holds more fields for the JSON.
pub async fn follow(
    client: &Client,
    id: &TaskId,
    timeout: Option<Duration>,
    opening: Option<String>,
    format: Format,
    extra: Value,
) -> anyhow::Result<ExitCode> {
    let waiting = async {
        opening.into_iter().for_each(terminal::note);
        let line = StatusLine::start();
        let (found, writer) = tokio::sync::watch::channel(None);
        let mut told = None;
        let mut said_unresponsive = false;
        let report = |event: WaitEvent<'_>| match event {
            WaitEvent::Open(task) => {
                line.set(status_of(task));
                found.send_if_modified(|writer| {
                    task.write && writer.replace(task.clone()).is_none()
                });
                if task.problem != told {
                    told.clone_from(&task.problem);
                    told.iter().for_each(|problem| line.note(problem));
                }
            }
            WaitEvent::Reconnecting => line.set("The daemon is away; reconnecting.".into()),
            WaitEvent::Unresponsive(error) => {
                if !std::mem::replace(&mut said_unresponsive, true) {
                    line.note(error);
                }
                line.set("The daemon does not respond; waiting for it.".into());
            }
            WaitEvent::Stopped => {
                line.set("The daemon was stopped; waiting for its next start.".into())
            }
        };
        progress::show_during(client.wait(id, timeout, report), client, writer, &line).await
    };
    let progress = tokio::select! {
        biased;
        Ok(()) = tokio::signal::ctrl_c() => None,
        progress = waiting => Some(progress?),
    };
    let Some(progress) = progress else {
        terminal::note(format_args!("\n{}", how_to_return(id)));
        return Ok(ExitCode::from(INTERRUPTED));
    };
    let code = print_outcome(&progress, format, extra)?;
    client.mark_fetched(&progress.task).await;
    Ok(code)
}

fn how_to_return(id: &TaskId) -> String {
    format!(
        "The task carries on. Return to it with `handoff wait {id}`, or end it with `handoff cancel {id}`."
    )
}

/// After a fallback this is the only sign that the answer is not ChatGPT's.
fn note_other_answerer(task: &TaskView) {
    if let Some((by, _)) = by_another(task).filter(|_| task.via != Some(Via::Pasted)) {
        let tokens = by
            .usage
            .map(|usage| format!("; tokens: {}", show::tokens(usage)));
        terminal::note(format_args!(
            "Answered by {}{}.",
            show::who(by),
            tokens.unwrap_or_default()
        ));
    }
}

/// `text` starts with the answer's own. Findings are not Markdown, which would take the
/// underscores off a path such as `pkg/__init__.py`.
pub(super) fn print_answer(task: &TaskView, answer: &Answer, text: &str) -> anyhow::Result<()> {
    let mut answers = (task.addenda.iter().map(|it| &it.answer)).chain([answer]);
    let prose = format!("{}\n", answer.prose().trim_end());
    if answers.all(|it| it.findings.is_none()) {
        return terminal::print_markdown(text);
    }
    match text.strip_prefix(&prose) {
        Some("") => terminal::print_markdown(text),
        Some(rest) => terminal::print_markdown(&prose).and_then(|()| terminal::print_exact(rest)),
        None if answer.findings.is_none() => terminal::print_markdown(text),
        None => terminal::print_exact(text),
    }
}

fn print_outcome(
    Progress {
        task,
        answer,
        changes,
        ..
    }: &Progress,
    format: Format,
    mut extra: Value,
) -> anyhow::Result<ExitCode> {
    if let Some(changes) = changes {
        extra["changes"] = json!(changes);
    }
    if format.json {
        print_json(task, answer.as_ref(), extra)?;
    } else if let Some(answer) = answer {
        print_answer(task, answer, &answer.text())?;
        match &answer.findings {
            Some(list) => terminal::note(findings::summary(list)),
            None if task.kind == TaskType::CodeReview => terminal::note(
                "\nThe answer has no list of findings, so Handoff has checked nothing in it.",
            ),
            None => {}
        }
        // On stderr, so that a piped answer stays byte for byte.
        if !task.addenda.is_empty() {
            terminal::note(task.addenda_text().trim_end());
        }
    }
    if let Some(warning) = task.answered_by.as_ref().and_then(AnsweredBy::warning) {
        terminal::note(format_args!("warning: {warning}"));
    }
    let (id, status) = (&task.task_id, task.status);
    if let Some(coverage) = task.coverage.as_ref().filter(|_| !format.json) {
        let more = match coverage.is_complete() {
            true => String::new(),
            false => format!("\n`handoff show {id}` has the whole lists."),
        };
        terminal::note(format_args!("{}{more}", coverage.report("The model")));
    }
    if let Some(report) = returned_files::report(id, &task.returned_files(answer.as_ref())) {
        terminal::note(report);
    }
    if let Some(changes) = changes.as_ref().filter(|_| !format.json) {
        terminal::note(format_args!("\n{}", changes::report(id, changes)));
    }
    if status == Status::Completed {
        note_other_answerer(task);
        return Ok(ExitCode::SUCCESS);
    }
    if status.is_open() {
        terminal::note(format_args!(
            "{id} is still {status}. {}",
            how_to_return(id)
        ));
    } else {
        terminal::note(format_args!("{id} ended with status {status}."));
        task.problem.iter().for_each(terminal::note);
    }
    if !task.addenda.is_empty() {
        terminal::note(format_args!(
            "Text came for it afterwards; read that with `handoff show {id}`."
        ));
    }
    Ok(ExitCode::FAILURE)
}

/// Every command prints a task as one flat object: its fields, its answer's, then `extra`'s.
pub fn print_json(task: &TaskView, answer: Option<&Answer>, extra: Value) -> anyhow::Result<()> {
    #[derive(Serialize)]
    struct Flat<'a> {
        #[serde(flatten)]
        task: &'a TaskView,
        #[serde(flatten)]
        answer: Option<&'a Answer>,
        #[serde(flatten)]
        extra: Value,
    }
    terminal::print_json(&Flat {
        task,
        answer,
        extra,
    })
}

#[cfg(test)]
mod tests {
    use handoff_protocol::{ModelChoice, Workspace};
    use serde_json::json;

    use handoff_protocol::settings::BackendKind;

    use super::*;

    #[test]
    fn the_status_line_names_chatgpt_only_once_a_chat_has_the_task() {
        let mut task: TaskView = serde_json::from_value(json!({
            "taskId": TaskId::generate(), "type": "research", "title": "A job", "status": "PROCESSING",
            "workspace": Workspace::default(), "requested": ModelChoice::default(),
            "fetched": false, "createdAt": handoff_protocol::Timestamp(0),
        }))
        .unwrap();
        assert_eq!(status_of(&task), "PROCESSING: under way");
        task.answered_by = Some(AnsweredBy {
            backend: BackendKind::Browser.to_string(),
            ..AnsweredBy::default()
        });
        assert_eq!(status_of(&task), "PROCESSING: ChatGPT is working on it");
    }
}
