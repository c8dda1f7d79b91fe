//! The browser backend: drives ChatGPT's web page in Chrome, over the DevTools protocol (CDP).

mod cdp;
mod chat;
mod chrome;
mod history;
pub mod markdown;
mod picker;
mod selectors;
mod snapshot;
mod tab;
mod tabs;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use async_trait::async_trait;
use handoff_protocol::{
    PrivatePorts, Problem, Reason,
    api::Diagnosis,
    backend::{Backend, Chat, ChatList, ChatPlace, Readiness, Transcript},
    settings::BackendKind,
};
use handoff_settings::{Home, LiveSettings};

use crate::{chat::PageChat, history::History, tabs::Tabs};
pub use crate::{
    chrome::{PROFILE_MARK, ProfileHolder, is_open_to_others, profile_is_open},
    selectors::BUILT_IN_SELECTORS,
};

const DIAGNOSIS_LOAD: Duration = Duration::from_secs(20);
/// How long a stop waits for the user's own model and effort to be put back.
const LAST_RESTORE: Duration = Duration::from_secs(6);

pub struct BrowserBackend {
    tabs: Arc<Tabs>,
    history: History,
}

impl BrowserBackend {
    pub fn new(home: Home, settings: LiveSettings, ports: PrivatePorts) -> Self {
        let tabs = Tabs::new(home, settings, ports);
        Self {
            history: History::new(tabs.clone()),
            tabs,
        }
    }

    async fn inspect(&self) -> Result<Diagnosis, Problem> {
        let url = self.tabs.settings().chat.worker_url.clone();
        let chat = PageChat::new(self.tabs.take(url.as_deref()).await?, url, false);
        let mut observations = chat.observe();
        // A tab that was already open may show a problem that has since cleared.
        if observations.borrow().blocked_by().is_some() {
            chat.refresh().await;
        }
        let _ = tokio::time::timeout(
            DIAGNOSIS_LOAD,
            observations.wait_for(|seen| seen.readiness != Readiness::Loading),
        )
        .await;
        let problem = match observations.borrow().readiness.clone() {
            Readiness::Ready => None,
            Readiness::Blocked(problem) => Some(problem),
            Readiness::Loading | Readiness::Gone => Some(Reason::PageLoading.into()),
        };
        let diagnosis = chat.diagnosis().await;
        chat.close().await;
        Ok(Diagnosis {
            problem,
            ..diagnosis.unwrap_or_default()
        })
    }
}

fn handles(places: Vec<ChatPlace>) -> BTreeSet<String> {
    places
        .into_iter()
        .filter_map(|place| place.handle)
        .collect()
}

#[async_trait]
impl Backend for BrowserBackend {
    fn kind(&self) -> BackendKind {
        BackendKind::Browser
    }

    async fn list_chats(&self) -> Result<ChatList, Problem> {
        self.history.list().await
    }

    async fn read_chat(&self, url: &str) -> Result<Transcript, Problem> {
        self.history.read(url).await
    }

    async fn start(&self, in_use: Vec<ChatPlace>) {
        self.tabs.start(handles(in_use));
        tokio::spawn(chat::restore_if_due(self.tabs.clone()));
    }

    async fn open(&self, place: &ChatPlace) -> Result<Arc<dyn Chat>, Problem> {
        let lease = self.tabs.take(place.url.as_deref()).await?;
        Ok(Arc::new(PageChat::new(lease, place.url.clone(), false)))
    }

    async fn reattach(&self, place: &ChatPlace) -> Result<Option<Arc<dyn Chat>>, Problem> {
        if let Some(handle) = &place.handle
            && let Some(lease) = self.tabs.take_back(handle).await?
        {
            return Ok(Some(Arc::new(PageChat::new(
                lease,
                place.url.clone(),
                true,
            ))));
        }
        match place.url {
            Some(_) => self.open(place).await.map(Some),
            None => Ok(None),
        }
    }

    async fn bring_forward(&self, place: &ChatPlace) -> bool {
        self.tabs.bring_forward(place).await
    }

    async fn diagnose(&self) -> Diagnosis {
        self.inspect().await.unwrap_or_else(|problem| Diagnosis {
            problem: Some(problem),
            ..Diagnosis::default()
        })
    }

    async fn shut_down(&self, in_use: Vec<ChatPlace>) {
        let _restored = tokio::time::timeout(LAST_RESTORE, self.tabs.picker.take()).await;
        self.tabs.shut_down(&handles(in_use)).await;
    }
}
