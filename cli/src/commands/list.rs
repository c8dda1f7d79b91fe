//! `handoff list`.

use handoff_client::Client;
use handoff_protocol::{TaskView, Timestamp, api::ListQuery};
use handoff_terminal as terminal;

use super::place;
use crate::args::List;

pub async fn run(client: &Client, list: List) -> anyhow::Result<()> {
    let query = ListQuery {
        repository: (!list.all).then(place::repository).transpose()?,
        conversation: None,
        asked_only: false,
        status: list.status,
        limit: Some(list.limit),
    };
    let tasks = client.list_matching(&query, &list.words.join(" ")).await?;
    if list.format.json {
        return terminal::print_json(&tasks);
    }
    if tasks.is_empty() {
        let none = if list.status.is_some() || !list.words.is_empty() {
            "No such tasks"
        } else {
            "No tasks"
        };
        terminal::note(match query.repository {
            Some(repository) => {
                format!("{none} in {repository}; --all lists every repository's.")
            }
            None => format!("{none}."),
        });
        return Ok(());
    }
    terminal::print(table(&tasks, list.all))
}

/// `all`: the tasks are from any repository. An excerpt goes on a line under its task.
pub fn table(tasks: &[TaskView], all: bool) -> String {
    let heading = ["ID", "STATUS", "AGE", "ANSWERED BY", "REPOSITORY", "TITLE"].map(String::from);
    let rows: Vec<Vec<String>> = std::iter::once(heading)
        .chain(tasks.iter().cloned().map(row))
        .map(|[id, status, age, by, repository, title]| match all {
            true => vec![id, status, age, by, repository, title],
            false => vec![id, status, age, by, title],
        })
        .collect();
    let excerpts = tasks
        .iter()
        .map(|task| task.excerpt.as_ref().filter(|text| **text != task.title));
    let mut lines = Vec::new();
    for (line, excerpt) in terminal::table(&rows)
        .lines()
        .zip(std::iter::once(None).chain(excerpts))
    {
        lines.push(line.to_owned());
        lines.extend(excerpt.map(|excerpt| format!("    {excerpt}")));
    }
    lines.join("\n")
}

fn row(task: TaskView) -> [String; 6] {
    let answerer = task.answerer().unwrap_or_else(|| "-".into());
    let status = match task.problem {
        Some(problem) => format!("{} ({})", task.status, problem.reason),
        None if task.waits_for_chat => format!("{} (waiting for a free chat)", task.status),
        None if !task.addenda.is_empty() => format!("{} (with addendum)", task.status),
        None => task.status.to_string(),
    };
    [
        task.task_id.to_string(),
        status,
        terminal::roughly(Timestamp::now().since(task.created_at)),
        answerer,
        task.workspace.repository,
        task.title,
    ]
}
