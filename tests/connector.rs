//! The endpoint that ChatGPT calls.

mod answers;
mod briefs;
mod coverage;
mod crowds;
mod files;
mod paging;
mod panics;
mod reading;
mod refusals;
mod upkeep;
mod wire;

use handoff_protocol::NewTask;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::support::{Connector, Era, Rig, ToolResult, http};

/// ChatGPT cuts a longer tool result short.
const LONGEST_REPLY: usize = 28_000;

/// A request as the older era makes it, with no body yet.
fn post(url: &str) -> RequestBuilder {
    http()
        .post(url)
        .header("User-Agent", "openai-mcp/1.0.0")
        .header("Accept", "application/json, text/event-stream")
        .header("Content-Type", "application/json")
}

fn list_tools(url: &str) -> RequestBuilder {
    post(url).json(&Era::Initialize.request(1, "tools/list", json!({})))
}

/// The status and the body, which is always JSON and never opens a session.
async fn exchange(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    let body = response.text().await.unwrap();
    let kind = headers.get("content-type").map(|kind| kind.as_bytes());
    assert_eq!(kind, Some(&b"application/json"[..]), "{status}: {body}");
    assert_eq!(headers.get("mcp-session-id"), None);
    assert_eq!(headers.get("www-authenticate"), None);
    assert!(body.len() <= LONGEST_REPLY, "{} bytes", body.len());
    (status, serde_json::from_str(&body).unwrap())
}

/// As [`Connector::call`], and checks the reply's size on the wire.
async fn call_measured(chatgpt: &Connector, tool: &str, arguments: Value) -> ToolResult {
    let params = json!({ "name": tool, "arguments": arguments });
    let request = post(&chatgpt.url)
        .header("MCP-Protocol-Version", Era::Discover.version())
        .header("Mcp-Method", "tools/call")
        .header("Mcp-Name", tool)
        .json(&Era::Discover.request(1, "tools/call", params));
    let (status, reply) = exchange(request).await;
    assert_eq!(status, 200, "{reply}");
    let text = reply["result"]["content"][0]["text"].as_str().unwrap();
    if reply["result"]["isError"] == true {
        return Err(text.into());
    }
    Ok(serde_json::from_str(text).unwrap())
}

/// Through the local API, which takes text that no file or argument could hold.
async fn create(rig: &Rig, task: &NewTask) -> String {
    let created = rig.api().create(task).await.unwrap();
    created.task.task_id.to_string()
}
