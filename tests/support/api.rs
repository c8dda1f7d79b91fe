//! A synthetic OpenAI-compatible API on loopback, written from the public description of the format.
//!
//! With nothing scripted it streams `Synthetic answer to: ` and the last user message, as
//! [`Api::MODEL`], and counts 11 tokens in and 7 out for each request.

use std::{collections::VecDeque, io, net::Ipv4Addr, sync::Arc};

use axum::{
    Json, Router,
    body::{Body, Bytes},
    extract::{DefaultBodyLimit, State},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use futures::{StreamExt, stream, stream::BoxStream};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch, task::JoinHandle};

use super::{Rig, within};

/// What to do with one request for a completion.
pub struct ApiReply {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: BoxStream<'static, io::Result<Bytes>>,
}

impl ApiReply {
    /// A whole streamed answer.
    pub fn text(text: &str) -> Self {
        let characters: Vec<char> = text.chars().collect();
        let parts = characters.chunks(characters.len() / 8 + 1);
        let deltas = parts.map(|part| json!({ "content": String::from_iter(part) }));
        Self::deltas(deltas.collect(), "stop")
    }

    /// One call of a tool, with the id `call_1`.
    pub fn tool(name: &str, arguments: Value) -> Self {
        let call = |call: Value| json!({ "tool_calls": [call] });
        let head = json!({ "index": 0, "id": "call_1", "type": "function", "function": { "name": name, "arguments": "" } });
        let tail = json!({ "index": 0, "function": { "arguments": arguments.to_string() } });
        Self::deltas(vec![call(head), call(tail)], "tool_calls")
    }

    /// These deltas, the finish chunk, the usage and `[DONE]`.
    pub fn deltas(deltas: Vec<Value>, finish: &str) -> Self {
        let mut text = String::from(": OPENROUTER PROCESSING\n\n");
        text.extend(deltas.into_iter().map(|delta| Self::chunk(delta, None)));
        text += &Self::chunk(json!({}), Some(finish));
        let usage = json!({ "choices": [], "usage": { "prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18 } });
        Self::raw([text + &format!("data: {usage}\n\ndata: [DONE]\n\n")])
    }

    /// One event of a stream.
    pub fn chunk(delta: Value, finish: Option<&str>) -> String {
        let choice = json!({ "index": 0, "delta": delta, "finish_reason": finish });
        let chunk =
            json!({ "object": "chat.completion.chunk", "model": Api::MODEL, "choices": [choice] });
        format!("data: {chunk}\n\n")
    }

    /// An event stream of exactly these pieces, which may never end.
    pub fn raw<Pieces>(pieces: Pieces) -> Self
    where
        Pieces: IntoIterator<Item: Into<Bytes>, IntoIter: Send + 'static>,
    {
        Self {
            status: 200,
            headers: vec![("content-type", "text/event-stream".into())],
            body: stream::iter(pieces).map(|piece| Ok(piece.into())).boxed(),
        }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self {
            status,
            headers: vec![("content-type", "application/json".into())],
            ..Self::raw([body.to_string()])
        }
    }

    pub fn error(status: u16, message: &str) -> Self {
        let error = json!({ "error": { "code": status, "message": message } });
        Self::json(status, error)
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    /// After its last piece the stream stays open and says nothing.
    pub fn then_stall(mut self) -> Self {
        self.body = self.body.chain(stream::pending()).boxed();
        self
    }
}

#[derive(Debug, Clone)]
pub struct ApiRequest {
    pub authorization: Option<String>,
    pub body: Value,
}

impl ApiRequest {
    /// The content of each message with this role, in order.
    pub fn said_by(&self, role: &str) -> Vec<String> {
        let messages = self.body["messages"].as_array().unwrap().iter();
        messages
            .filter(|message| message["role"] == role)
            .map(|message| message["content"].as_str().unwrap_or_default().into())
            .collect()
    }
}

#[derive(Default)]
struct Ledger {
    script: std::sync::Mutex<VecDeque<ApiReply>>,
    held: watch::Sender<bool>,
    requests: watch::Sender<Vec<ApiRequest>>,
    /// How many replies have ended, by finishing or because the caller hung up.
    ended: watch::Sender<usize>,
}

/// Stops listening when dropped.
pub struct Api {
    /// For `api.base_url`.
    pub base_url: String,
    ledger: Arc<Ledger>,
    server: JoinHandle<()>,
}

impl Api {
    pub const MODEL: &str = "synthetic/model-1";

    /// Sets the rig's `api.base_url` and `api.model`, and leaves `chat.backend` alone.
    pub async fn start(rig: &Rig) -> Self {
        let api = Self::listen(0).await;
        rig.set("api.base_url", api.base_url.as_str());
        rig.set("api.model", Self::MODEL);
        api
    }

    /// Port 0 is a free one.
    pub async fn listen(port: u16) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .await
            .unwrap();
        let ledger = Arc::new(Ledger::default());
        let models = async || Json(json!({ "data": [{ "id": Self::MODEL }] }));
        let router = Router::new()
            .route("/v1/chat/completions", post(complete))
            .route("/v1/models", get(models))
            .layer(DefaultBodyLimit::disable())
            .with_state(ledger.clone());
        Self {
            base_url: format!("http://{}/v1", listener.local_addr().unwrap()),
            ledger,
            server: tokio::spawn(async { axum::serve(listener, router).await.unwrap() }),
        }
    }

    /// Scripted replies are used once each, in order, each when it is about to be written.
    pub fn script(&self, reply: ApiReply) {
        self.ledger.script.lock().unwrap().push_back(reply);
    }

    /// From now on requests are counted, but get not even headers until [`Api::release`].
    pub fn hold(&self) {
        self.ledger.held.send_replace(true);
    }

    pub fn release(&self) {
        self.ledger.held.send_replace(false);
    }

    /// Every request for a completion so far.
    pub fn requests(&self) -> Vec<ApiRequest> {
        self.ledger.requests.borrow().clone()
    }

    /// Waits for a request for a completion. The first is number 1.
    pub async fn request(&self, number: usize) -> ApiRequest {
        let mut requests = self.ledger.requests.subscribe();
        let arrived = requests.wait_for(|all| all.len() >= number);
        within("a request to the API", arrived).await.unwrap()[number - 1].clone()
    }

    /// Waits until this many requests are over. A held or stalled one ends only if its caller hangs up.
    pub async fn ended(&self, count: usize) {
        let mut ended = self.ledger.ended.subscribe();
        let enough = ended.wait_for(|ended| *ended >= count);
        within("a request to end", enough).await.unwrap();
    }
}

impl Drop for Api {
    fn drop(&mut self) {
        self.server.abort();
    }
}

struct UnderWay(Arc<Ledger>);

impl Drop for UnderWay {
    fn drop(&mut self) {
        self.0.ended.send_modify(|ended| *ended += 1);
    }
}

async fn complete(
    State(ledger): State<Arc<Ledger>>,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    let under_way = UnderWay(ledger.clone());
    let authorization = headers.get("authorization");
    let request = ApiRequest {
        authorization: authorization.map(|value| value.to_str().unwrap().into()),
        body,
    };
    let question = request.said_by("user").pop().unwrap_or_default();
    ledger.requests.send_modify(|all| all.push(request));
    drop(ledger.held.subscribe().wait_for(|held| !held).await);

    let scripted = ledger.script.lock().unwrap().pop_front();
    let reply =
        scripted.unwrap_or_else(|| ApiReply::text(&format!("Synthetic answer to: {question}")));
    let body = reply.body.inspect(move |_| {
        let _lives_as_long_as_the_body = &under_way;
    });
    let status = StatusCode::from_u16(reply.status).unwrap();
    let mut response = (status, Body::from_stream(body)).into_response();
    for (name, value) in reply.headers {
        response.headers_mut().insert(name, value.parse().unwrap());
    }
    response
}
