//! A queue in a throw-away home, whose time passes only when the test says so.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
        mpsc,
    },
    time::Duration,
};

use handoff_protocol::{
    Answer, NewTask, Reason, Status, TaskId, Timestamp, Via, settings::BackendKind,
};
use handoff_settings::{ChatSettings, Home, Settings};
use handoff_tunnel::Link;
use tempfile::TempDir;
use tokio::{sync::watch, task::JoinHandle, time::Instant};

use super::script::Script;
use crate::{Accepted, Dependencies, Queue, Result};

const EPOCH: Timestamp = Timestamp(1_800_000_000_000);
/// Only turns a lane that never rests into a failure.
const PATIENCE: Duration = Duration::from_secs(60);
/// More turns of the runtime than any chain of wake-ups takes to reach the database again.
const QUIET_TURNS: u32 = 20;

pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);

pub fn question(prompt: &str) -> NewTask {
    NewTask {
        prompt: prompt.into(),
        ..NewTask::default()
    }
}

/// What outlives a daemon.
pub struct Machine {
    pub home: Home,
    pub script: Script,
    pub mac: Script,
    pub api: Script,
    pub started: Instant,
    settings: watch::Sender<Arc<Settings>>,
    wall_ahead_ms: Arc<AtomicI64>,
    _keeps_time_still: mpsc::Sender<()>,
    _folder: TempDir,
}

impl Machine {
    pub fn new(adjust: impl FnOnce(&mut ChatSettings)) -> Self {
        // A paused runtime would skip to its next timer whenever it waits for SQLite's thread,
        // except while a blocking task runs.
        let (sender, receiver) = mpsc::channel();
        tokio::task::spawn_blocking(move || receiver.recv());
        let folder = TempDir::new().unwrap();
        let home = Home::new(folder.path());
        home.create().unwrap();
        let mut settings = Settings::default();
        settings.chat.url = "http://127.0.0.1/".into();
        settings.chat.min_send_gap = Duration::ZERO;
        adjust(&mut settings.chat);
        Self {
            home,
            script: Script::default(),
            mac: Script::of(BackendKind::Macos),
            api: Script::of(BackendKind::Api),
            started: Instant::now(),
            settings: watch::Sender::new(Arc::new(settings)),
            wall_ahead_ms: Arc::default(),
            _keeps_time_still: sender,
            _folder: folder,
        }
    }

    pub async fn open(&self) -> Result<Queue> {
        let (started, ahead) = (self.started, self.wall_ahead_ms.clone());
        Queue::open(Dependencies {
            home: self.home.clone(),
            settings: self.settings.subscribe(),
            backends: [&self.script, &self.mac, &self.api]
                .map(|script| Arc::new(script.clone()) as _)
                .into(),
            link: Link::new(self.home.clone(), self.script.tunnel(), 0),
            clock: Arc::new(move || {
                Timestamp(EPOCH.0 + ahead.load(Ordering::Relaxed)).after(started.elapsed())
            }),
        })
        .await
    }

    pub fn approve_a_root(&self) {
        self.settings.send_modify(|settings| {
            Arc::make_mut(settings).workbench.roots = vec![self.home.root().into()];
        });
    }

    pub fn change(&self, adjust: impl FnOnce(&mut ChatSettings)) {
        self.settings
            .send_modify(|settings| adjust(&mut Arc::make_mut(settings).chat));
    }

    /// The wall clock jumps, and the monotonic one does not.
    pub fn sleep(&self, duration: Duration) {
        self.wall_ahead_ms
            .fetch_add(duration.as_millis() as i64, Ordering::Relaxed);
    }

    pub fn set_clock_back(&self, duration: Duration) {
        self.wall_ahead_ms
            .fetch_sub(duration.as_millis() as i64, Ordering::Relaxed);
    }
}

/// A dispatching queue. Its methods return once all that follows from them has happened, so a
/// test can also assert that something did not.
pub struct Rig {
    pub queue: Queue,
    pub script: Script,
    pub machine: Machine,
    dispatch: JoinHandle<()>,
}

impl Rig {
    pub async fn new() -> Self {
        Self::with(|_| {}).await
    }

    pub async fn with(adjust: impl FnOnce(&mut ChatSettings)) -> Self {
        Self::start(Machine::new(adjust)).await
    }

    pub async fn start(machine: Machine) -> Self {
        let queue = machine.open().await.unwrap();
        let dispatching = queue.clone();
        let rig = Self {
            queue,
            script: machine.script.clone(),
            machine,
            dispatch: tokio::spawn(async move { dispatching.dispatch().await.unwrap() }),
        };
        rig.settle().await;
        rig
    }

    /// Drops the queue wherever its lanes are, and opens another.
    pub async fn crash(self) -> Self {
        self.dispatch.abort();
        self.settle().await;
        drop(self.queue);
        Self::start(self.machine).await
    }

    /// Returns when every lane waits for the script or the clock. All of them run on this thread,
    /// so only the database can be at work elsewhere.
    pub async fn settle(&self) {
        let (began, mut quiet) = (std::time::Instant::now(), 0);
        while quiet < QUIET_TURNS {
            assert!(began.elapsed() < PATIENCE, "the queue never comes to rest");
            tokio::task::yield_now().await;
            quiet += 1;
            if !self.queue.store.is_idle() {
                quiet = 0;
                std::thread::yield_now();
            }
        }
    }

    /// Moves both clocks, in steps of a second, or in sixty steps if that is fewer.
    pub async fn pass(&self, duration: Duration) {
        let steps = duration.as_secs().clamp(1, 60) as u32;
        self.settle().await;
        for _ in 0..steps {
            tokio::time::advance(duration / steps).await;
            self.settle().await;
        }
    }

    pub async fn create(&self, task: NewTask) -> TaskId {
        let created = self.queue.create(task, None).await.unwrap();
        self.settle().await;
        created.task.task_id
    }

    pub async fn ask(&self, prompt: &str) -> TaskId {
        self.create(question(prompt)).await
    }

    pub async fn fetch(&self, id: &TaskId) {
        self.queue.fetch(id).await.unwrap();
        self.settle().await;
    }

    /// Ends the turn, and waits until that is believed.
    pub async fn end_turn(&self, id: &TaskId) {
        self.script.end_turn(id);
        self.pass(self.queue.settings().timeouts.turn_end).await;
    }

    /// Submits and ends the turn, which frees the chat with no time passing.
    pub async fn answer(&self, id: &TaskId) -> Accepted {
        let accepted = submit(&self.queue, id, "answer").await.unwrap();
        self.script.end_turn(id);
        self.settle().await;
        accepted
    }

    pub async fn standing(&self, id: &TaskId) -> (Status, Option<Reason>) {
        self.settle().await;
        let task = self.queue.task(id).await.unwrap();
        (task.status, task.problem.map(|problem| problem.reason))
    }
}

pub async fn submit(queue: &Queue, id: &TaskId, result: &str) -> Result<Accepted> {
    let answer = Answer::from(result.to_owned());
    queue.submit(id, answer, Via::Mcp).await
}
