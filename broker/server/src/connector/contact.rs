//! Telling ChatGPT's requests from those of a tunnel's probe, an inspector or a person with curl.

use axum::http::{HeaderMap, header::USER_AGENT};
use serde_json::Value;

const CHATGPT: &str = "openai-mcp";

/// What ChatGPT came for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Visit {
    Connect,
    List,
    Call,
}

/// Any one sign will do, as a tunnel may not pass the headers on. This lets nobody in.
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
        // By itself, tunnel-client only ever connects.
        || through_openai && visit != Visit::Connect;
    is_chatgpt.then_some(visit)
}
