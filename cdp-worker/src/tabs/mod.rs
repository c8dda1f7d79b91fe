//! The pool of Handoff's tabs: spare ones with a new chat loaded, those in use, and idle ones that
//! close after a while.

mod forward;
mod idle;
mod ledger;
mod tab_policy;
mod unused;
mod visit;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use chromiumoxide::cdp::browser_protocol::{
    page::NavigateParams,
    target::{CloseTargetParams, CreateTargetParams},
};
use handoff_protocol::{PrivatePorts, Problem, Reason, settings::BackendKind};
use handoff_settings::{Home, Kept, LiveSettings, Settings};
use tokio::{sync::Notify, time::Instant};
use tokio_util::task::TaskTracker;

pub use self::tab_policy::{has_person, may_reload};
use self::{
    idle::Idle,
    ledger::Ledger,
    tab_policy::{RESERVED_FOR_PERSON, is_in_other_chat, may_close, wake_and_refresh},
};
use crate::{
    cdp::{CallError, Socket},
    chrome::Chrome,
    picker::Picker,
    selectors::Selectors,
    snapshot::{Expected, conversation_id},
    tab::Tab,
};

const CLOSE_AGAIN_AFTER: Duration = Duration::from_millis(100);
const MAX_CLOSES: u32 = 50;

struct State {
    ledger: Ledger,
    /// Oldest first.
    idle: VecDeque<Idle>,
    in_use: BTreeMap<String, Arc<Tab>>,
    /// The tabs that earlier daemons left, until `start` sorts them into `awaited` and `orphans`. A
    /// request can open a tab before then.
    inherited: BTreeSet<String>,
    /// Tabs of earlier daemons or connections that a task may come back for.
    awaited: BTreeSet<String>,
    /// Tabs of earlier daemons that no task needs. They are closed once the browser is reached.
    orphans: BTreeSet<String>,
    closing: bool,
    /// When a task or a person was last known to use the browser.
    used_at: Instant,
}

impl State {
    /// Keeps a tab from being closed as an orphan. `handoff recover` may want a tab for which no
    /// open task is waiting.
    fn keep_for_reattach(&mut self, target: &str) {
        self.inherited.remove(target);
        self.orphans.remove(target);
        self.awaited.insert(target.into());
    }
}

pub struct Tabs {
    home: Home,
    settings: LiveSettings,
    chrome: Chrome,
    pub picker: Picker,
    state: Mutex<State>,
    /// Locked while a spare tab is being opened, so that `take` waits for it instead of opening
    /// another.
    opening_spare: tokio::sync::Mutex<()>,
    idled: Notify,
    closes: TaskTracker,
    /// Held by the chat whose approval card the user has been shown.
    pub approval_in_front: tokio::sync::Mutex<()>,
}

/// A tab that is taken from the pool.
pub struct Lease {
    pub tabs: Arc<Tabs>,
    pub tab: Arc<Tab>,
    /// Where new chats started when the tab was taken.
    pub start_url: String,
}

/// What becomes of a tab once its chat is done with it.
pub enum AfterUse {
    Unused,
    /// A chat that may be followed up, or that a person may want to look at.
    Used(Option<String>),
    Discard,
}

impl Tabs {
    pub fn new(home: Home, settings: LiveSettings, ports: PrivatePorts) -> Arc<Self> {
        let ledger = Ledger::load(home.path(Kept::Tabs));
        let state = State {
            inherited: ledger.targets().clone(),
            ledger,
            idle: VecDeque::new(),
            in_use: BTreeMap::new(),
            awaited: BTreeSet::new(),
            orphans: BTreeSet::new(),
            closing: false,
            used_at: Instant::now(),
        };
        Arc::new(Self {
            chrome: Chrome::new(home.clone(), ports),
            picker: Picker::new(home.path(Kept::Picker)),
            home,
            settings,
            state: Mutex::new(state),
            opening_spare: tokio::sync::Mutex::default(),
            idled: Notify::new(),
            closes: TaskTracker::new(),
            approval_in_front: tokio::sync::Mutex::default(),
        })
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.settings.borrow().clone()
    }

    /// A receiver that is notified whenever the settings or the selectors may have changed.
    pub fn changes(&self) -> LiveSettings {
        self.settings.clone()
    }

    pub fn selectors(&self) -> Result<Selectors, Problem> {
        Selectors::load(&self.home.selectors())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn start(self: &Arc<Self>, awaited: BTreeSet<String>) {
        let mut state = self.state();
        for target in std::mem::take(&mut state.inherited) {
            if awaited.contains(&target) {
                state.awaited.insert(target);
            } else {
                state.orphans.insert(target);
            }
        }
        drop(state);
        tokio::spawn(self.clone().close_idle_tabs());
        tokio::spawn(self.clone().close_unused_browser());
        if self.settings().chat.backend == BackendKind::Browser {
            self.keep_spare_ready();
        }
    }

    async fn socket(&self, needed: bool) -> Result<Socket, Problem> {
        if needed {
            self.note_use();
        }
        let socket = self.chrome.socket(&self.settings().browser, needed).await?;
        let orphans = std::mem::take(&mut self.state().orphans);
        orphans
            .iter()
            .for_each(|target| self.close_target(&socket, target));
        Ok(socket)
    }

    /// A tab on the saved chat at `url`, or on a new chat.
    pub async fn take(self: &Arc<Self>, url: Option<&str>) -> Result<Lease, Problem> {
        let selectors = self.selectors()?;
        let start_url = self.settings().chat.url.clone();
        let socket = self.socket(true).await?;
        let wanted = |idle: &Idle| match (url, &idle.url) {
            (Some(url), Some(held)) => {
                !idle.is_spare
                    && (url == held
                        || conversation_id(url).is_some_and(|id| Some(id) == conversation_id(held)))
            }
            (None, Some(held)) => idle.is_spare && *held == start_url,
            (_, None) => false,
        };
        let mut found = self.take_idle(wanted);
        if found.is_none() {
            drop(self.opening_spare.lock().await);
            found = self.take_idle(wanted);
        }
        let expected = url.map_or(Expected::Start(&start_url), Expected::Saved);
        let url = url.unwrap_or(&start_url);
        let tab = match found {
            Some(tab)
                if !tab.state().gone
                    && tab.socket.is(&socket)
                    && *tab.selectors == selectors
                    && !is_in_other_chat(&tab, expected) =>
            {
                wake_and_refresh(&tab, url).await;
                tab
            }
            stale => {
                if let Some(tab) = stale {
                    self.discard(&tab).await;
                }
                self.open(socket, url, selectors).await?
            }
        };
        Ok(self.lease(tab, start_url))
    }

    /// Takes the tab that a chat had, if it is still open, ours and not in use.
    pub async fn take_back(self: &Arc<Self>, target: &str) -> Result<Option<Lease>, Problem> {
        let start_url = self.settings().chat.url.clone();
        if let Some(tab) =
            self.take_idle(|idle| idle.tab.target == target && !idle.tab.state().gone)
        {
            return Ok(Some(self.lease(tab, start_url)));
        }
        if !self.state().ledger.targets().contains(target)
            || self.state().in_use.contains_key(target)
        {
            return Ok(None);
        }
        self.state().keep_for_reattach(target);
        let (selectors, socket) = (self.selectors()?, self.socket(true).await?);
        self.state().awaited.remove(target);
        match Tab::attach(socket.clone(), target.into(), Arc::new(selectors)).await {
            Ok(tab) => Ok(Some(self.lease(Arc::new(tab), start_url))),
            Err(_) if !socket.is_open() => Err(Problem::with_note(
                Reason::PageLoading,
                "the browser closed",
            )),
            Err(_) => {
                self.close_target(&socket, target);
                Ok(None)
            }
        }
    }

    fn take_idle(&self, wanted: impl Fn(&Idle) -> bool) -> Option<Arc<Tab>> {
        let mut state = self.state();
        let index = state.idle.iter().position(wanted)?;
        state.idle.remove(index).map(|idle| idle.tab)
    }

    fn lease(self: &Arc<Self>, tab: Arc<Tab>, start_url: String) -> Lease {
        self.state().in_use.insert(tab.target.clone(), tab.clone());
        Lease {
            tabs: self.clone(),
            tab,
            start_url,
        }
    }

    async fn open(
        &self,
        socket: Socket,
        url: &str,
        selectors: Selectors,
    ) -> Result<Arc<Tab>, Problem> {
        let failed = |error: CallError| {
            Problem::with_note(
                if matches!(error, CallError::TimedOut(_)) {
                    Reason::BrowserUnreachable
                } else {
                    Reason::PageLoading
                },
                error,
            )
        };
        // The tab starts blank, so that the guard is in place before any script of the page runs.
        let blank = CreateTargetParams {
            background: Some(true),
            ..CreateTargetParams::new("about:blank")
        };
        let created = socket.call_browser(blank).await.map_err(failed)?;
        let target: &str = created.target_id.as_ref();
        self.state().ledger.add(target);
        let tab = Tab::attach(socket.clone(), target.into(), Arc::new(selectors))
            .await
            .inspect_err(|_| self.close_target(&socket, target))
            .map_err(failed)?;
        // The reply would wait for the site. The tab's state shows how the load goes.
        drop(tab.send(NavigateParams::new(url)));
        Ok(Arc::new(tab))
    }

    /// Opens a spare tab in the background if a browser is running. ChatGPT takes seconds to load.
    pub fn keep_spare_ready(self: &Arc<Self>) {
        let tabs = self.clone();
        tokio::spawn(async move {
            let _alone = tabs.opening_spare.lock().await;
            // Whatever fails here is met again, and reported, when a task needs the tab.
            let _ = tabs.open_spare().await;
        });
    }

    async fn open_spare(&self) -> Result<(), Problem> {
        let chat = &self.settings().chat;
        let enough = {
            let state = self.state();
            let spares = state
                .idle
                .iter()
                .filter(|idle| {
                    idle.is_spare && idle.url.as_ref() == Some(&chat.url) && !idle.tab.state().gone
                })
                .count();
            state.closing
                || match chat.worker_url {
                    Some(_) => {
                        !(state.idle.is_empty()
                            && state.in_use.is_empty()
                            && state.awaited.is_empty())
                    }
                    None => spares >= state.in_use.len().clamp(1, chat.workers),
                }
        };
        if !enough {
            let url = chat.worker_url.as_ref().unwrap_or(&chat.url);
            let tab = self
                .open(self.socket(false).await?, url, self.selectors()?)
                .await?;
            self.make_idle(tab, Some(url.clone()), chat.worker_url.is_none());
        }
        Ok(())
    }

    fn make_idle(&self, tab: Arc<Tab>, url: Option<String>, is_spare: bool) {
        self.state().idle.push_back(Idle {
            tab,
            url,
            is_spare,
            since: Instant::now(),
        });
        self.idled.notify_one();
    }

    /// Closes a tab, unless a person is using it or has an approval card to answer. Says whether it did.
    async fn discard(&self, tab: &Tab) -> bool {
        if !may_close(tab) {
            self.state().ledger.remove(&tab.target);
            tab.detach().await;
            return false;
        }
        self.close_target(&tab.socket, &tab.target);
        true
    }

    /// A tab whose socket was lost may still be open, so it stays in the ledger to be found again.
    fn close_target(&self, socket: &Socket, target: &str) {
        let mut state = self.state();
        if socket.is_open() {
            self.closes.spawn(close_until_gone(socket.clone(), target));
            state.ledger.remove(target);
        } else {
            state.awaited.insert(target.into());
            self.idled.notify_one();
        }
    }

    async fn close_idle_tabs(self: Arc<Self>) {
        let mut sweep_at = None;
        loop {
            let settings = self.settings();
            let (expired, next_expiry) = idle::expire(&mut self.state().idle, &settings);
            for tab in expired {
                self.discard(&tab).await;
            }
            if self.state().awaited.is_empty() {
                sweep_at = None;
            } else if *sweep_at.get_or_insert_with(|| Instant::now() + RESERVED_FOR_PERSON)
                <= Instant::now()
            {
                let mut state = self.state();
                let unclaimed = std::mem::take(&mut state.awaited);
                state.orphans.extend(unclaimed);
                sweep_at = None;
            }
            let wake_at = next_expiry.into_iter().chain(sweep_at).min();
            tokio::select! {
                () = self.idled.notified() => {}
                () = tokio::time::sleep_until(wake_at.unwrap_or_else(Instant::now)), if wake_at.is_some() => {}
            }
        }
    }

    pub async fn shut_down(&self, wanted: &BTreeSet<String>) {
        self.state().closing = true;
        let _alone = self.opening_spare.lock().await;
        let (idle, in_use) = {
            let mut state = self.state();
            (
                std::mem::take(&mut state.idle),
                std::mem::take(&mut state.in_use),
            )
        };
        let mut browser_is_needed = !wanted.is_empty();
        for tab in idle
            .into_iter()
            .map(|idle| idle.tab)
            .chain(in_use.into_values())
        {
            if !wanted.contains(&tab.target) {
                browser_is_needed |= !self.discard(&tab).await;
            }
        }
        self.closes.close();
        self.closes.wait().await;
        if !browser_is_needed {
            (self.chrome.close_own(&self.settings().browser, || true)).await;
        }
    }
}

/// Repeats the close until Chrome knows of no such tab. If a close coincides with a navigation,
/// Chrome confirms it and leaves the tab open.
fn close_until_gone(socket: Socket, target: &str) -> impl Future<Output = ()> + use<> {
    let params = CloseTargetParams::new(target.to_owned());
    let close = move || socket.call_browser(params.clone());
    let first = close();
    async move {
        let mut reply = first.await;
        for _ in 1..MAX_CLOSES {
            if reply.is_err() {
                return;
            }
            tokio::time::sleep(CLOSE_AGAIN_AFTER).await;
            reply = close().await;
        }
    }
}

impl Lease {
    pub async fn give_back(&self, after_use: AfterUse) {
        let Self {
            tabs,
            tab,
            start_url,
        } = self;
        if tabs.state().in_use.remove(&tab.target).is_none() {
            return;
        }
        tabs.note_use();
        match after_use {
            AfterUse::Unused => tabs.make_idle(tab.clone(), Some(start_url.clone()), true),
            AfterUse::Used(url) => tabs.make_idle(tab.clone(), url, false),
            AfterUse::Discard => drop(tabs.discard(tab).await),
        }
    }
}
