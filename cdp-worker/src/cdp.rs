//! The one socket to the browser.
//!
//! This uses chromiumoxide's message types alone. Its `Browser` attaches to every tab, the user's
//! too, and closes those that are slow to answer. Its `Connection` leaves Nagle's algorithm on,
//! which holds a call back until the one before it has been acknowledged.

use std::{collections::HashMap, time::Duration};

use chromiumoxide_types::{CallId, EventMessage, Message, Method, MethodCall, MethodId};
use futures::StreamExt;
use serde::Deserialize;
use serde_json::Value;
use tokio::{
    net::TcpStream,
    sync::{mpsc, oneshot},
};
use tokio_tungstenite::{
    MaybeTlsStream, WebSocketStream, connect_async_with_config,
    tungstenite::{self, Message as Frame, protocol::WebSocketConfig},
};

pub const CALL_DEADLINE: Duration = Duration::from_secs(15);
/// This much is zeroed before every read, and most replies are short.
const READ_BUFFER: usize = 16 * 1024;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("the browser's connection closed")]
    Closed,
    #[error("the browser did not answer {0} in time")]
    Late(&'static str),
    #[error("the browser refused {0}: {1}")]
    Refused(&'static str, String),
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    pub method: String,
    #[serde(default)]
    pub params: Value,
    session_id: Option<String>,
}

impl Method for Event {
    fn identifier(&self) -> MethodId {
        self.method.clone().into()
    }
}

impl EventMessage for Event {
    fn session_id(&self) -> Option<&str> {
        self.session_id.as_deref()
    }
}

struct Pending {
    method: &'static str,
    session: Option<String>,
    reply: oneshot::Sender<Result<Value, Fault>>,
}

enum Order {
    Call(Pending, Value),
    Listen(String, mpsc::UnboundedSender<Event>),
}

#[derive(Clone)]
pub struct Socket(mpsc::UnboundedSender<Order>);

impl Socket {
    /// Has no deadline of its own, as Chrome may be waiting for the user's consent.
    pub async fn connect(url: &str) -> Result<Self, tungstenite::Error> {
        let config = WebSocketConfig::default()
            .read_buffer_size(READ_BUFFER)
            .max_message_size(None)
            .max_frame_size(None);
        let disable_nagle = true;
        let (connection, _) = connect_async_with_config(url, Some(config), disable_nagle).await?;
        let (sender, orders) = mpsc::unbounded_channel();
        tokio::spawn(pump(connection, orders));
        Ok(Self(sender))
    }

    pub fn is_open(&self) -> bool {
        !self.0.is_closed()
    }

    pub fn is(&self, other: &Self) -> bool {
        self.0.same_channel(&other.0)
    }

    pub async fn closed(&self) {
        self.0.closed().await;
    }

    /// The call is queued at once, so calls go out in the order that they are made.
    pub fn call(
        &self,
        session: Option<&str>,
        method: &'static str,
        params: Value,
        deadline: Duration,
    ) -> impl Future<Output = Result<Value, Fault>> + use<> {
        let (reply, answer) = oneshot::channel();
        // If the socket is closed, the dropped `reply` says so.
        let _ = self.0.send(Order::Call(
            Pending {
                method,
                session: session.map(str::to_owned),
                reply,
            },
            params,
        ));
        async move {
            tokio::time::timeout(deadline, answer)
                .await
                .map_err(|_| Fault::Late(method))?
                .unwrap_or(Err(Fault::Closed))
        }
    }

    pub fn call_browser(
        &self,
        method: &'static str,
        params: Value,
    ) -> impl Future<Output = Result<Value, Fault>> + use<> {
        self.call(None, method, params, CALL_DEADLINE)
    }

    /// A session's events, which end when it is detached or its tab crashes.
    pub fn listen(&self, session: &str) -> mpsc::UnboundedReceiver<Event> {
        let (sender, events) = mpsc::unbounded_channel();
        let _ = self.0.send(Order::Listen(session.into(), sender));
        events
    }
}

#[derive(Default)]
struct Routes {
    calls_made: usize,
    pending: HashMap<CallId, Pending>,
    listeners: HashMap<String, mpsc::UnboundedSender<Event>>,
}

impl Routes {
    /// Gives the call as it goes on the wire.
    fn register(&mut self, call: Pending, params: Value) -> serde_json::Result<Frame> {
        self.calls_made = self.calls_made.wrapping_add(1);
        let id = CallId::new(self.calls_made);
        let text = serde_json::to_string(&MethodCall {
            id,
            method: call.method.into(),
            session_id: call.session.clone(),
            params,
        })?;
        self.pending.insert(id, call);
        Ok(Frame::text(text))
    }

    fn deliver(&mut self, message: Message<Event>) {
        let event = match message {
            Message::Event(event) => event,
            Message::Response(response) => {
                if let Some(Pending { method, reply, .. }) = self.pending.remove(&response.id) {
                    let _ = reply.send(
                        response
                            .error
                            .map_or(Ok(response.result.unwrap_or_default()), |error| {
                                Err(Fault::Refused(method, error.message))
                            }),
                    );
                }
                return;
            }
        };
        match (event.method.as_str(), event.session_id.as_deref()) {
            ("Target.detachedFromTarget", _) => self.end(event.params["sessionId"].as_str()),
            ("Inspector.targetCrashed", session) => {
                tracing::warn!("a tab crashed");
                self.end(session);
            }
            (_, Some(session)) => {
                if let Some(listener) = self.listeners.get(session).cloned() {
                    let _ = listener.send(event);
                }
            }
            _ => {}
        }
    }

    /// Calls to a session that has ended would never be answered.
    fn end(&mut self, session: Option<&str>) {
        if let Some(session) = session {
            self.listeners.remove(session);
            self.pending.retain(|_, call| {
                call.session.as_deref() != Some(session) && !call.reply.is_closed()
            });
        }
    }
}

async fn pump(
    connection: WebSocketStream<MaybeTlsStream<TcpStream>>,
    mut orders: mpsc::UnboundedReceiver<Order>,
) {
    let mut routes = Routes::default();
    let (sink, mut frames) = connection.split();
    let (outgoing, unsent) = futures::channel::mpsc::unbounded();
    let mut writing = unsent.map(Ok).forward(sink);
    let failure = loop {
        tokio::select! {
            biased;
            order = orders.recv() => match order {
                Some(Order::Call(call, params)) => {
                    if let Ok(frame) = routes.register(call, params) {
                        let _ = outgoing.unbounded_send(frame);
                    }
                }
                Some(Order::Listen(session, listener)) => drop(routes.listeners.insert(session, listener)),
                None => return,
            },
            written = &mut writing => break written.err(),
            frame = frames.next() => match frame {
                // One unreadable message, such as a console line with half an emoji, is no disconnect.
                Some(Ok(Frame::Text(text))) => {
                    if let Ok(message) = serde_json::from_str(&text) {
                        routes.deliver(message);
                    }
                }
                Some(Ok(Frame::Close(_))) | None => break None,
                Some(Ok(_)) => {}
                Some(Err(error)) => break Some(error),
            },
        }
    };
    if let Some(error) = failure {
        tracing::warn!(%error, "the browser's connection failed");
    }
    // Callers must find the socket closed by the time that their calls fail.
    orders.close();
    tracing::info!("the browser's connection closed");
}
