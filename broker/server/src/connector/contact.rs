//! Telling ChatGPT's requests from those of a tunnel's probe, an inspector or a person with curl.

use std::collections::HashMap;

use axum::http::{HeaderMap, header::USER_AGENT};
use serde::{Deserialize, de::IgnoredAny};

const CHATGPT: &str = "openai-mcp";

/// What ChatGPT came for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Visit {
    Connect,
    List,
    Call,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    id: serde_json::Value,
    method: String,
    params: Parameters,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Parameters {
    #[serde(rename = "_meta")]
    meta: HashMap<String, IgnoredAny>,
    client_info: ClientInfo,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClientInfo {
    name: String,
}

/// Any one sign will do, as a tunnel may not pass the headers on. This lets nobody in.
pub fn visit(headers: &HeaderMap, body: &[u8], through_openai: bool) -> Option<Visit> {
    let Message { id, method, params } = serde_json::from_slice(body).unwrap_or_default();
    let visit = match method.as_str() {
        "tools/list" => Visit::List,
        "tools/call" => Visit::Call,
        _ => Visit::Connect,
    };
    let agent = headers
        .get(USER_AGENT)
        .and_then(|agent| agent.to_str().ok());
    let names = [agent, id.as_str(), Some(&params.client_info.name)];
    let is_chatgpt = names.iter().flatten().any(|name| name.starts_with(CHATGPT))
        || params.meta.keys().any(|key| key.starts_with("openai/"))
        // By itself, tunnel-client only ever connects.
        || through_openai && visit != Visit::Connect;
    is_chatgpt.then_some(visit)
}
