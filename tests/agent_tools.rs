//! `handoff mcp`, as a coding agent uses it.

use std::{collections::BTreeSet, fs};

use futures::future::join_all;
use handoff_protocol::api::ListQuery;
use serde_json::{Value, json};

use crate::support::{Connector, Era, Mcp, Rig, assert_has, awkward_text};

async fn create(ide: &Mcp, mut arguments: Value) -> Value {
    arguments["type"] = "code_review".into();
    ide.call("handoff_create_task", arguments).await.unwrap()
}

async fn result(ide: &Mcp, arguments: Value) -> Value {
    ide.call("handoff_get_result", arguments).await.unwrap()
}

async fn listed(ide: &Mcp, arguments: Value) -> Vec<String> {
    let list = ide.call("handoff_list_tasks", arguments).await.unwrap();
    let tasks = list["tasks"].as_array().unwrap().iter();
    tasks
        .map(|task| task["taskId"].as_str().unwrap().into())
        .collect()
}

#[tokio::test]
async fn a_handoff_goes_round_in_both_eras() {
    for era in [Era::Initialize, Era::Discover] {
        let rig = Rig::new();
        let ide = rig.mcp(era).await;
        assert_has(
            ide.greeting["instructions"].as_str().unwrap(),
            "handoff_create_task",
        );
        let tools = ide.request("tools/list", json!({})).await;
        assert_eq!(tools["result"]["tools"].as_array().unwrap().len(), 10);
        assert!(
            !rig.home.run().exists(),
            "nothing starts before the first call"
        );

        let context = json!({ "objective": "ship", "constraints": ["no new crates"] });
        let created = create(
            &ide,
            json!({ "prompt": "Is it sound?", "context": context, "unknown": 1 }),
        )
        .await;
        let id = created["taskId"].as_str().unwrap();
        assert_eq!(created["status"], "QUEUED");
        assert_eq!(created["reason"], "AWAITING_PASTE");
        assert_has(created["action"].as_str().unwrap(), id);
        let open = result(&ide, json!({ "taskId": id, "waitSeconds": 0.05 })).await;
        assert_eq!(
            (&open["status"], open.get("result")),
            (&json!("QUEUED"), None)
        );

        let chatgpt = Connector {
            era,
            ..rig.connector().await
        };
        assert_eq!(chatgpt.fetch(id).await["context"], context);
        let status = ide
            .call("handoff_get_task_status", json!({ "taskId": id }))
            .await;
        assert_eq!(status, Ok(json!({ "status": "PROCESSING" })));
        let metadata = json!({ "summary": "Yes.", "confidence": "high" });
        let submit = json!({ "taskId": id, "result": "It is.", "metadata": metadata });
        let (done, submitted) = tokio::join!(
            result(&ide, json!({ "taskId": id, "waitSeconds": 50 })),
            chatgpt.call("handoff_submit_result", submit),
        );
        submitted.unwrap();
        assert_eq!(
            [&done["status"], &done["result"], &done["via"]],
            ["COMPLETED", "It is.", "mcp"]
        );
        assert_eq!(done["metadata"], metadata);
        assert_eq!(ide.close().await, Some(0));
    }
}

#[tokio::test]
async fn the_first_session_id_that_is_not_blank_scopes_a_task() {
    let rig = Rig::new();
    let ide = rig.mcp(Era::Discover).await;
    for (session, alias, expected) in [
        (json!(" mine "), json!("other"), "mine"),
        (json!(" "), json!("older"), "older"),
        (json!(null), json!(""), "unscoped"),
    ] {
        let arguments = json!({ "prompt": expected, "clientSessionId": session, "cursorConversationId": alias });
        let created = create(&ide, arguments).await;
        assert_eq!(created["clientSessionId"], expected);
        assert_eq!(created["scoped"], expected != "unscoped");
        assert_eq!(
            rig.home.pending_marker(expected).exists(),
            expected != "unscoped"
        );
        assert_has(created["agentHint"].as_str().unwrap(), "handoff_get_result");
    }
}

#[tokio::test]
async fn two_hundred_creates_from_four_clients_are_all_kept() {
    let rig = Rig::new();
    let eras = [
        Era::Initialize,
        Era::Discover,
        Era::Initialize,
        Era::Discover,
    ];
    let ides = join_all(eras.map(|era| rig.mcp(era))).await;
    let create = async |number: usize| {
        ides[number % 4]
            .create(&format!("question {number}"), json!({}))
            .await
    };
    let created: BTreeSet<String> = join_all((0..200).map(create)).await.into_iter().collect();
    assert_eq!(created.len(), 200);
    rig.kill_daemon().await;
    rig.start_daemon().await;
    let everything = ListQuery {
        limit: Some(1_000),
        ..ListQuery::default()
    };
    let stored = rig.api().list(&everything).await.unwrap().into_iter();
    let stored: BTreeSet<String> = stored.map(|task| task.task_id.to_string()).collect();
    assert_eq!(stored, created);
}

#[tokio::test]
async fn an_identical_request_is_one_task_while_it_is_open() {
    let rig = Rig::new();
    rig.write("a.rs", "one");
    let ide = rig.mcp(Era::Discover).await;
    let ask = || create(&ide, json!({ "prompt": "same", "files": ["a.rs"] }));
    let replies = join_all((0..8).map(|_| ask())).await;
    let id = &replies[0]["taskId"];
    assert!(replies.iter().all(|reply| reply["taskId"] == *id));
    assert_eq!(
        replies
            .iter()
            .filter(|reply| reply["existing"] == false)
            .count(),
        1
    );

    rig.write("a.rs", "two");
    assert_ne!(ask().await["taskId"], *id);
    rig.write("a.rs", "one");
    rig.connector()
        .await
        .answer(id.as_str().unwrap(), "done")
        .await;
    assert_ne!(ask().await["taskId"], *id);
}

#[tokio::test]
async fn a_long_answer_comes_in_exact_pages_and_is_fetched_with_the_last() {
    let rig = Rig::new();
    let ide = rig.mcp(Era::Initialize).await;
    let id = ide.create(&awkward_text(100_000), json!({})).await;
    let answer = awkward_text(200_000);
    rig.connector().await.answer(&id, &answer).await;

    let arguments = json!({ "name": "handoff_get_result", "arguments": { "taskId": id } });
    assert!(ide.request("tools/call", arguments).await.to_string().len() < 12_000);
    let roomy = json!({ "io.modelcontextprotocol/clientInfo": { "name": "claude-code", "version": "2.1.358" } });
    let call =
        json!({ "name": "handoff_get_result", "arguments": { "taskId": id }, "_meta": roomy });
    let in_claude = rig
        .mcp(Era::Discover)
        .await
        .request("tools/call", call)
        .await;
    assert!((24_000..48_000).contains(&in_claude.to_string().len()));
    let first = result(&ide, json!({ "taskId": id })).await;
    let keys: Vec<_> = first.as_object().unwrap().keys().take(3).collect();
    assert_eq!(keys, ["page", "pages", "nextPage"]);
    assert_eq!(rig.json(&["show", &id]).await["fetched"], false);

    assert!(ide.answer(&id).await == answer);
    assert_eq!(rig.json(&["show", &id]).await["fetched"], true);
    for page in [0, first["pages"].as_u64().unwrap() + 1] {
        let beyond = ide.call("handoff_get_result", json!({ "taskId": id, "page": page }));
        assert_has(&beyond.await.unwrap_err(), "There is no page");
    }
}

#[tokio::test]
async fn a_wait_restarts_a_daemon_that_dies_under_it() {
    let rig = Rig::new();
    let ide = rig.mcp(Era::Discover).await;
    let id = ide.create("hold on", json!({})).await;
    let chatgpt = rig.connector().await;
    let crash_then_answer = async {
        // This reply shows that the server has read the call before it.
        listed(&ide, json!({})).await;
        rig.kill_daemon().await;
        rig.daemon_started().await;
        chatgpt.answer(&id, "still here").await;
    };
    let (answer, ()) = tokio::join!(biased; ide.answer(&id), crash_then_answer);
    assert_eq!(answer, "still here");
}

#[tokio::test]
async fn tasks_belong_to_their_workspace() {
    let mut rig = Rig::new();
    let (configured, named) = (rig.folder("configured"), rig.folder("named"));
    fs::write(named.join("only.txt"), "here").unwrap();
    let in_cwd = rig.mcp(Era::Discover).await.create("one", json!({})).await;
    rig.env.insert("HANDOFF_WORKSPACE_ROOT", configured.into());
    let ide = rig.mcp(Era::Discover).await;
    let in_configured = ide.create("two", json!({})).await;
    let in_named = ide
        .create(
            "three",
            json!({ "workspace": named, "files": ["only.txt"] }),
        )
        .await;

    assert_eq!(listed(&ide, json!({})).await, [&*in_configured]);
    assert_eq!(
        listed(&ide, json!({ "workspace": named })).await,
        [&*in_named]
    );
    assert_eq!(
        listed(&ide, json!({ "all": true })).await,
        [&*in_named, &in_configured, &in_cwd]
    );
    assert_eq!(
        listed(&ide, json!({ "all": true, "limit": 1 })).await,
        [&*in_named]
    );
    assert!(
        listed(&ide, json!({ "status": "COMPLETED" }))
            .await
            .is_empty()
    );

    let choice = json!({ "followUpTo": "last", "title": "More", "model": "Large", "effort": "high", "deepResearch": true });
    let follow_up = rig.json(&["show", &ide.create("four", choice).await]).await;
    assert_eq!(
        [&follow_up["followUpTo"], &follow_up["title"]],
        [&*in_configured, "More"]
    );
    assert_eq!(
        follow_up["requested"],
        json!({ "model": "Large", "effort": "high", "deepResearch": true })
    );
}

#[tokio::test]
async fn the_agent_is_told_what_was_masked_or_skipped_within_bounds() {
    let rig = Rig::new();
    let credential = format!("ghp_{}", "aB3dE6gH9jK2".repeat(3));
    rig.write(
        "src/main.rs",
        format!("const KEY: &str = \"{credential}\";"),
    );
    for number in 0..300 {
        rig.write(&format!("src/{number}.dat"), b"\0\x01\x02\xff binary");
    }
    let ide = rig.mcp(Era::Discover).await;
    let created = create(&ide, json!({ "prompt": "review", "files": ["src"] })).await;
    assert_eq!(created["masked"][0]["place"], "src/main.rs");
    let shown = created["skipped"].as_array().unwrap().len() as u64;
    assert_eq!(shown + created["moreSkipped"].as_u64().unwrap(), 300);
    let text = format!("{created:#}");
    assert!(text.len() < 8_000 && !text.contains(&credential));
}

#[tokio::test]
async fn cancelling_ends_a_task_and_needs_no_announcement() {
    let rig = Rig::new();
    let ide = rig.mcp(Era::Discover).await;
    let id = ide
        .create("never mind", json!({ "clientSessionId": "chat" }))
        .await;
    for _ in 0..2 {
        let cancelled = ide
            .call("handoff_cancel_task", json!({ "taskId": id }))
            .await;
        assert_eq!(cancelled.unwrap()["status"], "CANCELLED");
    }
    assert_eq!(rig.stop_hook("chat").await, None);
    let late = rig.connector().await.submit(&id, "too late").await.unwrap();
    assert_eq!(
        (&late["status"], &late["addendum"]),
        (&json!("CANCELLED"), &json!(true))
    );
    assert_eq!(rig.stop_hook("chat").await, None);
}

#[tokio::test]
async fn bad_input_is_a_tool_error_that_names_it() {
    let rig = Rig::new();
    rig.write(".env", "A=1");
    let ide = rig.mcp(Era::Discover).await;
    let with = |key: &str, value: Value| {
        let mut arguments = json!({ "type": "research", "prompt": "x" });
        arguments[key] = value;
        ("handoff_create_task", arguments)
    };
    for ((tool, arguments), named) in [
        (
            ("handoff_create_task", json!({ "type": "research" })),
            "prompt",
        ),
        (with("type", json!("gossip")), "second_opinion"),
        (with("prompt", json!(" ")), "prompt is empty"),
        (with("prompt", json!("x".repeat(100_001))), "100000"),
        (with("files", json!(["missing.rs"])), "missing.rs"),
        (with("files", json!([".env"])), ".env"),
        (with("workspace", json!("no-such-folder")), "no-such-folder"),
        (with("followUpTo", json!("last")), "No task has been asked"),
        (with("followUpTo", json!("ho_0")), "Task not found: ho_0"),
        (
            ("handoff_get_result", json!({ "taskId": "ho_0" })),
            "Task not found: ho_0",
        ),
        (
            (
                "handoff_get_result",
                json!({ "taskId": "ho_0", "waitSeconds": 51 }),
            ),
            "0 to 50",
        ),
        (
            ("handoff_get_task_status", json!({ "taskId": "../status" })),
            "not a task id",
        ),
        (
            ("handoff_cancel_task", json!({ "taskId": "ho_0" })),
            "Task not found: ho_0",
        ),
        (("handoff_list_tasks", json!({ "limit": 0 })), "1 to 100"),
        (("handoff_submit_result", json!({})), "Unknown tool"),
    ] {
        assert_has(&ide.call(tool, arguments).await.unwrap_err(), named);
    }
    assert!(listed(&ide, json!({ "all": true })).await.is_empty());
}

#[tokio::test]
async fn broken_settings_are_a_tool_error_until_they_are_mended() {
    let rig = Rig::new();
    rig.set("chat.workers", "many");
    let ide = rig.mcp(Era::Initialize).await;
    let error = ide.call("handoff_list_tasks", json!({})).await.unwrap_err();
    assert_has(&error, "chat.workers");
    rig.set("chat.workers", 1);
    ide.create("now it works", json!({})).await;
}
