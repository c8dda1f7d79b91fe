//! Puts the user's own model and effort back. This happens in a freshly loaded new chat, as that
//! is what the user's next chat will be, and it leaves the task's running turn alone.

use std::{sync::Arc, time::Duration};

use handoff_protocol::{Problem, Reason, backend::Chat};
use serde_json::{Value, json};
use tokio::{runtime::Handle, sync::OwnedRwLockWriteGuard, time::Instant};

use super::{ChatTab, PageChat};
use crate::{picker::Selection, tabs::Tabs};

/// How long the page gets to store a choice before a reload checks it, for each try.
const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(2)];

/// The exclusive lock on the picker. When it is dropped, the user's choice is put back before the
/// next task may write.
pub struct Restoring {
    tabs: Arc<Tabs>,
    guard: Option<OwnedRwLockWriteGuard<()>>,
}

impl Restoring {
    pub fn new(tabs: Arc<Tabs>, guard: OwnedRwLockWriteGuard<()>) -> Self {
        Self {
            tabs,
            guard: Some(guard),
        }
    }
}

impl Drop for Restoring {
    fn drop(&mut self) {
        let (tabs, guard, since) = (self.tabs.clone(), self.guard.take(), Instant::now());
        let is_due = tabs.picker.overrides.read().new_chats.is_some();
        if let Some(runtime) = Handle::try_current().ok().filter(|_| is_due) {
            runtime.spawn(async move {
                // The override stays on record, so the next task undoes it in its own tab.
                if let Err(problem) = restore(&tabs, since).await {
                    tracing::warn!(%problem, "cannot put the user's own model and effort back yet");
                }
                drop(guard);
            });
        }
    }
}

/// Runs a restore that a crash or a blocked page prevented. It starts no browser.
pub async fn restore_if_due(tabs: Arc<Tabs>) {
    if tabs.picker.overrides.read().new_chats.is_some()
        && tabs.has_browser().await
        && let Some(guard) = tabs.picker.try_take()
    {
        drop(Restoring::new(tabs, guard));
    }
}

async fn new_chat(tabs: &Arc<Tabs>) -> Result<PageChat, Problem> {
    Ok(PageChat::new(tabs.take(None).await?, None, false))
}

pub(super) async fn selection_of_new_chats(tabs: &Arc<Tabs>) -> Result<Selection, Problem> {
    let since = Instant::now();
    let chat = new_chat(tabs).await?;
    let shown = chat.shared.selection_since(since).await;
    chat.close().await;
    match shown {
        // A custom GPT has no picker.
        Err(problem) if problem.reason == Reason::ModelUnavailable => Ok(Selection::default()),
        shown => shown,
    }
}

async fn restore(tabs: &Arc<Tabs>, since: Instant) -> Result<(), Problem> {
    tabs.picker.note_restored(since);
    let chat = new_chat(tabs).await?;
    let restored = chat.shared.restore(since).await;
    // The tab becomes a spare, unless its picker was changed after its last load.
    chat.close().await;
    restored
}

impl ChatTab {
    /// The selection in a load of this chat that began at `time` or later. Leaves the editor alone.
    async fn selection_since(&self, time: Instant) -> Result<Selection, Problem> {
        self.load_if_older(time).await?;
        self.tab().wake().await;
        // Work mode has models of its own.
        if self.tab().call("beginPicking", json!([])).await? {
            self.drive("leaveWorkMode", Value::Null).await?;
        }
        self.read_selection().await
    }

    async fn restore(&self, mut since: Instant) -> Result<(), Problem> {
        let picker = &self.lease.tabs.picker;
        let mut pauses = PAUSES.into_iter();
        loop {
            let entry = picker.overrides.read().new_chats.unwrap_or_default();
            let shown = match *entry.own() == Selection::default() {
                true => Selection::default(),
                false => self.selection_since(since).await?,
            };
            let own = entry.undo(&shown);
            if self.missing(&shown, &own).await? == Selection::default() {
                return picker
                    .overrides
                    .change(|entries| entries.new_chats = None)
                    .await;
            }
            let pause = pauses.next().ok_or_else(|| {
                Problem::with_note(Reason::ModelUnavailable, "new chats do not keep the choice")
            })?;
            let mut begun = entry.clone();
            begun.begin(own.clone());
            picker
                .overrides
                .change(|entries| entries.new_chats = Some(begun))
                .await?;
            let selected = self.select(shown.clone(), own, true).await;
            if selected.is_ok()
                || self
                    .read_selection()
                    .await
                    .is_ok_and(|after| after == shown)
            {
                picker
                    .overrides
                    .change(move |entries| {
                        entries
                            .new_chats
                            .iter_mut()
                            .for_each(|entry| entry.finish(&shown));
                    })
                    .await?;
            }
            selected?;
            tokio::time::sleep(pause).await;
            since = Instant::now();
            picker.note_restored(since);
        }
    }
}
