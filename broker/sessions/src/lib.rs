//! Local sessions: what each chat may do, the record of what it did, and work that continues across
//! chats.

mod binding;
mod calls;
mod changes;
mod driving;
mod full_disk;
mod masking;
mod record;
mod removal;
mod run;
mod steering;
mod store;
mod tools;

use std::{
    collections::VecDeque,
    ops::Deref,
    sync::{Arc, atomic::AtomicU64},
};

use futures::future::BoxFuture;
use handoff_desktop::Desktop;
pub use handoff_desktop::INSTRUCTIONS as DESKTOP_INSTRUCTIONS;
use handoff_protocol::{Error, ErrorCode, Timestamp};
use handoff_queue::{
    Queue,
    store::{Db, Store},
};
use handoff_secrets::KnownSecrets;
use handoff_settings::{Home, Kept, LiveSettings, Settings, SettingsWatcher};
use handoff_workbench::Workbench;
use tokio::sync::{Mutex, Notify, watch};
use tokio_util::sync::CancellationToken;

pub use self::{binding::TaskCall, calls::App};

type Result<T> = std::result::Result<T, Error>;

pub struct Dependencies {
    pub home: Home,
    pub settings: LiveSettings,
    pub watcher: Arc<SettingsWatcher>,
    pub queue: Queue,
    pub workbench: Arc<Workbench>,
    pub clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
}

/// A handle on the sessions of a home.
#[derive(Clone)]
pub struct Sessions(Arc<Shared>);

#[doc(hidden)]
pub struct Shared {
    deps: Dependencies,
    store: Store,
    desktop: Desktop,
    closing: CancellationToken,
    opened_at: Timestamp,
    /// Held from reading a run until it is saved and its orders are carried out.
    run_lock: Mutex<()>,
    /// Held while deciding which session a chat belongs to.
    binding_lock: Mutex<()>,
    /// Never hold this while waiting for `run_lock`, or the two could deadlock.
    timeline: Mutex<changes::Timeline>,
    /// Wakes the driver when a run has changed.
    run_changed: Notify,
    changed: watch::Sender<()>,
    /// The bytes added to the record since it was last pruned.
    bytes_since_prune: AtomicU64,
    prune_due: Notify,
    /// The `session` tool's recent queries. Its cursors hold only their digests.
    searches: std::sync::Mutex<VecDeque<String>>,
    /// The tasks whose attached files have already been scanned for values to mask.
    learned_tasks: Mutex<std::collections::HashSet<handoff_protocol::TaskId>>,
}

impl Deref for Sessions {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Sessions {
    /// Opens the sessions database. The caller must hold the home's lock. Runs advance only while
    /// [`Sessions::drive`] is running.
    pub async fn open(deps: Dependencies) -> Result<Self> {
        let (path, backups) = (deps.home.sessions_database(), deps.home.path(Kept::Backups));
        let store = Store::open(&path, &backups, store::MIGRATIONS).await?;
        let sessions = Self(Arc::new(Shared {
            opened_at: (deps.clock)(),
            deps,
            store,
            desktop: Desktop::default(),
            closing: CancellationToken::new(),
            run_lock: Mutex::default(),
            binding_lock: Mutex::default(),
            timeline: Mutex::default(),
            run_changed: Notify::new(),
            changed: watch::Sender::default(),
            bytes_since_prune: AtomicU64::new(0),
            prune_due: Notify::new(),
            searches: Default::default(),
            learned_tasks: Mutex::default(),
        }));
        // A full disk must not keep the daemon from starting.
        let _ = sessions.tidy_after_crash().await;
        Ok(sessions)
    }

    /// Notifies whenever a session or its record may have changed.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// Returns once every command has ended.
    pub async fn end_commands(&self) {
        self.closing.cancel();
        self.deps.workbench.close().await;
        self.close_timeline().await;
    }

    /// Returns when the sessions database is found to be deleted or replaced.
    pub async fn lost(&self) {
        self.store.lost().await;
    }

    pub async fn close(&self) {
        self.store.close().await;
    }

    fn now(&self) -> Timestamp {
        (self.deps.clock)()
    }

    fn secrets(&self) -> &KnownSecrets {
        &self.deps.workbench.masks.secrets
    }

    fn settings(&self) -> Arc<Settings> {
        self.deps.settings.borrow().clone()
    }

    /// Runs `work` in one durable transaction.
    async fn write<T>(
        &self,
        work: impl for<'a> FnOnce(&'a mut Db) -> BoxFuture<'a, store::Result<T>>,
    ) -> Result<T> {
        let transact = async {
            let mut db = self.store.begin().await?;
            let value = work(&mut db).await?;
            self.store.commit(db).await?;
            store::Result::Ok(value)
        };
        let outcome = transact.await.map_err(Error::from);
        match &outcome {
            Err(error) if error.code == ErrorCode::Unavailable => self.store.reset_writer().await,
            _ => self.changed.send_replace(()),
        }
        outcome
    }
}

/// Runs `work` in its own async task, so that it finishes even if the caller disconnects.
pub async fn run_to_completion<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    tokio::spawn(work).await.map_err(|_| failed_inside())?
}

fn failed_inside() -> Error {
    Error::new(
        ErrorCode::Internal,
        "Handoff failed inside this call. Try again; its log says where.",
    )
}
