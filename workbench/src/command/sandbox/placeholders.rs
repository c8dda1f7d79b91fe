//! Placeholders: empty folders that stand where a command must not create git's or an IDE's
//! folders. A sandbox can make only existing paths read-only. They exist only while commands run,
//! and git does not show empty folders.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use cap_std::fs::Dir;

use crate::files::Place;

pub struct Placeholders {
    /// The file that lists the placeholders, so that the next daemon can remove them after a crash.
    ledger: PathBuf,
    users: Mutex<BTreeMap<Place, Placeholder>>,
}

struct Placeholder {
    /// How many commands need this placeholder. Removing it early would lift its rule in all their
    /// sandboxes.
    commands: usize,
    /// A handle to the parent, which stays valid if the user renames a folder above it.
    parent: Dir,
}

pub struct Held(Arc<Placeholders>, Vec<Place>);

/// Removes a placeholder, unless something has been put in it.
pub fn remove(place: &Place) {
    let _ = place
        .open_parent()
        .and_then(|parent| parent.remove_dir(place.name()));
}

impl Placeholders {
    pub fn open(ledger: PathBuf) -> Self {
        let left: Option<Vec<Place>> = fs::read(&ledger)
            .ok()
            .and_then(|json| serde_json::from_slice(&json).ok());
        left.iter().flatten().rev().for_each(remove);
        Self {
            ledger,
            users: Mutex::default(),
        }
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<Place, Placeholder>> {
        self.users.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Creates the `wanted` placeholders and keeps them until the result is dropped. If one cannot
    /// be created, the quarantine still catches what a command puts there.
    pub fn hold(self: &Arc<Self>, wanted: Vec<Place>) -> Held {
        let mut users = self.lock();
        let mut held = Vec::new();
        for place in wanted
            .into_iter()
            .flat_map(|place| place.parent().into_iter().chain([place]))
        {
            // Create it even if it is in use, because the user may have removed it, as with
            // `git clean`.
            let is_ours = |parent: &Dir| {
                parent.create_dir(place.name()).is_ok() || users.contains_key(&place)
            };
            if let Some(parent) = place.open_parent().ok().filter(is_ours) {
                let commands = users.get(&place).map_or(0, |it| it.commands) + 1;
                users.insert(place.clone(), Placeholder { commands, parent });
                held.push(place);
            }
        }
        self.save(&users);
        Held(self.clone(), held)
    }

    /// Saves the ledger. Errors are ignored, because at worst a crash then leaves some empty
    /// folders.
    fn save(&self, users: &BTreeMap<Place, Placeholder>) {
        let _ = self.ledger.parent().map(fs::create_dir_all);
        let _ = serde_json::to_vec(&users.keys().collect::<Vec<_>>())
            .map(|json| fs::write(&self.ledger, json));
    }
}

impl Held {
    pub fn places(&self) -> &[Place] {
        &self.1
    }

    /// Whether any command has a placeholder at `path`.
    pub fn any_stands_at(&self, path: &Path) -> bool {
        self.0.lock().keys().any(|place| place.path() == path)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let mut users = self.0.lock();
        for place in self.1.iter().rev() {
            match users.get_mut(place) {
                Some(Placeholder {
                    commands: count @ 2..,
                    ..
                }) => *count -= 1,
                _ => {
                    let last = users.remove(place);
                    let _ = last.map(|it| it.parent.remove_dir(place.name()));
                }
            }
        }
        self.0.save(&users);
    }
}
