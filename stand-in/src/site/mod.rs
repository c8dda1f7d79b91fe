//! The server's state: conversations, open pages and what waits for the test.

pub mod address;
pub mod conversation;
mod inbox;
mod pages;
mod pauses;
pub mod wire;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use tokio::sync::watch;

use crate::{Behaviour, PageId, Question, Record, Seed, Settings, Upload, model};
use conversation::Conversation;
use wire::{Part, ToPage};

/// Turns a question into a Markdown answer.
pub type Mind = Arc<dyn Fn(&Question) -> String + Send + Sync>;

pub struct Site {
    state: Mutex<State>,
    pub record: watch::Sender<Record>,
    pub http: reqwest::Client,
}

pub struct State {
    pub settings: Settings,
    pub connector_url: Option<String>,
    pub mind: Mind,
    pub agent: Option<crate::model::Agent>,
    pub script: VecDeque<Behaviour>,
    pub conversations: HashMap<String, Conversation>,
    /// Files uploaded and not yet sent, by id.
    pub uploads: HashMap<String, Upload>,
    /// The ids of saved conversations, oldest first.
    saved: Vec<String>,
    /// By conversation id, or by the path of a new chat.
    drafts: HashMap<String, Vec<Part>>,
    pages: BTreeMap<PageId, pages::Page>,
    waiters: Vec<pauses::Waiter>,
    record: watch::Sender<Record>,
}

impl Site {
    pub fn new(settings: Settings, mind: Mind) -> Result<Self> {
        let record = watch::Sender::new(Record::default());
        let state = State {
            settings,
            connector_url: None,
            mind,
            agent: None,
            script: VecDeque::new(),
            conversations: HashMap::new(),
            uploads: HashMap::new(),
            saved: Vec::new(),
            drafts: HashMap::new(),
            pages: BTreeMap::new(),
            waiters: Vec::new(),
            record: record.clone(),
        };
        Ok(Self {
            state: Mutex::new(state),
            record,
            http: model::http_client()?,
        })
    }

    /// Ignore poisoning, so that a test's panic under the lock is not buried under further panics.
    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    pub fn configure(&mut self, change: impl FnOnce(&mut Settings)) {
        change(&mut self.settings);
        self.broadcast(&ToPage::Settings {
            settings: &self.settings,
        });
    }

    /// Returns the new conversation's id and path.
    pub fn seed(&mut self, mut seed: Seed) -> (String, String) {
        let draft = seed.draft.take();
        let conversation = Conversation::seeded(seed, &self.settings);
        let (id, path) = (conversation.id.clone(), conversation.path());
        self.conversations.insert(id.clone(), conversation);
        if let Some(draft) = draft {
            self.leave_draft(&id, &draft);
        }
        self.list_in_sidebar(&id);
        (id, path)
    }

    pub fn leave_draft(&mut self, key: &str, text: &str) {
        self.drafts.insert(key.into(), vec![Part::typed(text)]);
    }

    pub fn stop_turn(&self, conversation_id: &str) {
        let conversation = self.conversations.get(conversation_id);
        if let Some(running) = conversation.and_then(|found| found.running.as_ref()) {
            running.stop.cancel();
        }
    }

    fn list_in_sidebar(&mut self, conversation_id: &str) {
        self.saved.push(conversation_id.into());
        self.broadcast(&self.sidebar());
    }

    fn sidebar(&self) -> ToPage<'_> {
        const ROWS: usize = 280;
        let rows = self.settings.sidebar_window.map_or(ROWS, |_| usize::MAX);
        let latest = self.saved.iter().rev().take(rows);
        let latest = latest.filter_map(|id| self.conversations.get(id));
        ToPage::Sidebar {
            rows: latest.map(Conversation::sidebar_row).collect(),
        }
    }
}
