//! Finds out which tools Codex would offer the model, before anything is sent.
//!
//! Codex has no setting for "these tools only", and a later release may add one that no known
//! setting removes. So the same thread is first pointed at a listener on loopback, with a dummy
//! message, and the request that arrives there is read.

use std::net::Ipv4Addr;

use axum::{Router, body::Bytes, http::StatusCode, routing::post};
use handoff_protocol::Problem;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::mpsc, time::timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    failure::{failed, not_isolated},
    server::{DEADLINE, Message, Server},
    thread::Plan,
};

const PROVIDER: &str = "handoff-rehearsal";

/// The name of each tool under `value`. Some models get theirs among the input, in namespaces.
fn tools_in(value: &Value) -> Vec<&str> {
    let listed = value["tools"].as_array().into_iter().flatten();
    let own = listed.flat_map(|tool| match tool["tools"].is_array() {
        true => tools_in(tool),
        false => vec![(tool["name"].as_str().or(tool["type"].as_str())).unwrap_or("?")],
    });
    let input = value["input"].as_array().into_iter().flatten();
    own.chain(input.flat_map(tools_in)).collect()
}

fn check(request: &Value, ours: &[&str]) -> Result<(), Problem> {
    let mut offered = tools_in(request);
    for name in ours {
        // A request in which ours cannot be found may hide others too.
        let at = offered.iter().position(|tool| tool == name);
        offered.remove(at.ok_or_else(|| not_isolated(format_args!("its request lacks {name}")))?);
    }
    match offered.is_empty() {
        true => Ok(()),
        false => Err(not_isolated(format_args!(
            "it offers {}",
            offered.join(", ")
        ))),
    }
}

pub async fn rehearse(server: &mut Server, plan: &Plan) -> Result<(), Problem> {
    let no_listener = |error| failed(format_args!("Handoff cannot listen on loopback: {error}"));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await;
    let listener = listener.map_err(no_listener)?;
    let address = listener.local_addr().map_err(no_listener)?;
    // Unguessable, so that no other program can stand in for Codex.
    let path = ulid::Ulid::new();
    let (sender, mut requests) = mpsc::channel(1);
    let record = move |body: Bytes| {
        let _ = sender.try_send(body);
        async { StatusCode::BAD_REQUEST }
    };
    let router = Router::new().route(&format!("/{path}/responses"), post(record));
    let serving = tokio::spawn(axum::serve(listener, router).into_future());
    let _serving = AbortOnDropHandle::new(serving);

    let mut params = plan.thread.clone();
    params["modelProvider"] = PROVIDER.into();
    params["config"][format!("model_providers.{PROVIDER}")] = json!({
        "name": PROVIDER,
        "base_url": format!("http://{address}/{path}"),
        "request_max_retries": 0,
        "stream_max_retries": 0,
    });
    let thread = crate::thread::start(server, params).await?;
    if thread.provider != PROVIDER {
        return Err(not_isolated("it would not rehearse its request"));
    }
    let input = vec![json!({ "type": "text", "text": "A rehearsal." })];
    server.call("turn/start", plan.turn(&thread, input)).await?;
    let arrival = async {
        loop {
            // The listener has the request before Codex learns that it was refused.
            if let Message::Notification { method, .. } = server.receive().await?
                && method == "turn/completed"
            {
                return Ok::<_, Problem>(requests.try_recv().ok());
            }
        }
    };
    let body = timeout(DEADLINE, arrival).await.unwrap_or(Ok(None))?;
    let request = body.and_then(|body| serde_json::from_slice::<Value>(&body).ok());
    let request = request.ok_or_else(|| not_isolated("its rehearsed request could not be read"))?;
    check(&request, &plan.tool_names())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_other_tool_is_found_wherever_it_is_listed() {
        let read = json!({ "type": "function", "name": "read" });
        let lite = |tools: Value| {
            let namespace = json!({ "type": "namespace", "name": "functions", "tools": tools });
            json!({ "input": [{ "type": "additional_tools", "tools": [namespace] }, "text"] })
        };
        let verdict = |request: Value| check(&request, &["read"]).map_err(|problem| problem.detail);
        assert_eq!(verdict(json!({ "tools": [read] })), Ok(()));
        assert_eq!(verdict(lite(json!([read]))), Ok(()));
        for (request, words) in [
            (
                json!({ "tools": [read, { "type": "web_search" }] }),
                "offers web_search",
            ),
            (lite(json!([read, { "name": "exec" }])), "offers exec"),
            (lite(json!([read, read])), "offers read"),
            (json!({ "elsewhere": [read] }), "lacks read"),
        ] {
            assert!(verdict(request).unwrap_err().contains(words), "{words}");
        }
    }
}
