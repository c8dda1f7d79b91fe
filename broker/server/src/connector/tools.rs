//! The tools that ChatGPT calls. ChatGPT caches their names and schemas, so they may only be
//! extended.

use async_trait::async_trait;
use handoff_protocol::{
    Error, Problem, Status, TaskId, paging,
    tools::{Effect, Output, StatusOutput, TaskInput, ToolCall, ToolHost, ToolSpec},
};
use handoff_queue::Queue;
use handoff_sessions::{App, Sessions, TaskCall, run_to_completion};
use serde_json::{Value, json};

use super::{
    pages::{Folder, GetTask, ReadFile, Reader},
    submission::Submission,
};

const INSTRUCTIONS: &str = "Handoff carries a question from the user's coding agent to you, and your answer back. \
    When a message has TASK_ID=<id>, call handoff_get_task with that id, and again for each nextPage. \
    The pages carry the attached files; handoff_read_file reads a single one. Then call handoff_submit_result once with your complete answer in Markdown. \
    The agent receives only what you submit, not what you write in the chat.";
/// A warning must fit beside a full page.
const WARNING_WEIGHT: usize = 200;
const UNREAD_NOTE: &str = "The user is told this with your answer. If the rest could change the answer, \
    fetch it and submit a correction, which is added to the first.";
const RESEND_NOTE: &str = "Your answer is stored. To add these files, submit once more with them.";
const FOLDER_NOTE: &str = "The user lets you use this folder with the local tools, such as read and find. Relative paths start there.";

#[derive(Clone)]
pub struct ChatGptTools {
    pub queue: Queue,
    pub sessions: Sessions,
    reader: Reader,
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
        let mut submit = ToolSpec::new::<Submission>(
            "handoff_submit_result",
            "Submit the answer",
            Effect::AddsOnce,
            "Use this when your answer to a task is complete. It returns the answer to the user's coding agent, \
                 which is waiting for it. Repeating the call with the same text is safe. \
                 To correct an answer, call again with the correction: it is added to the first.",
        );
        submit
            .meta
            .insert("openai/fileParams".into(), json!(["files"]));
        let of_tasks = vec![
            ToolSpec::new::<GetTask>(
                "handoff_get_task",
                "Get a task",
                Effect::ReadOnly,
                "Use this when a message has TASK_ID=<id>. Returns the question, its context and the attached files, with line numbers. \
                 A long task comes in pages: while the reply has nextPage, call again with that page.",
            ),
            ToolSpec::new::<ReadFile>(
                "handoff_read_file",
                "Read an attached file",
                Effect::ReadOnly,
                "Use this to read one attached file without line numbers, as it was when the task was created. \
                 The pages of handoff_get_task already carry every file, in fewer calls. \
                 While eof is false, call again with nextOffset as offset.",
            ),
            submit,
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

    async fn call(&self, mut call: ToolCall) -> Result<Output, Error> {
        if !call.name.starts_with("handoff_") {
            return self.sessions.call(App::Core, call).await;
        }
        // A submit keeps its unknown arguments with the answer.
        let unused = (call.name != "handoff_submit_result")
            .then(|| call.align_arguments(&self.tools()))
            .flatten()
            .map(|sentence| paging::shortened(&sentence, WARNING_WEIGHT));
        let this = self.clone();
        run_to_completion(async move {
            let begun = this.sessions.begin_task_call(&call).await?;
            let outcome = this.call_about_task(&call, &begun, unused.as_deref()).await;
            this.sessions.end_task_call(begun, &call, &outcome).await;
            outcome
        })
        .await
    }
}

impl ChatGptTools {
    pub fn new(queue: Queue, sessions: Sessions) -> Self {
        Self {
            reader: Reader::new(queue.clone()),
            queue,
            sessions,
        }
    }

    async fn call_about_task(
        &self,
        call: &ToolCall,
        begun: &TaskCall,
        warning: Option<&str>,
    ) -> Result<Output, Error> {
        let by_id = |task: &TaskId| {
            (call.serves.as_ref()).is_some_and(|serves| serves.by_id && serves.task == *task)
        };
        let mut output = match call.name.as_str() {
            "handoff_get_task" => {
                let input: GetTask = call.input()?;
                let folder = begun.workspace.clone().map(|path| Folder {
                    path,
                    note: format!("{FOLDER_NOTE} {}", begun.rights),
                });
                let by_id = by_id(&input.task_id);
                self.reader.get_task(input, folder, by_id, warning).await?
            }
            "handoff_read_file" => self.reader.read_file(call.input()?).await?,
            "handoff_submit_result" => self.submit_result(call.input()?).await?.into(),
            "handoff_get_task_status" => {
                let TaskInput { task_id } = call.input()?;
                let mut status = StatusOutput::from(&self.queue.task(&task_id).await?);
                // A detail's note can name this machine's paths and ports.
                status.problem = status
                    .problem
                    .map(|problem| Problem::from(problem.reason).for_task(&task_id));
                json!(status).into()
            }
            _ => return Err(call.unknown_tool()),
        };
        if let Some(fields) = output.body.as_object_mut() {
            fields.insert("warnings".into(), json!(warning.map(|warning| [warning])));
            fields.retain(|_, value| !value.is_null());
        }
        Ok(output)
    }

    async fn submit_result(&self, submission: Submission) -> Result<Value, Error> {
        let id = submission.task_id.clone();
        let (answer, files) = submission.into_answer();
        let (accepted, files) = self.sessions.submit(&id, answer, &files).await?;
        let complaints: Vec<_> = files.iter().filter_map(|file| file.complaint()).collect();
        let failed_files =
            (!complaints.is_empty()).then(|| format!("{}\n{RESEND_NOTE}", complaints.join("\n")));
        let note = match accepted.status {
            Status::Cancelled => Some(
                "The user cancelled this task. Your text is kept for them to read. End your turn.",
            ),
            _ => accepted.addendum.then_some(
                "Your first answer stays as it is. This text is passed on as an addendum to it.",
            ),
        };
        let coverage = match accepted.status {
            Status::Cancelled => None,
            _ => self.queue.coverage_so_far(&id).await,
        };
        let coverage = coverage.map(|coverage| match coverage.is_complete() {
            true => coverage.report("You"),
            false => format!("{}\n{UNREAD_NOTE}", coverage.report("You")),
        });
        Ok(json!({
            "success": true,
            "status": accepted.status,
            "idempotent": accepted.repeated.then_some(true),
            "lateSubmit": accepted.late.then_some(true),
            "addendum": accepted.addendum.then_some(true),
            "note": note,
            "coverage": coverage,
            "failedFiles": failed_files,
        }))
    }
}
