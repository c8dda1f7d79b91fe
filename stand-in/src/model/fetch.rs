//! Reading a whole task: every page and every file.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::turn::ActiveTurn;
use super::{GET_TASK, READ_FILE, TaskId};
use crate::{Task, TaskFile};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TaskPage {
    #[serde(rename = "type")]
    kind: Option<String>,
    prompt: String,
    context: Map<String, Value>,
    files: Vec<ListedFile>,
    next_page: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListedFile {
    file_id: String,
    relative_path: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FilePiece {
    content: String,
    eof: bool,
    next_offset: Option<u64>,
}

impl ActiveTurn {
    pub async fn fetch(&self, id: &TaskId) -> Result<Task> {
        let mut task = Task {
            id: id.plain(),
            conversation_id: self.conversation_id.clone(),
            ..Task::default()
        };
        let mut listed = Vec::new();
        let (mut number, mut arguments) = (1, json!({}));
        loop {
            let page: TaskPage = serde_json::from_value(self.call(GET_TASK, id, arguments).await?)?;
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
        for file in listed {
            task.files.push(TaskFile {
                content: self.read_file(id, &file.file_id).await?,
                id: file.file_id,
                relative_path: file.relative_path,
            });
        }
        Ok(task)
    }

    async fn read_file(&self, id: &TaskId, file_id: &str) -> Result<String> {
        let mut content = String::new();
        let mut offset = 0;
        loop {
            let arguments = json!({ "fileId": file_id, "offset": offset });
            let piece: FilePiece =
                serde_json::from_value(self.call(READ_FILE, id, arguments).await?)?;
            content += &piece.content;
            if piece.eof {
                return Ok(content);
            }
            let next = piece.next_offset.filter(|next| *next > offset);
            offset = next.with_context(|| format!("file {file_id} neither ends nor goes on"))?;
        }
    }
}

/// Strings run on and arrays grow from page to page.
fn extend_context(context: &mut Map<String, Value>, more: Map<String, Value>) {
    for (name, value) in more {
        match (context.get_mut(&name), value) {
            (Some(Value::String(text)), Value::String(rest)) => *text += &rest,
            (Some(Value::Array(items)), Value::Array(rest)) => items.extend(rest),
            (_, value) => drop(context.insert(name, value)),
        }
    }
}
