//! The store, the task lifecycle, the outbox and dispatch.

mod account;
mod aftermath;
mod announcing;
mod answering;
mod asking;
mod backends;
mod blocking;
mod damage;
mod denying;
mod dispatch;
mod document;
mod history;
mod holds;
pub mod legacy;
mod lifecycle;
mod markers;
mod obstacle;
mod overview;
mod page_only;
mod parts;
mod pro_allowance;
mod removal;
mod sending;
pub mod store;
#[cfg(test)]
mod tests;
mod transition;
mod turn;
mod viewing;
mod writers;

use std::{
    ops::Deref,
    sync::{Arc, atomic::AtomicU64},
};

pub use answering::{Accepted, FetchedTask, FilePart};
use handoff_protocol::{
    Error, Home, Kept, TaskId, Timestamp,
    backend::{Backend, Link},
    settings::{LiveSettings, Settings},
};
pub use holds::Alert;
pub use parts::{Changes, Glance, Heard, Part, Way};
pub use removal::Removal;
use tokio::sync::{Mutex, Notify, broadcast, watch};
use tokio_util::sync::CancellationToken;
pub use writers::Writer;

pub type Result<T> = std::result::Result<T, Error>;

/// What the queue is built from.
pub struct Parts {
    pub home: Home,
    pub settings: LiveSettings,
    pub backends: Vec<Arc<dyn Backend>>,
    pub link: Arc<dyn Link>,
    /// The wall clock. Deadlines use the monotonic one.
    pub clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
}

/// Tells waiters what to look at again.
#[derive(Debug, Clone, PartialEq, Eq)]
enum Change {
    Task(TaskId),
    /// ChatGPT called a tool for the task.
    Called(TaskId),
    JobAsked,
    /// Anything may have changed.
    All,
}

/// A handle on the one queue of a home.
#[derive(Clone)]
pub struct Queue(Arc<Shared>);

#[doc(hidden)]
pub struct Shared {
    parts: Parts,
    opened_at: Timestamp,
    store: store::Store,
    /// Held from a transaction's start until waiters have been told.
    writing: Mutex<()>,
    changes: broadcast::Sender<Change>,
    holds: holds::Holds,
    account: watch::Sender<account::Account>,
    hook_waiters: announcing::Waiters,
    /// Counts the tool calls that we could not serve.
    failed_calls: AtomicU64,
    reschedule: Notify,
    busy: watch::Sender<bool>,
    closing: CancellationToken,
}

impl Deref for Queue {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Queue {
    /// The caller holds the home's lock. Nothing is sent until [`Queue::dispatch`] runs.
    pub async fn open(parts: Parts) -> Result<Self> {
        let (path, backups) = (parts.home.database(), parts.home.path(Kept::Backups));
        let mut store = store::Store::open(&path, &backups, store::MIGRATIONS).await?;
        store.depend_on(parts.home.daemon_lock());
        let mut db = store.read().await?;
        let account = store::account::load(&mut db).await?;
        markers::reset(
            &parts.home,
            &store::bindings::pending_conversations(&mut db).await?,
        );
        drop(db);
        let queue = Self(Arc::new(Shared {
            opened_at: (parts.clock)(),
            parts,
            store,
            writing: Mutex::default(),
            changes: broadcast::Sender::new(1024),
            holds: holds::Holds::default(),
            account: watch::Sender::new(account),
            hook_waiters: announcing::Waiters::default(),
            failed_calls: AtomicU64::new(0),
            reschedule: Notify::new(),
            busy: watch::Sender::new(false),
            closing: CancellationToken::new(),
        }));
        // A full disk or a bad page must not keep the daemon from starting.
        let _ = queue.end_damaged_tasks().await;
        Ok(queue)
    }

    /// Whether its database and the home's lock are still the files that it opened.
    pub fn is_in_place(&self) -> bool {
        self.store.check_in_place().is_ok()
    }

    /// Returns once they are found not to be.
    pub async fn lost(&self) {
        self.store.lost().await;
    }

    /// Whether ChatGPT is at work on any task.
    pub fn busy(&self) -> watch::Receiver<bool> {
        self.busy.subscribe()
    }

    /// Ends dispatch and every wait. The next daemon carries on from the store.
    pub fn begin_closing(&self) {
        self.closing.cancel();
    }

    pub async fn close(&self) {
        self.store.close().await;
    }

    fn now(&self) -> Timestamp {
        (self.parts.clock)()
    }

    fn settings(&self) -> Arc<Settings> {
        self.parts.settings.borrow().clone()
    }

    fn publish(&self, change: Change) {
        // An error only says that nobody is waiting.
        let _ = self.changes.send(change);
    }
}

/// Returns at the next change that matters. A waiter that fell behind looks again.
async fn next_change(
    changes: &mut broadcast::Receiver<Change>,
    matters: impl Fn(&Change) -> bool,
) -> Change {
    while let Ok(change) = changes.recv().await {
        if change == Change::All || matters(&change) {
            return change;
        }
    }
    Change::All
}
