//! `handoff ask`.

use std::{
    io::{self, IsTerminal},
    path::Path,
    process::ExitCode,
};

use handoff_client::{
    Client,
    request::{Gathered, Reach, Request, gather},
};
use handoff_protocol::{
    ErrorCode, ModelChoice, NewTask, Reason, TaskType, TaskView,
    api::{Paste, PasteRequest},
    limits,
};
use handoff_settings as settings;
use handoff_terminal::{
    self as terminal,
    args::{WrongCall, current_folder},
};
use serde_json::json;

use super::{dry_run, input, piped, place, wait};
use crate::args::{Ask, AskFlags};

pub async fn run(client: &Client, mut ask: Ask) -> anyhow::Result<ExitCode> {
    let request = request(&mut ask)?;
    send(client, request, ask.flags).await
}

pub(super) async fn send(
    client: &Client,
    mut request: Request,
    ask: AskFlags,
) -> anyhow::Result<ExitCode> {
    let (is_job, is_review) = (request.task.job.is_some(), request.review.is_some());
    if let Some(earlier) = ask.follow_up {
        let earlier = client.task(&place::task_id(client, earlier).await?).await?;
        if earlier
            .problem
            .is_some_and(|problem| problem.reason == Reason::ApiRefused)
        {
            terminal::note(
                "warning: the API refused that task, so the model will not see its question",
            );
        }
        request.follow_up(client, earlier.task_id).await?;
    }
    let mut gathered = gather(request)?;
    if let Some(home) = client.home() {
        // The daemon checks the rest itself, by its last valid settings if these are broken.
        let loaded = settings::load(home);
        let denied = loaded
            .as_ref()
            .map_or(&[][..], |loaded| &loaded.settings.chat.deny);
        gathered.check_outside_files(denied, home.root())?;
        if ask.dry_run {
            gathered.check_deny_list(&loaded?.settings.chat.deny)?;
        }
    }
    if !ask.task.format.json {
        if is_review && let Some(what) = gathered.task.prompt.lines().next() {
            terminal::note(what);
        }
        report_changes(&gathered);
    }
    if let Some(warning) = gathered.cost.warning() {
        terminal::note(format_args!("warning: {warning}"));
    }
    if ask.dry_run {
        dry_run::print(&gathered, ask.task.format)?;
        return Ok(ExitCode::SUCCESS);
    }
    if let Some(chat) = ask.chat {
        let title = client.aim_at_chat(&mut gathered.task, chat).await?;
        terminal::note(format_args!("In the chat \"{title}\"."));
    }
    if let Some(notice) = client.pro_notice_for_job(&gathered.task).await? {
        terminal::note(notice);
    }
    let created = client.create(&gathered.task).await?;
    if let Some(Err(error)) = client.home().map(settings::load) {
        terminal::note(format_args!(
            "warning: {error:#}. The daemon keeps its last valid settings"
        ));
    }
    created.notes.iter().for_each(terminal::note);
    let id = &created.task.task_id;
    let mut extra = json!({
        "existing": created.existing,
        "masked": gathered.masked,
        "skipped": gathered.skipped,
        "guessedEncodings": gathered.guessed,
        "notes": gathered.notes,
    });
    let mut opening = match created.existing {
        true => format!("The same question is still open as {id}."),
        false => format!("Asked as {id}."),
    };
    if is_job {
        opening += &format!(" `handoff sessions show {id}` says how it goes.");
    } else if let Some(paste) = line_to_paste(client, &created.task).await? {
        let line = paste.text;
        opening += &format!(
            "\nPaste this line into ChatGPT:\n\n{line}\n\nWith no connector, use `handoff paste {id} --whole` and `handoff answer {id}`."
        );
        if !paste.attach_by_hand.is_empty() {
            opening += &format!(
                "\nAttach these scans by hand: {}",
                paste.attach_by_hand.join(", ")
            );
        }
        extra["paste"] = line.into();
    }
    if !ask.task.detach {
        return wait::follow(client, id, None, Some(opening), ask.task.format, extra).await;
    }
    terminal::note(opening);
    if let Some(problem) = &created.task.problem {
        terminal::note(problem);
    }
    terminal::note(format_args!("Get the answer with `handoff wait {id}`."));
    if ask.task.format.json {
        wait::print_json(&created.task, None, extra)?;
    } else {
        terminal::print(id)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Whether `text` is a sentence where a git ref belongs. A ref has spaces only in `@{2 days ago}`.
pub(super) fn is_prose(text: &str) -> bool {
    text.contains(char::is_whitespace) && !text.contains("@{")
}

pub(super) fn request(ask: &mut Ask) -> anyhow::Result<Request> {
    // In `--diff "Review this"` the parser takes the prompt for the optional REF.
    let is_prompt = |text: &&mut String| *text == "-" || is_prose(text);
    if let (None, Some(text)) = (&ask.prompt, ask.diff.as_mut().filter(is_prompt)) {
        ask.prompt = Some(std::mem::replace(text, "HEAD".into()));
    }
    if !ask.flags.task.files.is_empty()
        && ask
            .prompt
            .as_ref()
            .is_some_and(|prompt| prompt != "-" && Path::new(prompt).is_file())
    {
        return Err(WrongCall("The prompt is the name of a file, so the shell has probably expanded a glob; quote it, as in -f 'src/*.rs'").into());
    }
    let stdin_is_free = ask.prompt.as_ref().is_some_and(|prompt| prompt != "-");
    let piped = piped::take(&mut ask.flags.task.files, stdin_is_free)?;
    let prompt = match ask.prompt.take() {
        Some(prompt) if prompt != "-" => prompt,
        None if io::stdin().is_terminal() => String::new(),
        _ => input::from_stdin("question", limits::PROMPT)?,
    };
    if prompt.trim().is_empty() {
        return Err(WrongCall(match ask.diff.as_deref() {
            Some("HEAD") | None => {
                "The prompt is empty; pass the question as an argument, or on stdin"
            }
            Some(_) => {
                "The prompt is empty, as the word after --diff is a git ref; put the question first"
            }
        })
        .into());
    }
    let mut request = request_from(&mut ask.flags, ask.kind)?;
    (request.task.prompt, request.piped, request.diff) = (prompt, piped, ask.diff.take());
    Ok(request)
}

/// A request from the current folder, with no prompt yet.
pub(super) fn request_from(ask: &mut AskFlags, kind: Option<TaskType>) -> anyhow::Result<Request> {
    let folder = current_folder()?;
    let root = place::root(&folder);
    let inside = root
        .canonicalize()
        .is_ok_and(|root| folder.starts_with(root));
    Ok(Request {
        task: NewTask {
            title: ask.title.take(),
            backend: ask.task.backend,
            write: ask.write,
            choice: ModelChoice {
                model: ask.task.model.take(),
                effort: ask.task.effort,
                deep_research: ask.deep_research,
            },
            ..NewTask::of_type(kind)
        },
        root,
        base: inside.then_some(folder),
        patterns: std::mem::take(&mut ask.task.files),
        reach: Reach::of_this_command(),
        ..Request::default()
    })
}

fn report_changes(gathered: &Gathered) {
    for masked in &gathered.masked {
        terminal::note(format_args!("Masked: {masked}"));
    }
    for skipped in &gathered.skipped {
        terminal::note(format_args!("Skipped: {skipped}"));
    }
    for guessed in &gathered.guessed {
        terminal::note(format_args!("Encoding guessed: {guessed}"));
    }
    for note in &gathered.notes {
        terminal::note(format_args!("Note: {note}"));
    }
}

/// With the manual backend nothing moves until the user has this line.
async fn line_to_paste(client: &Client, task: &TaskView) -> anyhow::Result<Option<Paste>> {
    if task.problem.as_ref().map(|problem| problem.reason) != Some(Reason::AwaitingPaste) {
        return Ok(None);
    }
    match client.paste(&task.task_id, PasteRequest::default()).await {
        Ok(paste) => Ok(Some(paste)),
        // It has been answered or cancelled in the meantime.
        Err(error) if error.code == ErrorCode::Conflict => Ok(None),
        Err(error) => Err(error.into()),
    }
}
