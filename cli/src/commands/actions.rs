//! The commands that change one task: `cancel`, `retry`, `paste` and `answer`.

use std::path::Path;

use handoff_client::Client;
use handoff_protocol::{
    Answer, TaskId, TaskView, Via,
    api::{PasteRequest, Retry},
    limits,
};
use handoff_terminal::{self as terminal, args::Format};
use serde_json::json;

use super::{input, place, wait};
use crate::args::{self, OneTask};

pub async fn cancel(client: &Client, OneTask { id, format }: OneTask) -> anyhow::Result<()> {
    let id = place::task_id(client, id).await?;
    let task = client.cancel(&id).await?;
    let changes = match task.write {
        true => client.progress(&id).await?.changes,
        false => None,
    };
    match changes {
        Some(changes) if format.json => {
            wait::print_json(&task, None, json!({ "changes": changes }))
        }
        changes => {
            print_status(&task, format)?;
            changes
                .iter()
                .for_each(|changes| terminal::note(super::changes::report(&id, changes)));
            Ok(())
        }
    }
}

pub async fn retry(client: &Client, given: args::Retry) -> anyhow::Result<()> {
    let OneTask { id, format } = given.task;
    let (manual, whole) = (given.manual || given.whole, given.whole);
    let id = place::task_id(client, id).await?;
    let retry = Retry {
        manual,
        model: given.model,
        effort: given.effort,
        backend: given.backend,
        ..Retry::default()
    };
    let created = client.retry(&id, retry).await?;
    created.notes.iter().for_each(terminal::note);
    let task = created.task;
    let id = &task.task_id;
    terminal::note(format_args!(
        "Asked again as {id}. Get the answer with `handoff wait {id}`."
    ));
    if manual {
        return print_paste(client, id, whole, format).await;
    }
    task.problem.iter().for_each(terminal::note);
    if format.json {
        terminal::print_json(&task)
    } else {
        terminal::print(id)
    }
}

pub async fn paste(
    client: &Client,
    OneTask { id, format }: OneTask,
    whole: bool,
) -> anyhow::Result<()> {
    print_paste(client, &place::task_id(client, id).await?, whole, format).await
}

pub async fn answer(
    client: &Client,
    OneTask { id, format }: OneTask,
    file: Option<&Path>,
) -> anyhow::Result<()> {
    let id = place::task_id(client, id).await?;
    // Check that the task exists before the user pastes a long text.
    let before = client.task(&id).await?;
    let result = match file.filter(|path| *path != Path::new("-")) {
        Some(path) => input::from_file(path, limits::COPIED_RESULT)?,
        None => input::from_stdin("answer", limits::COPIED_RESULT)?,
    };
    let answer = Answer::from(result);
    answer.check(Via::Pasted)?;
    let task = client.answer(&id, &answer).await?;
    if task.addenda.len() > before.addenda.len() {
        terminal::note(format_args!(
            "{id} was {} already, and stays so. This text is kept as an addendum.",
            task.status
        ));
    }
    print_status(&task, format)
}

async fn print_paste(
    client: &Client,
    id: &TaskId,
    whole: bool,
    format: Format,
) -> anyhow::Result<()> {
    let paste = client.paste(id, PasteRequest { whole }).await?;
    if !paste.attach_by_hand.is_empty() {
        terminal::note(format_args!(
            "Text cannot hold images and scans, so attach these by hand: {}",
            paste.attach_by_hand.join(", ")
        ));
    }
    if format.json {
        return wait::print_json(&paste.task, None, json!({ "paste": paste.text }));
    }
    terminal::note(match (whole, &paste.task.follow_up_to) {
        (true, Some(earlier)) => format!(
            "Paste this into the same ChatGPT chat as {earlier}, then pass its reply to `handoff answer {id}`."
        ),
        (true, None) if paste.continues_chat => format!(
            "Paste this into the ChatGPT chat that is doing this work, then pass its reply to `handoff answer {id}`."
        ),
        (false, None) if paste.continues_chat => {
            "Paste this into the ChatGPT chat that is doing this work.".into()
        }
        (true, None) => {
            format!("Paste this into ChatGPT, then pass its reply to `handoff answer {id}`.")
        }
        (false, Some(earlier)) => format!("Paste this into the same ChatGPT chat as {earlier}."),
        (false, None) => "Paste this into a new ChatGPT chat that has the Handoff app.".into(),
    });
    // No line break is added, as one in the clipboard could send the message early.
    terminal::print_exact(&paste.text)
}

fn print_status(task: &TaskView, format: Format) -> anyhow::Result<()> {
    if format.json {
        terminal::print_json(task)
    } else {
        terminal::print(format_args!("{} is {}.", task.task_id, task.status))
    }
}
