//! The input is what a coding agent writes to a hook, and also a text that a tool's result quotes.

#![no_main]

#[path = "../../../hooks/src/created_task.rs"]
mod created_task;
#[path = "../../../hooks/src/dialect.rs"]
mod dialect;
#[path = "../../../hooks/src/host.rs"]
mod host;
#[path = "../../../hooks/src/payload.rs"]
mod payload;

use dialect::{Dialect, ToolUse};
use host::Host;
use serde_json::{Value, json};
use strum::IntoEnumIterator;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    if let Ok(payload) = payload::first_value(input) {
        if input.first() == Some(&b'{') {
            let framed = ["\u{feff}".as_bytes(), input, b"{"].concat();
            assert_eq!(
                payload::first_value(&framed[..]).ok().as_ref(),
                Some(&payload)
            );
        }
        Host::iter().for_each(|host| read_as(host, &payload));
        injection_only_adds(&payload);
    }
    a_quotation_binds_no_other_task(&text);
});

fn read_as(host: Host, payload: &Value) {
    let dialect = Dialect::of(host);
    if let Some(conversation) = dialect.conversation(payload) {
        assert!(!conversation.is_empty() && conversation == conversation.trim());
    }
    if (dialect.is_from_other_host)(payload) {
        return;
    }
    if let Some(tool) = dialect.tool_use(payload) {
        let mut ours = created_task::ASKING.iter().chain([&created_task::CREATE]);
        let is_ours = ours.any(|name| tool.name.ends_with(name));
        assert!(created_task::id(tool).is_none() || is_ours);
    }
}

fn injection_only_adds(payload: &Value) {
    let (Some(reply), Some(input)) = (
        dialect::injection(payload),
        payload["tool_input"].as_object(),
    ) else {
        return;
    };
    for (name, value) in input {
        let is_ours = matches!(&**name, "clientSessionId" | "cursorConversationId");
        assert!(is_ours || reply["updated_input"][name] == *value);
    }
}

fn a_quotation_binds_no_other_task(quoted: &str) {
    let found = |name, result: &Value, encoded| {
        created_task::id(ToolUse {
            name,
            result,
            encoded,
        })
        .map(|id| id.to_string())
    };
    let wrappings = |text: &str, is_error: bool| {
        let result = json!({ "content": [{ "type": "text", "text": text }], "isError": is_error });
        [(json!(result.to_string()), true), (result, false)]
    };
    let output = json!({ "taskId": "ho_OWN", "status": "QUEUED", "agentHint": quoted }).to_string();
    let cut_short = &output[..output.floor_char_boundary(20 + quoted.len() / 2)];
    for name in [created_task::CREATE, created_task::ASKING[0]] {
        for (result, encoded) in wrappings(&output, false) {
            assert_eq!(found(name, &result, encoded).as_deref(), Some("ho_OWN"));
        }
        for (result, encoded) in wrappings(quoted, true) {
            assert_eq!(found(name, &result, encoded), None);
        }
    }
    let id = found(created_task::CREATE, &json!(cut_short), false);
    assert_eq!(id.as_deref(), Some("ho_OWN"));
    // Whatever a host makes of it must be safe to search.
    if let Some(id) = found(created_task::CREATE, &json!(quoted), true) {
        assert!(quoted.contains('\\') || quoted.contains(&id));
    }
}
