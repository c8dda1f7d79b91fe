//! `handoff_review`.

use std::path::Path;

use handoff_protocol::{Effort, Error, NewTask, limits, settings::BackendKind};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{create, follow_up, new_request, non_blank, root_for};
use crate::{Client, request::Review};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Input {
    /// The branch or commit that the work left, or a range; `HEAD` reviews only the uncommitted work. Default: the default branch.
    base: Option<String>,
    /// What the review should concentrate on, and anything that the reviewer must know.
    focus: Option<String>,
    /// More files, folders and globs to attach, such as callers and tests. A leading `!` leaves files out of the review.
    #[schemars(length(max = limits::PATTERNS), inner(length(max = limits::LONG_PATH)))]
    files: Option<Vec<String>>,
    /// The absolute path of the project or worktree that you are working in. Default: the folder that this server was set up for.
    workspace: Option<String>,
    /// Review again in the chat of an earlier task: its id, or `last`.
    follow_up_to: Option<String>,
    /// Where to ask. Set it only if the user asks; the default is their setting.
    backend: Option<BackendKind>,
    /// A name in ChatGPT's model picker, or one of the API's models. Set it only if the user asks for a model.
    #[schemars(length(max = limits::MODEL_NAME))]
    model: Option<String>,
    /// How hard ChatGPT thinks. Set it only if the user asks.
    effort: Option<Effort>,
}

pub async fn run(
    client: &Client,
    default_root: &Path,
    input: Input,
    warnings: Vec<String>,
) -> Result<create::Output, Error> {
    let task = NewTask::default();
    let root = root_for(default_root, input.workspace);
    let mut request = new_request(
        task,
        root,
        input.files,
        input.backend,
        input.model,
        input.effort,
    );
    request.review = Some(Review {
        base: non_blank(input.base),
        focus: input.focus,
    });
    follow_up(client, &mut request, input.follow_up_to).await?;
    create::post(client, request, warnings).await
}
