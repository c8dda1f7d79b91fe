//! Each host's side of the hooks. Synthetic: written from the hosts' documented payloads.

use serde_json::{Value, json};

use crate::support::{post_tool_payload, stop_payload};

pub const HOSTS: [&str; 6] = ["cursor", "claude", "codex", "gemini", "copilot", "vscode"];

/// The payload after Handoff's `tool` gave `text`.
pub fn after_tool(host: &str, session: &str, tool: &str, text: &str) -> Value {
    let content = json!([{ "type": "text", "text": text }]);
    let (event, name, response) = match host {
        "cursor" => {
            let mut payload = post_tool_payload(session, "");
            payload["tool_name"] = format!("MCP:{tool}").into();
            payload["tool_output"] = json!({ "content": content }).to_string().into();
            return payload;
        }
        "copilot" => {
            return json!({
                "sessionId": session, "timestamp": 1, "cwd": "/w", "toolName": format!("chatgpt-mcp-{tool}"),
                "toolArgs": {}, "toolResult": { "resultType": "success", "textResultForLlm": text },
            });
        }
        "claude" => ("PostToolUse", "mcp__chatgpt-mcp__", content),
        "codex" => (
            "PostToolUse",
            "mcp__chatgpt_mcp__",
            json!({ "content": content }),
        ),
        "gemini" => {
            let text = format!("<untrusted_context>\n{text}\n</untrusted_context>");
            (
                "AfterTool",
                "mcp_chatgpt-mcp_",
                json!({ "llmContent": [{ "text": text }], "returnDisplay": "" }),
            )
        }
        _ => ("PostToolUse", "mcp_chatgpt-mcp_", json!(text)),
    };
    let mut payload = common(host, session, event);
    payload["tool_name"] = format!("{name}{tool}").into();
    payload["tool_input"] = json!({});
    payload["tool_response"] = response;
    payload
}

pub fn after_create(host: &str, session: &str, id: &str) -> Value {
    let created = json!({ "taskId": id, "status": "QUEUED" });
    after_tool(
        host,
        session,
        "handoff_create_task",
        &format!("{created:#}"),
    )
}

pub fn at_stop(host: &str, session: &str) -> Value {
    let mut payload = match host {
        "cursor" => return stop_payload(session),
        "copilot" => {
            json!({ "sessionId": session, "timestamp": 1, "cwd": "/w", "stopReason": "end_turn" })
        }
        "gemini" => common(host, session, "AfterAgent"),
        _ => common(host, session, "Stop"),
    };
    // As on every stop after a resume.
    payload["stop_hook_active"] = true.into();
    payload
}

fn common(host: &str, session: &str, event: &str) -> Value {
    let mut payload = json!({ "session_id": session, "cwd": "/w", "hook_event_name": event });
    match host {
        "claude" | "codex" => payload["permission_mode"] = "default".into(),
        _ => payload["timestamp"] = "2026-01-02T03:04:05.678Z".into(),
    }
    payload
}

/// The message with which `reply` resumes the host. Any other field would fail in some of them.
pub fn resumption(host: &str, reply: &Value) -> Option<String> {
    let found = ["/followup_message", "/reason", "/hookSpecificOutput/reason"];
    let message = found
        .iter()
        .find_map(|place| reply.pointer(place)?.as_str());
    let exact = match (host, message) {
        (_, None) => json!({}),
        ("cursor", _) => json!({ "followup_message": message }),
        ("vscode", _) => {
            json!({ "hookSpecificOutput": { "hookEventName": "Stop", "decision": "block", "reason": message } })
        }
        _ => json!({ "decision": "block", "reason": message }),
    };
    assert_eq!(*reply, exact, "{host}");
    message.map(Into::into)
}

/// What `reply` shows the agent after a tool call.
pub fn note<'a>(host: &str, reply: &'a Value) -> Option<&'a str> {
    let place = match host {
        "cursor" => "/additional_context",
        "copilot" => "/additionalContext",
        _ => "/hookSpecificOutput/additionalContext",
    };
    reply.pointer(place)?.as_str()
}
