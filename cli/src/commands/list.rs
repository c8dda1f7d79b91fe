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

/// `all`: the tasks are from any repository. On a terminal that is too narrow for the table, ids and
/// repositories are shortened, and each line is cut to fit.
pub fn table(tasks: &[TaskView], all: bool) -> String {
    let whole = lines(tasks, all, false);
    let overflows =
        |columns: &usize| (whole.iter()).any(|line| terminal::clipped(line, *columns) != *line);
    match terminal::columns().filter(overflows) {
        Some(columns) => {
            let short = lines(tasks, all, true).into_iter();
            Vec::from_iter(short.map(|line| terminal::clipped(&line, columns))).join("\n")
        }
        None => whole.join("\n"),
    }
}

/// An excerpt goes on a line under its task.
fn lines(tasks: &[TaskView], all: bool, is_short: bool) -> Vec<String> {
    let heading = ["ID", "STATUS", "AGE", "ANSWERED BY", "REPOSITORY", "TITLE"].map(String::from);
    let rows: Vec<Vec<String>> = std::iter::once(heading)
        .chain(tasks.iter().map(|task| row(task.clone(), is_short)))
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
    lines
}

fn row(task: TaskView, is_short: bool) -> [String; 6] {
    let answerer = task.answerer().unwrap_or_else(|| "-".into());
    let status = match task.problem {
        Some(problem) => format!("{} ({})", task.status, problem.reason),
        None if task.waits_for_chat => format!("{} (waiting for a free chat)", task.status),
        None if !task.addenda.is_empty() => format!("{} (with addendum)", task.status),
        None => task.status.to_string(),
    };
    let (mut id, mut repository) = (task.task_id.as_str(), task.workspace.repository.as_str());
    if is_short {
        id = task.task_id.short();
        repository = repository.rsplit(['/', '\\']).next().unwrap_or(repository);
    }
    [
        id.into(),
        status,
        terminal::roughly(Timestamp::now().since(task.created_at)),
        answerer,
        repository.into(),
        task.title,
    ]
}
