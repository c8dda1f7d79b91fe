//! The store, the task lifecycle, the outbox and dispatch.

mod account;
mod alerts;
mod announcing;
mod answering;
mod asking;
mod backends;
mod backoff;
mod blocking;
mod coverage;
mod damage;
mod denying;
mod dispatch;
mod document;
mod findings;
mod history;
pub mod legacy;
mod lifecycle;
mod markers;
mod obstacle;
mod overview;
mod page_only;
mod pausing;
mod pro_allowance;
mod removal;
mod returned_files;
mod searching;
mod sending;
mod session_api;
pub mod store;
#[cfg(test)]
mod tests;
mod transition;
mod turn;
mod turn_outcome;
mod uploads;
mod viewing;
mod wait_reasons;
mod watch_state;
mod words;
mod writers;

use std::{
    ops::Deref,
    sync::{Arc, atomic::AtomicU64},
};

pub use alerts::Alert;
pub use answering::{Accepted, FetchedTask, FilePart};
use handoff_protocol::{Error, TaskId, Timestamp, backend::Backend};
use handoff_settings::{Home, Kept, LiveSettings, Settings};
use handoff_tunnel::Link;
pub use removal::Removal;
pub use session_api::{Changes, ChatRoute, Part, QueueEvent, TaskInfo};
pub use store::fetches::Fetch;
use tokio::sync::{Mutex, Notify, broadcast, watch};
use tokio_util::sync::CancellationToken;
pub use writers::Writer;

pub type Result<T> = std::result::Result<T, Error>;

/// What the queue is built from.
pub struct Dependencies {
    pub home: Home,
    pub settings: LiveSettings,
    pub backends: Vec<Arc<dyn Backend>>,
    pub link: Link,
    /// The wall clock. Deadlines use the monotonic one.
    pub clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
}

/// Tells waiters what to look at again.
#[derive(Debug, Clone, PartialEq, Eq)]
enum Change {
    Task(TaskId),
    /// ChatGPT called a tool for the task.
    Called(TaskId),
    /// What this conversation waits for may have changed.
    Conversation(String),
    JobAsked,
    /// Anything may have changed.
    All,
}

/// A handle on a home's queue.
#[derive(Clone)]
pub struct Queue(Arc<Shared>);

#[doc(hidden)]
pub struct Shared {
    deps: Dependencies,
    opened_at: Timestamp,
    store: store::Store,
    /// Held from a transaction's start until waiters have been told.
    writing: Mutex<()>,
    changes: broadcast::Sender<Change>,
    wait_reasons: wait_reasons::WaitReasons,
    alerts: broadcast::Sender<Alert>,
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
    pub async fn open(deps: Dependencies) -> Result<Self> {
        let (path, backups) = (deps.home.database(), deps.home.path(Kept::Backups));
        let mut store = store::Store::open(&path, &backups, store::MIGRATIONS).await?;
        store.depend_on(deps.home.daemon_lock());
        let mut db = store.read().await?;
        let account = store::account::load(&mut db).await?;
        markers::reset(
            &deps.home,
            &store::bindings::pending_conversations(&mut db).await?,
        );
        drop(db);
        let queue = Self(Arc::new(Shared {
            opened_at: (deps.clock)(),
            deps,
            store,
            writing: Mutex::default(),
            changes: broadcast::Sender::new(1024),
            wait_reasons: wait_reasons::WaitReasons::default(),
            alerts: broadcast::Sender::new(64),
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

    /// Returns once the database or the home's lock is found deleted or replaced.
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
        (self.deps.clock)()
    }

    fn settings(&self) -> Arc<Settings> {
        self.deps.settings.borrow().clone()
    }

    fn publish(&self, change: Change) {
        // An error only says that nobody is waiting.
        let _ = self.changes.send(change);
    }
}

/// Returns the next change that `matters`. A receiver that fell behind gets `Change::All`.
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
