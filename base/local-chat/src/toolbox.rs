//! The connector's tools, narrowed to what one chat may reach.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use handoff_protocol::{
    Error, TaskId,
    tools::{self, Effect, Output, Serving, ToolCall, ToolHost, ToolSpec},
};
use serde_json::{Value, json};

const TASK_ARGUMENT: &str = "taskId";
const FETCH: &str = "handoff_get_task";
const SUBMIT: &str = "handoff_submit_result";
const CALL_TAGS: [&str; 4] = [
    "<tool_call>",
    "[TOOL_CALLS]",
    "<function=",
    "<|python_tag|>",
];

/// A tool call, as the model made it.
pub struct Call<'a> {
    pub id: &'a str,
    pub name: &'a str,
    /// JSON, unless the model has made a mistake.
    pub arguments: &'a str,
}

pub struct Toolbox {
    host: Arc<dyn ToolHost>,
    pub specs: Vec<ToolSpec>,
    chat: String,
    task: TaskId,
    /// The chat's earlier tasks, which may be read again.
    answered: Vec<TaskId>,
    pub fetched: bool,
    /// Whether a tool's result can hold images.
    pub shows_images: bool,
    /// A tool returned an image, which the model could not be shown.
    pub withheld_image: bool,
    /// The answer that the model has submitted.
    pub submitted: Option<String>,
}

impl Toolbox {
    pub fn new(host: Arc<dyn ToolHost>, chat: String, task: TaskId, answered: Vec<TaskId>) -> Self {
        Self {
            specs: host.tools(),
            host,
            chat,
            task,
            answered,
            fetched: false,
            shows_images: false,
            withheld_image: false,
            submitted: None,
        }
    }

    pub fn definitions(&self) -> Value {
        let define = |spec: &ToolSpec| {
            let function = json!({ "name": spec.name, "description": spec.description, "parameters": spec.input_schema });
            json!({ "type": "function", "function": function })
        };
        self.specs.iter().map(define).collect()
    }

    /// Whether `text` is a call to one of these tools in the model's own notation. A server with no
    /// parser for that notation passes it on as the reply.
    pub fn is_unparsed_call(&self, text: &str) -> bool {
        let text = text.trim();
        let is_tagged = CALL_TAGS.iter().any(|tag| {
            let mut lines = text.lines().take_while(|line| !line.contains("```"));
            lines.any(|line| line.starts_with(tag))
        });
        let bare: Value = serde_json::from_str(text).unwrap_or_default();
        let has_arguments = bare["arguments"].is_object() || bare["parameters"].is_object();
        self.specs.iter().any(|spec| {
            is_tagged && text.contains(spec.name) || has_arguments && bare["name"] == spec.name
        })
    }

    /// Runs a tool call and returns the message with its result. An error is a result too, so that
    /// the model can correct itself. With `must_fetch`, no answer is accepted until the task has
    /// been fetched.
    pub async fn run(&mut self, call: &Call<'_>, must_fetch: bool) -> Value {
        let content = match self.call(call, must_fetch).await {
            Ok(output) if self.shows_images && !output.images.is_empty() => {
                let images = output.images.iter().map(|image| {
                    let data = BASE64_STANDARD.encode(&image.bytes);
                    let url = format!("data:{};base64,{data}", image.media_type);
                    json!({ "type": "image_url", "image_url": { "url": url } })
                });
                let text = json!({ "type": "text", "text": output.text() });
                let parts = Vec::from_iter([text].into_iter().chain(images));
                return json!({ "role": "tool", "tool_call_id": call.id, "content": parts });
            }
            Ok(output) if !output.images.is_empty() => {
                self.withheld_image = true;
                output.text() + "\n[This backend cannot show images.]"
            }
            Ok(Output {
                body: body @ (Value::Object(_) | Value::Array(_)),
                appendix: None,
                ..
            }) => body.to_string(),
            Ok(output) => output.text(),
            Err(error) => json!({ "error": error.message }).to_string(),
        };
        json!({ "role": "tool", "tool_call_id": call.id, "content": content })
    }

    async fn call(&mut self, call: &Call<'_>, must_fetch: bool) -> Result<Output, Error> {
        let arguments = tools::parse_arguments(call.arguments).map_err(|error| {
            Error::invalid(format!("The arguments are not a JSON object: {error}"))
        })?;
        let mut call = ToolCall {
            name: call.name.into(),
            arguments,
            serves: Some(Serving {
                task: self.task.clone(),
                chat: self.chat.clone(),
                by_id: must_fetch,
            }),
            ..ToolCall::default()
        };
        let spec = self
            .specs
            .iter()
            .find(|spec| spec.name == call.name)
            .ok_or_else(|| call.unknown_tool())?;
        if spec
            .input_schema
            .get("properties")
            .is_none_or(|fields| fields.get(TASK_ARGUMENT).is_none())
        {
            return self.host.call(call).await;
        }
        let named = call
            .arguments
            .entry(TASK_ARGUMENT)
            .or_insert(json!(self.task));
        let task = named.as_str().and_then(|text| text.parse::<TaskId>().ok());
        let own = task.as_ref() == Some(&self.task);
        let recalled = spec.effect == Effect::ReadOnly
            && task.is_some_and(|task| self.answered.contains(&task));
        if !own && !recalled {
            // The error is the same whether or not the task exists, so it reveals nothing.
            return Err(Error::invalid(format!(
                "That is not your task; pass {TASK_ARGUMENT} {}.",
                self.task
            )));
        }
        if spec.name == SUBMIT && must_fetch && !self.fetched {
            return Err(Error::invalid(format!("Read the task with {FETCH} first.")));
        }
        let answer = call
            .arguments
            .get("result")
            .and_then(Value::as_str)
            .map(String::from);
        let result = self.host.call(call).await?;
        self.fetched |= own && spec.name == FETCH;
        if spec.name == SUBMIT {
            self.submitted = answer;
        }
        Ok(result)
    }
}
