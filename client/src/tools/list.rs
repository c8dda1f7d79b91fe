//! `handoff_list_tasks`.

use std::path::Path;

use handoff_protocol::{
    Error, Reason, Status, TaskId, TaskType, TaskView, Timestamp, api::ListQuery,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{blocking, root_for};
use crate::{Client, workspace};

const MOST: u32 = 100;

#[derive(Deserialize, JsonSchema)]
pub struct Input {
    /// Only tasks with all of these words in their title, question or answer. Each comes with an excerpt.
    query: Option<String>,
    /// The absolute path of the project whose tasks to list. Default: the folder that this server was set up for.
    workspace: Option<String>,
    /// List the tasks of every repository.
    all: Option<bool>,
    /// Only tasks with this status.
    status: Option<Status>,
    /// How many at most. Default: 20.
    #[schemars(range(min = 1, max = MOST))]
    limit: Option<u32>,
}

#[derive(Serialize)]
pub struct Output {
    tasks: Vec<Entry>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    task_id: TaskId,
    title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    excerpt: Option<String>,
    #[serde(rename = "type")]
    kind: TaskType,
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    answered_by: Option<String>,
    fetched: bool,
    created_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    branch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    repository: Option<String>,
}

pub async fn run(client: &Client, default_root: &Path, input: Input) -> Result<Output, Error> {
    if let Some(limit) = input.limit.filter(|limit| !(1..=MOST).contains(limit)) {
        return Err(Error::invalid(format!(
            "limit is {limit}; pass a number from 1 to {MOST}"
        )));
    }
    let all = input.all.unwrap_or(false);
    let repository = if all {
        None
    } else {
        let root = root_for(default_root, input.workspace);
        Some(
            blocking(move || workspace::describe(&root))
                .await?
                .repository,
        )
    };
    let query = ListQuery {
        repository,
        status: input.status,
        limit: input.limit,
        ..ListQuery::default()
    };
    let entry = |task: TaskView| Entry {
        answered_by: task.answerer(),
        task_id: task.task_id,
        title: task.title,
        excerpt: task.excerpt,
        kind: task.kind,
        status: task.status,
        reason: task.problem.map(|problem| problem.reason),
        fetched: task.fetched,
        created_at: task.created_at,
        branch: task.workspace.branch,
        repository: all.then_some(task.workspace.repository),
    };
    let words = input.query.unwrap_or_default();
    let tasks = client.list_matching(&query, &words).await?;
    let tasks = tasks.into_iter().map(entry).collect();
    Ok(Output { tasks })
}
