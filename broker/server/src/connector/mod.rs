//! The endpoint that ChatGPT calls through a tunnel. Its paths hold the secret, so none is logged.

mod contact;
mod intake;
mod pages;
mod state;
mod submission;
mod tools;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use axum::{
    Json, Router,
    body::{Body, to_bytes},
    extract::{Request, State},
    http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use handoff_mcp::Incoming;
use handoff_protocol::{
    api::{CONNECTOR_HEADER, PASS_HEADER},
    keys::KeyName,
    tools::ToolHost,
};
use handoff_secrets::KeyStore;
use handoff_tunnel::Visit;
use serde_json::json;
use tokio::sync::{Semaphore, watch};

use self::{intake::Intake, tools::DesktopTools};
pub use self::{state::Connector, tools::ChatGptTools};

const CHATGPT_ORIGIN: &str = "https://chatgpt.com";
const LONGEST_REFUSAL: usize = 1024;
const MAX_CALLS: usize = 128;

/// The tools of the two apps that the user adds to ChatGPT.
pub struct Apps {
    pub core: Arc<dyn ToolHost>,
    pub desktop: Arc<dyn ToolHost>,
}

impl From<ChatGptTools> for Apps {
    fn from(tools: ChatGptTools) -> Self {
        Self {
            desktop: Arc::new(DesktopTools(tools.sessions.clone())),
            core: Arc::new(tools),
        }
    }
}

/// What a request can present to be let in.
pub struct Credentials {
    /// For `/<secret>/mcp`.
    pub secret: watch::Receiver<String>,
    /// Holds the bearer token for `/mcp`, if the user has set one.
    pub bearer: Arc<KeyStore>,
    /// Also opens `/mcp`. The tunnel-client that the daemon started adds it to each request.
    pub pass: String,
}

struct Endpoint {
    keys: Credentials,
    mcp: handoff_mcp::HttpService,
    desktop: handoff_mcp::HttpService,
    intake: Intake,
    calls: Semaphore,
    /// One of ChatGPT's requests has come without a header that MCP requires.
    tunnel_drops_headers: AtomicBool,
    on_visit: Box<dyn Fn(Visit) + Send + Sync>,
}

pub fn router(
    apps: Apps,
    keys: Credentials,
    on_visit: impl Fn(Visit) + Send + Sync + 'static,
) -> Router {
    Router::new()
        .fallback(handle)
        .with_state(Arc::new(Endpoint {
            keys,
            mcp: handoff_mcp::http_service(apps.core),
            desktop: handoff_mcp::http_service(apps.desktop),
            intake: Intake::new(),
            calls: Semaphore::new(MAX_CALLS),
            tunnel_drops_headers: AtomicBool::new(false),
            on_visit: Box::new(on_visit),
        }))
}

fn refusal(status: StatusCode, code: i32, message: &str) -> Response {
    (
        status,
        Json(
            json!({ "jsonrpc": "2.0", "id": null, "error": { "code": code, "message": message } }),
        ),
    )
        .into_response()
}

/// Allows ChatGPT's origin, and loopback for an MCP inspector. A DNS name that rebinds to loopback
/// is refused.
fn is_welcome(origin: &str) -> bool {
    origin == CHATGPT_ORIGIN
        || origin
            .strip_prefix("http://")
            .is_some_and(crate::is_loopback)
}

/// Accepts any `Host`, because a tunnel passes on its own. A page that rebinds a name to loopback
/// still lacks the secret.
async fn handle(State(endpoint): State<Arc<Endpoint>>, request: Request) -> Response {
    let Credentials {
        secret,
        bearer,
        pass,
    } = &endpoint.keys;
    let through_openai = (request.headers().get(PASS_HEADER))
        .and_then(|offered| offered.to_str().ok())
        .is_some_and(|offered| crate::is_secret(offered, pass));
    let mut segments: Vec<_> = request.uri().path().trim_matches('/').split('/').collect();
    let is_desktop = segments.ends_with(&["desktop", "mcp"]);
    if is_desktop {
        segments.remove(segments.len() - 2);
    }
    match segments[..] {
        [offered, "mcp"] if crate::is_secret(offered, &secret.borrow()) => {}
        ["mcp"] if through_openai => {}
        ["mcp"] => match bearer.key(KeyName::Bearer).await {
            Ok(Some(token)) if crate::bears_token(request.headers(), &token) => {}
            token => {
                if let Err(problem) = token {
                    tracing::warn!(detail = problem.detail, "cannot read the bearer token");
                }
                return refusal(
                    StatusCode::UNAUTHORIZED,
                    -32001,
                    "Unauthorized. Use the URL from `handoff connector-url`, or the bearer token in HANDOFF_REMOTE_MCP_TOKEN.",
                );
            }
        },
        // Answer 404, because a 401 would start OAuth discovery.
        _ => {
            let mut response = refusal(
                StatusCode::NOT_FOUND,
                -32000,
                "Not found. Use the whole URL from `handoff connector-url`.",
            );
            response
                .headers_mut()
                .insert(CONNECTOR_HEADER, HeaderValue::from_static("1"));
            return response;
        }
    }
    if request
        .headers()
        .get(header::ORIGIN)
        .is_some_and(|origin| !origin.to_str().is_ok_and(is_welcome))
    {
        return refusal(
            StatusCode::FORBIDDEN,
            -32000,
            "Requests from web pages are refused.",
        );
    }
    explained(serve(&endpoint, request, is_desktop, through_openai).await).await
}

async fn serve(
    endpoint: &Endpoint,
    request: Request,
    is_desktop: bool,
    through_openai: bool,
) -> Response {
    let (mut head, body) = request.into_parts();
    let body = match endpoint.intake.receive(body).await {
        Ok(body) => body,
        Err((status, message)) => return refusal(status, -32000, &message),
    };
    let Ok(_at_work) = endpoint.calls.try_acquire() else {
        let message = format!(
            "{MAX_CALLS} calls are under way, which is the most. Try again when one has ended."
        );
        return refusal(StatusCode::TOO_MANY_REQUESTS, -32000, &message);
    };
    let incoming = Incoming::new(&body);
    let visit = contact::visit(&head.headers, incoming.message(), through_openai);
    let from_chatgpt = through_openai || visit.is_some();
    endpoint.restore_headers(&mut head.headers, &incoming, from_chatgpt);
    let (app, visit) = match is_desktop {
        true => (&endpoint.desktop, None),
        false => (&endpoint.mcp, visit),
    };
    // Record a call before serving it, so that a waiter that it wakes sees it. A list counts only
    // once it has been served.
    if let Some(visit @ (Visit::Connect | Visit::Call)) = visit {
        (endpoint.on_visit)(visit);
    }
    let request = Request::from_parts(head, Body::from(incoming.into_text()));
    let response = app.handle(request).await;
    if visit == Some(Visit::List) && response.status().is_success() {
        (endpoint.on_visit)(Visit::List);
    }
    response.map(Body::new)
}

impl Endpoint {
    /// A tunnel may drop the headers that repeat the body. MCP's refusal of such a request marks
    /// the server as a new one, so ChatGPT would not fall back to `initialize`. Once that has been
    /// seen, every request is helped: the same tunnel may drop the signs of ChatGPT too.
    fn restore_headers(&self, headers: &mut HeaderMap, incoming: &Incoming, from_chatgpt: bool) {
        if !from_chatgpt && !self.tunnel_drops_headers.load(Ordering::Relaxed) {
            return;
        }
        for (name, value) in incoming.mirrored_headers() {
            if !headers.contains_key(name)
                && let (Ok(name), Ok(value)) = (name.parse::<HeaderName>(), value.parse())
            {
                headers.insert(name, value);
                self.tunnel_drops_headers.store(true, Ordering::Relaxed);
            }
        }
    }
}

/// rmcp refuses some requests in bare text, which an MCP client cannot show.
async fn explained(response: Response) -> Response {
    let (status, headers) = (response.status(), response.headers());
    let is_json = headers
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind == "application/json");
    if status.is_success() || is_json {
        return response;
    }
    let allow = headers.get(header::ALLOW).cloned();
    let text = to_bytes(response.into_body(), LONGEST_REFUSAL).await;
    let text = text.unwrap_or_else(|_| status.to_string().into());
    let advice = match status {
        StatusCode::METHOD_NOT_ALLOWED => {
            " This is an MCP endpoint: it takes POST, and has no stream or session."
        }
        _ => "",
    };
    let message = format!("{}.{advice}", String::from_utf8_lossy(&text));
    let mut response = refusal(status, -32000, &message);
    response
        .headers_mut()
        .extend(allow.map(|allow| (header::ALLOW, allow)));
    response
}
