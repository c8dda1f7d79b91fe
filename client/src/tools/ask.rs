//! `ask_chatgpt_tool` and `get_chatgpt_response_tool`: a handoff that blocks until it is answered.

use std::{path::Path, time::Duration};

use handoff_protocol::{
    Effort, Error, NewTask, Status, TaskId, TaskView, Via,
    api::Progress,
    limits, returned_files,
    settings::BackendKind,
    tools::{StatusOutput, ToolCall},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::{
    RESPONSE,
    asked::{Asked, nothing_asked},
    blocking,
    create::shorten,
    host::Allowance,
    internal, new_request, non_blank, root_for, set_diff,
};
use crate::{
    Client, WaitEvent,
    request::{Masked, gather},
    workspace,
};

const QUICK: Duration = Duration::from_secs(60);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AskInput {
    /// The whole question. ChatGPT sees nothing of this conversation.
    #[schemars(length(min = 1, max = limits::PROMPT))]
    prompt: String,
    /// Files, folders and globs to attach, relative to the workspace; a leading `!` excludes, and `a.py:10-40` takes those lines. Text, images, PDFs and notebooks: up to 500 files and 20 MiB, read now.
    #[schemars(length(max = limits::PATTERNS), inner(length(max = limits::LONG_PATH)))]
    files: Option<Vec<String>>,
    /// A git ref such as `main`, to attach this branch's work since it left that ref, committed or not, with new files. `HEAD` gives the uncommitted work; a range is as in git. Use this instead of writing a diff out.
    #[schemars(with = "Option<String>")]
    diff: Option<serde_json::Value>,
    /// Wait a minute at most. Default: false.
    quick: Option<bool>,
    /// Ask in an existing chat: its title, a part of that, or its address. Default: a new chat.
    #[schemars(length(max = limits::PATH))]
    conversation: Option<String>,
    /// The absolute path of the project that you are working in. Default: the folder that this server was set up for.
    workspace: Option<String>,
    /// Where to ask. Set it only if the user asks; the default is their setting.
    backend: Option<BackendKind>,
    /// A name in ChatGPT's model picker, or one of the API's models. Set it only if the user asks for a model.
    #[schemars(length(max = limits::MODEL_NAME))]
    model: Option<String>,
    /// How hard ChatGPT thinks. Set it only if the user asks.
    effort: Option<Effort>,
    /// Wait no longer than this. Default: as long as this host allows.
    #[schemars(range(min = 0))]
    wait_seconds: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResponseInput {
    /// The id that ask_chatgpt_tool returned. Default: the question that this conversation awaits, or else its last.
    task_id: Option<String>,
    /// The page of a long answer to return. Default: 1.
    #[schemars(range(min = 1))]
    page: Option<usize>,
    /// Wait no longer than this. Default: as long as this host allows.
    #[schemars(range(min = 0))]
    wait_seconds: Option<f64>,
}

/// The post-tool hook knows this from an answer by its first and last fields.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Pending<'a> {
    task_id: &'a TaskId,
    #[serde(flatten)]
    status: StatusOutput,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    masked: &'a [Masked],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    warnings: &'a [String],
    agent_hint: String,
}

struct Wait<'a> {
    client: &'a Client,
    call: &'a ToolCall,
    allowance: Allowance,
    until: Instant,
    masked: Vec<Masked>,
    warnings: Vec<String>,
}

pub async fn ask(
    client: &Client,
    default_root: &Path,
    asked: &Asked,
    call: &ToolCall,
    allowance: Allowance,
    mut warnings: Vec<String>,
) -> Result<String, Error> {
    let (input, began): (AskInput, _) = (call.input()?, Instant::now());
    let mut wait = Wait::new(client, call, allowance, input.wait_seconds)?;
    if input.quick == Some(true) {
        wait.until = wait.until.min(began + QUICK);
    }
    let task = NewTask {
        prompt: input.prompt,
        ..NewTask::default()
    };
    let root = root_for(default_root, input.workspace);
    let mut request = new_request(
        task,
        root,
        input.files,
        input.backend,
        input.model,
        input.effort,
    );
    set_diff(&mut request, input.diff);
    let mut gathered = blocking(|| gather(request)).await?;
    if let Some(name) = non_blank(input.conversation) {
        call.progress.send_replace("Looking for the chat.".into());
        let finding = client.aim_at_chat(&mut gathered.task, name);
        wait.allowance.limit(began, finding).await?;
    }
    warnings.extend(gathered.cost.warning());
    let id = client.create(&gathered.task).await?.task.task_id;
    asked.remember(call, &id);
    let skipped = gathered.skipped.iter().map(|it| format!("Skipped: {it}"));
    let guessed = gathered
        .guessed
        .iter()
        .map(|it| format!("Encoding guessed: {it}"));
    let mut told: Vec<_> = skipped.chain(guessed).chain(gathered.notes).collect();
    let more = shorten(&mut told).map(|count| format!("{count} more notes on the attachments"));
    wait.warnings = warnings.into_iter().chain(told).chain(more).collect();
    wait.masked = gathered.masked;
    // An agent that saw only an error would ask again.
    let progress = wait.for_outcome(&id).await.map_err(|error| Error {
        message: format!("The question was stored as {id}, but waiting for it failed: {error}. Do not ask again; call {RESPONSE} with that taskId."),
        ..error
    })?;
    wait.reply(&progress, 1).await
}

pub async fn response(
    client: &Client,
    default_root: &Path,
    asked: &Asked,
    call: &ToolCall,
    allowance: Allowance,
    warning: Option<String>,
) -> Result<String, Error> {
    let input: ResponseInput = call.input()?;
    let mut wait = Wait::new(client, call, allowance, input.wait_seconds)?;
    wait.warnings.extend(warning);
    let id = match non_blank(input.task_id) {
        Some(id) => Some(id.parse()?),
        None => asked.meant(client, call).await?,
    };
    let Some(id) = id else {
        let root = default_root.to_owned();
        let workspace = blocking(move || workspace::describe(&root)).await?;
        return Err(nothing_asked(client, workspace.repository).await);
    };
    let progress = wait.for_outcome(&id).await?;
    wait.reply(&progress, input.page.unwrap_or(1)).await
}

impl<'a> Wait<'a> {
    fn new(
        client: &'a Client,
        call: &'a ToolCall,
        allowance: Allowance,
        seconds: Option<f64>,
    ) -> Result<Self, Error> {
        let seconds = seconds.unwrap_or(f64::MAX).min(allowance.seconds.into());
        let limit = Duration::try_from_secs_f64(seconds)
            .map_err(|_| Error::invalid(format!("waitSeconds is {seconds}; pass 0 or more")))?;
        Ok(Self {
            client,
            call,
            allowance,
            until: Instant::now() + limit,
            masked: Vec::new(),
            warnings: Vec::new(),
        })
    }

    /// Few hosts show progress, so a blocked task is handed back early, for the agent to tell the user.
    async fn for_outcome(&self, id: &TaskId) -> Result<Progress, Error> {
        loop {
            let left = self.until.saturating_duration_since(Instant::now());
            let round = left.min(Allowance::ANY_HOST.time());
            let progress = self
                .client
                .wait(id, Some(round), |event| self.report(event));
            let progress = progress.await?;
            if round == left || !progress.task.status.is_open() || progress.task.trouble().is_some()
            {
                return Ok(progress);
            }
        }
    }

    fn report(&self, event: WaitEvent) {
        let mut report = match event {
            WaitEvent::Open(task) => match &task.problem {
                Some(problem) => format!("{} is {}. {problem}", task.task_id, task.status),
                None => format!("{} is {}.", task.task_id, task.status),
            },
            WaitEvent::Reconnecting => "Reconnecting to Handoff's daemon.".into(),
            WaitEvent::Unresponsive(error) => error.to_string(),
            WaitEvent::Stopped => "Handoff's daemon was stopped; waiting for its return.".into(),
        };
        for masked in &self.masked {
            report += &format!(" Masked in {masked}.");
        }
        let changed = |last: &mut String| std::mem::replace(last, report.clone()) != report;
        self.call.progress.send_if_modified(changed);
    }

    async fn reply(
        &self,
        Progress { task, answer, .. }: &Progress,
        page: usize,
    ) -> Result<String, Error> {
        if task.status.is_open() {
            return self.pending(task);
        }
        let Some(answer) = answer else {
            self.client.mark_fetched(task).await;
            return Err(no_answer(task));
        };
        let next = format!("{RESPONSE} with taskId {} and", task.task_id);
        let mut whole = answer.text() + &task.addenda_text();
        if let Some(files) =
            returned_files::report(&task.task_id, &task.returned_files(Some(answer)))
        {
            whole += &format!("\n\n[{files}]");
        }
        let (mut text, is_last) = self.allowance.page(&whole, page, &next)?;
        if is_last {
            self.client.mark_fetched(task).await;
            if let Some(warning) = Self::warning(task) {
                text += &format!("\n\n[{warning}]");
            }
            if let Some(coverage) = task.coverage.as_ref().filter(|it| !it.is_complete()) {
                text += &format!("\n\n[{}]", coverage.report("The model"));
            }
        }
        for warning in &self.warnings {
            text += &format!("\n\n[{warning}]");
        }
        Ok(text)
    }

    /// An answer comes alone, unless it has a warning or another model gave it than the user would expect.
    fn warning(task: &TaskView) -> Option<String> {
        let by = task.answered_by.as_ref()?;
        if !by.fallback || task.via == Some(Via::Pasted) {
            return by.warning();
        }
        let model = by.reply_model.as_ref().or(by.selected.model.as_ref());
        let model = model.map_or("its model", String::as_str);
        let origin = format!("This answer is from the API ({model}), not from ChatGPT.");
        Some(Vec::from_iter([origin].into_iter().chain(by.warning())).join(" "))
    }

    fn pending(&self, task: &TaskView) -> Result<String, Error> {
        let first = match task.trouble() {
            Some(_) => "First tell the user the detail and action in this reply. ",
            None => "",
        };
        let pending = Pending {
            task_id: &task.task_id,
            status: task.into(),
            masked: &self.masked,
            warnings: &self.warnings,
            agent_hint: format!(
                "{first}There is no answer yet; do not ask again. If a note from Handoff's hook says that this conversation will be resumed, end your turn. Otherwise call {RESPONSE} with this taskId."
            ),
        };
        serde_json::to_string(&pending).map_err(internal)
    }
}

fn no_answer(task: &TaskView) -> Error {
    let why = match (&task.problem, task.status) {
        (Some(problem), _) => format!(" {problem}"),
        (None, Status::Cancelled) => " Ask again only if the user still wants the answer.".into(),
        (None, _) => String::new(),
    };
    let late = match task.addenda.is_empty() {
        true => "",
        false => " Text came for it afterwards; read that with handoff_get_result.",
    };
    Error::conflict(format!(
        "{} is {}, with no answer.{why}{late}",
        task.task_id, task.status
    ))
}
