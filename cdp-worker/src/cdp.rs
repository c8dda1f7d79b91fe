//! The one socket to the browser.
//!
//! This uses chromiumoxide's bare `Connection`. Its `Browser` attaches to every tab, the user's
//! too, and closes those that are slow to answer.

use std::{collections::HashMap, time::Duration};

use chromiumoxide::{
    Connection,
    error::CdpError,
    types::{CallId, EventMessage, Message, Method, MethodId},
};
use futures::StreamExt;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

pub const CALL_DEADLINE: Duration = Duration::from_secs(15);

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
    pub async fn connect(url: &str) -> Result<Self, CdpError> {
        let connection = Connection::<Event>::connect(url).await?;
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
    pending: HashMap<CallId, Pending>,
    listeners: HashMap<String, mpsc::UnboundedSender<Event>>,
}

impl Routes {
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

async fn pump(mut connection: Connection<Event>, mut orders: mpsc::UnboundedReceiver<Order>) {
    let mut routes = Routes::default();
    loop {
        tokio::select! {
            biased;
            order = orders.recv() => match order {
                Some(Order::Call(call, params)) => {
                    if let Ok(id) = connection.submit_command(call.method.into(), call.session.clone().map(Into::into), params) {
                        routes.pending.insert(id, call);
                    }
                }
                Some(Order::Listen(session, listener)) => drop(routes.listeners.insert(session, listener)),
                None => return,
            },
            message = connection.next() => match message {
                Some(Ok(message)) => routes.deliver(message),
                // One unreadable message, such as a console line with half an emoji, is no disconnect.
                Some(Err(CdpError::InvalidMessage(..))) => {}
                Some(Err(error)) => break tracing::warn!(%error, "the browser's connection failed"),
                None => break,
            },
        }
    }
    // Callers must find the socket closed by the time that their calls fail.
    orders.close();
    tracing::info!("the browser's connection closed");
}
