//! What the model knows when it answers.

use std::sync::Arc;

use serde_json::{Map, Value};

use crate::Message;

/// The input of the closure that writes the model's answer.
#[derive(Clone, Debug)]
pub struct Question {
    /// The fetched task; `None` when the message itself is to be answered.
    pub task: Option<Arc<Task>>,
    /// The message that began the turn, with its uploads.
    pub message: Arc<Message>,
    /// The conversation so far, oldest first.
    pub history: Vec<Exchange>,
}

impl Question {
    /// The task's prompt, or the message's text when there is no task.
    pub fn prompt(&self) -> &str {
        match &self.task {
            Some(task) => &task.prompt,
            None => &self.message.text,
        }
    }
}

/// An earlier prompt and the answer that the model gave, by tool or on the page.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exchange {
    pub prompt: String,
    pub answer: String,
}

/// A task as the model put it together from its pages.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Task {
    /// The id in the message, without backslashes.
    pub id: String,
    pub conversation_id: String,
    /// The task's `type`.
    pub kind: String,
    pub prompt: String,
    pub context: Map<String, Value>,
    pub files: Vec<TaskFile>,
    /// How many pages it came in.
    pub pages: usize,
}

/// An attached file, read to its end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaskFile {
    pub id: String,
    pub relative_path: String,
    pub content: String,
    /// In base64, as it came.
    pub image: Option<String>,
}

/// A short answer that shows what arrived and says that it is simulated.
pub fn default_answer(question: &Question) -> String {
    const QUOTED_CHARACTERS: usize = 120;
    let first_line = question.prompt().lines().next().unwrap_or_default();
    let opening: String = first_line.chars().take(QUOTED_CHARACTERS).collect();
    let mut answer =
        format!("This answer is simulated: no model saw the question.\n\n> {opening}\n\n");

    let attached = question.task.iter().flat_map(|task| &task.files);
    let attached = attached.map(|file| (&file.relative_path, file.content.len()));
    let uploads = question.message.uploads.iter();
    let uploads = uploads.map(|upload| (&upload.name, upload.bytes.len()));
    let files: String = attached
        .chain(uploads)
        .map(|(name, bytes)| format!("- `{name}` ({bytes} bytes)\n"))
        .collect();
    if !files.is_empty() {
        answer += &format!("I read:\n\n{files}\n");
    }
    answer
        + "Start with a test that shows the case you doubt, then make the smallest change that passes it."
}
