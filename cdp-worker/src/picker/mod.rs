//! ChatGPT keeps a choice of model or effort for later chats, so all our tabs and the user share
//! one picker. A task that changes it has it to itself, until the user's own choice is back.

mod overrides;

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use handoff_protocol::{Problem, Reason};
use tokio::{
    sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock},
    time::{Instant, timeout},
};

pub use self::overrides::{Override, Overrides, Selection};

/// A task that has waited this long for the picker returns to its lane, which can notice a
/// cancellation.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub struct Picker {
    lock: Arc<RwLock<()>>,
    pub overrides: Overrides,
    /// A page that began to load before this may show a task's choice.
    restored_at: Mutex<Option<Instant>>,
}

fn waited_too_long() -> Problem {
    Problem::with_note(Reason::SendGap, "another task is using the model picker")
}

impl Picker {
    pub fn new(file: PathBuf) -> Self {
        Self {
            lock: Arc::default(),
            overrides: Overrides::new(file),
            restored_at: Mutex::default(),
        }
    }

    /// Takes the shared lock, under which no task changes the picker.
    pub async fn share(&self) -> Result<OwnedRwLockReadGuard<()>, Problem> {
        let shared = timeout(LONGEST_WAIT, self.lock.clone().read_owned());
        shared.await.map_err(|_| waited_too_long())
    }

    /// Takes the exclusive lock, under which no other task writes a message.
    pub async fn take(&self) -> Result<OwnedRwLockWriteGuard<()>, Problem> {
        let taken = timeout(LONGEST_WAIT, self.lock.clone().write_owned());
        taken.await.map_err(|_| waited_too_long())
    }

    pub fn try_take(&self) -> Option<OwnedRwLockWriteGuard<()>> {
        self.lock.clone().try_write_owned().ok()
    }

    pub fn restored_at(&self) -> Option<Instant> {
        *self
            .restored_at
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note_restored(&self, at: Instant) {
        *self
            .restored_at
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = Some(at);
    }
}
