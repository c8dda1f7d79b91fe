//! Serves a [`ToolHost`] over MCP on stdio and HTTP, in the protocol versions before and since
//! 2026-07-28.

mod incoming;

use std::{convert::Infallible, future, io, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use futures::FutureExt;
use handoff_protocol::{
    api::VERSION,
    limits, paging,
    tools::{Caller, Effect, Output, ToolCall, ToolHost, ToolSpec},
};
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock,
        Implementation, ListToolsResult, PaginatedRequestParams, ProgressNotificationParam,
        ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
    },
    service::{RequestContext, ServerInitializeError},
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};
use tokio::sync::watch;

pub use self::incoming::Incoming;

/// The limit for a tool's name, because an unknown name is quoted in the error.
const LONGEST_NAME: usize = 128;
/// How often progress is repeated, because some hosts end a call that is silent for too long.
const HEARTBEAT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Server(Arc<dyn ToolHost>);

pub type HttpService = StreamableHttpService<Server, NeverSessionManager>;

/// An HTTP service that is stateless and replies only with JSON. Each of ChatGPT's calls may be a
/// new MCP session, and some tunnels cannot carry an event stream. The caller must check `Host` and
/// `Origin`.
pub fn http_service(host: Arc<dyn ToolHost>) -> HttpService {
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(limits::CONNECTOR_REQUEST_BYTES)
        .disable_allowed_hosts();
    StreamableHttpService::new(move || Ok(Server(host.clone())), Arc::default(), config)
}

/// Serves on stdio until the client disconnects.
pub async fn serve_stdio(host: Arc<dyn ToolHost>) -> io::Result<()> {
    let input = incoming::repaired_lines(tokio::io::stdin());
    match Server(host).serve((input, tokio::io::stdout())).await {
        Ok(service) => service.waiting().await.map(drop).map_err(io::Error::other),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(io::Error::other(error)),
    }
}

fn describe(spec: ToolSpec) -> Tool {
    use Effect::*;
    let annotations = ToolAnnotations::new()
        .read_only(spec.effect == ReadOnly)
        .destructive(matches!(spec.effect, Ends | Changes | Acts))
        .idempotent(matches!(spec.effect, ReadOnly | AddsOnce | Ends))
        .open_world(matches!(spec.effect, Fetches | Acts));
    let mut tool = Tool::new(spec.name, spec.description, spec.input_schema)
        .with_title(spec.title)
        .with_annotations(annotations);
    tool.meta = (!spec.meta.is_empty()).then(|| spec.meta.into());
    tool
}

fn success(output: Output) -> CallToolResult {
    let text = (!output.body.is_null()).then(|| ContentBlock::text(output.body_text()));
    let text = text
        .into_iter()
        .chain(output.appendix.map(ContentBlock::text));
    let images = (output.images.into_iter())
        .map(|image| ContentBlock::image(BASE64_STANDARD.encode(image.bytes), image.media_type));
    let mut result = CallToolResult::success(text.chain(images).collect());
    result.structured_content = output.structured;
    result
}

/// Forwards each progress report of a call, and repeats the last one while there is no new one.
async fn relay_progress(
    context: &RequestContext<RoleServer>,
    mut reports: watch::Receiver<String>,
) -> Infallible {
    if let Some(token) = context.meta.get_progress_token()
        && reports.changed().await.is_ok()
    {
        for count in 1..u32::MAX {
            let report = reports.borrow_and_update().clone();
            let notice = ProgressNotificationParam::new(token.clone(), count.into());
            // Ignore errors, because a host that has disconnected also ends the call.
            let _ = context
                .peer
                .notify_progress(notice.with_message(report))
                .await;
            if let Ok(Err(_)) = tokio::time::timeout(HEARTBEAT, reports.changed()).await {
                break;
            }
        }
    }
    future::pending().await
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(self.0.name(), VERSION))
            .with_instructions(self.0.instructions())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.0.tools().into_iter().map(describe).collect();
        // Some hosts hide every tool if the TTL and cache scope are missing.
        Ok(ListToolsResult::with_all_items(tools)
            .with_ttl_ms(0)
            .with_cache_scope(CacheScope::Private))
    }

    /// Reports every failure as a tool error. The model can act on one, whereas ChatGPT shows
    /// anything else as an opaque 502.
    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (progress, reports) = watch::channel(String::new());
        let caller = context.client_info().map(|client| Caller {
            name: client.name,
            version: client.version,
        });
        let call = ToolCall {
            name: paging::shortened(&request.name, LONGEST_NAME),
            arguments: request.arguments.unwrap_or_default(),
            meta: context.meta.0.0.clone(),
            caller: caller.unwrap_or_default(),
            serves: None,
            progress,
        };
        let work = AssertUnwindSafe(self.0.call(call)).catch_unwind();
        let outcome = tokio::select! {
            outcome = context.ct.run_until_cancelled(work) => outcome,
            never = relay_progress(&context, reports) => match never {},
        };
        let failure = |text: &str| CallToolResult::error(vec![ContentBlock::text(text)]);
        let result = match outcome {
            Some(Ok(Ok(output))) => success(output),
            Some(Ok(Err(error))) => failure(&error.message),
            Some(Err(_)) => {
                failure("Handoff failed inside this tool. Try again; its log says where.")
            }
            None => failure("The call was cancelled."),
        };
        Ok(result.into())
    }
}

#[cfg(test)]
mod tests {
    use axum::{
        body::{Body, to_bytes},
        http::Request,
    };
    use handoff_protocol::Error;
    use serde_json::{Value, json};

    use super::*;

    struct Fragile;

    #[async_trait::async_trait]
    impl ToolHost for Fragile {
        fn name(&self) -> &'static str {
            "fragile"
        }

        fn instructions(&self) -> &'static str {
            ""
        }

        fn tools(&self) -> Vec<ToolSpec> {
            Vec::new()
        }

        async fn call(&self, call: ToolCall) -> Result<Output, Error> {
            tokio::task::yield_now().await;
            assert_eq!(call.name, "works", "a panic may quote a prompt");
            Ok(json!(1).into())
        }
    }

    #[tokio::test]
    async fn a_tool_that_panics_gives_a_tool_error_and_the_next_call_is_served() {
        let service = http_service(Arc::new(Fragile));
        let failed = "Handoff failed inside this tool. Try again; its log says where.";
        for (tool, is_error, text) in [("panics", true, failed), ("works", false, "1")] {
            let params = json!({ "name": tool });
            let call =
                json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
            let request = Request::post("/")
                .header("Host", "127.0.0.1")
                .header("Accept", "application/json, text/event-stream")
                .header("Content-Type", "application/json")
                .body(Body::from(call.to_string()));
            let response = service.handle(request.unwrap()).await;
            assert_eq!(response.status(), 200);
            let body = to_bytes(Body::new(response.into_body()), usize::MAX).await;
            let reply: Value = serde_json::from_slice(&body.unwrap()).unwrap();
            assert_eq!(reply["result"]["isError"], is_error);
            assert_eq!(reply["result"]["content"][0]["text"], text);
        }
    }
}
