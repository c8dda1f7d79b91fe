//! Starts a Codex thread that has Handoff's tools and nothing else.
//!
//! A thread lasts for one turn. Handoff stores the chat itself, and replays it into the next.

use handoff_protocol::{Problem, tools::ToolSpec};
use serde_json::{Map, Value, json};

use crate::{
    failure::{failed, not_isolated},
    private_home::TRANSPORT_FEATURES,
    server::Server,
};

/// In place of Codex's own, which describe a shell that the model does not have.
pub const INSTRUCTIONS: &str = "You are an expert whom a developer, or their coding agent, consults through Handoff. \
    Think the question through, and do what it asks in full. \
    The tools that you are offered are your only way to their files. Each name has a prefix: where a text speaks of the tool read, call handoff_read. \
    Nobody can answer a question from you during your turn. \
    Your final message is all that they receive, so make it the complete answer, in Markdown.";

const PREFIX: &str = "handoff_";

/// The name under which Codex offers one of our tools. Some of ours are named as Codex's own are,
/// and it drops an `exec_command` that is not its own.
pub fn offered_name(name: &str) -> String {
    format!("{PREFIX}{}", name.trim_start_matches(PREFIX))
}

/// What the rehearsal and the real turn have in common.
pub struct Plan {
    /// The parameters of `thread/start`.
    pub thread: Value,
    effort: Option<&'static str>,
}

pub struct Thread {
    pub id: String,
    pub model: String,
    pub provider: String,
}

fn entries(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Asks Codex for its features, so that one which a later release adds is switched off too.
async fn features_off(server: &mut Server) -> Result<Map<String, Value>, Problem> {
    let listing = json!({ "limit": 10_000 });
    let listed = server.call("experimentalFeature/list", listing).await?;
    let names = entries(&listed["data"])
        .filter(|feature| feature["enabled"] == true && feature["stage"] != "removed")
        .filter_map(|feature| feature["name"].as_str())
        .filter(|name| !TRANSPORT_FEATURES.contains(name));
    Ok(names.map(|name| (name.into(), false.into())).collect())
}

/// Skills also lie outside Codex's home, and `$name` anywhere in a question would load one.
async fn skills_off(server: &mut Server) -> Result<Vec<Value>, Problem> {
    let listed = server.call("skills/list", json!({})).await?;
    let skills = entries(&listed["data"]).flat_map(|folder| entries(&folder["skills"]));
    Ok(skills
        .map(|skill| json!({ "path": skill["path"], "enabled": false }))
        .collect())
}

impl Plan {
    /// With no `model` or `effort`, Codex takes the user's usual one.
    pub async fn new(
        server: &mut Server,
        tools: &[ToolSpec],
        model: Option<&str>,
        effort: Option<&'static str>,
    ) -> Result<Self, Problem> {
        let define = |spec: &ToolSpec| json!({ "type": "function", "name": offered_name(spec.name), "description": spec.description, "inputSchema": spec.input_schema });
        let (features, skills) = (features_off(server).await?, skills_off(server).await?);
        let thread = json!({
            "model": model,
            "ephemeral": true,
            // For the token count of a response whose tool call is still open.
            "experimentalRawEvents": true,
            "environments": [],
            "sandbox": "read-only",
            "approvalPolicy": "never",
            "baseInstructions": INSTRUCTIONS,
            "dynamicTools": Vec::from_iter(tools.iter().map(define)),
            "config": { "features": features, "skills.config": skills },
        });
        Ok(Self { thread, effort })
    }

    pub fn tool_names(&self) -> Vec<&str> {
        let tools = entries(&self.thread["dynamicTools"]);
        tools.filter_map(|tool| tool["name"].as_str()).collect()
    }

    /// The parameters of `turn/start`.
    pub fn turn(&self, thread: &Thread, input: Vec<Value>) -> Value {
        json!({ "threadId": thread.id, "input": input, "effort": self.effort })
    }
}

pub async fn start(server: &mut Server, params: Value) -> Result<Thread, Problem> {
    let started = server.call("thread/start", params).await?;
    if let Some(file) = entries(&started["instructionSources"]).next() {
        return Err(not_isolated(format_args!("it loads {file}")));
    }
    let text = |value: &Value| {
        let text = value.as_str().map(String::from);
        text.ok_or_else(|| failed("its reply to thread/start has an unknown shape"))
    };
    Ok(Thread {
        id: text(&started["thread"]["id"])?,
        model: text(&started["model"])?,
        provider: text(&started["modelProvider"])?,
    })
}
