//! One tab that we are attached to: its pushed state, calls into its page script, and input.

use std::{sync::Arc, time::Duration};

use chromiumoxide::{
    Command,
    cdp::{
        browser_protocol::{
            emulation::SetFocusEmulationEnabledParams,
            input::{
                DispatchKeyEventParams, DispatchKeyEventType, DispatchMouseEventParams,
                DispatchMouseEventType, InsertTextParams, MouseButton,
            },
            inspector,
            page::{
                self, AddScriptToEvaluateOnNewDocumentParams, EventJavascriptDialogClosed,
                EventJavascriptDialogOpening, HandleJavaScriptDialogParams, NavigateParams,
                SetWebLifecycleStateParams, SetWebLifecycleStateState,
            },
            target::SessionId,
        },
        js_protocol::runtime::{
            self, AddBindingParams, CallArgument, CallFunctionOnParams, EvaluateParams,
            EventBindingCalled, EventExecutionContextsCleared, ExecutionContextId, RemoteObject,
        },
    },
};
use handoff_protocol::{Problem, Reason};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::{
    sync::{mpsc, watch},
    time::Instant,
};

use crate::{
    cdp::{CALL_DEADLINE, CallError, Event, Socket},
    selectors::Selectors,
    snapshot::{Obstacle, Snapshot},
};

/// The isolated world in which the page script runs, out of the page's sight.
pub const WORLD: &str = "handoff";
const BINDING: &str = "handoffPush";

#[derive(Debug, Clone, Default)]
pub struct TabState {
    /// The page script's execution context and latest report. `None` between documents.
    pub page: Option<(ExecutionContextId, Arc<Snapshot>)>,
    /// An `alert` or the like has halted the page.
    pub has_dialog: bool,
    pub gone: bool,
    /// When a person last clicked or typed, in this document or an earlier one.
    pub person_at: Option<Instant>,
    /// When the present document first reported.
    pub loaded_at: Option<Instant>,
}

impl TabState {
    fn update(&mut self, context: ExecutionContextId, snapshot: Snapshot) {
        if snapshot.person != 0
            && self
                .snapshot()
                .is_none_or(|last| last.person != snapshot.person)
        {
            self.person_at = Some(Instant::now());
        }
        if (self.snapshot()).is_none_or(|last| last.document != snapshot.document) {
            self.loaded_at = Some(Instant::now());
        }
        self.page = Some((context, Arc::new(snapshot)));
    }

    pub fn snapshot(&self) -> Option<&Snapshot> {
        self.page.as_ref().map(|(_, snapshot)| &**snapshot)
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
pub struct Point {
    x: f64,
    y: f64,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Reply<T> {
    Value(T),
    Refused(Obstacle),
}

pub struct Tab {
    pub socket: Socket,
    pub target: String,
    pub selectors: Arc<Selectors>,
    session: SessionId,
    state: watch::Sender<TabState>,
}

impl Tab {
    pub async fn attach(
        socket: Socket,
        target: String,
        selectors: Arc<Selectors>,
    ) -> Result<Self, CallError> {
        let session = socket.attach(&target).await?;
        let state = watch::Sender::new(TabState::default());
        tokio::spawn(track(
            socket.listen(&session),
            state.clone(),
            socket.clone(),
            session.clone(),
        ));
        let script = selectors.page_script();
        let tab = Self {
            socket,
            target,
            selectors,
            session,
            state,
        };
        tab.send(inspector::EnableParams::default()).await?;
        tab.wake().await;
        tab.send(page::EnableParams::default()).await?;
        tab.send(runtime::EnableParams::default()).await?;
        // A background tab drops clicks and slows its timers unless it believes that it has the focus.
        tab.send(SetFocusEmulationEnabledParams::new(true)).await?;
        let binding = AddBindingParams {
            execution_context_name: Some(WORLD.into()),
            ..AddBindingParams::new(BINDING)
        };
        tab.send(binding).await?;
        let script = AddScriptToEvaluateOnNewDocumentParams {
            world_name: Some(WORLD.into()),
            run_immediately: Some(true),
            ..AddScriptToEvaluateOnNewDocumentParams::new(script)
        };
        tab.send(script).await?;
        Ok(tab)
    }

    pub fn watch(&self) -> watch::Receiver<TabState> {
        self.state.subscribe()
    }

    pub fn state(&self) -> TabState {
        self.state.borrow().clone()
    }

    /// Marks the tab as gone, so that whoever is using it opens another.
    pub fn mark_gone(&self) {
        self.state.send_modify(|state| state.gone = true);
    }

    pub fn send<C: Command>(
        &self,
        command: C,
    ) -> impl Future<Output = Result<C::Response, CallError>> + use<C> {
        self.socket
            .call(Some(&self.session), command, CALL_DEADLINE)
    }

    /// What a failed call means for the task.
    pub fn explain(&self, error: CallError) -> Problem {
        match error {
            CallError::Closed if !self.socket.is_open() => {
                Problem::with_note(Reason::PageLoading, "the browser closed")
            }
            CallError::Closed => {
                Problem::with_note(Reason::PageLoading, "its tab was closed or crashed")
            }
            CallError::TimedOut(_) if self.state.borrow().has_dialog => {
                Reason::DialogInTheWay.into()
            }
            CallError::TimedOut(_) => {
                self.mark_gone();
                Problem::with_note(Reason::SendFailed, error)
            }
            CallError::Refused(..) => Problem::with_note(Reason::SendFailed, error),
        }
    }

    /// Runs one of the steps that `page/observer.js` lists.
    pub async fn call<T: DeserializeOwned>(
        &self,
        step: &str,
        parameters: Value,
    ) -> Result<T, Problem> {
        self.call_within(step, parameters, CALL_DEADLINE).await
    }

    pub async fn call_within<T: DeserializeOwned>(
        &self,
        step: &str,
        parameters: Value,
        deadline: Duration,
    ) -> Result<T, Problem> {
        let result = self
            .run(
                "(step, parameters) => handoffCall.call(step, parameters)",
                [json!(step), parameters],
                deadline,
            )
            .await?;
        // What the script threw is left out: it could quote the page.
        let reply = result.value.unwrap_or_default();
        match serde_json::from_str(reply.as_str().unwrap_or_default()) {
            Ok(Reply::Value(value)) => Ok(value),
            Ok(Reply::Refused(obstacle)) => Err(obstacle.into()),
            Err(_) => Err(Problem::with_note(
                Reason::UnknownLayout,
                format!("the step `{step}` failed"),
            )),
        }
    }

    /// Runs a function in the page script's world, and gives the remote object that it returns.
    pub async fn run(
        &self,
        function: &str,
        arguments: impl IntoIterator<Item = Value>,
        deadline: Duration,
    ) -> Result<RemoteObject, Problem> {
        let Some((context, _)) = self.state().page else {
            return Err(Reason::PageLoading.into());
        };
        let arguments = arguments.into_iter().map(|value| CallArgument {
            value: Some(value),
            ..CallArgument::default()
        });
        let call = CallFunctionOnParams {
            execution_context_id: Some(context),
            arguments: Some(arguments.collect()),
            await_promise: Some(true),
            ..CallFunctionOnParams::new(function)
        };
        let reply = self.socket.call(Some(&self.session), call, deadline).await;
        Ok(reply.map_err(|error| self.explain(error))?.result)
    }

    /// Unfreezes the tab, as Chrome freezes idle ones. If this fails, so does the next call.
    pub async fn wake(&self) {
        let active = SetWebLifecycleStateParams::new(SetWebLifecycleStateState::Active);
        let _ = self.send(active).await;
    }

    pub async fn click(&self, Point { x, y }: Point) -> Result<(), Problem> {
        use DispatchMouseEventType::{MousePressed, MouseReleased};
        for kind in [MousePressed, MouseReleased] {
            let event = DispatchMouseEventParams {
                button: Some(MouseButton::Left),
                click_count: Some(1),
                ..DispatchMouseEventParams::new(kind, x, y)
            };
            self.input(event).await?;
        }
        Ok(())
    }

    pub async fn press(&self, key: &str) -> Result<(), Problem> {
        let code = match key {
            "Escape" => 27,
            "ArrowLeft" => 37,
            "ArrowRight" => 39,
            _ => {
                return Err(Problem::with_note(
                    Reason::SendFailed,
                    format!("{key} is not a key that Handoff presses"),
                ));
            }
        };
        for kind in [
            DispatchKeyEventType::RawKeyDown,
            DispatchKeyEventType::KeyUp,
        ] {
            let event = DispatchKeyEventParams {
                key: Some(key.into()),
                code: Some(key.into()),
                windows_virtual_key_code: Some(code),
                ..DispatchKeyEventParams::new(kind)
            };
            self.input(event).await?;
        }
        Ok(())
    }

    pub async fn insert(&self, text: &str) -> Result<(), Problem> {
        self.input(InsertTextParams::new(text)).await
    }

    async fn input(&self, event: impl Command) -> Result<(), Problem> {
        let reply = self.send(event).await;
        reply.map(drop).map_err(|error| self.explain(error))
    }

    /// Loads `url`, and returns once the old document is gone.
    pub async fn navigate(&self, url: &str) -> Result<(), Problem> {
        let document =
            |state: &TabState| state.snapshot().map(|snapshot| snapshot.document.clone());
        let old = document(&self.state());
        self.send(NavigateParams::new(url))
            .await
            .map_err(|error| self.explain(error))?;
        let mut states = self.watch();
        let left = tokio::time::timeout(
            CALL_DEADLINE,
            states.wait_for(|state| state.gone || old.is_none() || document(state) != old),
        )
        .await;
        left.map(drop).map_err(|_| Reason::PageLoading.into())
    }

    /// Leaves the tab open, as an ordinary one.
    pub async fn detach(&self) {
        self.socket.detach(self.session.clone()).await;
    }
}

/// The command that evaluates `expression` and returns its value as JSON.
pub fn evaluation(expression: String) -> EvaluateParams {
    EvaluateParams {
        return_by_value: Some(true),
        silent: Some(true),
        ..EvaluateParams::new(expression)
    }
}

/// Keeps a tab's state up to date with its events, until its session ends.
async fn track(
    mut events: mpsc::UnboundedReceiver<Event>,
    state: watch::Sender<TabState>,
    socket: Socket,
    session: SessionId,
) {
    while let Some(Event { method, params, .. }) = events.recv().await {
        match method.as_str() {
            EventBindingCalled::IDENTIFIER => {
                if let Ok(call) = EventBindingCalled::deserialize(params)
                    && call.name == BINDING
                    && let Ok(snapshot) = serde_json::from_str(&call.payload)
                {
                    state.send_modify(|state| state.update(call.execution_context_id, snapshot));
                }
            }
            EventExecutionContextsCleared::IDENTIFIER => {
                state.send_modify(|state| state.page = None)
            }
            // "Leave this page?" can only follow a load that we or the user asked for.
            EventJavascriptDialogOpening::IDENTIFIER if params["type"] == "beforeunload" => {
                let accept = HandleJavaScriptDialogParams::new(true);
                drop(socket.call(Some(&session), accept, CALL_DEADLINE));
            }
            EventJavascriptDialogOpening::IDENTIFIER => {
                state.send_modify(|state| state.has_dialog = true)
            }
            EventJavascriptDialogClosed::IDENTIFIER => {
                state.send_modify(|state| state.has_dialog = false)
            }
            _ => {}
        }
    }
    state.send_modify(|state| state.gone = true);
}
