//! Asking and waiting, with the test in ChatGPT's place.

use serde_json::{Value, json};

use super::{ASK, LIST, READ, RESPONSE, call, call_with, join_pages};
use crate::support::{Era, Mcp, Rig, assert_has, awkward_text, post_tool_payload};

/// Asks without waiting, and returns the task's id.
async fn leave(ide: &Mcp, meta: Value, prompt: &str) -> String {
    let arguments = json!({ "prompt": prompt, "waitSeconds": 0 });
    let text = call_with(ide, meta, ASK, arguments).await.unwrap();
    let pending: Value = serde_json::from_str(&text).unwrap();
    pending["taskId"].as_str().unwrap().into()
}

#[tokio::test]
async fn ask_reports_progress_and_returns_the_answer_alone() {
    let secret = format!("ghp_{}", "a1B2c3".repeat(6));
    for era in [Era::Initialize, Era::Discover] {
        let rig = Rig::new();
        let (ide, chatgpt) = (rig.mcp(era).await, rig.connector().await);
        let answer = "Press Regenerate.\n\nContinue generating \"this\".\n";
        let arguments = json!({ "prompt": format!("Why is {secret} refused?"), "quick": true, "conversation": "" });
        let play = async {
            let first = ide.notification().await;
            assert_eq!(first["method"], "notifications/progress");
            assert_eq!(first["params"]["progressToken"], "mine");
            let report = first["params"]["message"].as_str().unwrap();
            assert_has(report, "AWAITING_PASTE");
            assert_has(report, "Masked in prompt");
            let id = report.split(' ').next().unwrap().to_owned();
            assert!(!chatgpt.fetch(&id).await.to_string().contains(&secret));
            let mut next = first.clone();
            while !next.to_string().contains("PROCESSING") {
                next = ide.notification().await;
            }
            assert!(next["params"]["progress"].as_f64() > first["params"]["progress"].as_f64());
            chatgpt.submit(&id, answer).await.unwrap();
            id
        };
        let asking = call_with(&ide, json!({ "progressToken": "mine" }), ASK, arguments);
        let (answered, id) = tokio::join!(asking, play);
        assert_eq!(answered.as_deref(), Ok(answer));
        assert_eq!(rig.json(&["show", &id]).await["fetched"], true);
        assert_eq!(call(&ide, RESPONSE, json!({})).await.as_deref(), Ok(answer));
    }
}

#[tokio::test]
async fn a_late_answer_is_handed_over_by_id_and_comes_in_pages() {
    let rig = Rig::new();
    let ide = rig.mcp(Era::Discover).await;
    let arguments = json!({ "prompt": "Slow?", "waitSeconds": 0.01 });
    let text = call(&ide, ASK, arguments).await.unwrap();
    let pending: Value = serde_json::from_str(&text).unwrap();
    let id = pending["taskId"].as_str().unwrap();
    assert!(text.starts_with(&format!(r#"{{"taskId":"{id}","status":"QUEUED","#)));
    let last_field = pending.as_object().unwrap().keys().next_back();
    assert_eq!(last_field.unwrap(), "agentHint");
    let again = call(&ide, RESPONSE, json!({ "waitSeconds": 0 })).await;
    assert_eq!(again, Ok(text));

    let (answer, chatgpt) = (awkward_text(20_000), rig.connector().await);
    let (first, ()) = tokio::join!(call(&ide, RESPONSE, json!({})), chatgpt.answer(id, &answer));
    let first = first.unwrap();
    assert!(first.len() < 11_000);
    assert_has(&first, id);
    assert_eq!(rig.json(&["show", id]).await["fetched"], false);
    let (whole, pages) = join_pages(&ide, first, RESPONSE, json!({ "taskId": id })).await;
    assert!(whole == answer && pages > 2);
    assert_eq!(rig.json(&["show", id]).await["fetched"], true);

    let roomy = json!({ "io.modelcontextprotocol/clientInfo": { "name": "claude-code", "version": "2.1.358" } });
    let page = call_with(&ide, roomy, RESPONSE, json!({})).await;
    assert!(page.unwrap().len() > 20_000);
}

#[tokio::test]
async fn the_stop_hook_takes_over_a_question_that_outlasts_its_call() {
    let rig = Rig::new();
    let ide = rig.mcp(Era::Initialize).await;
    let params = json!({ "name": ASK, "arguments": { "prompt": "Slow?", "waitSeconds": 0 } });
    let reply = ide.request("tools/call", params).await;
    let mut payload = post_tool_payload("chat", "");
    payload["tool_name"] = format!("MCP:{ASK}").into();
    payload["tool_output"] = reply["result"].to_string().into();
    rig.hook("post-tool", &payload).await;

    let hook = rig.waiting_stop_hook("chat").await;
    let tasks = rig.json(&["list"]).await;
    let id = tasks[0]["taskId"].as_str().unwrap();
    rig.connector().await.answer(id, "At last.").await;
    assert_has(&hook.followup().await.unwrap(), id);
    assert_eq!(
        call(&ide, RESPONSE, json!({})).await.as_deref(),
        Ok("At last.")
    );
    assert_eq!(rig.stop_hook("chat").await, None);
}

#[tokio::test]
async fn no_conversation_is_given_anothers_answer() {
    let rig = Rig::new();
    let (ide, chatgpt) = (rig.mcp(Era::Discover).await, rig.connector().await);
    let thread = |name: &str| json!({ "threadId": name });
    let mut ids = Vec::new();
    for (meta, prompt) in [
        (thread("a"), "A"),
        (thread("b"), "B"),
        (json!({}), "C"),
        (json!({}), "D"),
    ] {
        let id = leave(&ide, meta, prompt).await;
        chatgpt.answer(&id, &format!("To {prompt}")).await;
        ids.push(id);
    }
    for (name, answer) in [("a", "To A"), ("b", "To B"), ("a", "To A")] {
        let given = call_with(&ide, thread(name), RESPONSE, json!({})).await;
        assert_eq!(given.as_deref(), Ok(answer));
    }
    let restarted = rig.mcp(Era::Initialize).await;
    for server in [&ide, &restarted] {
        let doubt = call(server, RESPONSE, json!({})).await.unwrap_err();
        let listed: Vec<_> = ids.iter().map(|id| doubt.contains(id)).collect();
        assert_eq!(listed, [false, false, true, true], "{doubt}");
    }
    let named = call(&restarted, RESPONSE, json!({ "taskId": ids[2] })).await;
    assert_eq!(named.as_deref(), Ok("To C"));
    let left = call(&ide, RESPONSE, json!({ "taskId": "" })).await;
    assert_eq!(left.as_deref(), Ok("To D"));
}

#[tokio::test]
async fn every_failure_is_a_tool_error() {
    let rig = Rig::new();
    let ide = rig.mcp(Era::Initialize).await;
    for (tool, arguments, part) in [
        (RESPONSE, json!({}), "has asked nothing"),
        (RESPONSE, json!({ "taskId": "ho_NONE" }), "Task not found"),
        (ASK, json!({}), "missing field `prompt`"),
        (ASK, json!({ "prompt": " " }), "prompt is empty"),
        (
            ASK,
            json!({ "prompt": "?", "waitSeconds": -1 }),
            "pass 0 or more",
        ),
        (
            ASK,
            json!({ "prompt": "?", "conversation": "x" }),
            "manual backend has no chats",
        ),
        (LIST, json!({}), "manual backend has no chats"),
        (READ, json!({ "conversation": " " }), "name is empty"),
        (
            LIST,
            json!({ "backend": "browser" }),
            "`handoff config set chat.reply auto`",
        ),
        (
            READ,
            json!({ "conversation": "x", "backend": "browser" }),
            "account at risk",
        ),
    ] {
        assert_has(&call(&ide, tool, arguments).await.unwrap_err(), part);
    }
    assert_eq!(rig.json(&["list"]).await, json!([]));

    let id = leave(&ide, json!({}), "Never mind").await;
    rig.run(&["cancel", &id]).await.ok();
    let cancelled = call(&ide, RESPONSE, json!({})).await.unwrap_err();
    assert_has(&cancelled, &format!("{id} is CANCELLED"));

    let unasked = rig.run(&["chats", "list", "--backend", "browser"]).await;
    unasked.fails(1, "chat.reply auto");
    let both = rig
        .run(&["ask", "?", "--chat", "x", "--follow-up", "last"])
        .await;
    both.fails(2, "cannot be used with");
}
