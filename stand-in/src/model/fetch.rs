//! Reading a whole task: every page, with the files and images that it carries.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::turn::ActiveTurn;
use super::{GET_TASK, TaskId, listing::Listing};
use crate::{Task, TaskFile};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TaskPage {
    #[serde(rename = "type")]
    kind: Option<String>,
    prompt: String,
    context: Map<String, Value>,
    files: Vec<ListedFile>,
    contents: String,
    next_page: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListedFile {
    file_id: String,
    relative_path: String,
}

impl ActiveTurn {
    pub async fn fetch(&self, id: &TaskId) -> Result<Task> {
        let mut task = Task {
            id: id.plain(),
            conversation_id: self.conversation_id.clone(),
            ..Task::default()
        };
        let (mut listed, mut listing, mut images) = (Vec::new(), Listing::default(), Vec::new());
        let (mut number, mut arguments) = (1, json!({}));
        loop {
            let result = self.call(GET_TASK, id, arguments).await?;
            let page: TaskPage = serde_json::from_value(result.fields)?;
            listing.read(&(page.contents + &result.rest))?;
            for file in &listing.files[images.len()..] {
                let image = file.image.map(|number| {
                    result
                        .images
                        .get(number - 1)
                        .cloned()
                        .context("an image is missing")
                });
                images.push(image.transpose()?);
            }
            task.pages += 1;
            task.kind = page.kind.unwrap_or(task.kind);
            task.prompt += &page.prompt;
            extend_context(&mut task.context, page.context);
            listed.extend(page.files);
            let Some(next) = page.next_page else { break };
            ensure!(
                next > number,
                "page {number} of the task points back to page {next}"
            );
            (number, arguments) = (next, json!({ "page": next }));
        }
        ensure!(
            listing.files.len() == listed.len(),
            "the pages do not show every file that they list"
        );
        for ((file, shown), image) in listed.into_iter().zip(listing.files).zip(images) {
            task.files.push(TaskFile {
                id: file.file_id,
                relative_path: file.relative_path,
                content: shown.text,
                image,
            });
        }
        Ok(task)
    }
}

/// Each page continues the strings and extends the arrays of the pages before it.
fn extend_context(context: &mut Map<String, Value>, more: Map<String, Value>) {
    for (name, value) in more {
        match (context.get_mut(&name), value) {
            (Some(Value::String(text)), Value::String(rest)) => *text += &rest,
            (Some(Value::Array(items)), Value::Array(rest)) => items.extend(rest),
            (_, value) => drop(context.insert(name, value)),
        }
    }
}
