//! A sandbox can only freeze what exists. So while commands run, an empty folder stands wherever
//! one must not create git's or an IDE's. Git shows no empty folder.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use cap_std::fs::Dir;

use crate::files::Place;

pub struct Placeholders {
    /// Lists them, for the daemon after one that is killed.
    ledger: PathBuf,
    users: Mutex<BTreeMap<Place, Placeholder>>,
}

struct Placeholder {
    /// Removing it would lift its rule in the sandboxes of all the commands that need it.
    commands: usize,
    /// A handle finds it even after the user has renamed a folder above.
    parent: Dir,
}

pub struct Held(Arc<Placeholders>, Vec<Place>);

/// It stays if anything has been put in it.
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

    /// Where one cannot be made, the quarantine still finds what a command puts there.
    pub fn hold(self: &Arc<Self>, wanted: Vec<Place>) -> Held {
        let mut users = self.lock();
        let mut held = Vec::new();
        for place in wanted
            .into_iter()
            .flat_map(|place| place.parent().into_iter().chain([place]))
        {
            // One that is in use may have been removed, as by the user's `git clean`.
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

    /// Without the ledger, a crash leaves some empty folders.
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

    /// Whether this command or another has a placeholder there.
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
