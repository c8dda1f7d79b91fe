//! One chat in one tab.

mod approval;
mod choice;
mod compose;
mod deliver;
mod menus;
mod picking;
mod read;
mod restore;
mod stale_page;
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

use self::watching::Research;
pub use self::{
    read::{convert, whole_code_blocks},
    restore::restore_if_due,
};
use crate::{
    snapshot::Snapshot,
    tab::{Point, Tab},
    tabs::{AfterUse, Lease, may_reload},
};

#[derive(Default)]
struct ChatState {
    /// The saved conversation, once it is known.
    url: Option<String>,
    /// The tab has been where it should be.
    has_arrived: bool,
    followed: Option<Intent>,
    /// The id of the document that was last told which message to follow.
    told: Option<String>,
    /// The composer has text of ours for which no send has begun.
    writing: bool,
    /// The page has just been reloaded for this message, so a missing app or model is final.
    is_final_try: bool,
    /// The picker may no longer be as a new chat has it.
    picker_used: bool,
    /// The picker has been opened for a message, so its intent has the whole selection.
    has_chosen: bool,
    picker_lock: Option<choice::PickerLock>,
    /// The token of the message after which the chat's override was last stored.
    override_stored_for: Option<String>,
    research: Research,
}

/// A chat in its tab, shared by [`PageChat`] and the tasks that watch the tab.
struct ChatTab {
    lease: Lease,
    chat_state: Mutex<ChatState>,
    observation: watch::Sender<Observation>,
}

impl ChatTab {
    fn tab(&self) -> &Tab {
        &self.lease.tab
    }

    fn chat_state(&self) -> MutexGuard<'_, ChatState> {
        self.chat_state
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn seen(&self) -> Observation {
        self.observation.borrow().clone()
    }

    /// Makes observations describe this message's turn, or no turn.
    async fn follow(&self, intent: Option<&Intent>) {
        {
            let mut chat_state = self.chat_state();
            chat_state.told = (self.tab().state().snapshot()).map(|page| page.document.clone());
            if chat_state.followed.as_ref() != intent {
                chat_state.followed = intent.cloned();
                chat_state.research = Research::default();
            }
        }
        self.publish();
        // If the page is still loading, `watch` tells it later.
        let _ = self.tab().call::<()>("follow", json!([intent])).await;
    }

    /// Reads the page now. The last pushed snapshot may be a moment old.
    async fn snapshot(&self) -> Result<Snapshot, Problem> {
        self.tab().call("snapshot", json!([])).await
    }

    /// Where the chat can be loaded from. `None`: it has begun and has no address yet, so a load would lose it.
    fn address(&self) -> Option<String> {
        let chat_state = self.chat_state();
        let start = || (chat_state.followed.is_none()).then(|| self.lease.start_url.clone());
        chat_state.url.clone().or_else(start)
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
    shared: Arc<ChatTab>,
    _watching: AbortOnDropHandle<()>,
    _showing_approvals: AbortOnDropHandle<()>,
}

impl PageChat {
    /// `was_in_use`: the tab was this chat's before, and may have been sent a message.
    pub fn new(lease: Lease, url: Option<String>, was_in_use: bool) -> Self {
        // Until `follow` names the message, follow one that matches nothing. Otherwise the tab
        // would pass for a new chat.
        let followed = (was_in_use && url.is_none()).then(Intent::default);
        let chat_state = ChatState {
            url,
            has_arrived: was_in_use,
            followed,
            ..ChatState::default()
        };
        let shared = Arc::new(ChatTab {
            lease,
            chat_state: Mutex::new(chat_state),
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
        let prepared = self.shared.prepare_or_reload(draft).await;
        if prepared.is_err() {
            self.shared.clear_draft().await;
        }
        prepared
    }

    async fn commit(&self, intent: &Intent) -> Delivery {
        self.shared.commit(intent).await
    }

    async fn abandon(&self) {
        let _picker = self.shared.chat_state().picker_lock.take();
        self.shared.clear_draft().await;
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
        shared.clear_draft().await;
        shared.store_override().await;
        let _picker = shared.chat_state().picker_lock.take();
        if shared.seen().turn != TurnState::Unseen && shared.seen().readiness == Readiness::Ready {
            tokio::spawn(restore_if_due(shared.lease.tabs.clone()));
        }
        let (url, untouched, picker_used) = {
            let chat_state = shared.chat_state();
            (
                chat_state.url.clone(),
                chat_state.followed.is_none(),
                chat_state.picker_used,
            )
        };
        let after_use = match url {
            _ if shared.seen().readiness == Readiness::Gone => AfterUse::Discard,
            _ if untouched && picker_used => AfterUse::Discard,
            None if untouched => AfterUse::Unused,
            url => AfterUse::Used(url),
        };
        shared.lease.give_back(after_use).await;
    }
}
