//! All that differs between one coding agent's hook payloads and replies and another's.

use handoff_protocol::tools;
use serde_json::{Value, json};

use crate::{Host, created_task};

pub struct ToolUse<'a> {
    /// The tool's name, with the prefix that the host adds.
    pub name: &'a str,
    /// The tool's result, inside the host's envelope.
    pub result: &'a Value,
    /// Whether the envelope is JSON encoded as a string.
    pub encoded: bool,
}

pub struct Dialect {
    /// The payload fields that can hold the conversation's id.
    conversation: &'static [&'static str],
    /// The payload fields that can hold a tool's result.
    result: &'static [&'static str],
    encoded_result: bool,
    /// Whether the payload comes from another coding agent that also loads this host's hooks.
    pub is_from_other_host: fn(&Value) -> bool,
    /// The reply that shows the agent a text after a tool call, if this event can.
    pub note: fn(&Value, &str) -> Option<Value>,
    /// The reply that starts a new turn with a message.
    pub resume: fn(&str) -> Value,
}

const CURSOR: Dialect = Dialect {
    conversation: &["conversation_id"],
    // `postToolUse` has the first, `afterMCPExecution` the second.
    result: &["tool_output", "result_json"],
    encoded_result: true,
    is_from_other_host: |_| false,
    note: |payload, text| {
        (payload["hook_event_name"] == "postToolUse").then(|| json!({ "additional_context": text }))
    },
    resume: |message| json!({ "followup_message": message }),
};

const CODEX: Dialect = Dialect {
    conversation: &["session_id"],
    result: &["tool_response"],
    encoded_result: false,
    is_from_other_host: |_| false,
    note: |_, text| Some(context("PostToolUse", text)),
    resume: |message| json!({ "decision": "block", "reason": message }),
};

const CLAUDE: Dialect = Dialect {
    // Copilot and VS Code add a timestamp to their payloads, and omit Claude Code's own fields.
    is_from_other_host: |payload| {
        has(payload, &["cursor_version"])
            || has(payload, &["timestamp"]) && !has(payload, &["prompt_id", "permission_mode"])
    },
    ..CODEX
};

const GEMINI: Dialect = Dialect {
    note: |_, text| Some(context("AfterTool", text)),
    ..CODEX
};

const COPILOT: Dialect = Dialect {
    conversation: &["sessionId", "session_id"],
    result: &["toolResult", "tool_result"],
    is_from_other_host: is_from_vscode,
    note: |_, text| Some(json!({ "additionalContext": text })),
    ..CODEX
};

const VSCODE: Dialect = Dialect {
    conversation: &["session_id", "sessionId"],
    is_from_other_host: |payload| !is_from_vscode(payload),
    resume: |message| json!({ "hookSpecificOutput": { "hookEventName": "Stop", "decision": "block", "reason": message } }),
    ..CODEX
};

/// VS Code and Copilot read the same hook folders. Copilot names the event only in its snake-case
/// payloads, which have fields that VS Code's lack.
fn is_from_vscode(payload: &Value) -> bool {
    has(payload, &["hook_event_name", "hookEventName"])
        && !has(
            payload,
            &["stop_reason", "stopReason", "tool_result", "toolResult"],
        )
}

fn context(event: &str, text: &str) -> Value {
    json!({ "hookSpecificOutput": { "hookEventName": event, "additionalContext": text } })
}

fn field<'a>(payload: &'a Value, names: &[&str]) -> Option<&'a Value> {
    names
        .iter()
        .map(|name| &payload[name])
        .find(|value| !value.is_null())
}

fn has(payload: &Value, names: &[&str]) -> bool {
    field(payload, names).is_some()
}

/// The agent that an event comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Agent {
    /// The main agent, or a subagent that its host does not mark. Cursor and Copilot often do not.
    Main,
    /// A subagent whose payloads have the parent's conversation id, so the parent can be resumed
    /// instead.
    Subagent,
    /// A subagent with a conversation id of its own, for which no stop hook ever runs.
    SeparateSubagent,
}

pub fn agent(payload: &Value) -> Agent {
    let names = |field: &str| payload[field].as_str().is_some_and(|id| !id.is_empty());
    if names("parent_tool_call_id") || names("parent_session_id") {
        Agent::SeparateSubagent
    } else if names("agent_id") {
        Agent::Subagent
    } else {
        Agent::Main
    }
}

/// Whether the main agent's turn ended normally, without an interruption or an error.
pub fn may_resume(payload: &Value) -> bool {
    agent(payload) == Agent::Main
        && payload
            .get("status")
            .is_none_or(|status| status == "completed")
}

/// Cursor's reply that gives `handoff_create_task` the conversation's id. It approves nothing.
pub fn injection(payload: &Value) -> Option<Value> {
    let tool = payload["tool_name"].as_str();
    if tool.is_some_and(|name| !name.ends_with(created_task::CREATE))
        || agent(payload) == Agent::SeparateSubagent
    {
        return None;
    }
    let mut input = match &payload["tool_input"] {
        Value::String(text) => tools::parse_arguments(text).ok()?,
        input => input.as_object()?.clone(),
    };
    if let Some(conversation) = CURSOR.conversation(payload) {
        for name in ["clientSessionId", "cursorConversationId"] {
            input.insert(name.into(), conversation.into());
        }
    }
    Some(json!({ "updated_input": input }))
}

impl Dialect {
    pub fn of(host: Host) -> &'static Self {
        match host {
            Host::Cursor => &CURSOR,
            Host::Claude => &CLAUDE,
            // The scripts in `hooks/js` use Codex's format.
            Host::Codex | Host::Opencode | Host::Pi => &CODEX,
            Host::Gemini => &GEMINI,
            Host::Copilot => &COPILOT,
            Host::Vscode => &VSCODE,
        }
    }

    pub fn conversation<'a>(&self, payload: &'a Value) -> Option<&'a str> {
        let conversation = field(payload, self.conversation)?.as_str()?.trim();
        (!conversation.is_empty()).then_some(conversation)
    }

    pub fn tool_use<'a>(&self, payload: &'a Value) -> Option<ToolUse<'a>> {
        Some(ToolUse {
            name: field(payload, &["tool_name", "toolName"])?.as_str()?,
            result: field(payload, self.result).unwrap_or(&Value::Null),
            encoded: self.encoded_result,
        })
    }
}
