//! One chat in one tab.

mod aim;
mod approval;
mod choice;
mod compose;
mod deliver;
mod menus;
mod picking;
mod read;
mod restore;
mod second_look;
mod watching;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use handoff_protocol::{
    Problem,
    api::Diagnosis,
    backend::{Chat, Delivery, Draft, Intent, Observation, Readiness, TurnState},
};
use serde_json::json;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use self::{aim::EarlyAim, watching::Research};
pub use self::{
    read::{convert, whole_code_blocks},
    restore::restore_if_due,
};
use crate::{
    tab::{Point, Tab},
    tabs::{Lease, Leftover, may_reload},
};

#[derive(Default)]
struct Memory {
    /// The saved conversation, once it is known.
    url: Option<String>,
    /// The tab has been where it should be.
    has_arrived: bool,
    followed: Option<Intent>,
    /// The document that has been told of `followed`, or is about to be.
    told: Option<String>,
    /// Something of ours is in the composer, and no click has been aimed at it.
    writing: bool,
    aim: EarlyAim,
    /// What the page lacks for the message being written will not be looked for again.
    is_last_look: bool,
    /// The picker may no longer be as a new chat has it.
    picker_used: bool,
    /// The picker has been opened for a message, so its intent has the whole selection.
    has_chosen: bool,
    picker_hold: Option<choice::PickerHold>,
    /// The token of the message after which the chat's override was last filed.
    filed_for: Option<String>,
    research: Research,
}

struct Shared {
    lease: Lease,
    memory: Mutex<Memory>,
    observation: watch::Sender<Observation>,
}

impl Shared {
    fn tab(&self) -> &Tab {
        &self.lease.tab
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn seen(&self) -> Observation {
        self.observation.borrow().clone()
    }

    /// From now on observations speak of this message, or of none. The caller tells the page.
    fn set_followed(&self, intent: Option<&Intent>) {
        let mut memory = self.memory();
        memory.told = (self.tab().state().snapshot()).map(|page| page.document.clone());
        if memory.followed.as_ref() != intent {
            memory.followed = intent.cloned();
            memory.research = Research::default();
        }
        drop(memory);
        self.publish();
    }

    async fn follow(&self, intent: Option<&Intent>) {
        self.set_followed(intent);
        // A page that is loading is told once it is there.
        let _ = self.tab().call::<()>("follow", json!([intent])).await;
    }

    /// Where the chat can be loaded from. `None`: it has begun and has no address yet, so a load would lose it.
    fn address(&self) -> Option<String> {
        let memory = self.memory();
        let start = || (memory.followed.is_none()).then(|| self.lease.start_url.clone());
        memory.url.clone().or_else(start)
    }

    /// Whether the chat was loaded again.
    async fn reload(&self) -> bool {
        let Some(url) = self.address() else {
            return false;
        };
        let reloaded = may_reload(self.tab()) && self.tab().navigate(&url).await.is_ok();
        self.publish();
        reloaded
    }
}

pub struct PageChat {
    shared: Arc<Shared>,
    _watching: AbortOnDropHandle<()>,
    _showing_approvals: AbortOnDropHandle<()>,
}

impl PageChat {
    /// `was_in_use`: the tab was this chat's before, and may have been sent a message.
    pub fn new(lease: Lease, url: Option<String>, was_in_use: bool) -> Self {
        // Until told which, follow a message that matches nothing, so that the tab does not pass for a new chat.
        let followed = (was_in_use && url.is_none()).then(Intent::default);
        let memory = Memory {
            url,
            has_arrived: was_in_use,
            followed,
            ..Memory::default()
        };
        let shared = Arc::new(Shared {
            lease,
            memory: Mutex::new(memory),
            observation: watch::Sender::default(),
        });
        shared.publish();
        Self {
            _watching: AbortOnDropHandle::new(tokio::spawn(shared.clone().watch())),
            _showing_approvals: AbortOnDropHandle::new(tokio::spawn(
                shared.clone().show_approvals(),
            )),
            shared,
        }
    }

    pub async fn diagnosis(&self) -> Result<Diagnosis, Problem> {
        let diagnosis: Diagnosis = self.shared.tab().call("diagnosis", json!([])).await?;
        let selected = match self.shared.seen().readiness {
            Readiness::Ready => self.shared.usual_choice().await.ok(),
            _ => None,
        };
        Ok(Diagnosis {
            selected,
            ..diagnosis
        })
    }
}

#[async_trait]
impl Chat for PageChat {
    fn observe(&self) -> watch::Receiver<Observation> {
        self.shared.observation.subscribe()
    }

    async fn prepare(&self, draft: &Draft) -> Result<Intent, Problem> {
        let prepared = self.shared.prepare_with_second_look(draft).await;
        if prepared.is_err() {
            self.shared.clear_up().await;
        }
        prepared
    }

    async fn commit(&self, intent: &Intent) -> Delivery {
        self.shared.commit(intent).await
    }

    async fn abandon(&self) {
        let _picker = self.shared.memory().picker_hold.take();
        self.shared.clear_up().await;
    }

    async fn follow(&self, intent: &Intent) {
        self.shared.follow(Some(intent)).await;
    }

    async fn verify(&self, intent: &Intent) -> Delivery {
        self.shared.verify(intent).await
    }

    async fn refresh(&self) {
        self.shared.reload().await;
    }

    async fn stop(&self) {
        let tab = self.shared.tab();
        if !matches!(self.shared.seen().turn, TurnState::Ended { .. })
            && let Ok(Some(point)) = tab.call::<Option<Point>>("aimAtStop", json!([])).await
        {
            let _ = tab.click(point).await;
        }
    }

    async fn read_reply(&self) -> Result<String, Problem> {
        self.shared.read_reply().await
    }

    async fn close(&self) {
        let shared = &self.shared;
        shared.clear_up().await;
        shared.file_override().await;
        let _picker = shared.memory().picker_hold.take();
        if shared.seen().turn != TurnState::Unseen && shared.seen().readiness == Readiness::Ready {
            tokio::spawn(restore_if_due(shared.lease.tabs.clone()));
        }
        let (url, untouched, picker_used) = {
            let memory = shared.memory();
            (
                memory.url.clone(),
                memory.followed.is_none(),
                memory.picker_used,
            )
        };
        let leftover = match url {
            _ if shared.seen().readiness == Readiness::Gone => Leftover::Spoilt,
            _ if untouched && picker_used => Leftover::Spoilt,
            None if untouched => Leftover::Unused,
            url => Leftover::Used(url),
        };
        shared.lease.give_back(leftover).await;
    }
}
