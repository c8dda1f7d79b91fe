//! A set of tools that a model can call, free of any transport.

mod arguments;
mod coerce;

use async_trait::async_trait;
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};
use tokio::sync::watch;

use crate::{Error, Problem, Status, TaskId, TaskView};

/// What calling a tool does, from which its MCP annotations follow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    ReadOnly,
    /// Adds something; calling again may add more.
    Adds,
    /// Adds something; calling again changes nothing.
    AddsOnce,
    /// Ends something for good; calling again changes nothing.
    Ends,
    /// May overwrite or delete the user's files.
    Changes,
    /// Adds something that it gets from the network.
    Fetches,
    /// May do whatever a program or a person at the keyboard could.
    Acts,
}

#[derive(Debug, Clone)]
pub struct ToolSpec {
    pub name: &'static str,
    pub title: &'static str,
    pub description: &'static str,
    pub effect: Effect,
    pub input_schema: Map<String, Value>,
    /// The tool's `_meta`.
    pub meta: Map<String, Value>,
}

impl ToolSpec {
    pub fn new<Input: JsonSchema>(
        name: &'static str,
        title: &'static str,
        effect: Effect,
        description: &'static str,
    ) -> Self {
        let mut input_schema = schema_of::<Input>()
            .as_object()
            .cloned()
            .unwrap_or_default();
        input_schema.retain(|key, _| !matches!(key.as_str(), "$schema" | "title" | "description"));
        Self {
            name,
            title,
            description,
            effect,
            input_schema,
            meta: Map::new(),
        }
    }
}

fn schema_of<Input: JsonSchema>() -> Value {
    let generator = SchemaSettings::draft2020_12()
        .with(|settings| settings.inline_subschemas = true)
        .into_generator();
    let mut schema = generator.into_root_schema_for::<Input>().to_value();
    simplify(&mut schema);
    schema
}

/// Reads a call's arguments that came as JSON in a string.
pub fn parse_arguments(text: &str) -> serde_json::Result<Map<String, Value>> {
    match coerce::decode(text, "object") {
        Some(Value::Object(arguments)) => Ok(arguments),
        _ if text.trim().is_empty() => Ok(Map::new()),
        // Only the parser can say what is wrong.
        _ => crate::json::parse(text),
    }
}

/// Optional fields are simply left out: some hosts refuse a list of types or an unknown format.
fn simplify(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else {
        return;
    };
    schema.retain(|key, value| key != "format" && !(key == "default" && value.is_null()));
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(kind) = schema.get_mut("type")
        && let Some(first) = kind
            .as_array()
            .and_then(|kinds| kinds.iter().find(|kind| *kind != "null"))
    {
        *kind = first.clone();
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.values_mut().for_each(simplify);
    }
    if let Some(items) = schema.get_mut("items") {
        simplify(items);
    }
}

/// The program that makes a call, as it names itself. The fields are empty if it did not.
#[derive(Debug, Clone, Default)]
pub struct Caller {
    pub name: String,
    pub version: String,
}

#[derive(Debug, Clone)]
pub struct Serving {
    pub task: TaskId,
    /// The same for every task of one chat.
    pub chat: String,
    /// The model was told only the task's id, and has to fetch the rest.
    pub by_id: bool,
}

#[derive(Debug, Clone, Default)]
pub struct ToolCall {
    pub name: String,
    pub arguments: Map<String, Value>,
    /// The request's `_meta`, vendor keys included.
    pub meta: Map<String, Value>,
    pub caller: Caller,
    /// Set by a backend that runs the model itself, and so knows which task the call is for.
    pub serves: Option<Serving>,
    /// The progress of a slow call, which is passed on to a caller that asked for it.
    pub progress: watch::Sender<String>,
}

impl ToolCall {
    /// Unknown fields are ignored, unless `Input` denies them.
    pub fn input<Input: DeserializeOwned + JsonSchema>(&self) -> Result<Input, Error> {
        let mut arguments = self.arguments.clone();
        coerce::fields(&mut arguments, &schema_of::<Input>());
        serde_path_to_error::deserialize(arguments).map_err(|error| {
            // serde quotes the offending value, which may be a whole prompt.
            let cause = error.to_string();
            let shown = crate::paging::fitting(&cause, 400);
            Error::invalid(format!("Invalid arguments for {}: {shown}", self.name))
        })
    }

    /// Gives misnamed arguments the names that this tool's spec has for them, and removes those
    /// that mean nothing to it. The sentence that names the removed ones belongs in the reply.
    pub fn align_arguments(&mut self, specs: &[ToolSpec]) -> Option<String> {
        let spec = specs.iter().find(|spec| spec.name == self.name)?;
        arguments::align(&mut self.arguments, &spec.input_schema)
    }

    pub fn unknown_tool(&self) -> Error {
        Error::invalid(format!("Unknown tool: {}", self.name))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Image {
    pub media_type: String,
    pub bytes: Vec<u8>,
}

/// What a tool gives back.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Output {
    /// A string is given to the model as it is, and any other value as JSON.
    pub body: Value,
    /// A second block of text, for what would cost too many tokens inside JSON.
    pub appendix: Option<String>,
    pub structured: Option<Value>,
    pub images: Vec<Image>,
}

impl Output {
    /// All the text that the model is given.
    pub fn text(&self) -> String {
        match &self.appendix {
            Some(appendix) => format!("{}\n{appendix}", self.body_text()),
            None => self.body_text(),
        }
    }

    pub fn body_text(&self) -> String {
        match &self.body {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            value => format!("{value:#}"),
        }
    }
}

impl From<Value> for Output {
    fn from(body: Value) -> Self {
        Self {
            body,
            ..Self::default()
        }
    }
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Value::String(text).into()
    }
}

#[async_trait]
pub trait ToolHost: Send + Sync + 'static {
    fn name(&self) -> &'static str;

    /// The first 512 characters must make sense without the rest.
    fn instructions(&self) -> &'static str;

    fn tools(&self) -> Vec<ToolSpec>;

    /// Where and what the tools may do for this task, for a model that is given it without a fetch.
    async fn briefing(&self, _task: &TaskId) -> Option<String> {
        None
    }

    /// The error is given to the model as a tool error.
    async fn call(&self, call: ToolCall) -> Result<Output, Error>;
}

/// The input of a tool that takes nothing but a task.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TaskInput {
    /// The task's id, which starts with `ho_`.
    pub task_id: TaskId,
}

/// The output of `handoff_get_task_status`, which both sides offer.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StatusOutput {
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue_position: Option<u32>,
    #[serde(flatten)]
    pub problem: Option<Problem>,
}

impl From<&TaskView> for StatusOutput {
    fn from(task: &TaskView) -> Self {
        Self {
            status: task.status,
            queue_position: task.queue_position,
            problem: task.problem.clone(),
        }
    }
}
