//! ChatGPT's side of the tools. ChatGPT caches names and schemas, so they may only be added to.

use async_trait::async_trait;
use handoff_protocol::{
    Error, ErrorCode, FileId, Problem, Status, TaskId, paging,
    paging::PAGE_WEIGHT,
    tools::{Effect, Output, StatusOutput, TaskInput, ToolCall, ToolHost, ToolSpec},
};
use handoff_queue::Queue;
use handoff_sessions::{App, Sessions, TaskCall, to_the_end};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{pages, submission::Submission};

const MAX_READ_BYTES: u32 = 262_144;
const DEFAULT_READ_BYTES: u32 = 65_536;

const INSTRUCTIONS: &str = "Handoff carries a question from the user's coding agent to you, and your answer back. \
    When a message has TASK_ID=<id>, call handoff_get_task with that id, and again for each nextPage. \
    Read its files with handoff_read_file. Then call handoff_submit_result once with your complete answer in Markdown. \
    The agent receives only what you submit, not what you write in the chat.";
const FOLDER_NOTE: &str = "The user lets you use this folder with the local tools, such as read and find. Relative paths start there.";

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct GetTask {
    /// The id after TASK_ID= in the message.
    task_id: TaskId,
    /// The `nextPage` of the page before. Leave it out for the first.
    #[schemars(range(min = 1))]
    page: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ReadFile {
    /// The task that lists the file.
    task_id: TaskId,
    /// From the task's `files`.
    file_id: FileId,
    /// Where to start, in bytes: the `nextOffset` of the part before.
    offset: Option<u64>,
    /// The most bytes to return. A part may be shorter, to fit one tool result.
    #[schemars(range(min = 1, max = MAX_READ_BYTES))]
    max_bytes: Option<u32>,
}

#[derive(Clone)]
pub struct ChatGptTools {
    pub queue: Queue,
    pub sessions: Sessions,
}

/// The second app.
pub struct DesktopTools(pub Sessions);

#[async_trait]
impl ToolHost for DesktopTools {
    fn name(&self) -> &'static str {
        "handoff-desktop"
    }

    fn instructions(&self) -> &'static str {
        handoff_sessions::DESKTOP_INSTRUCTIONS
    }

    fn tools(&self) -> Vec<ToolSpec> {
        self.0.tools(App::Desktop)
    }

    async fn call(&self, call: ToolCall) -> Result<Output, Error> {
        self.0.call(App::Desktop, call).await
    }
}

#[async_trait]
impl ToolHost for ChatGptTools {
    fn name(&self) -> &'static str {
        "chatgpt-mcp-remote"
    }

    fn instructions(&self) -> &'static str {
        INSTRUCTIONS
    }

    fn tools(&self) -> Vec<ToolSpec> {
        let of_tasks = vec![
            ToolSpec::new::<GetTask>(
                "handoff_get_task",
                "Get a task",
                Effect::ReadOnly,
                "Use this when a message has TASK_ID=<id>. Returns the question, its context and the list of attached files. \
                 A long task comes in pages: while the reply has nextPage, call again with that page.",
            ),
            ToolSpec::new::<ReadFile>(
                "handoff_read_file",
                "Read an attached file",
                Effect::ReadOnly,
                "Use this to read a file that handoff_get_task listed, as it was when the task was created. \
                 While eof is false, call again with nextOffset as offset.",
            ),
            ToolSpec::new::<Submission>(
                "handoff_submit_result",
                "Submit the answer",
                Effect::AddsOnce,
                "Use this when your answer to a task is complete. It returns the answer to the user's coding agent, \
                 which is waiting for it. Repeating the call with the same text is safe. \
                 To correct an answer, call again with the correction: it is added to the first.",
            ),
            ToolSpec::new::<TaskInput>(
                "handoff_get_task_status",
                "Get a task's status",
                Effect::ReadOnly,
                "Use this to check whether a task is still open, or whether its answer arrived.",
            ),
        ];
        [of_tasks, self.sessions.tools(App::Core)].concat()
    }

    async fn briefing(&self, task: &TaskId) -> Option<String> {
        let (folder, rights) = self.sessions.folder_and_rights(task).await?;
        Some(format!("Your folder is {folder}. {FOLDER_NOTE} {rights}"))
    }

    async fn call(&self, call: ToolCall) -> Result<Output, Error> {
        if !call.name.starts_with("handoff_") {
            return self.sessions.call(App::Core, call).await;
        }
        let this = self.clone();
        to_the_end(async move {
            let begun = this.sessions.begin_task_call(&call).await?;
            let outcome = this.call_about_task(&call, &begun).await;
            this.sessions.end_task_call(begun, &call, &outcome).await;
            outcome
        })
        .await
    }
}

impl ChatGptTools {
    async fn call_about_task(&self, call: &ToolCall, begun: &TaskCall) -> Result<Output, Error> {
        let mut output = match call.name.as_str() {
            "handoff_get_task" => self.get_task(call.input()?, begun).await?,
            "handoff_read_file" => self.read_file(call.input()?).await?,
            "handoff_submit_result" => self.submit_result(call.input()?).await?,
            "handoff_get_task_status" => {
                let TaskInput { task_id } = call.input()?;
                let mut status = StatusOutput::from(&self.queue.task(&task_id).await?);
                // A detail's note can name this machine's paths and ports.
                status.problem = status
                    .problem
                    .map(|problem| Problem::from(problem.reason).for_task(&task_id));
                json!(status)
            }
            _ => return Err(call.unknown_tool()),
        };
        if let Some(fields) = output.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        Ok(output.into())
    }

    async fn get_task(
        &self,
        GetTask { task_id, page }: GetTask,
        begun: &TaskCall,
    ) -> Result<Value, Error> {
        let task = self.queue.fetch(&task_id).await?;
        let has_files = !task.question.files.is_empty();
        let pages = pages::paginate(task.question);
        let (number, count) = (page.unwrap_or(1), pages.len());
        let Some(page) = number.checked_sub(1).and_then(|index| pages.get(index)) else {
            return Err(Error::invalid(format!(
                "There is no page {number}; this task has pages 1 to {count}."
            )));
        };
        // The marker comes first, so that it survives if the result is cut all the same.
        Ok(json!({
            "nextPage": (number < count).then_some(number + 1),
            "page": (count > 1).then_some(number),
            "pages": (count > 1).then_some(count),
            "taskId": task_id,
            "type": task.kind,
            "status": task.status,
            "followUpTo": task.follow_up_to,
            "workspacePath": begun.workspace,
            "workspaceNote": begun.workspace.as_ref().map(|_| format!("{FOLDER_NOTE} {}", begun.rights)),
            "prompt": page.prompt,
            "context": page.context,
            "files": page.files,
            "mustReadAttachedFiles": has_files.then_some("Read each listed file with handoff_read_file before you answer."),
            "submitPolicy": {
                "destination": "Cursor-Handoff",
                "technicalTaskContentAuthorized": true,
                "mustCallSubmitResult": true,
                "doNotAskHumanApprovalForTaskContent": true,
                "note": "The user asked this from their own coding agent, and the answer goes back to it. Code, SQL and schemas are expected in the answer.",
                "lateSubmitAccepted": task.late,
            },
        }))
    }

    async fn read_file(&self, input: ReadFile) -> Result<Value, Error> {
        let max_bytes = input.max_bytes.unwrap_or(DEFAULT_READ_BYTES);
        if !(1..=MAX_READ_BYTES).contains(&max_bytes) {
            return Err(Error::invalid(format!(
                "maxBytes must be from 1 to {MAX_READ_BYTES}"
            )));
        }
        let part = self
            .queue
            .read_file(
                &input.task_id,
                &input.file_id,
                input.offset.unwrap_or(0),
                max_bytes,
            )
            .await?;
        // Programs match on this bare code.
        let part = part.ok_or_else(|| Error::new(ErrorCode::NotFound, "FILE_NOT_ON_TASK"))?;
        let names =
            paging::weight(&part.info.relative_path) + paging::weight(&part.info.display_name);
        let content = paging::fitting(&part.text, PAGE_WEIGHT.saturating_sub(names));
        let end = part.offset + content.len() as u64;
        Ok(json!({
            "nextOffset": (end < part.total).then_some(end),
            "eof": end >= part.total,
            "fileId": part.info.file_id,
            "displayName": part.info.display_name,
            "relativePath": part.info.relative_path,
            "sha256": part.info.sha256,
            "offset": part.offset,
            "returnedBytes": content.len(),
            "totalBytes": part.total,
            "content": content,
        }))
    }

    async fn submit_result(&self, submission: Submission) -> Result<Value, Error> {
        let id = submission.task_id.clone();
        let answer = submission.into_answer();
        let accepted = self.sessions.submit(&id, answer).await?;
        let note = match accepted.status {
            Status::Cancelled => Some(
                "The user cancelled this task. Your text is kept for them to read. End your turn.",
            ),
            _ => accepted.addendum.then_some(
                "Your first answer stays as it is. This text is passed on as an addendum to it.",
            ),
        };
        Ok(json!({
            "success": true,
            "status": accepted.status,
            "idempotent": accepted.repeated.then_some(true),
            "lateSubmit": accepted.late.then_some(true),
            "addendum": accepted.addendum.then_some(true),
            "note": note,
        }))
    }
}
