//! Tells ChatGPT's requests apart from those of a tunnel's probe, an MCP inspector or curl.

use axum::http::{HeaderMap, header::USER_AGENT};
use handoff_tunnel::Visit;
use serde_json::Value;

const CHATGPT: &str = "openai-mcp";

/// Classifies a request if it is ChatGPT's. Any one sign is enough, because a tunnel may drop
/// headers. The result never grants access.
pub fn visit(headers: &HeaderMap, message: &Value, through_openai: bool) -> Option<Visit> {
    let params = &message["params"];
    let visit = match message["method"].as_str().unwrap_or_default() {
        "tools/list" => Visit::List,
        "tools/call" => Visit::Call,
        _ => Visit::Connect,
    };
    let agent = headers
        .get(USER_AGENT)
        .and_then(|agent| agent.to_str().ok());
    let names = [
        agent,
        message["id"].as_str(),
        params["clientInfo"]["name"].as_str(),
    ];
    let mut meta = params["_meta"].as_object().into_iter().flatten();
    let is_chatgpt = names.iter().flatten().any(|name| name.starts_with(CHATGPT))
        || meta.any(|(key, _)| key.starts_with("openai/"))
        // tunnel-client's own requests only connect, so any other request through it is ChatGPT's.
        || through_openai && visit != Visit::Connect;
    is_chatgpt.then_some(visit)
}
