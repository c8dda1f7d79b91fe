//! The state that must survive a restart: the clues to each chat, the message that was prepared but
//! not sent, and the user's own model and effort.

use std::{collections::BTreeMap, fs, io, path::PathBuf, sync::Arc};

use handoff_protocol::ModelChoice;
use handoff_settings::{Home, Kept, write_private};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use crate::{
    address::{Address, Clues, Key, Mark},
    system::AppKind,
};

/// The most marks kept for a chat. The app shows only the latest turns, so older marks are of no
/// use.
const MAX_MARKS: usize = 40;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Entries {
    /// The token of a prepared message. It is cleared durably before Send is pressed, so its
    /// presence proves that nothing was sent.
    unpressed: Option<String>,
    /// What the user had selected, kept while a task's choice replaces it.
    own_choice: Option<ModelChoice>,
    /// What that task left selected, once it is known.
    task_choice: Option<ModelChoice>,
    chats: BTreeMap<String, Clues>,
}

pub struct Ledger {
    path: PathBuf,
    entries: Arc<Mutex<Entries>>,
}

impl Ledger {
    /// Loads the ledger. If the file is missing, no message can be proven unsent, and finding a
    /// chat takes longer.
    pub fn load(home: &Home) -> Self {
        let path = home.path(Kept::MacosChats);
        let entries = fs::read(&path)
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Self {
            path,
            entries: Arc::new(Mutex::new(entries.unwrap_or_default())),
        }
    }

    /// Changes and saves the entries. The write finishes even if the caller is dropped, so that
    /// memory and disk agree.
    async fn change(&self, change: impl FnOnce(&mut Entries)) -> io::Result<()> {
        let mut entries = self.entries.clone().lock_owned().await;
        let (mut next, path) = (entries.clone(), self.path.clone());
        change(&mut next);
        if next == *entries {
            return Ok(());
        }
        tokio::task::spawn_blocking(move || {
            write_private(&path, &serde_json::to_vec(&next)?)?;
            // Sync the folder, so that the rename is as durable as the content.
            #[cfg(unix)]
            path.parent()
                .map_or(Ok(()), |folder| fs::File::open(folder)?.sync_all())?;
            *entries = next;
            Ok(())
        })
        .await?
    }

    pub async fn set_unpressed(&self, token: Option<String>) -> io::Result<()> {
        self.change(|entries| entries.unpressed = token).await
    }

    pub async fn is_unpressed(&self, token: &str) -> bool {
        self.entries.lock().await.unpressed.as_deref() == Some(token)
    }

    pub async fn own_choice(&self) -> Option<ModelChoice> {
        self.entries.lock().await.own_choice.clone()
    }

    pub async fn set_own_choice(&self, own: Option<ModelChoice>) -> io::Result<()> {
        self.change(|entries| (entries.own_choice, entries.task_choice) = (own, None))
            .await
    }

    pub async fn task_choice(&self) -> Option<ModelChoice> {
        self.entries.lock().await.task_choice.clone()
    }

    pub async fn set_task_choice(&self, left: ModelChoice) -> io::Result<()> {
        self.change(|entries| entries.task_choice = Some(left))
            .await
    }

    pub async fn clues(&self, address: &Address) -> Clues {
        let known = self
            .entries
            .lock()
            .await
            .chats
            .get(&address.to_string())
            .cloned();
        known.unwrap_or_else(|| address.clues())
    }

    /// The first address for this title that is not tied to a chat.
    pub async fn address_for(&self, kind: AppKind, title: &str) -> Address {
        let entries = self.entries.lock().await;
        let numbered = |number| Address {
            kind,
            key: Key::Titled(Mark::of(title), number),
        };
        let free = (0..u32::MAX)
            .find(|number| !entries.chats.contains_key(&numbered(*number).to_string()));
        numbered(free.unwrap_or(u32::MAX))
    }

    /// Saves new clues to a chat. A failure only costs a longer search, and the next call tries
    /// again.
    pub async fn learn(&self, address: &Address, news: Clues) {
        let learn = |entries: &mut Entries| {
            let clues = entries
                .chats
                .entry(address.to_string())
                .or_insert_with(|| address.clues());
            clues.title = news.title.or(clues.title.take());
            for mark in news.marks {
                if !clues.marks.contains(&mark) {
                    clues.marks.push(mark);
                }
            }
            clues
                .marks
                .drain(..clues.marks.len().saturating_sub(MAX_MARKS));
        };
        let _ = self.change(learn).await;
    }

    pub async fn forget(&self, url: &str) {
        let _ = self.change(|entries| drop(entries.chats.remove(url))).await;
    }
}
