//! Stands between the daemon and the browser, to see each call and to cut in at any one of them.

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    extract::{
        State, WebSocketUpgrade,
        ws::{Message, WebSocket},
    },
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::get,
};
use futures::{SinkExt, StreamExt};
use serde_json::Value;
use tokio::{
    net::TcpListener,
    sync::{Notify, oneshot, watch},
    task::JoinHandle,
};
use tokio_tungstenite::tungstenite;

pub const SOCKET_PATH: &str = "/devtools/browser/tapped";

/// What becomes of a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Pass,
    /// The browser never gets it, nor anything after it on that socket.
    Cut,
    /// The browser gets it, and nothing after it on that socket.
    PassAndCut,
    /// The browser gets it after [`Wiretap::let_go`].
    Hold,
    /// The call is confirmed, and the browser never gets it.
    Forget,
}

/// `step` is a CDP method, a kind of input, or a step of the page script.
pub fn is_step(call: &Value, step: &str) -> bool {
    call["method"] == step
        || call["params"]["type"] == step
        || call["params"]["arguments"][0]["value"] == step
}

type Judge = Box<dyn FnMut(&Value) -> Fate + Send>;

struct Shared {
    browser: String,
    judge: Mutex<Judge>,
    calls: Mutex<Vec<Value>>,
    handshakes: watch::Sender<usize>,
    /// The user's answer to Chrome's consent dialog.
    consent: watch::Sender<Option<bool>>,
    go: Notify,
}

/// Like the everyday Chrome, it answers 404 to everything but its socket.
pub struct Wiretap {
    pub port: u16,
    shared: Arc<Shared>,
    server: JoinHandle<()>,
}

impl Wiretap {
    pub async fn start(browser: &str) -> Self {
        let shared = Arc::new(Shared {
            browser: browser.into(),
            judge: Mutex::new(Box::new(|_| Fate::Pass)),
            calls: Mutex::default(),
            handshakes: watch::Sender::new(0),
            consent: watch::Sender::new(Some(true)),
            go: Notify::new(),
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let router = Router::new()
            .route(SOCKET_PATH, get(handshake))
            .route("/devtools/browser", get(handshake))
            .with_state(shared.clone());
        let listener =
            axum::serve::ListenerExt::tap_io(listener, |stream| stream.set_nodelay(true).unwrap());
        Self {
            port,
            shared,
            server: tokio::spawn(async { axum::serve(listener, router).await.unwrap() }),
        }
    }

    pub fn url(&self) -> String {
        format!("ws://127.0.0.1:{}{SOCKET_PATH}", self.port)
    }

    pub fn judge_with(&self, judge: impl FnMut(&Value) -> Fate + Send + 'static) {
        *self.shared.judge.lock().unwrap() = Box::new(judge);
    }

    /// Resolves once the next call of `step` is held.
    pub fn hold_next(&self, step: &'static str) -> oneshot::Receiver<()> {
        let (held, is_held) = oneshot::channel();
        let mut held = Some(held);
        self.judge_with(move |call| match held.take_if(|_| is_step(call, step)) {
            Some(held) => {
                held.send(()).unwrap();
                Fate::Hold
            }
            None => Fate::Pass,
        });
        is_held
    }

    pub fn let_go(&self) {
        self.shared.go.notify_one();
    }

    pub fn calls(&self) -> Vec<Value> {
        self.shared.calls.lock().unwrap().clone()
    }

    pub fn handshakes(&self) -> usize {
        *self.shared.handshakes.borrow()
    }

    /// `None` leaves the dialog up.
    pub fn consent(&self, answer: Option<bool>) {
        self.shared.consent.send_replace(answer);
    }
}

impl Drop for Wiretap {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn handshake(State(shared): State<Arc<Shared>>, upgrade: WebSocketUpgrade) -> Response {
    shared.handshakes.send_modify(|count| *count += 1);
    let allowed = *shared
        .consent
        .subscribe()
        .wait_for(Option::is_some)
        .await
        .unwrap()
        == Some(true);
    if allowed {
        upgrade.on_upgrade(|daemon| relay(shared, daemon))
    } else {
        StatusCode::FORBIDDEN.into_response()
    }
}

async fn relay(shared: Arc<Shared>, mut daemon: WebSocket) {
    let (mut browser, _) =
        tokio_tungstenite::connect_async_with_config(&shared.browser, None, true)
            .await
            .unwrap();
    loop {
        tokio::select! {
            call = daemon.next() => {
                let Some(Ok(Message::Text(text))) = call else { return };
                let call: Value = serde_json::from_str(&text).unwrap();
                let fate = shared.judge.lock().unwrap()(&call);
                shared.calls.lock().unwrap().push(call.clone());
                if fate == Fate::Forget {
                    let confirmed = serde_json::json!({ "id": call["id"], "result": { "success": true } });
                    daemon.send(Message::text(confirmed.to_string())).await.unwrap();
                    continue;
                }
                if fate == Fate::Hold {
                    shared.go.notified().await;
                }
                if fate == Fate::Cut || browser.send(tungstenite::Message::text(text.as_str())).await.is_err() {
                    return;
                }
                if fate == Fate::PassAndCut {
                    // Closing at once could take the call back.
                    let is_answer = |text: &str| serde_json::from_str::<Value>(text).unwrap()["id"] == call["id"];
                    while matches!(browser.next().await, Some(Ok(tungstenite::Message::Text(text))) if !is_answer(&text)) {}
                    return;
                }
            }
            message = browser.next() => {
                let Some(Ok(tungstenite::Message::Text(text))) = message else { return };
                if daemon.send(Message::text(text.as_str())).await.is_err() {
                    return;
                }
            }
        }
    }
}
