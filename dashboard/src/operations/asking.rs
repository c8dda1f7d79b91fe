//! The page's form for a task, a follow-up or a goal.

use std::{path::PathBuf, sync::Arc};

use anyhow::Context;
use axum::{Json, extract::State};
use handoff_client::request::{Request, gather};
use handoff_protocol::{
    ModelChoice, NewTask, TaskId, TaskType, sessions::JobPlan, settings::BackendKind,
};
use handoff_settings as settings;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Handlers, Reply, blocking};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Form {
    prompt: String,
    folder: PathBuf,
    patterns: Vec<String>,
    #[serde(rename = "type", default)]
    kind: Option<TaskType>,
    #[serde(flatten)]
    choice: ModelChoice,
    backend: Option<BackendKind>,
    follow_up_to: Option<TaskId>,
    job: Option<JobPlan>,
    #[serde(default)]
    write: bool,
}

/// Requires an absolute path, because the user does not know the daemon's working folder.
pub fn whole_path(path: &std::path::Path) -> anyhow::Result<PathBuf> {
    let whole = settings::expand_tilde(path).filter(|path| path.is_absolute());
    whole.context("Give the folder's whole path, such as ~/project")
}

pub async fn ask(State(handlers): State<Arc<Handlers>>, Json(form): Json<Form>) -> Reply<Value> {
    let Form {
        prompt,
        folder,
        patterns,
        kind,
        choice,
        backend,
        follow_up_to,
        job,
        write,
    } = form;
    let task = NewTask {
        prompt,
        choice,
        backend,
        job,
        write,
        ..NewTask::of_type(kind)
    };
    let mut request = Request {
        task,
        root: blocking(move || whole_path(&folder)).await?,
        patterns,
        ..Request::default()
    };
    if let Some(earlier) = follow_up_to {
        request.follow_up(&handlers.client()?, earlier).await?;
    }
    let gathered = blocking(move || Ok(gather(request)?)).await?;
    let mut created = handlers.client()?.create(&gathered.task).await?;
    created.notes.extend(gathered.cost.warning());
    Ok(Json(json!({
        "task": created.task,
        "existing": created.existing,
        "notes": ([created.notes, gathered.notes].concat()),
        "masked": gathered.masked,
        "skipped": gathered.skipped,
        "guessedEncodings": gathered.guessed,
    })))
}
