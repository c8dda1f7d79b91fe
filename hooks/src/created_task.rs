//! Finds the id of the task that a tool call created.

use std::collections::VecDeque;

use handoff_protocol::TaskId;
use serde::Deserialize;
use serde_json::Value;

use crate::dialect::ToolUse;

/// Hosts wrap a result in objects, lists, JSON strings and tags. The search goes from the outside
/// in, so the result's own `taskId` comes before any that one of its fields quotes.
pub fn id(tool: ToolUse<'_>) -> Option<TaskId> {
    if !tool.name.ends_with("handoff_create_task") {
        return None;
    }
    let mut layers = VecDeque::from([tool.result.clone()]);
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

/// The JSON that `text` is or holds. Of a result that was cut short, its first field.
fn json_in(text: &str) -> Option<Value> {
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
        id(ToolUse { name, result }).map(|id| id.to_string())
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
