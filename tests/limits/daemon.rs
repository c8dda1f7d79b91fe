//! What is sent to the daemon's listeners, and what an API sends back.

use std::iter;

use handoff_protocol::{Answer, Attachment, NewTask, Workspace};
use serde_json::json;

use super::{make_huge, nested, run_capped, start_capped};
use crate::support::{Api, ApiReply, Rig, assert_has, http};

#[tokio::test]
async fn the_connector_refuses_what_is_too_long_deep_or_wide() {
    let rig = Rig::new();
    start_capped(&rig).await;
    let (daemon, chatgpt) = (rig.daemon(), rig.connector().await);
    let id = rig.ask("Why?").await;
    let call = |name: &str, argument: &str| {
        format!(
            r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"{name}","arguments":{{"taskId":"{id}","result":{argument}}}}}}}"#
        )
    };
    let submit = |result: &str| call("handoff_submit_result", result);
    for (body, refusal) in [
        (submit(&nested("[", "]", 5_000)), "Parse error"),
        (
            submit(&format!("[{}0]", "0,".repeat(2_000_000))),
            "10000 JSON values",
        ),
        (call(&"a".repeat(1 << 20), "0"), "Unknown tool"),
    ] {
        let request = (http().post(&chatgpt.url))
            .header("Accept", "application/json, text/event-stream")
            .header("Content-Type", "application/json");
        let reply = request.body(body).send().await.unwrap();
        let reply = reply.text().await.unwrap();
        assert!(reply.len() < 1_000, "{} bytes", reply.len());
        assert_has(&reply, refusal);
    }
    chatgpt.answer(&id, &"[,{".repeat(60_000)).await;
    assert_eq!(rig.daemon(), daemon);
}

#[tokio::test]
async fn the_local_api_does_not_take_a_clients_word_for_a_size() {
    let rig = Rig::new();
    start_capped(&rig).await;
    let (daemon, api, (url, token)) = (rig.daemon(), rig.api(), rig.api_address());
    let task = |root: String, files| NewTask {
        prompt: "Why?".into(),
        workspace: Workspace {
            root,
            ..Workspace::default()
        },
        files,
        ..NewTask::default()
    };
    let file = |size, content: &str| Attachment {
        relative_path: "a".into(),
        size,
        sha256: String::new(),
        content: content.into(),
        ..Attachment::default()
    };
    for (task, refusal) in [
        (task("a".repeat(4_097), vec![]), "workspace.root"),
        (
            task("/a".into(), vec![file(1, "a"); 501]),
            "keep to 500 files",
        ),
        (
            task("/a".into(), vec![file(20 << 20, ""), file(0, "unsaid")]),
            "keep to 500 files",
        ),
    ] {
        assert_has(&api.create(&task).await.unwrap_err().message, refusal);
    }
    let id = rig.ask("Why?").await.parse().unwrap();
    let answer = Answer::from("a".repeat(2_000_001));
    let refused = api.answer(&id, &answer).await.unwrap_err();
    assert_has(&refused.message, "2000000 or fewer");

    let request = http().post(format!("{url}/v1/tasks")).bearer_auth(token);
    let request = request.header("Content-Type", "application/json");
    let deep = format!(r#"{{"more": {}}}"#, nested("[", "]", 100_000));
    assert_eq!(request.body(deep).send().await.unwrap().status(), 400);
    assert_eq!(rig.daemon(), daemon);
}

#[tokio::test]
async fn an_endless_reply_of_the_api_fails_its_task() {
    let rig = Rig::new();
    rig.set("chat.backend", "api");
    let api = Api::start(&rig).await;
    start_capped(&rig).await;
    let daemon = rig.daemon();
    let text = "a".repeat(0x10000);
    for piece in [ApiReply::chunk(json!({ "content": text }), None), text] {
        api.script(ApiReply::raw(iter::repeat_n(piece, 100_000)));
        let task = run_capped(&rig, &["ask", "Why?", "--json"]).await.json();
        assert_eq!(task["reason"], "API_FAILED");
        assert_has(task["detail"].as_str().unwrap(), "large");
    }
    assert_eq!(rig.daemon(), daemon);
}

#[tokio::test]
async fn findings_and_returned_files_that_lead_outside_touch_nothing_there() {
    let rig = Rig::new();
    start_capped(&rig).await;
    let daemon = rig.daemon();
    // Reading either of these would pass the cap.
    make_huge(rig.workspace.with_file_name("outside.py"), b"secret()\n");
    let paths = ["../outside.py", "/dev/zero"];
    let id = rig.ask("Review it.").await;
    let findings = paths.map(|file| {
        json!({ "severity": "high", "title": "Leak", "file": file, "line": 1, "quote": "secret()" })
    });
    let files = paths.map(|name| {
        json!({ "download_url": "file:///dev/zero", "file_id": "file_1", "file_name": name })
    });
    let submit = json!({ "taskId": id, "result": "Bad.", "findings": findings, "files": files });
    let chatgpt = rig.connector().await;
    let reply = chatgpt.call("handoff_submit_result", submit).await.unwrap();
    assert_has(reply["failedFiles"].as_str().unwrap(), "outside.py");

    let task = run_capped(&rig, &["show", &id, "--json"]).await.json();
    assert_eq!(task["result"], "Bad.");
    for index in 0..paths.len() {
        assert_eq!(task["findings"][index]["check"], "outside");
    }
    let saved = run_capped(&rig, &["show", &id, "--save", "out"]).await;
    saved.fails(1, "has no returned files");
    assert_eq!(rig.daemon(), daemon);
}
