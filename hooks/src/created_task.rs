//! Finds the id of the task that a tool call created, or left pending.

use std::collections::VecDeque;

use handoff_protocol::{Status, TaskId, json};
use serde::Deserialize;
use serde_json::Value;

use crate::dialect::ToolUse;

pub const CREATE: &str = "handoff_create_task";
const REVIEW: &str = "handoff_review";
/// These tools return the model's answer as plain text, or a JSON object while the task is open.
pub const ASKING: [&str; 2] = ["ask_chatgpt_tool", "get_chatgpt_response_tool"];
/// Every tool whose result can name an open task.
pub const TOOLS: [&str; 4] = [CREATE, REVIEW, ASKING[0], ASKING[1]];

pub fn id(tool: ToolUse<'_>) -> Option<TaskId> {
    if tool.name.ends_with(CREATE) || tool.name.ends_with(REVIEW) {
        created(tool.result)
    } else if ASKING.iter().any(|name| tool.name.ends_with(name)) {
        let text = only_text(tool.result)?;
        pending(text).or_else(|| {
            let decoded = json::parse(text).ok().filter(|_| tool.encoded)?;
            pending(only_text(&decoded)?)
        })
    } else {
        None
    }
}

/// Unwraps the host's envelope around a text result. It never looks inside the text, which the
/// model may have written.
fn only_text(result: &Value) -> Option<&str> {
    const WRAPPERS: [&str; 5] = [
        "content",
        "text",
        "result",
        "textResultForLlm",
        "text_result_for_llm",
    ];
    match result {
        Value::String(text) => Some(text),
        Value::Array(blocks) if blocks.len() == 1 => only_text(&blocks[0]),
        Value::Object(_) if result["isError"] == true => None,
        Value::Object(fields) => match fields.get("llmContent") {
            Some(content) => only_text(content).map(|text| {
                let inner = text.trim().strip_prefix("<untrusted_context>");
                let inner = inner.and_then(|text| text.strip_suffix("</untrusted_context>"));
                inner.unwrap_or(text)
            }),
            None => only_text(WRAPPERS.iter().find_map(|name| fields.get(*name))?),
        },
        _ => None,
    }
}

fn pending(text: &str) -> Option<TaskId> {
    let reply: Value = json::parse(text).ok()?;
    let is_pending = reply.as_object()?.keys().take(2).eq(["taskId", "status"])
        && reply["agentHint"].is_string()
        && Status::deserialize(&reply["status"]).ok()?.is_open();
    TaskId::deserialize(&reply["taskId"])
        .ok()
        .filter(|_| is_pending)
}

/// Hosts wrap a result in objects, lists, JSON strings and tags. The search goes from the outside
/// in, so the result's own `taskId` comes before any that one of its fields quotes.
fn created(result: &Value) -> Option<TaskId> {
    let mut layers = VecDeque::from([result.clone()]);
    while let Some(layer) = layers.pop_front() {
        match layer {
            Value::Object(fields) if fields.get("isError") == Some(&Value::Bool(true)) => {
                return None;
            }
            Value::Object(fields) => match fields.get("taskId") {
                Some(id) => return TaskId::deserialize(id).ok(),
                None => layers.extend(fields.into_values()),
            },
            Value::Array(items) => layers.extend(items),
            Value::String(text) => layers.extend(json_in(&text)),
            _ => {}
        }
    }
    None
}

/// The JSON value in `text`. If the host truncated an object, only its first field is returned.
fn json_in(text: &str) -> Option<Value> {
    let text = &json::repair(text.as_bytes());
    serde_json::from_str(text).ok().or_else(|| {
        let object = &text[text.find('{')?..];
        let leading =
            |text: &str| Value::deserialize(&mut serde_json::Deserializer::from_str(text)).ok();
        leading(object).or_else(|| leading(&format!("{}}}", object.split_once(',')?.0)))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn found(name: &str, result: &Value) -> Option<String> {
        id(ToolUse {
            name,
            result,
            encoded: false,
        })
        .map(|id| id.to_string())
    }

    #[test]
    fn the_id_is_found_in_any_wrapping() {
        let output = json!({ "taskId": "ho_NEW", "action": "Run `handoff paste ho_OTHER`." });
        let text = format!("{output:#}");
        let content = json!([{ "type": "text", "text": text }]);
        let quoting =
            json!({ "note": json!({ "taskId": "ho_OTHER" }).to_string(), "taskId": "ho_NEW" });
        for result in [
            output.clone(),
            json!(text),
            json!(json!(text).to_string()),
            content.clone(),
            json!(content.to_string()),
            json!({ "content": content, "isError": false }),
            json!(json!({ "result": { "content": content } }).to_string()),
            json!({ "structuredContent": output }),
            json!(format!("<untrusted_context>\n{text}\n</untrusted_context>")),
            json!(format!("{}… [cut]", &text[..40])),
            json!(quoting.to_string()),
        ] {
            let id = found("MCP:handoff_create_task", &result);
            assert_eq!(id.as_deref(), Some("ho_NEW"), "{result}");
            let in_plugin = "mcp__plugin_handoff_chatgpt-mcp__handoff_review";
            assert_eq!(found(in_plugin, &result), id);
        }
    }

    #[test]
    fn an_id_that_is_only_mentioned_is_not_a_created_task() {
        let text = json!({ "taskId": "ho_OTHER" }).to_string();
        for result in [
            json!("Task not found: ho_OTHER"),
            json!({ "content": [{ "type": "text", "text": text }], "isError": true }),
            json!({ "taskId": "not an id" }),
            json!(null),
        ] {
            assert_eq!(found("handoff_create_task", &result), None, "{result}");
        }
        assert_eq!(found("MCP:handoff_list_tasks", &json!(text)), None);
    }
}
