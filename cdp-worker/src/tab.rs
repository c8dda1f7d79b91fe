//! One tab that we are attached to: its pushed state, calls into its page script, and input.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use futures::future::try_join_all;
use handoff_protocol::{Problem, Reason};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::{
    sync::{mpsc, watch},
    time::Instant,
};

use crate::{
    cdp::{CALL_DEADLINE, Event, Fault, Socket},
    knowledge::Knowledge,
    snapshot::{Obstacle, Snapshot},
};

pub const WORLD: &str = "handoff";
const BINDING: &str = "handoffPush";
/// Spares a send its second waking, right after the tab was taken.
const STAYS_AWAKE: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, Default)]
pub struct TabState {
    /// The page script's execution context and latest report. `None` between documents.
    pub page: Option<(i64, Arc<Snapshot>)>,
    /// An `alert` or the like has halted the page.
    pub halted: bool,
    pub gone: bool,
    /// When a person last clicked or typed, in this document or an earlier one.
    pub person_at: Option<Instant>,
    /// When the present document first reported.
    pub loaded_at: Option<Instant>,
}

impl TabState {
    fn take_in(&mut self, context: i64, snapshot: Snapshot) {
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

    /// The page script's context, if it can run now.
    pub fn live_context(&self) -> Option<i64> {
        let (context, _) = self.page.as_ref()?;
        (!self.halted && !self.gone).then_some(*context)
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
    pub knowledge: Arc<Knowledge>,
    session: String,
    state: watch::Sender<TabState>,
    woken_at: Mutex<Option<Instant>>,
}

impl Tab {
    pub async fn attach(
        socket: Socket,
        target: String,
        knowledge: Arc<Knowledge>,
    ) -> Result<Self, Fault> {
        let session = attach_to(&socket, &target).await?;
        let state = watch::Sender::new(TabState::default());
        tokio::spawn(track(
            socket.listen(&session),
            state.clone(),
            socket.clone(),
            session.clone(),
        ));
        let script = knowledge.page_script();
        let tab = Self {
            socket,
            target,
            knowledge,
            session,
            state,
            woken_at: Mutex::default(),
        };
        let setup = [
            ("Inspector.enable", json!({})),
            ("Page.enable", json!({})),
            ("Runtime.enable", json!({})),
            // A background tab drops clicks and slows its timers unless it believes that it has the focus.
            (
                "Emulation.setFocusEmulationEnabled",
                json!({ "enabled": true }),
            ),
            ("Page.setWebLifecycleState", json!({ "state": "active" })),
            (
                "Runtime.addBinding",
                json!({ "name": BINDING, "executionContextName": WORLD }),
            ),
            (
                "Page.addScriptToEvaluateOnNewDocument",
                json!({ "source": script, "worldName": WORLD, "runImmediately": true }),
            ),
        ];
        try_join_all(setup.map(|(method, params)| tab.send(method, params))).await?;
        Ok(tab)
    }

    pub fn watch(&self) -> watch::Receiver<TabState> {
        self.state.subscribe()
    }

    pub fn state(&self) -> TabState {
        self.state.borrow().clone()
    }

    /// Gives the tab up, so that whoever is using it finds another.
    pub fn condemn(&self) {
        self.state.send_modify(|state| state.gone = true);
    }

    pub fn send(
        &self,
        method: &'static str,
        params: Value,
    ) -> impl Future<Output = Result<Value, Fault>> + use<> {
        self.socket
            .call(Some(&self.session), method, params, CALL_DEADLINE)
    }

    /// What a failed call means for the task.
    pub fn explain(&self, fault: Fault) -> Problem {
        match fault {
            Fault::Closed if !self.socket.is_open() => {
                Problem::with_note(Reason::PageLoading, "the browser closed")
            }
            Fault::Closed => {
                Problem::with_note(Reason::PageLoading, "its tab was closed or crashed")
            }
            Fault::Late(_) if self.state.borrow().halted => Reason::DialogInTheWay.into(),
            Fault::Late(_) => {
                self.condemn();
                Problem::with_note(Reason::SendFailed, fault)
            }
            Fault::Refused(..) => Problem::with_note(Reason::SendFailed, fault),
        }
    }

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
        match serde_json::from_str(result["value"].as_str().unwrap_or_default()) {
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
    ) -> Result<Value, Problem> {
        let context = match self.state() {
            TabState {
                page: Some((context, _)),
                ..
            } => context,
            _ => return Err(Reason::PageLoading.into()),
        };
        let arguments: Vec<_> = arguments
            .into_iter()
            .map(|value| json!({ "value": value }))
            .collect();
        let params = json!({ "functionDeclaration": function, "executionContextId": context, "arguments": arguments, "awaitPromise": true });
        let mut reply = self
            .socket
            .call(
                Some(&self.session),
                "Runtime.callFunctionOn",
                params,
                deadline,
            )
            .await
            .map_err(|fault| self.explain(fault))?;
        Ok(reply["result"].take())
    }

    /// Has the page start on the checks of a send. Whatever they find is met again by `begin`.
    pub fn check_ahead(&self) {
        if let (true, Some(context)) = (self.wake(), self.state().live_context()) {
            let params = json!({ "functionDeclaration": "() => handoffCall.checkAhead()", "executionContextId": context });
            drop(self.send("Runtime.callFunctionOn", params));
        }
    }

    /// Chrome freezes idle tabs. `false`: it was woken just now, so nothing was sent.
    pub fn wake(&self) -> bool {
        let mut woken_at = self.woken_at.lock().unwrap_or_else(PoisonError::into_inner);
        if woken_at.is_some_and(|at| at.elapsed() < STAYS_AWAKE) {
            return false;
        }
        *woken_at = Some(Instant::now());
        drop(self.send("Page.setWebLifecycleState", json!({ "state": "active" })));
        true
    }

    pub async fn click(&self, Point { x, y }: Point) -> Result<(), Problem> {
        let events = ["mousePressed", "mouseReleased"]
            .map(|kind| json!({ "type": kind, "x": x, "y": y, "button": "left", "clickCount": 1 }));
        self.input("Input.dispatchMouseEvent", events).await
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
        let events = ["rawKeyDown", "keyUp"].map(
            |kind| json!({ "type": kind, "key": key, "code": key, "windowsVirtualKeyCode": code }),
        );
        self.input("Input.dispatchKeyEvent", events).await
    }

    pub async fn insert(&self, text: &str) -> Result<(), Problem> {
        self.input("Input.insertText", [json!({ "text": text })])
            .await
    }

    async fn input<const COUNT: usize>(
        &self,
        method: &'static str,
        events: [Value; COUNT],
    ) -> Result<(), Problem> {
        try_join_all(events.map(|event| self.send(method, event)))
            .await
            .map(drop)
            .map_err(|fault| self.explain(fault))
    }

    /// Loads `url`, and returns once the old document is gone.
    pub async fn navigate(&self, url: &str) -> Result<(), Problem> {
        let document =
            |state: &TabState| state.snapshot().map(|snapshot| snapshot.document.clone());
        let old = document(&self.state());
        self.send("Page.navigate", json!({ "url": url }))
            .await
            .map_err(|fault| self.explain(fault))?;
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
        let _ = self
            .socket
            .call_browser(
                "Target.detachFromTarget",
                json!({ "sessionId": self.session }),
            )
            .await;
    }
}

/// Asks for a step just before the input that it waits for, so that it can run as the input lands.
/// Chrome may deliver the two in either order, so the step must wait for the input's effect.
pub async fn together<T>(
    input: impl Future<Output = Result<(), Problem>>,
    step: impl Future<Output = Result<T, Problem>>,
) -> Result<T, Problem> {
    let (found, given) = futures::future::join(step, input).await;
    given.and(found)
}

/// Gives the session's id.
pub async fn attach_to(socket: &Socket, target: &str) -> Result<String, Fault> {
    let reply = socket
        .call_browser(
            "Target.attachToTarget",
            json!({ "targetId": target, "flatten": true }),
        )
        .await?;
    Ok(reply["sessionId"].as_str().unwrap_or_default().to_owned())
}

async fn track(
    mut events: mpsc::UnboundedReceiver<Event>,
    state: watch::Sender<TabState>,
    socket: Socket,
    session: String,
) {
    while let Some(Event { method, params, .. }) = events.recv().await {
        match method.as_str() {
            "Runtime.bindingCalled" if params["name"] == BINDING => {
                let snapshot = serde_json::from_str(params["payload"].as_str().unwrap_or_default());
                if let (Some(context), Ok(snapshot)) =
                    (params["executionContextId"].as_i64(), snapshot)
                {
                    state.send_modify(|state| state.take_in(context, snapshot));
                }
            }
            "Runtime.executionContextsCleared" => state.send_modify(|state| state.page = None),
            // "Leave this page?" can only follow a load that we or the user asked for.
            "Page.javascriptDialogOpening" if params["type"] == "beforeunload" => {
                drop(socket.call(
                    Some(&session),
                    "Page.handleJavaScriptDialog",
                    json!({ "accept": true }),
                    CALL_DEADLINE,
                ));
            }
            "Page.javascriptDialogOpening" => state.send_modify(|state| state.halted = true),
            "Page.javascriptDialogClosed" => state.send_modify(|state| state.halted = false),
            _ => {}
        }
    }
    state.send_modify(|state| state.gone = true);
}
