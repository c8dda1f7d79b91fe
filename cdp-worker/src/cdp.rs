//! The one connection to the browser, which all tabs share. It matches replies to calls, and routes
//! events to the tab that they belong to.
//!
//! This uses chromiumoxide's `Connection` and typed commands, but never its `Browser`. That type
//! attaches to every tab, the user's too, turns off their certificate checks, and closes those that
//! are slow to answer.

use std::{collections::HashMap, time::Duration};

use chromiumoxide::{
    Command, Connection, Method,
    cdp::browser_protocol::{
        inspector::EventTargetCrashed,
        target::{
            AttachToTargetParams, DetachFromTargetParams, EventDetachedFromTarget, SessionId,
        },
    },
    error::CdpError,
    types::{CallId, EventMessage, Message, MethodId},
};
use futures::StreamExt;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

pub const CALL_DEADLINE: Duration = Duration::from_secs(15);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    #[error("the browser's connection closed")]
    Closed,
    #[error("the browser did not answer {0} in time")]
    TimedOut(MethodId),
    #[error("the browser refused {0}: {1}")]
    Refused(MethodId, String),
}

/// Any event. chromiumoxide's own types either lose the session's id, or drop an event whose
/// fields differ in the user's version of Chrome.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    pub method: String,
    #[serde(default)]
    pub params: Value,
    session_id: Option<SessionId>,
}

impl Method for Event {
    fn identifier(&self) -> MethodId {
        self.method.clone().into()
    }
}

impl EventMessage for Event {
    fn session_id(&self) -> Option<&str> {
        self.session_id.as_ref().map(AsRef::as_ref)
    }
}

struct Call {
    method: MethodId,
    session: Option<SessionId>,
    reply: oneshot::Sender<Result<Value, CallError>>,
}

enum Request {
    Call(Call, Value),
    Listen(SessionId, mpsc::UnboundedSender<Event>),
}

/// A handle on the task that owns the connection.
#[derive(Clone)]
pub struct Socket(mpsc::UnboundedSender<Request>);

impl Socket {
    /// Has no deadline of its own, as Chrome may be waiting for the user's consent. The connection
    /// sets no limit on a message's size.
    pub async fn connect(url: &str) -> Result<Self, CdpError> {
        let connection = Connection::connect(url).await?;
        let (sender, requests) = mpsc::unbounded_channel();
        tokio::spawn(serve(connection, requests));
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

    /// Queues the command at once, so a caller that needs no reply may drop the future.
    pub fn call<C: Command>(
        &self,
        session: Option<&SessionId>,
        command: C,
        deadline: Duration,
    ) -> impl Future<Output = Result<C::Response, CallError>> + use<C> {
        let (method, (reply, answer)) = (command.identifier(), oneshot::channel());
        let call = Call {
            method: method.clone(),
            session: session.cloned(),
            reply,
        };
        // If the connection is closed, the dropped `reply` says so.
        let _ = self.0.send(Request::Call(call, serde_json::json!(command)));
        async move {
            let result = tokio::time::timeout(deadline, answer)
                .await
                .map_err(|_| CallError::TimedOut(method.clone()))?
                .unwrap_or(Err(CallError::Closed))?;
            // The parser's error is left out, as it could quote the page.
            C::response_from_value(result)
                .map_err(|_| CallError::Refused(method, "its reply has an unknown form".into()))
        }
    }

    pub fn call_browser<C: Command>(
        &self,
        command: C,
    ) -> impl Future<Output = Result<C::Response, CallError>> + use<C> {
        self.call(None, command, CALL_DEADLINE)
    }

    /// Opens a session with a tab or a frame.
    pub async fn attach(&self, target: &str) -> Result<SessionId, CallError> {
        let attach = AttachToTargetParams {
            flatten: Some(true),
            ..AttachToTargetParams::new(target.to_owned())
        };
        Ok(self.call_browser(attach).await?.session_id)
    }

    /// Ends a session, and leaves its tab open.
    pub async fn detach(&self, session: SessionId) {
        let session_id = Some(session);
        // An error means that the session has ended already.
        let _ = self
            .call_browser(DetachFromTargetParams { session_id })
            .await;
    }

    /// A session's events, which end when it is detached or its tab crashes.
    pub fn listen(&self, session: &SessionId) -> mpsc::UnboundedReceiver<Event> {
        let (sender, events) = mpsc::unbounded_channel();
        let _ = self.0.send(Request::Listen(session.clone(), sender));
        events
    }
}

#[derive(Default)]
struct Routes {
    pending: HashMap<CallId, Call>,
    listeners: HashMap<SessionId, mpsc::UnboundedSender<Event>>,
}

impl Routes {
    fn deliver(&mut self, message: Message<Event>) {
        let event = match message {
            Message::Event(event) => event,
            Message::Response(response) => {
                if let Some(Call { method, reply, .. }) = self.pending.remove(&response.id) {
                    let _ = reply.send(match response.error {
                        None => Ok(response.result.unwrap_or_default()),
                        Some(error) => Err(CallError::Refused(method, error.message)),
                    });
                }
                return;
            }
        };
        match (event.method.as_str(), &event.session_id) {
            (EventDetachedFromTarget::IDENTIFIER, _) => {
                if let Ok(detached) = EventDetachedFromTarget::deserialize(&event.params) {
                    self.end_session(&detached.session_id);
                }
            }
            (EventTargetCrashed::IDENTIFIER, Some(session)) => {
                tracing::warn!("a tab crashed");
                self.end_session(session);
            }
            (_, Some(session)) => {
                if let Some(listener) = self.listeners.get(session) {
                    let _ = listener.send(event);
                }
            }
            _ => {}
        }
    }

    /// Fails the session's calls, which the browser would never answer.
    fn end_session(&mut self, session: &SessionId) {
        self.listeners.remove(session);
        (self.pending)
            .retain(|_, call| call.session.as_ref() != Some(session) && !call.reply.is_closed());
    }
}

async fn serve(mut connection: Connection<Event>, mut requests: mpsc::UnboundedReceiver<Request>) {
    let mut routes = Routes::default();
    loop {
        tokio::select! {
            // A listener must be in place before the events that later calls cause.
            biased;
            request = requests.recv() => match request {
                Some(Request::Call(call, params)) => {
                    let (method, session) = (call.method.clone(), call.session.clone());
                    if let Ok(id) = connection.submit_command(method, session, params) {
                        routes.pending.insert(id, call);
                    }
                }
                Some(Request::Listen(session, listener)) => {
                    routes.listeners.insert(session, listener);
                }
                None => return,
            },
            // Polling the connection also writes the commands that it has queued.
            message = connection.next() => match message {
                Some(Ok(message)) => routes.deliver(message),
                // One unreadable message, such as a console line with half an emoji, is no disconnect.
                Some(Err(CdpError::InvalidMessage(..) | CdpError::UnexpectedWsMessage(_))) => {}
                Some(Err(error)) => {
                    tracing::warn!(%error, "the browser's connection failed");
                    break;
                }
                None => break,
            },
        }
    }
    // Callers must find the socket closed by the time that their calls fail.
    requests.close();
    tracing::info!("the browser's connection closed");
}
