//! Who is let in, and what a bad request is told.

use reqwest::{Method, RequestBuilder};
use serde_json::json;

use super::{call_measured, exchange, list_tools, post};
use crate::support::{Rig, assert_has, http};

const BEARER: &str = "a-token-for-the-tunnel";

async fn assert_served(request: RequestBuilder) {
    let (status, reply) = exchange(request).await;
    assert_eq!(status, 200, "{reply}");
    assert_eq!(reply["result"]["tools"][0]["name"], "handoff_get_task");
}

/// Also checks that the endpoint at `url` serves on.
async fn assert_refused(url: &str, request: RequestBuilder, expected: (u16, i64, &str)) {
    let (status, reply) = exchange(request).await;
    let error = &reply["error"];
    assert_eq!(status, expected.0, "{reply}");
    assert_eq!(error["code"], expected.1, "{reply}");
    assert_has(error["message"].as_str().unwrap(), expected.2);
    assert_served(list_tools(url)).await;
}

fn origin(rig: &Rig) -> String {
    format!("http://127.0.0.1:{}", rig.connector_port.number)
}

#[tokio::test]
async fn any_path_but_the_secret_one_is_a_json_404() {
    let rig = Rig::new();
    let url = rig.connector().await.url;
    let origin = origin(&rig);
    let secret = url.split('/').nth(3).unwrap();
    let (_, token) = rig.api_address();
    let wrong = list_tools(&format!("{origin}/wrong/mcp"));
    assert_eq!(exchange(wrong).await.0, 404);
    let status = rig.json(&["status"]).await;
    assert_eq!(status["connector"].get("lastContact"), None);

    for path in [
        "/".to_owned(),
        format!("/{}/mcp", "0".repeat(secret.len())),
        format!("/{}/mcp", &secret[..secret.len() - 1]),
        format!("/{secret}0/mcp"),
        format!("/{secret}"),
        format!("/{token}/mcp"),
        "/v1/tasks".to_owned(),
        "/.well-known/oauth-authorization-server".to_owned(),
        format!("/.well-known/oauth-protected-resource/{secret}/mcp"),
        format!("/{secret}/mcp/.well-known/openid-configuration"),
    ] {
        let address = format!("{origin}{path}");
        for request in [list_tools(&address), http().get(&address)] {
            let expected = (404, -32000, "`handoff connector-url`");
            assert_refused(&url, request.bearer_auth(&token), expected).await;
        }
    }
    assert_served(list_tools(&format!("{url}/"))).await;
    let status = rig.json(&["status"]).await;
    assert!(status["connector"]["lastContact"].is_string());
}

#[tokio::test]
async fn the_plain_path_needs_the_bearer_token_and_is_shut_without_one() {
    for configured in [None, Some(""), Some(BEARER)] {
        let mut rig = Rig::new();
        if let Some(token) = configured {
            rig.env.insert("HANDOFF_REMOTE_MCP_TOKEN", token.into());
        }
        let url = rig.connector().await.url;
        let plain = || list_tools(&format!("{}/mcp", origin(&rig)));
        let expected = (401, -32001, "HANDOFF_REMOTE_MCP_TOKEN");
        assert_refused(&url, plain(), expected).await;
        for wrong in ["", &BEARER[1..], &rig.api_address().1] {
            assert_refused(&url, plain().bearer_auth(wrong), expected).await;
        }
        match configured {
            Some(BEARER) => assert_served(plain().bearer_auth(BEARER)).await,
            _ => assert_refused(&url, plain().bearer_auth(BEARER), expected).await,
        }
    }
}

#[tokio::test]
async fn a_tunnels_host_is_served_and_a_foreign_origin_is_not() {
    let rig = Rig::new();
    let url = rig.connector().await.url;
    assert_served(list_tools(&url).header("Host", "some-words.tunnel.example")).await;
    for welcome in [
        "https://chatgpt.com",
        "http://localhost:6274",
        "http://[::1]",
    ] {
        assert_served(list_tools(&url).header("Origin", welcome)).await;
    }
    for foreign in [
        "https://page.example",
        "https://chatgpt.com.example",
        "http://localhost.example",
        "null",
    ] {
        let request = list_tools(&url).header("Origin", foreign);
        assert_refused(&url, request, (403, -32000, "web pages")).await;
    }
}

#[tokio::test]
async fn a_request_that_is_not_mcp_gets_a_json_rpc_error() {
    let rig = Rig::new();
    let url = &rig.connector().await.url;
    let both = "application/json, text/event-stream";
    let bare = |method| http().request(method, url);
    for (request, expected) in [
        (bare(Method::GET), (405, -32000, "POST")),
        (
            bare(Method::GET).header("Accept", both),
            (405, -32000, "POST"),
        ),
        (bare(Method::DELETE), (405, -32000, "POST")),
        (bare(Method::POST), (406, -32000, "application/json")),
        (
            bare(Method::POST).header("Accept", both).body("{}"),
            (415, -32000, "Content-Type"),
        ),
        (post(url), (400, -32700, "Parse error")),
        (
            post(url).body("{\"jsonrpc\":"),
            (400, -32700, "Parse error"),
        ),
        (post(url).body(vec![0xff, 0]), (400, -32700, "Parse error")),
        (post(url).body("[]"), (400, -32600, "Invalid request")),
        (
            list_tools(url).header("MCP-Protocol-Version", "1999"),
            (400, -32000, "MCP-Protocol-Version"),
        ),
        (
            post(url).body(" ".repeat(4 * 1024 * 1024 + 1)),
            (413, -32000, "over 4 MiB"),
        ),
    ] {
        assert_refused(url, request, expected).await;
    }
    let refused = bare(Method::GET).send().await.unwrap();
    assert_eq!(refused.headers()["allow"], "POST");
}

#[tokio::test]
async fn a_bad_call_is_a_tool_error_that_names_it() {
    let rig = Rig::new();
    let chatgpt = rig.connector().await;
    let id = rig.ask("question").await;
    let call = |tool, arguments| call_measured(&chatgpt, tool, arguments);
    for tool in [
        "handoff_get_task",
        "handoff_get_task_status",
        "handoff_submit_result",
    ] {
        let with_id = |id| call(tool, json!({ "taskId": id, "result": "answer" }));
        let unknown = with_id(json!("ho_0")).await;
        assert_eq!(unknown, Err("Task not found: ho_0".into()));
        for malformed in ["", "ho_", "TASK_ID=ho_0", &"ho_".repeat(50_000)] {
            let error = with_id(json!(malformed)).await.unwrap_err();
            assert_has(&error, "is not a task id");
        }
        assert_has(&with_id(json!(7)).await.unwrap_err(), "taskId");
        assert_has(&call(tool, json!({})).await.unwrap_err(), "taskId");
        // As ChatGPT's editor escapes it.
        with_id(json!(id.replace('_', "\\_"))).await.unwrap();
    }
    for tool in [
        "handoff_create_task",
        "handoff_list_tasks",
        "handoff_get_result",
        "handoff_cancel_task",
    ] {
        let arguments = json!({ "taskId": id, "type": "research", "prompt": "more" });
        let expected = format!("Unknown tool: {tool}");
        assert_eq!(call(tool, arguments).await, Err(expected));
    }
}
