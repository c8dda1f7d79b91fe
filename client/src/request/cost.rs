//! What it takes a chat to read a task through the connector.

use handoff_protocol::{NewTask, limits, task_pages};
use serde::Serialize;

use super::estimate_tokens;

/// A page's fixed fields, a file's entry and heading, and an image, in tokens.
const PAGE_TOKENS: usize = 100;
const FILE_TOKENS: usize = 110;
const IMAGE_TOKENS: usize = 1_500;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Cost {
    /// Of `handoff_get_task`. This is exact.
    pub calls: usize,
    /// An estimate, with line numbers and all fields.
    pub tokens: usize,
}

impl Cost {
    pub(super) fn of(task: &NewTask) -> Self {
        let calls = task_pages::pack(&task.prompt, &task.context, &task.brief, &task.files).len();
        let question = serde_json::json!([task.prompt, task.context, task.brief]).to_string();
        let files = task.files.iter().map(|file| {
            let image = usize::from(file.media_type().is_image()) * IMAGE_TOKENS;
            // A line's number is about one token.
            FILE_TOKENS + image + estimate_tokens(&file.content) + file.content.lines().count()
        });
        Self {
            calls,
            tokens: calls * PAGE_TOKENS + estimate_tokens(&question) + files.sum::<usize>(),
        }
    }

    /// Set if no chat could read the task whole.
    pub fn warning(self) -> Option<String> {
        let Self { calls, tokens } = self;
        (tokens > limits::CHAT_TOKENS).then(|| {
            format!(
                "No chat can read this task whole: it takes {calls} calls and about {tokens} tokens, and a chat holds about {}. \
                 The answer will rest on a part of it. Attach fewer files, or split the question.",
                limits::CHAT_TOKENS
            )
        })
    }
}
