//! All that differs between one IDE's hook payloads and replies and another's.

use handoff_protocol::tools;
use serde_json::{Value, json};

use crate::{Host, created_task};

pub struct ToolUse<'a> {
    /// With whatever prefix the host adds.
    pub name: &'a str,
    /// In whatever wrapping the host adds.
    pub result: &'a Value,
    /// The wrapping is itself JSON in a string.
    pub encoded: bool,
}

pub struct Dialect {
    /// The names that the conversation's id goes by.
    conversation: &'static [&'static str],
    /// The names that a tool's result goes by.
    result: &'static [&'static str],
    encoded_result: bool,
    /// Whether another IDE, one that loads this host's hooks too, wrote the payload.
    pub is_borrowed: fn(&Value) -> bool,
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
    is_borrowed: |_| false,
    note: |payload, text| {
        (payload["hook_event_name"] == "postToolUse").then(|| json!({ "additional_context": text }))
    },
    resume: |message| json!({ "followup_message": message }),
};

const CODEX: Dialect = Dialect {
    conversation: &["session_id"],
    result: &["tool_response"],
    encoded_result: false,
    is_borrowed: |_| false,
    note: |_, text| Some(context("PostToolUse", text)),
    resume: |message| json!({ "decision": "block", "reason": message }),
};

const CLAUDE: Dialect = Dialect {
    // Copilot and VS Code stamp their payloads with the time, and lack Claude Code's own fields.
    is_borrowed: |payload| {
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
    is_borrowed: is_from_vscode,
    note: |_, text| Some(json!({ "additionalContext": text })),
    ..CODEX
};

const VSCODE: Dialect = Dialect {
    conversation: &["session_id", "sessionId"],
    is_borrowed: |payload| !is_from_vscode(payload),
    resume: |message| json!({ "hookSpecificOutput": { "hookEventName": "Stop", "decision": "block", "reason": message } }),
    ..CODEX
};

/// The two share their hook folders. Copilot names the event only in its snake-case form.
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

/// Whose turn an event belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Agent {
    /// Or a subagent that its host does not mark, as Cursor and Copilot often do not.
    Main,
    /// Its payloads have the parent's conversation id, so the parent can be resumed in its place.
    Subagent,
    /// A subagent with a conversation id of its own, for which no stop hook ever runs.
    SeparateSubagent,
}

pub fn agent(payload: &Value) -> Agent {
    let names = |field: &str| payload[field].as_str().is_some_and(|id| !id.is_empty());
    if names("parent_tool_call_id") {
        Agent::SeparateSubagent
    } else if names("agent_id") {
        Agent::Subagent
    } else {
        Agent::Main
    }
}

/// Whether the main agent's turn ended by itself, and not by the user's hand or an error.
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
            Host::Codex => &CODEX,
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
