//! Cursor's hook payloads and replies.

use serde_json::{Value, json};

use crate::dialect::{Dialect, ToolUse};

pub struct Cursor;

impl Dialect for Cursor {
    fn conversation<'a>(&self, payload: &'a Value) -> Option<&'a str> {
        let conversation = payload["conversation_id"].as_str()?.trim();
        (!conversation.is_empty()).then_some(conversation)
    }

    fn tool_use<'a>(&self, payload: &'a Value) -> Option<ToolUse<'a>> {
        Some(ToolUse {
            name: payload["tool_name"].as_str()?,
            // `postToolUse` has the first, `afterMCPExecution` the second.
            result: payload.get("tool_output").or(payload.get("result_json"))?,
        })
    }

    fn note(&self, payload: &Value, text: &str) -> Option<Value> {
        (payload["hook_event_name"] == "postToolUse").then(|| json!({ "additional_context": text }))
    }

    fn may_resume(&self, payload: &Value) -> bool {
        payload
            .get("status")
            .is_none_or(|status| status == "completed")
    }

    fn resume(&self, message: &str) -> Value {
        json!({ "followup_message": message })
    }
}
