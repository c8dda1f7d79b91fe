//! The model and effort of one message: what its task names, and for the rest the user's own.

use std::time::Duration;

use handoff_protocol::{
    ModelChoice, Problem, Reason,
    backend::{Readiness, TurnState},
};
use serde_json::json;
use tokio::{sync::OwnedRwLockReadGuard, time::Instant};

use super::{
    ChatTab,
    deliver::PAGE_LOAD,
    restore::{self, Restoring},
};
use crate::{
    picker::{Override, Picker, Selection},
    snapshot::{Picked, Snapshot, conversation_id},
};

/// A new chat that was loaded this recently still shows what the user's next one would.
const RECENT: Duration = Duration::from_secs(30);

/// A message's lock on the picker, from before the message is written until it is sent or given up.
pub enum PickerLock {
    Shared { _guard: OwnedRwLockReadGuard<()> },
    Exclusive { _restoring: Restoring },
}

fn names_any(choice: &ModelChoice) -> bool {
    choice.model.is_some() || choice.effort.is_some()
}

fn as_choice(selection: Selection) -> ModelChoice {
    ModelChoice {
        model: selection.model,
        effort: selection.effort.and_then(|name| name.parse().ok()),
        ..ModelChoice::default()
    }
}

impl ChatTab {
    fn picker(&self) -> &Picker {
        &self.lease.tabs.picker
    }

    fn chat_key(&self) -> String {
        let id = self.chat_state().url.as_deref().and_then(conversation_id);
        id.unwrap_or_else(|| self.tab().target.clone())
    }

    /// What an earlier task may have left in this chat's picker.
    fn earlier_override(&self) -> Option<Override> {
        let entries = self.picker().overrides.read();
        entries
            .of_chat(&self.chat_key())
            .cloned()
            .or(entries.new_chats)
    }

    /// Waits until no other task's choice can become this message's.
    pub(super) async fn lock_picker(&self, choice: &ModelChoice) -> Result<PickerLock, Problem> {
        let earlier = self.chat_state().picker_lock.take();
        drop(earlier);
        let shared = match names_any(choice) {
            true => None,
            false => Some(self.picker().share().await?),
        };
        let lock = match shared.filter(|_| self.earlier_override().is_none()) {
            Some(_guard) => PickerLock::Shared { _guard },
            None => PickerLock::Exclusive {
                _restoring: Restoring::new(self.lease.tabs.clone(), self.picker().take().await?),
            },
        };
        let has_begun = self.chat_state().followed.is_some();
        if let Some(restored_at) = self.picker().restored_at().filter(|_| !has_begun) {
            self.load_if_older(restored_at).await?;
        }
        Ok(lock)
    }

    async fn age(&self) -> Result<Duration, Problem> {
        let milliseconds = self.tab().call("pageAge", json!([])).await;
        milliseconds.map(Duration::from_millis)
    }

    /// Loads the chat again if its page began to load before `time`.
    pub(super) async fn load_if_older(&self, time: Instant) -> Result<(), Problem> {
        let has_loaded = || self.wait(PAGE_LOAD, |seen| seen.readiness != Readiness::Loading);
        has_loaded().await;
        if self.age().await? <= time.elapsed() {
            return Ok(());
        }
        if !self.reload().await {
            self.tab().mark_gone();
            self.publish();
            let note = "in a new tab, as this one may show another task's model";
            return Err(Problem::with_note(Reason::PageLoading, note));
        }
        self.chat_state().picker_used = false;
        has_loaded().await;
        Ok(())
    }

    /// What the picker's button shows.
    async fn picked(&self, page: Option<&Snapshot>) -> Result<ModelChoice, Problem> {
        let picked: Option<Picked> = match page.and_then(|page| page.picked.clone()) {
            None => self.tab().call("awaitPickedLabel", json!([])).await?,
            picked => picked,
        };
        Ok(
            picked.map_or_else(ModelChoice::default, |picked| ModelChoice {
                model: picked.model,
                effort: picked.effort,
                ..ModelChoice::default()
            }),
        )
    }

    /// The model and effort that a task would get here if it named none. This clicks nothing.
    pub(super) async fn usual_choice(&self) -> Result<ModelChoice, Problem> {
        let _guard = self.picker().share().await?;
        if let Some(earlier) = self.earlier_override() {
            return Ok(as_choice(earlier.own().clone()));
        }
        if let Some(restored_at) = self.picker().restored_at() {
            self.load_if_older(restored_at).await?;
        }
        self.picked(None).await
    }

    /// Gives the choice as the page then shows it.
    pub(super) async fn choose(
        &self,
        lock: &PickerLock,
        choice: &ModelChoice,
        page: &Snapshot,
    ) -> Result<ModelChoice, Problem> {
        let selected = match lock {
            PickerLock::Shared { .. } => self.picked(Some(page)).await?,
            _ if page.usage_limit && names_any(choice) => {
                let note = "ChatGPT says that a usage limit has been reached, and that another model would answer";
                return Err(Problem::with_note(Reason::ModelUnavailable, note));
            }
            PickerLock::Exclusive { .. } => {
                let chosen = self.override_selection(choice).await;
                let chosen = as_choice(chosen.map_err(|problem| explain(problem, choice))?);
                // If the slider's step has none of our names, the picker's button may still show
                // that it is Pro.
                let effort = match chosen.effort {
                    None => self.picked(None).await?.effort,
                    effort => effort,
                };
                ModelChoice { effort, ..chosen }
            }
        };
        Ok(ModelChoice {
            deep_research: choice.deep_research,
            ..selected
        })
    }

    async fn override_selection(&self, choice: &ModelChoice) -> Result<Selection, Problem> {
        let shown = self.read_selection().await?;
        let own = (self.earlier_override()).map_or(shown.clone(), |earlier| earlier.undo(&shown));
        let wanted = Selection {
            model: choice.model.clone().or(own.model.clone()),
            effort: (choice.effort.map(|effort| effort.to_string())).or(own.effort.clone()),
        };
        self.chat_state().has_chosen = true;
        let is_as_wanted = self.missing(&shown, &wanted).await? == Selection::default();
        if is_as_wanted && shown == own {
            return Ok(shown);
        }

        // A choice that is made in any chat may stay for new ones.
        let is_like_new = self.chat_state().url.is_none() && !self.chat_state().picker_used;
        let of_new_chats = match is_as_wanted {
            true => None,
            false if is_like_new && self.age().await? < RECENT => Some(shown.clone()),
            false => Some(restore::selection_of_new_chats(&self.lease.tabs).await?),
        };
        let (overrides, key) = (&self.picker().overrides, self.chat_key());
        let chat = key.clone();
        overrides
            .change(move |entries| {
                entries.change_chat(&chat, |entry| entry.begin(own));
                if let Some(shown) = of_new_chats {
                    let entry = entries.new_chats.get_or_insert_default();
                    entry.begin(entry.undo(&shown));
                }
            })
            .await?;

        let needs_effort = choice.effort.is_some() || choice.model.is_none();
        let selected = self.select(shown, wanted, needs_effort).await;
        // The result is recorded even after a refusal, so that a later selection is known to be the
        // user's.
        let ours = match &selected {
            Ok(selected) => Ok(selected.clone()),
            Err(_) => self.read_selection().await,
        };
        if let Ok(ours) = ours {
            overrides
                .change(move |entries| {
                    entries.change_chat(&key, |entry| entry.finish(&ours));
                    entries
                        .new_chats
                        .iter_mut()
                        .for_each(|entry| entry.finish(&ours));
                })
                .await?;
        }
        selected
    }

    /// Once a message shows in a saved chat, stores the chat's override under the chat's id. It
    /// drops the override if that message was sent with the user's own choice.
    pub(super) async fn store_override(&self) {
        let has_turn = self.seen().turn != TurnState::Unseen;
        let (id, token, sent) = {
            let chat_state = self.chat_state();
            let id = chat_state.url.as_deref().and_then(conversation_id);
            let Some((id, intent)) = id.zip(chat_state.followed.as_ref()) else {
                return;
            };
            if !has_turn || chat_state.override_stored_for.as_ref() == Some(&intent.token) {
                return;
            }
            (
                id,
                intent.token.clone(),
                chat_state.has_chosen.then(|| intent.selected.clone()),
            )
        };
        let tab = self.tab().target.clone();
        let storing = self.picker().overrides.change(move |entries| {
            if let Some(entry) = entries.remove_chat(&tab) {
                entries.change_chat(&id, |filed| *filed = entry);
            }
            let own = entries
                .of_chat(&id)
                .map(|entry| as_choice(entry.own().clone()));
            if own.is_some() && own == sent {
                entries.remove_chat(&id);
            }
        });
        if storing.await.is_ok() {
            self.chat_state().override_stored_for = Some(token);
        }
    }
}

/// Adds the fix for a task that names no model. It can fail here only because an earlier task's
/// choice cannot be undone.
fn explain(problem: Problem, choice: &ModelChoice) -> Problem {
    if problem.reason != Reason::ModelUnavailable || names_any(choice) {
        return problem;
    }
    problem.with_fix_then_retry(
        "An earlier task's choice is still selected. Select your own in ChatGPT, or delete data/picker.json in Handoff's home to keep it",
    )
}
