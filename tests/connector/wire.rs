//! What ChatGPT sees when it connects, in both eras.

use serde_json::{Value, json};

use super::{exchange, post};
use crate::support::{Connector, Era, Rig, assert_has};

/// Names, parameters and hints. ChatGPT keeps its copy until the user refreshes it, so only add.
fn check_tools(listed: &Value) {
    let expected = [
        ("handoff_get_task", "taskId", "page", true),
        (
            "handoff_read_file",
            "taskId",
            "fileId path offset maxBytes",
            true,
        ),
        (
            "handoff_submit_result",
            "taskId result",
            "metadata findings files",
            false,
        ),
        ("handoff_get_task_status", "taskId", "", true),
    ];
    let tools = listed["tools"].as_array().unwrap();
    assert_eq!(tools.len(), expected.len());
    assert_eq!(tools[2]["_meta"]["openai/fileParams"], json!(["files"]));
    for (tool, (name, required, optional, read_only)) in tools.iter().zip(expected) {
        let schema = &tool["inputSchema"];
        let required = Vec::from_iter(required.split_whitespace());
        assert_eq!(tool["name"], name);
        assert_eq!(schema["required"], json!(required));
        for parameter in required.into_iter().chain(optional.split_whitespace()) {
            let description = &schema["properties"][parameter]["description"];
            assert!(description.is_string(), "{name} {parameter}");
        }
        let hints = json!({
            "readOnlyHint": read_only,
            "destructiveHint": false,
            "idempotentHint": true,
            "openWorldHint": false,
        });
        assert_eq!(tool["annotations"], hints);
    }
}

fn check_greeting(greeting: &Value) {
    assert_eq!(greeting["capabilities"], json!({ "tools": {} }));
    let instructions = greeting["instructions"].as_str().unwrap();
    let start: String = instructions.chars().take(512).collect();
    let whole_sentences = &start[..start.rfind('.').unwrap()];
    for part in [
        "TASK_ID=",
        "handoff_get_task",
        "nextPage",
        "handoff_read_file",
        "handoff_submit_result",
    ] {
        assert_has(whole_sentences, part);
    }
}

#[tokio::test]
async fn the_newer_era_is_served_from_discovery_on() {
    let rig = Rig::new();
    let url = rig.connector().await.url;
    let request = |method: &str, version: &str| {
        let mut body = Era::Discover.request(0, method, json!({}));
        body["id"] = "openai-mcp-discover".into();
        body["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] = version.into();
        let request = post(&url).header("MCP-Protocol-Version", version);
        exchange(request.header("Mcp-Method", method).json(&body))
    };
    let version = Era::Discover.version();
    let (_, discovered) = request("server/discover", version).await;
    let (_, listed) = request("tools/list", version).await;
    for reply in [&discovered, &listed] {
        assert_eq!(reply["id"], "openai-mcp-discover");
        assert_eq!(reply["result"]["resultType"], "complete");
        assert_eq!(reply["result"]["cacheScope"], "private");
        assert!(reply["result"]["ttlMs"].is_u64(), "{reply}");
    }
    let greeting = &discovered["result"];
    let versions = greeting["supportedVersions"].as_array().unwrap();
    for era in [Era::Initialize, Era::Discover] {
        assert!(versions.contains(&era.version().into()), "{greeting}");
    }
    let server = &greeting["_meta"]["io.modelcontextprotocol/serverInfo"];
    assert_eq!(server["name"], "chatgpt-mcp-remote");
    check_greeting(greeting);
    check_tools(&listed["result"]);

    for (method, version, expected) in [
        ("tools/list", "2099-01-01", (400, json!(-32022))),
        ("events/list", version, (404, json!(-32601))),
    ] {
        let (status, reply) = request(method, version).await;
        assert_eq!((status, reply["error"]["code"].clone()), expected);
    }
}

#[tokio::test]
async fn the_older_era_is_served_with_no_session() {
    let rig = Rig::new();
    let url = rig.connector().await.url;
    let request =
        |method, params| exchange(post(&url).json(&Era::Initialize.request(0, method, params)));
    for version in ["2025-03-26", "2025-06-18", "2025-11-25"] {
        let hello = json!({
            "protocolVersion": version,
            "capabilities": {},
            "clientInfo": { "name": "openai-mcp", "version": "1.0.0" },
        });
        let (_, reply) = request("initialize", hello).await;
        assert_eq!(reply["result"]["protocolVersion"], version);
        check_greeting(&reply["result"]);
    }
    let initialized = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
    let noted = post(&url).json(&initialized).send().await.unwrap();
    assert_eq!(noted.status(), 202);
    check_tools(&request("tools/list", json!({})).await.1["result"]);
    assert_eq!(request("ping", json!({})).await.1["result"], json!({}));
}

#[tokio::test]
async fn a_task_is_known_by_its_id_across_eras_and_restarts() {
    let rig = Rig::new();
    let id = rig.ask("question").await;
    let newer = rig.connector().await;
    let older = Connector {
        era: Era::Initialize,
        ..newer.clone()
    };
    let mut task = older.fetch(&id).await;
    let policy = task["submitPolicy"].take();
    assert_eq!(policy["mustCallSubmitResult"], true);
    assert_eq!(policy["lateSubmitAccepted"], false);
    let expected = json!({
        "taskId": id, "type": "second_opinion", "status": "PROCESSING", "prompt": "question",
        "context": {}, "files": [], "submitPolicy": null,
    });
    assert_eq!(task, expected);

    rig.kill_daemon().await;
    rig.start_daemon().await;
    let accepted = json!({ "success": true, "status": "COMPLETED" });
    assert_eq!(newer.submit(&id, "answer").await, Ok(accepted));
    let status = older.call("handoff_get_task_status", json!({ "taskId": id }));
    assert_eq!(status.await, Ok(json!({ "status": "COMPLETED" })));
}

#[tokio::test]
async fn a_status_gives_the_same_next_step_as_everywhere() {
    let rig = Rig::new();
    let chatgpt = rig.connector().await;
    let id = rig.ask("question").await;
    let status = chatgpt.call("handoff_get_task_status", json!({ "taskId": id }));
    let expected = json!({
        "status": "QUEUED",
        "reason": "AWAITING_PASTE",
        "detail": "This task is sent by hand.",
        "action": format!("Run `handoff paste {id}` and paste its output into ChatGPT."),
    });
    assert_eq!(status.await, Ok(expected));
}

#[tokio::test]
async fn chatgpt_is_served_though_a_tunnel_drops_the_headers_that_repeat_the_body() {
    let rig = Rig::new();
    let id = rig.ask("question").await;
    let url = rig.connector().await.url;
    let bare = |body: &Value| {
        let request = crate::support::http().post(&url);
        exchange(
            request
                .header("Accept", "application/json, text/event-stream")
                .json(body),
        )
    };
    let list = Era::Discover.request(1, "tools/list", json!({}));
    assert_eq!(
        bare(&list).await.0,
        400,
        "other clients are held to the specification"
    );

    let mut discover = Era::Discover.request(0, "server/discover", json!({}));
    discover["id"] = "openai-mcp-discover".into();
    assert_eq!(bare(&discover).await.0, 200);
    check_tools(&bare(&list).await.1["result"]);
    let fetch = json!({ "name": "handoff_get_task", "arguments": { "taskId": id } });
    let (_, fetched) = bare(&Era::Discover.request(1, "tools/call", fetch)).await;
    assert_eq!(fetched["result"]["isError"], false, "{fetched}");

    let mismatch = post(&url).header("Mcp-Method", "tools/call").json(&list);
    assert_eq!(exchange(mismatch).await.1["error"]["code"], -32020);
}

#[tokio::test]
async fn an_answer_with_half_an_emoji_and_metadata_in_a_string_is_taken() {
    let rig = Rig::new();
    let id = rig.ask("question").await;
    let url = rig.connector().await.url;
    let arguments =
        json!({ "taskId": id, "result": "Sent HALF", "metadata": r#"{"confidence": "high"}"# });
    let params = json!({ "name": "handoff_submit_result", "arguments": arguments });
    let body = Era::Initialize.request(1, "tools/call", params).to_string();
    let (_, reply) = exchange(post(&url).body(body.replace("HALF", r"\ud83d"))).await;
    assert_eq!(reply["result"]["isError"], false, "{reply}");
    let task = rig.json(&["show", &id]).await;
    assert_eq!(
        [&task["result"], &task["metadata"]["confidence"]],
        ["Sent \u{fffd}", "high"]
    );
}
