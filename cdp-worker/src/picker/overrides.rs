//! Records where a task's model and effort have replaced the user's own. The record is on disk
//! before the picker is touched, so that the next daemon can put the user's choice back after a
//! crash.

use std::{
    fs,
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
};

use handoff_protocol::{Problem, Reason};
use handoff_settings::write_private;
use serde::{Deserialize, Serialize};

/// Beyond this, the chat whose choice was changed longest ago is forgotten.
const MAX_CHATS: usize = 1_000;

/// What the picker shows. A part is `None` where the picker has no such control.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    pub model: Option<String>,
    /// An [`Effort`](handoff_protocol::Effort), or the page's own word for another step.
    pub effort: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Override {
    /// What the user had.
    own: Selection,
    /// What we have selected since. Any other selection was made by the user.
    ours: Vec<Selection>,
    /// A change was begun and not read back, so whatever shows may be ours.
    unfinished: bool,
}

impl Override {
    /// The user's own choice, given what the picker shows now.
    pub fn undo(&self, shown: &Selection) -> Selection {
        let part = |of: fn(&Selection) -> &Option<String>| {
            let is_ours = self.unfinished || self.ours.iter().any(|ours| of(ours) == of(shown));
            let own = of(&self.own).clone().filter(|_| is_ours);
            own.or_else(|| of(shown).clone())
        };
        Selection {
            model: part(|selection| &selection.model),
            effort: part(|selection| &selection.effort),
        }
    }

    pub fn own(&self) -> &Selection {
        &self.own
    }

    /// Call this before changing the picker.
    pub fn begin(&mut self, own: Selection) {
        (self.own, self.unfinished) = (own, true);
    }

    pub fn finish(&mut self, shown: &Selection) {
        self.unfinished = false;
        if !self.ours.contains(shown) {
            self.ours.push(shown.clone());
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Entries {
    pub new_chats: Option<Override>,
    /// A chat keeps the choice of its last message. Each is known by its id, or by its tab until it has one.
    chats: Vec<(String, Override)>,
}

impl Entries {
    pub fn of_chat(&self, key: &str) -> Option<&Override> {
        let found = self.chats.iter().find(|(known, _)| known == key);
        found.map(|(_, entry)| entry)
    }

    pub fn remove_chat(&mut self, key: &str) -> Option<Override> {
        let index = self.chats.iter().position(|(known, _)| known == key)?;
        Some(self.chats.remove(index).1)
    }

    pub fn change_chat(&mut self, key: &str, change: impl FnOnce(&mut Override)) {
        let mut entry = self.remove_chat(key).unwrap_or_default();
        change(&mut entry);
        self.chats.push((key.into(), entry));
        self.chats
            .drain(..self.chats.len().saturating_sub(MAX_CHATS));
    }
}

#[derive(Clone)]
pub struct Overrides {
    path: PathBuf,
    writing: Arc<Mutex<()>>,
}

impl Overrides {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            writing: Arc::default(),
        }
    }

    pub fn read(&self) -> Entries {
        let bytes = fs::read(&self.path).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    /// Runs to its end even if the caller is dropped.
    pub async fn change(
        &self,
        change: impl FnOnce(&mut Entries) + Send + 'static,
    ) -> Result<(), Problem> {
        let file = self.clone();
        let writing = tokio::task::spawn_blocking(move || {
            let _alone = file.writing.lock().unwrap_or_else(PoisonError::into_inner);
            let before = file.read();
            let mut after = before.clone();
            change(&mut after);
            match after {
                _ if after == before => Ok(()),
                _ if after == Entries::default() => fs::remove_file(&file.path),
                _ => write_private(&file.path, &serde_json::to_vec(&after)?),
            }
        });
        let written = writing.await.unwrap_or_else(|error| Err(error.into()));
        written.map_err(|error| {
            Problem::with_note(
                Reason::StorageFailed,
                format!("{}: {error}", self.path.display()),
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selection(model: &str, effort: &str) -> Selection {
        Selection {
            model: Some(model.into()),
            effort: Some(effort.into()),
        }
    }

    #[test]
    fn only_what_we_selected_is_undone() {
        let own = selection("6", "medium");
        let mut entry = Override::default();
        entry.begin(own.clone());
        assert_eq!(
            entry.undo(&selection("6.2", "high")),
            own,
            "a crash on the way"
        );
        entry.finish(&selection("6.2", "pro"));
        assert_eq!(entry.undo(&selection("6.2", "pro")), own);
        let changed_by_user = selection("6.2", "instant");
        assert_eq!(entry.undo(&changed_by_user), selection("6", "instant"));
    }
}
