//! A backend and a tunnel that do as the test says, and record every click.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard},
};

use async_trait::async_trait;
use handoff_protocol::{
    Problem, Reason, TaskId,
    api::Diagnosis,
    api::{TunnelState, TunnelStatus},
    backend::{
        Backend, Chat, ChatList, ChatPlace, Delivery, Draft, Intent, Observation, Readiness,
        Transcript, TurnState,
    },
    message::MessageKind,
    settings::BackendKind,
};
use handoff_tunnel::Tunnel;
use strum::IntoEnumIterator;
use tokio::{sync::watch, time::Instant};

/// The calls at which a lane can be held.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Call {
    Open,
    CheckLink,
    Prepare,
    Commit,
    Verify,
}

#[derive(Clone)]
pub struct Commit {
    pub task: TaskId,
    pub kind: MessageKind,
    pub at: Instant,
    page: watch::Sender<Observation>,
}

#[derive(Default)]
pub struct State {
    pub commits: Vec<Commit>,
    /// What the next commits and verifications report; `Sent` once it is empty.
    pub deliveries: VecDeque<Delivery>,
    tunnel_down: bool,
    pub drafts: Vec<Draft>,
    /// What the page has selected. Unset: what the draft names.
    pub selected: Option<handoff_protocol::ModelChoice>,
    pub forgotten: Vec<String>,
    /// Unset: the browser.
    pub kind: Option<BackendKind>,
    pub stops: usize,
    pub abandoned: usize,
    pub refreshes: usize,
    /// Chats that were handed out and not yet closed.
    pub in_use: usize,
    blocked_by: Option<Reason>,
    pages: Vec<watch::Sender<Observation>>,
}

#[derive(Clone, Default)]
pub struct Script {
    state: Arc<Mutex<State>>,
    held: watch::Sender<Option<Call>>,
    tunnel: watch::Sender<TunnelStatus>,
}

fn readiness(blocked_by: Option<Reason>) -> Readiness {
    blocked_by.map_or(Readiness::Ready, |reason| Readiness::Blocked(reason.into()))
}

impl Script {
    pub fn of(kind: BackendKind) -> Self {
        let script = Self::default();
        script.state().kind = Some(kind);
        script
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Calls of this kind wait until another is held, or none.
    pub fn hold(&self, call: Option<Call>) {
        self.held.send_replace(call);
        self.update_tunnel();
    }

    /// Every page shows this, new ones too.
    pub fn block(&self, reason: Option<Reason>) {
        let mut state = self.state();
        state.blocked_by = reason;
        for page in &state.pages {
            page.send_modify(|seen| seen.readiness = readiness(reason));
        }
    }

    pub fn end_turn(&self, id: &TaskId) {
        let state = self.state();
        let commit = state.commits.iter().rfind(|commit| commit.task == *id);
        commit.unwrap().page.send_modify(|seen| {
            seen.turn = TurnState::Ended {
                size: 1,
                notice: None,
            }
        });
    }

    pub fn committed(&self, id: &TaskId) -> Vec<MessageKind> {
        let state = self.state();
        let own = state.commits.iter().filter(|commit| commit.task == *id);
        own.map(|commit| commit.kind).collect()
    }

    /// The task of each commit, in order.
    pub fn order(&self) -> Vec<TaskId> {
        let state = self.state();
        let tasks = state.commits.iter().map(|commit| commit.task.clone());
        tasks.collect()
    }

    async fn pass(&self, call: Call) {
        let mut held = self.held.subscribe();
        held.wait_for(|held| *held != Some(call)).await.unwrap();
    }

    fn chat(&self, place: &ChatPlace) -> Arc<dyn Chat> {
        let mut state = self.state();
        state.in_use += 1;
        let mut pages = state.pages.iter();
        let known = pages.find(|page| page.borrow().place.handle == place.handle);
        let page = known.cloned().unwrap_or_else(|| {
            let page = watch::Sender::new(Observation {
                place: ChatPlace {
                    url: place.url.clone(),
                    handle: Some(state.pages.len().to_string()),
                },
                readiness: readiness(state.blocked_by),
                ..Observation::default()
            });
            state.pages.push(page.clone());
            page
        });
        Arc::new(ScriptedChat {
            script: self.clone(),
            page,
        })
    }
}

impl Script {
    pub fn tunnel(&self) -> Tunnel {
        Tunnel::unsupervised(self.tunnel.subscribe())
    }

    pub fn set_tunnel_down(&self, is_down: bool) {
        self.state().tunnel_down = is_down;
        self.update_tunnel();
    }

    /// A check of the link waits for as long as the tunnel is starting.
    fn update_tunnel(&self) {
        let is_down = self.state().tunnel_down;
        self.tunnel.send_replace(TunnelStatus {
            state: match *self.held.borrow() {
                Some(Call::CheckLink) => TunnelState::Starting,
                _ if is_down => TunnelState::Down,
                _ => TunnelState::Ready,
            },
            problem: is_down.then(|| Reason::TunnelDown.into()),
            ..TunnelStatus::default()
        });
    }
}

#[async_trait]
impl Backend for Script {
    fn kind(&self) -> BackendKind {
        self.state().kind.unwrap_or(BackendKind::Browser)
    }

    async fn list_chats(&self) -> Result<ChatList, Problem> {
        Ok(ChatList::default())
    }

    async fn read_chat(&self, _: &str) -> Result<Transcript, Problem> {
        Err(Reason::ChatUnavailable.into())
    }

    async fn start(&self, _: Vec<ChatPlace>) {}

    async fn open(&self, place: &ChatPlace) -> Result<Arc<dyn Chat>, Problem> {
        self.pass(Call::Open).await;
        Ok(self.chat(place))
    }

    async fn reattach(&self, place: &ChatPlace) -> Result<Option<Arc<dyn Chat>>, Problem> {
        Ok(Some(self.chat(place)))
    }

    async fn forget(&self, url: &str) {
        self.state().forgotten.push(url.into());
    }

    async fn diagnose(&self) -> Diagnosis {
        Diagnosis::default()
    }

    async fn shut_down(&self, _: Vec<ChatPlace>) {}
}

struct ScriptedChat {
    script: Script,
    page: watch::Sender<Observation>,
}

impl ScriptedChat {
    async fn deliver(&self, call: Call) -> Delivery {
        self.script.pass(call).await;
        let scripted = self.script.state().deliveries.pop_front();
        let delivery = scripted.unwrap_or(Delivery::Sent);
        let kind = self.script.kind();
        if delivery == Delivery::Sent {
            self.page.send_modify(|seen| {
                let handle = seen.place.handle.as_ref();
                let saved = handle.map(|handle| format!("http://127.0.0.1/{kind}/c/{handle}"));
                seen.place.url = seen.place.url.take().or(saved);
                (seen.receipt, seen.turn) = (true, TurnState::Running);
            });
        }
        delivery
    }
}

#[async_trait]
impl Chat for ScriptedChat {
    fn observe(&self) -> watch::Receiver<Observation> {
        self.page.subscribe()
    }

    async fn prepare(&self, draft: &Draft) -> Result<Intent, Problem> {
        self.script.pass(Call::Prepare).await;
        self.script.state().drafts.push(draft.clone());
        Ok(Intent {
            line: draft.line.clone(),
            url: self.page.borrow().place.url.clone(),
            selected: (self.script.state().selected.clone()).unwrap_or(draft.choice.clone()),
            ..Intent::default()
        })
    }

    async fn commit(&self, intent: &Intent) -> Delivery {
        let line = &intent.line;
        let id = &line[line.find("ho_").unwrap()..][..TaskId::GENERATED_LENGTH];
        let task: TaskId = id.parse().unwrap();
        let kind = MessageKind::iter().find(|kind| kind.line(&task) == *line);
        self.script.state().commits.push(Commit {
            task,
            kind: kind.unwrap(),
            at: Instant::now(),
            page: self.page.clone(),
        });
        self.page
            .send_modify(|seen| (seen.receipt, seen.turn) = (false, TurnState::Unseen));
        self.deliver(Call::Commit).await
    }

    async fn follow(&self, _: &Intent) {}

    async fn verify(&self, _: &Intent) -> Delivery {
        self.deliver(Call::Verify).await
    }

    async fn refresh(&self) {
        self.script.state().refreshes += 1;
    }

    async fn stop(&self) {
        self.script.state().stops += 1;
    }

    async fn read_reply(&self) -> Result<String, Problem> {
        let kind = self.script.kind();
        assert_eq!(
            kind,
            BackendKind::Api,
            "the page is read only by the user's choice"
        );
        Ok("the model's reply".into())
    }

    async fn abandon(&self) {
        self.script.state().abandoned += 1;
    }

    async fn close(&self) {
        self.script.state().in_use -= 1;
    }
}
