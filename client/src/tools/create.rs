//! `handoff_create_task`.

use std::path::Path;

use handoff_protocol::{
    Effort, Error, ModelChoice, NewTask, TaskContext, TaskId, TaskType, TaskView, limits, paging,
    sessions::JobPlan, settings::BackendKind, tools::StatusOutput,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{blocking, follow_up, new_request, non_blank, root_for, set_diff};
use crate::{
    Client,
    request::{Guessed, Masked, Request, Skipped, gather},
};

/// The `clientSessionId` of a task that belongs to no known conversation.
const UNSCOPED: &str = "unscoped";
/// What each list may weigh, so that no host cuts the reply.
const LIST_BUDGET: usize = 3_000;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Input {
    /// The kind of help wanted. ChatGPT is told what a good answer of that kind holds.
    #[serde(rename = "type")]
    kind: Option<TaskType>,
    /// The whole question. ChatGPT sees nothing of this conversation.
    #[schemars(length(min = 1, max = limits::PROMPT))]
    prompt: String,
    /// A short name for lists. Default: the start of the prompt.
    #[schemars(length(max = limits::TITLE))]
    title: Option<String>,
    /// Background for the question.
    context: Option<TaskContext>,
    /// Files, folders and globs to attach, relative to the workspace; a leading `!` excludes, and `a.py:10-40` takes those lines. Text, images, PDFs and notebooks: up to 500 files and 20 MiB, read now.
    #[schemars(length(max = limits::PATTERNS), inner(length(max = limits::LONG_PATH)))]
    files: Option<Vec<String>>,
    /// A git ref such as `main`, to attach this branch's work since it left that ref, committed or not, with new files. `HEAD` gives the uncommitted work; a range is as in git. Use this instead of writing a diff out.
    #[schemars(with = "Option<String>")]
    diff: Option<serde_json::Value>,
    /// The absolute path of the project or worktree that you are working in. Default: the folder that this server was set up for.
    workspace: Option<String>,
    /// Continue in the chat of an earlier task: its id, or `last` for this repository's newest. Its files and diff are sent again if they have changed.
    follow_up_to: Option<String>,
    /// Where to ask. Set it only if the user asks; the default is their setting.
    backend: Option<BackendKind>,
    /// A name in ChatGPT's model picker, or one of the API's models. Set it only if the user asks for a model.
    #[schemars(length(max = limits::MODEL_NAME))]
    model: Option<String>,
    /// How hard ChatGPT thinks. Set it only if the user asks.
    effort: Option<Effort>,
    /// Use deep research, which is slow and rationed. Set it only if the user asks.
    deep_research: Option<bool>,
    /// Lets ChatGPT change files in the user's approved folders. Without this or `job` it can only read. Set it only if the user asks.
    write: Option<bool>,
    /// Makes it a job, in which ChatGPT works in the user's approved folders over several turns. Set it only if the user asks.
    job: Option<JobPlan>,
    /// The coding agent's own id for this conversation. Leave it out unless you were given one.
    #[schemars(length(max = limits::CONVERSATION_ID))]
    client_session_id: Option<String>,
    /// An older name for clientSessionId.
    #[schemars(length(max = limits::CONVERSATION_ID))]
    cursor_conversation_id: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Output {
    task_id: TaskId,
    #[serde(flatten)]
    status: StatusOutput,
    existing: bool,
    client_session_id: String,
    scoped: bool,
    agent_hint: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tell_the_user: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    masked: Vec<Masked>,
    #[serde(skip_serializing_if = "Option::is_none")]
    more_masked: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    skipped: Vec<Skipped>,
    #[serde(skip_serializing_if = "Option::is_none")]
    more_skipped: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    more_notes: Option<usize>,
    guessed_encodings: Vec<Guessed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    more_guessed_encodings: Option<usize>,
}

pub async fn run(
    client: &Client,
    default_root: &Path,
    input: Input,
    warnings: Vec<String>,
) -> Result<Output, Error> {
    let conversation = non_blank(input.client_session_id)
        .or(non_blank(input.cursor_conversation_id))
        .filter(|conversation| conversation != UNSCOPED);
    let task = NewTask {
        prompt: input.prompt,
        title: non_blank(input.title),
        context: input.context.unwrap_or_default(),
        conversation,
        write: input.write.unwrap_or(false),
        // Models fill optional fields with empty values.
        job: (input.job.map(|job| JobPlan {
            check: non_blank(job.check),
            ..job
        }))
        .filter(|job| *job != JobPlan::default()),
        choice: ModelChoice {
            deep_research: input.deep_research.unwrap_or(false),
            ..ModelChoice::default()
        },
        ..NewTask::of_type(input.kind)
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
    request
        .task
        .context
        .git_diff
        .take_if(|diff| diff.trim().is_empty());
    set_diff(&mut request, input.diff);
    follow_up(client, &mut request, input.follow_up_to).await?;
    post(client, request, warnings).await
}

pub async fn post(
    client: &Client,
    request: Request,
    mut warnings: Vec<String>,
) -> Result<Output, Error> {
    let conversation = request.task.conversation.clone();
    let mut gathered = blocking(|| gather(request)).await?;
    let pro_notice = client.pro_notice_for_job(&gathered.task).await?;
    warnings.extend(gathered.cost.warning());
    let created = client.create(&gathered.task).await?;
    let scoped = conversation.is_some();
    Ok(Output {
        status: StatusOutput::from(&created.task),
        agent_hint: pro_notice
            .map_or_else(String::new, |notice| format!("Tell the user: {notice} "))
            + &hint(&created.task, scoped),
        task_id: created.task.task_id,
        existing: created.existing,
        tell_the_user: created.notes,
        client_session_id: conversation.unwrap_or_else(|| UNSCOPED.into()),
        scoped,
        more_masked: shorten(&mut gathered.masked),
        masked: gathered.masked,
        more_skipped: shorten(&mut gathered.skipped),
        skipped: gathered.skipped,
        warnings,
        more_notes: shorten(&mut gathered.notes),
        notes: gathered.notes,
        more_guessed_encodings: shorten(&mut gathered.guessed),
        guessed_encodings: gathered.guessed,
    })
}

/// This server cannot see whether hooks are installed; the post-tool hook tells the agent itself.
fn hint(task: &TaskView, scoped: bool) -> String {
    let poll = "call handoff_get_result with this taskId and waitSeconds 50, and repeat until the task has an outcome";
    let next = if scoped {
        format!(
            "End your turn: Handoff's stop hook resumes this conversation with the outcome. If you are a subagent, or Handoff's hooks are not installed here, {poll}."
        )
    } else {
        format!(
            "If a note from Handoff's hook says that this conversation will be resumed, end your turn. Otherwise poll: {poll}."
        )
    };
    match task.trouble() {
        Some(_) => format!("First tell the user the detail and action in this reply. {next}"),
        None => next,
    }
}

/// Cuts a list to its budget, and returns how many entries that dropped.
pub(super) fn shorten(entries: &mut Vec<impl Serialize>) -> Option<usize> {
    let mut used = 0;
    let kept = entries.iter().position(|entry| {
        used += paging::weight(&serde_json::to_string_pretty(entry).unwrap_or_default());
        used > LIST_BUDGET
    })?;
    Some(entries.split_off(kept).len())
}
