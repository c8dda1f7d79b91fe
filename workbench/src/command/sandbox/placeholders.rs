//! A sandbox can only freeze what exists. So while commands run, an empty folder stands wherever
//! one must not create git's or an IDE's. Git shows no empty folder.

use std::{
    collections::BTreeMap,
    fs,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use crate::files::Place;

pub struct Placeholders {
    /// Lists them, for the daemon after one that is killed.
    ledger: PathBuf,
    /// How many commands need each. Removing one would lift its rule in all their sandboxes.
    users: Mutex<BTreeMap<Place, usize>>,
}

pub struct Held(Arc<Placeholders>, Vec<Place>);

/// It stays if anything has been put in it.
fn remove(place: &Place) {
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

    fn lock(&self) -> MutexGuard<'_, BTreeMap<Place, usize>> {
        self.users.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Also says whether all could be made. A command could lift the permissions that stopped one.
    pub fn hold(self: &Arc<Self>, wanted: Vec<Place>) -> (Held, bool) {
        let mut users = self.lock();
        let (mut held, mut all_stand) = (Vec::new(), true);
        for place in wanted
            .into_iter()
            .flat_map(|place| place.parent().into_iter().chain([place]))
        {
            let create = || {
                place
                    .open_parent()
                    .and_then(|parent| parent.create_dir(place.name()))
            };
            if users.contains_key(&place) || create().is_ok() {
                *users.entry(place.clone()).or_default() += 1;
                held.push(place);
            } else {
                all_stand &= place.path().symlink_metadata().is_ok();
            }
        }
        self.save(&users);
        (Held(self.clone(), held), all_stand)
    }

    /// Without the ledger, a crash leaves some empty folders.
    fn save(&self, users: &BTreeMap<Place, usize>) {
        let _ = self.ledger.parent().map(fs::create_dir_all);
        let _ = serde_json::to_vec(&users.keys().collect::<Vec<_>>())
            .map(|json| fs::write(&self.ledger, json));
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let mut users = self.0.lock();
        for place in self.1.iter().rev() {
            match users.get_mut(place) {
                Some(count @ 2..) => *count -= 1,
                _ => {
                    users.remove(place);
                    remove(place);
                }
            }
        }
        self.0.save(&users);
    }
}
