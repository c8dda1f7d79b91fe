//! JSON as hosts really write it: to a hook, to the MCP server, and in their own files.

use std::fs;

use serde_json::{Value, json};

use super::{
    agents::{HOSTS, after_create, at_stop, resumption},
    completed,
};
use crate::support::{Era, Rig, assert_has, tool_text};

/// `payload` after two byte order marks, with fields that no Rust value can hold.
fn loosely(payload: &Value) -> Vec<u8> {
    let deep = "[".repeat(300) + &"]".repeat(300);
    let odd = format!(r#"{{"last": "Sent \ud83d", "\ude00": 1e999, "deep": {deep}, "latin": "caf"#);
    let rest = &payload.to_string()[1..];
    [
        "\u{feff}\u{feff}".as_bytes(),
        odd.as_bytes(),
        b"\xE9\",",
        rest.as_bytes(),
    ]
    .concat()
}

#[tokio::test]
async fn no_odd_field_keeps_any_host_from_being_resumed() {
    let rig = Rig::new();
    let chatgpt = rig.connector().await;
    for host in HOSTS {
        let id = rig.ask(host).await;
        let created = loosely(&after_create(host, host, &id));
        rig.run_with_stdin(&["hook", host, "post-tool"], created)
            .await
            .ok();
        chatgpt.answer(&id, "answer").await;
        let stop = loosely(&at_stop(host, host));
        let reply = rig.run_with_stdin(&["hook", host, "stop"], stop).await.ok();
        assert_has(&resumption(host, &reply.json()).unwrap(), &completed(&id));
    }
}

#[tokio::test]
async fn half_an_emoji_inside_cursors_encoded_fields_is_read_too() {
    let rig = Rig::new();
    let id = rig.ask("question").await;
    let mut payload = after_create("cursor", "chat", &id);
    let output = payload["tool_output"].as_str().unwrap();
    payload["tool_output"] = output.replacen('{', r#"{"title": "\ud83d","#, 1).into();
    payload["tool_input"] = r#"{"prompt": "Sent \ud83d"}"#.into();
    let input = rig.hook("pre-tool", &payload).await["updated_input"].take();
    assert_eq!(
        [&input["prompt"], &input["clientSessionId"]],
        ["Sent \u{fffd}", "chat"]
    );
    rig.hook("post-tool", &payload).await;
    assert!(rig.home.pending_marker("chat").exists());
}

#[tokio::test]
async fn the_server_takes_half_an_emoji_and_values_inside_strings() {
    let rig = Rig::new();
    rig.write("a.py", "print(1)");
    let arguments = json!({
        "type": "research", "prompt": "Sent HALF", "files": r#"["a.py"]"#,
        "context": r#"{"objective": "Ship", "constraints": "[\"None\"]"}"#,
        "deepResearch": "false", "effort": "",
    });
    let ide = rig.mcp(Era::Initialize).await;
    for arguments in [arguments.clone(), arguments.to_string().into()] {
        let params = json!({ "name": "handoff_create_task", "arguments": arguments });
        let rewrite = |line| format!("\u{feff}\u{feff}{line}\r").replace("HALF", r"\ud83d");
        let created = ide.request_as("tools/call", params, rewrite).await;
        let created: Value = serde_json::from_str(&tool_text(&created).unwrap()).unwrap();
        let id = created["taskId"].as_str().unwrap();
        let task = rig.json(&["show", id]).await;
        assert_eq!(task["prompt"], "Sent \u{fffd}");
        assert_eq!(
            task["context"],
            json!({ "objective": "Ship", "constraints": ["None"] })
        );
        assert_eq!(task["files"].as_array().unwrap().len(), 1);
        rig.run(&["cancel", id]).await.ok();
    }
}

#[tokio::test]
async fn setup_writes_half_an_emoji_back_as_it_was() {
    let rig = Rig::new();
    let file = rig.user_home().join(".claude.json");
    let history = r#""history": ["Sent \ud83d", "\uDE00 \\ud83d \ud83d\ude00"]"#;
    fs::write(&file, format!("{{{history}}}")).unwrap();
    rig.run(&["setup", "--hosts-only", "--host", "claude", "--yes"])
        .await
        .ok();
    let text = fs::read_to_string(&file).unwrap();
    assert_has(&text, history);
    assert_has(&text, "chatgpt-mcp");

    fs::write(&file, text.replacen('{', r#"{"new": "\ud83d","#, 1)).unwrap();
    rig.run(&["uninstall", "--host", "claude", "--yes"])
        .await
        .ok();
    let text = fs::read_to_string(&file).unwrap();
    assert!(
        text.contains(history) && !text.contains("chatgpt-mcp"),
        "{text}"
    );
}
