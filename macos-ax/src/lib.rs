//! The backend for ChatGPT's macOS apps, which it drives through their accessibility trees.
//!
//! Only `mac` needs a Mac. `driver` takes snapshots through it, `view` interprets them, and `app`,
//! `navigate` and `chat` act on the result.

// On other systems, only the simulated app uses the driver.
#![cfg_attr(not(target_os = "macos"), allow(dead_code))]

mod address;
mod app;
mod chat;
mod driver;
mod labels;
mod ledger;
#[cfg(target_os = "macos")]
mod mac;
mod model;
mod navigate;
mod outline;
mod problems;
#[cfg(any(test, feature = "simulated"))]
pub mod simulated;
mod system;
#[cfg(test)]
mod tests;
mod tree;
mod view;
mod walk;

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use handoff_protocol::{
    Problem, Reason,
    api::Diagnosis,
    backend::{Backend, Chat, ChatList, ChatPlace, ChatSummary, Speaker, Transcript},
    settings::BackendKind,
};
use handoff_settings::{Home, LiveSettings};

pub use crate::system::AppKind;
use crate::{
    address::Address, app::App, chat::AppChat, driver::Driver, navigate::is_leftover, view::View,
    walk::Scope,
};

/// The accessibility API itself, for the desktop tools.
#[cfg(target_os = "macos")]
pub mod raw {
    pub use crate::{
        mac::ffi::{Element, is_trusted, may_record_screen, program_of},
        system::{AxError, Setting, Value},
    };
}

/// A longer chat may be incomplete, because the current app silently drops the oldest turns from
/// its tree.
const SURELY_ALL_SHOWN: usize = 2;

pub struct MacosBackend {
    app: Arc<App>,
}

impl MacosBackend {
    /// Creates the backend. On other systems, every call fails and says that it needs a Mac.
    pub fn new(home: Home, settings: LiveSettings) -> Self {
        #[cfg(target_os = "macos")]
        let driver = Driver::start(mac::Mac::new);
        #[cfg(not(target_os = "macos"))]
        let driver = Driver::default();
        Self {
            app: App::new(driver, home, settings),
        }
    }

    async fn inspect(&self) -> Result<Diagnosis, Problem> {
        let view = self.app.reach(None, false).await?.look(Scope::All).await?;
        let unseen = || (!view.tree.on_screen).then(|| Reason::WindowNotVisible.into());
        Ok(Diagnosis {
            problem: view.obstacle(is_leftover).or_else(unseen),
            layout: view.composer.as_ref().map(|_| view.tree.kind.to_string()),
            selected: Some(model::shown(&view)),
            outline: outline::write(&view),
            ..Diagnosis::default()
        })
    }
}

fn transcript(view: View) -> Transcript {
    let complete = view.tree.kind == AppKind::Current
        && view.is_sound()
        && !view.busy
        && view.messages.len() <= SURELY_ALL_SHOWN
        && view
            .messages
            .first()
            .is_some_and(|first| first.speaker == Speaker::User)
        && view.messages.last().is_some_and(|last| last.finished);
    Transcript {
        messages: view.contents.messages.into_iter().map(Into::into).collect(),
        partial: !complete,
    }
}

#[async_trait]
impl Backend for MacosBackend {
    fn kind(&self) -> BackendKind {
        BackendKind::Macos
    }

    fn check_system(&self) -> Result<(), Problem> {
        self.app.driver.check_system()
    }

    /// The app belongs to the user, so there is nothing to close, here or in `shut_down`.
    async fn start(&self, _in_use: Vec<ChatPlace>) {}

    async fn open(&self, place: &ChatPlace) -> Result<Arc<dyn Chat>, Problem> {
        let address = place.url.as_deref().map(Address::parse).transpose()?;
        let window_lock = self.app.window_lock().await?;
        let window = self
            .app
            .reach(address.as_ref().map(|address| address.kind), true)
            .await?;
        AppChat::open(window, window_lock, address, true).await
    }

    async fn reattach(&self, place: &ChatPlace) -> Result<Option<Arc<dyn Chat>>, Problem> {
        let address = place
            .url
            .as_deref()
            .and_then(|url| Address::parse(url).ok());
        let by_handle = place.handle.as_deref().and_then(AppKind::named);
        let Some(kind) = address.as_ref().map(|address| address.kind).or(by_handle) else {
            return Ok(None);
        };
        let window_lock = self.app.window_lock().await?;
        // Do not launch the app, because the user may have quit it on purpose.
        let window = self.app.reach(Some(kind), false).await?;
        let saved = address.is_some();
        match AppChat::open(window, window_lock, address, saved).await {
            Err(problem) if problem.reason == Reason::ChatUnavailable => Ok(None),
            chat => chat.map(Some),
        }
    }

    /// This only reads the window, so it does not wait for the window lock.
    async fn list_chats(&self) -> Result<ChatList, Problem> {
        let window = self.app.reach(None, false).await?;
        let view = window.look_whole(Scope::All).await?;
        if view.rows.is_empty() && (view.rows_hidden || view.composer.is_none()) {
            return Err(window.no_list(&view));
        }
        let mut list = ChatList {
            chats: Vec::new(),
            partial: view.rows_hidden || !view.tree.on_screen,
        };
        let mut first_section = HashMap::new();
        for row in &view.rows {
            // List a chat once, although a pinned one also appears among the recent ones.
            if *first_section.entry(&row.title).or_insert(row.section) == row.section {
                let url = self
                    .app
                    .ledger
                    .address_for(window.kind, &row.title)
                    .await
                    .to_string();
                list.chats.push(ChatSummary {
                    title: row.title.clone(),
                    url,
                });
            }
        }
        Ok(list)
    }

    async fn read_chat(&self, url: &str) -> Result<Transcript, Problem> {
        let address = Address::parse(url)?;
        let window = self.app.reach(Some(address.kind), false).await?;
        let clues = self.app.ledger.clues(&address).await;
        let view = window.look_whole(Scope::All).await?;
        if clues.is_shown(&view) {
            return Ok(transcript(view));
        }
        let window_lock = self.app.window_lock().await?;
        // Run in a separate task, so that the focus is given back even if the caller disconnects.
        let reading = tokio::spawn(async move {
            let found = window.seek(&clues).await;
            window.give_back_focus().await;
            drop(window_lock);
            found.map(transcript)
        });
        reading
            .await
            .unwrap_or_else(|_| Err(problems::unavailable("reading it failed")))
    }

    async fn forget(&self, url: &str) {
        self.app.ledger.forget(url).await;
    }

    async fn diagnose(&self) -> Diagnosis {
        self.inspect().await.unwrap_or_else(|problem| Diagnosis {
            problem: Some(problem),
            ..Diagnosis::default()
        })
    }

    async fn shut_down(&self, _in_use: Vec<ChatPlace>) {}
}
