//! The page's form for a task, a follow-up or a goal.

use std::{path::Path, sync::Arc};

use anyhow::{Context, ensure};
use axum::{Json, extract::State};
use base64::{Engine, prelude::BASE64_STANDARD};
use handoff_client::request::{Piped, Request, gather};
use handoff_protocol::{
    ModelChoice, NewTask, TaskId, TaskType, sessions::JobPlan, settings::BackendKind,
};
use handoff_secrets::secret_files;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Handlers, Reply, blocking, paths};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Form {
    prompt: String,
    folder: String,
    patterns: Vec<String>,
    #[serde(default)]
    uploads: Vec<Upload>,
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

/// A file that was dropped on the form, pasted into it or chosen in it.
#[derive(Deserialize)]
struct Upload {
    name: String,
    base64: String,
}

impl Upload {
    /// The file is then converted and masked like piped input.
    fn decode(self) -> anyhow::Result<Piped> {
        let name = Path::new(&self.name).file_name().and_then(|it| it.to_str());
        let name = name.context("A file has no name; rename it, and attach it again")?;
        ensure!(
            secret_files::judge(Path::new(name)).is_none(),
            "Cannot attach {name}: it is a key or environment file. Remove it, or quote the lines that hold no secret."
        );
        Ok(Piped {
            // The folder keeps it apart from a file of the same name in the workspace.
            name: format!("uploaded/{name}"),
            bytes: BASE64_STANDARD.decode(&self.base64)?,
        })
    }
}

pub async fn ask(State(handlers): State<Arc<Handlers>>, Json(form): Json<Form>) -> Reply<Value> {
    let Form {
        prompt,
        folder,
        patterns,
        uploads,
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
        root: blocking(move || paths::folder(&folder)).await?,
        piped: blocking(move || uploads.into_iter().map(Upload::decode).collect()).await?,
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
