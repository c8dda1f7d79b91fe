//! The one sender: gives each task that can move a lane, and a chat to work in.

mod conclude;
mod fallback;
mod lane;
pub mod outage;
mod pacing;
mod replies;
mod seating;
mod send;
mod supervise;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use handoff_protocol::{
    Status, TaskId,
    backend::ChatPlace,
    settings::{BackendKind, ChatSettings},
};
use tokio::task::{self, JoinSet};

use self::{fallback::Detour, lane::Lane, pacing::Pacer, seating::Seating};
use crate::{
    Change, Part, Queue, Result,
    lifecycle::Event,
    sending::Seat,
    store::{Db, outbox, tasks, tasks::Task},
};

const RETRY_AFTER_FAULT: Duration = Duration::from_secs(1);
const QUEUE_STRETCH: u32 = 16;

struct Scheduler {
    queue: Queue,
    pacer: Arc<Pacer>,
    lanes: JoinSet<()>,
    seats: HashMap<task::Id, (TaskId, Seat)>,
    /// The lanes of worker chats. They have slots of their own, so that a prime never waits for
    /// workers that wait for its lane.
    of_workers: HashSet<TaskId>,
    detour: Detour,
}

/// What the last daemon left.
#[derive(Default)]
struct LeftOver {
    since_last_send: Option<Duration>,
    /// Those in use, for each backend.
    chats: Vec<Vec<ChatPlace>>,
    /// Taken from the queue, but not sent.
    claimed: Vec<TaskId>,
    /// Without its address, nothing more could be said in such a chat.
    without_address: Vec<(Task, Seat)>,
}

impl Queue {
    /// Picks up where the last daemon left off, then sends and watches tasks until closing.
    pub async fn dispatch(&self) -> Result<()> {
        // The daemon stays up meanwhile, to say why and to serve what can still be read.
        let left = loop {
            match self.heed_read(self.left_over().await) {
                Some(left) => break left,
                None => tokio::select! {
                    () = self.closing.cancelled() => return Ok(()),
                    () = tokio::time::sleep(RETRY_AFTER_FAULT) => {}
                },
            }
        };
        for (backend, chats) in self.parts.backends.iter().zip(left.chats) {
            backend.start(chats).await;
        }
        // Before any other task can take their turn. If this fails, their lanes do it.
        for id in &left.claimed {
            let _ = self.apply(id, Event::Release).await;
        }
        let pacer = Pacer::new(self.parts.settings.clone(), left.since_last_send);
        let mut scheduler = Scheduler {
            queue: self.clone(),
            pacer: Arc::new(pacer),
            lanes: JoinSet::new(),
            seats: HashMap::new(),
            of_workers: HashSet::new(),
            detour: Detour::default(),
        };
        for (task, seat) in left.without_address {
            scheduler.start(task, seat);
        }
        scheduler.run().await;
        Ok(())
    }

    async fn left_over(&self) -> Result<LeftOver> {
        let mut left = LeftOver::default();
        for backend in &self.parts.backends {
            left.chats.push(self.chats_in_use(backend.kind()).await?);
        }
        let mut db = self.store.read().await?;
        let last_send = outbox::last_fenced_at(&mut db).await?;
        left.since_last_send = last_send.map(|then| self.now().since(then));
        for task in tasks::under_way(&mut db).await? {
            if task.state.status == Status::Dispatching && !task.state.fenced {
                left.claimed.push(task.header.id);
            }
        }
        for task in tasks::without_address(&mut db).await? {
            let seat = seating::former_seat(&mut db, &task).await?;
            left.without_address.push((task, seat));
        }
        Ok(left)
    }

    /// After dispatch has ended, closes what no open task needs.
    pub async fn shut_down_backends(&self) -> Result<()> {
        for backend in &self.parts.backends {
            backend
                .shut_down(self.chats_in_use(backend.kind()).await?)
                .await;
        }
        Ok(())
    }

    async fn chats_in_use(&self, backend: BackendKind) -> Result<Vec<ChatPlace>> {
        let mut db = self.store.read().await?;
        let mut in_use = Vec::new();
        for task in [
            tasks::under_way(&mut db).await?,
            tasks::without_address(&mut db).await?,
        ]
        .concat()
        {
            if task.chat_backend == Some(backend) {
                in_use.push(seating::former_seat(&mut db, &task).await?.place);
            }
        }
        Ok(in_use)
    }
}

impl Scheduler {
    async fn run(mut self) {
        let queue = self.queue.clone();
        let mut settings = queue.parts.settings.clone();
        loop {
            queue.heed_clock().await;
            let wake_in = match queue.heed_read(self.fill_lanes().await) {
                Some(()) => {
                    let account = queue.account.borrow().next_change(queue.now());
                    account.into_iter().chain(self.detour.opens_in()).min()
                }
                None => Some(RETRY_AFTER_FAULT),
            };
            // A task that only waits for a login or a browser should not keep the machine awake.
            let busy = self.lanes.len() > queue.holds.blocking_count();
            queue
                .busy
                .send_if_modified(|was| std::mem::replace(was, busy) != busy);
            tokio::select! {
                () = queue.closing.cancelled() => return self.lanes.shutdown().await,
                () = queue.reschedule.notified() => {}
                Ok(()) = settings.changed() => {
                    self.detour.settings_changed();
                    queue.publish(Change::All);
                }
                () = tokio::time::sleep(wake_in.unwrap_or_default()), if wake_in.is_some() => {}
                Some(ended) = self.lanes.join_next_with_id() => {
                    let lane = ended.as_ref().map_or_else(task::JoinError::id, |(lane, ())| *lane);
                    if let Some((id, _)) = self.seats.remove(&lane) {
                        self.of_workers.remove(&id);
                        queue.release_hold(&id);
                    }
                    // The task gets a new lane, which recovers it as after a crash.
                    if ended.is_err() {
                        tokio::time::sleep(RETRY_AFTER_FAULT).await;
                    }
                }
            }
        }
    }

    async fn fill_lanes(&mut self) -> Result<()> {
        let queue = self.queue.clone();
        let settings = queue.settings();
        self.detour.take_back(&queue).await?;
        let mut db = queue.store.read().await?;
        // A lane that began a chat occupies it from its fence on, though its seat named none.
        for (id, seat) in self.seats.values_mut() {
            if seat.chat.is_none() {
                seat.chat = tasks::find(&mut db, id).await?.and_then(|task| task.chat);
            }
        }
        // What is under way is watched whatever the limits: it has been sent, or may have been.
        for task in tasks::under_way(&mut db).await? {
            if !self.has_lane(&task.header.id) {
                let seat = seating::former_seat(&mut db, &task).await?;
                // A task that a late fetch reopened waits until its chat is free again.
                if seating::is_free(&seat, self.seats.values()) {
                    self.start(task, seat);
                }
            }
        }
        // The usual backend first, as somebody is most likely waiting for it.
        let mut kinds: Vec<_> = queue
            .parts
            .backends
            .iter()
            .map(|backend| backend.kind())
            .collect();
        kinds.sort_by_key(|kind| *kind != settings.chat.backend);
        let for_workers = tasks::queued_for_workers(&mut db).await?;
        for kind in kinds {
            if queue.blocker(kind).is_none() {
                for task in for_workers.iter().cloned() {
                    self.try_to_start(&mut db, task, kind, &settings.chat)
                        .await?;
                }
                self.start_queued(&mut db, kind, &settings.chat).await?;
            }
        }
        drop(db);
        self.detour.divert(&queue).await
    }

    async fn start_queued(
        &mut self,
        db: &mut Db,
        backend: BackendKind,
        settings: &ChatSettings,
    ) -> Result<()> {
        let pinned = backend.capabilities().web_page && settings.worker_url.is_some();
        let mut offset = 0;
        while self.has_room(backend, false) {
            let stretch =
                tasks::queued(db, backend, settings.backend, offset, QUEUE_STRETCH).await?;
            let is_last = stretch.len() < QUEUE_STRETCH as usize;
            for task in stretch {
                self.try_to_start(db, task, backend, settings).await?;
            }
            // With a pinned chat, little that is further back could go either.
            if is_last
                || pinned
                    && self
                        .seats
                        .values()
                        .any(|(_, seat)| seat.backend == backend && seat.pool.is_some())
            {
                break;
            }
            offset += QUEUE_STRETCH;
        }
        Ok(())
    }

    async fn try_to_start(
        &mut self,
        db: &mut Db,
        task: Task,
        backend: BackendKind,
        settings: &ChatSettings,
    ) -> Result<()> {
        if !self.has_room(backend, task.header.part == Some(Part::Worker))
            || self.has_lane(&task.header.id)
            || task.destination(settings) != backend
            || crate::writers::ahead_of(db, &task.header).await?.is_some()
        {
            return Ok(());
        }
        let seating = Seating {
            backend,
            settings,
            taken: self.seats.values().collect(),
        };
        if let Some(seat) = seating.seat_for(db, &task).await? {
            self.start(task, seat);
        }
        Ok(())
    }

    fn has_room(&self, backend: BackendKind, for_worker: bool) -> bool {
        let at_work = self
            .seats
            .values()
            .filter(|(_, seat)| seat.backend == backend);
        let others = at_work
            .clone()
            .filter(|(id, _)| !self.of_workers.contains(id));
        at_work.count() < self.queue.at_most(backend, usize::MAX)
            && (for_worker || others.count() < self.queue.workers(backend))
    }

    fn has_lane(&self, id: &TaskId) -> bool {
        self.seats.values().any(|(task, _)| task == id)
    }

    fn start(&mut self, task: Task, seat: Seat) {
        let id = task.header.id.clone();
        self.of_workers
            .extend((task.header.part == Some(Part::Worker)).then(|| id.clone()));
        let lane = Lane::new(self.queue.clone(), self.pacer.clone(), task, seat.clone());
        self.seats
            .insert(self.lanes.spawn(lane.run()).id(), (id, seat));
    }
}
