//! The scheduler: assigns a chat to each task that can be sent, and starts a lane for it.

mod assigning;
mod conclude;
mod fallback;
mod lane;
pub mod outage;
mod pacing;
mod replies;
mod send;
mod watching;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use handoff_protocol::{Status, TaskId, backend::ChatPlace, settings::BackendKind};
use handoff_settings::ChatSettings;
use tokio::task::{self, JoinSet};

use self::{assigning::Assigner, fallback::ApiFallback, lane::Lane, pacing::Pacer};
use crate::{
    Change, Part, Queue, Result,
    lifecycle::Event,
    sending::ChatAssignment,
    store::{
        Db, outbox,
        tasks::{self, Task},
    },
    wait_reasons::Occupancy,
};

const RETRY_AFTER_FAULT: Duration = Duration::from_secs(1);
const QUEUE_PAGE: u32 = 16;

struct Scheduler {
    queue: Queue,
    pacer: Arc<Pacer>,
    lanes: JoinSet<()>,
    assignments: HashMap<task::Id, (TaskId, ChatAssignment)>,
    /// The tasks of sessions' worker chats. They do not count against `chat.workers`, or else a
    /// session's main chat could wait for workers that wait for its place.
    worker_tasks: HashSet<TaskId>,
    /// The tasks that found their chat taken in this pass.
    passed_over: HashSet<TaskId>,
    fallback: ApiFallback,
}

/// The work that the last daemon left unfinished.
#[derive(Default)]
struct Unfinished {
    since_last_send: Option<Duration>,
    /// The chats in use, for each backend.
    chats: Vec<Vec<ChatPlace>>,
    /// Tasks that were claimed but not fenced.
    claimed: Vec<TaskId>,
    /// Answered tasks whose session still needs the chat's address for its next message.
    without_address: Vec<(Task, ChatAssignment)>,
}

impl Queue {
    /// Picks up where the last daemon left off, then sends and watches tasks until closing.
    pub async fn dispatch(&self) -> Result<()> {
        // While the store cannot be read, the daemon stays up to report that and to serve what it
        // can.
        let left = loop {
            match self.note_queue_read(self.unfinished_work().await) {
                Some(left) => break left,
                None => tokio::select! {
                    () = self.closing.cancelled() => return Ok(()),
                    () = tokio::time::sleep(RETRY_AFTER_FAULT) => {}
                },
            }
        };
        for (backend, chats) in self.deps.backends.iter().zip(left.chats) {
            backend.start(chats).await;
        }
        // Claimed tasks are put back first, so that they keep their place. If this fails, their
        // lanes do it.
        for id in &left.claimed {
            let _ = self.apply(id, Event::Release).await;
        }
        let pacer = Pacer::new(self.deps.settings.clone(), left.since_last_send);
        let mut scheduler = Scheduler {
            queue: self.clone(),
            pacer: Arc::new(pacer),
            lanes: JoinSet::new(),
            assignments: HashMap::new(),
            worker_tasks: HashSet::new(),
            passed_over: HashSet::new(),
            fallback: ApiFallback::default(),
        };
        for (task, assignment) in left.without_address {
            scheduler.start(task, assignment);
        }
        scheduler.run().await;
        Ok(())
    }

    async fn unfinished_work(&self) -> Result<Unfinished> {
        let mut left = Unfinished::default();
        for backend in &self.deps.backends {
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
            let assignment = assigning::stored_assignment(&mut db, &task).await?;
            left.without_address.push((task, assignment));
        }
        Ok(left)
    }

    /// After dispatch has ended, closes what no open task needs.
    pub async fn shut_down_backends(&self) -> Result<()> {
        for backend in &self.deps.backends {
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
                in_use.push(assigning::stored_assignment(&mut db, &task).await?.place);
            }
        }
        Ok(in_use)
    }
}

impl Scheduler {
    async fn run(mut self) {
        let queue = self.queue.clone();
        let mut settings = queue.deps.settings.clone();
        loop {
            queue.cap_pause().await;
            let wake_in = match queue.note_queue_read(self.fill_lanes().await) {
                Some(()) => {
                    let account = queue.account.borrow().next_change(queue.now());
                    account.into_iter().chain(self.fallback.opens_in()).min()
                }
                None => Some(RETRY_AFTER_FAULT),
            };
            self.report_occupancy();
            // A task that only waits for a login or a browser should not keep the machine awake.
            let busy = self.lanes.len() > queue.wait_reasons.blocking_count();
            queue
                .busy
                .send_if_modified(|was| std::mem::replace(was, busy) != busy);
            tokio::select! {
                () = queue.closing.cancelled() => return self.lanes.shutdown().await,
                () = queue.reschedule.notified() => {}
                Ok(()) = settings.changed() => {
                    self.fallback.settings_changed();
                    queue.publish(Change::All);
                }
                () = tokio::time::sleep(wake_in.unwrap_or_default()), if wake_in.is_some() => {}
                Some(ended) = self.lanes.join_next_with_id() => {
                    let lane = ended.as_ref().map_or_else(task::JoinError::id, |(lane, ())| *lane);
                    if let Some((id, _)) = self.assignments.remove(&lane) {
                        self.worker_tasks.remove(&id);
                        queue.clear_wait_reason(&id);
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
        self.fallback.take_back(&queue).await?;
        let mut db = queue.store.read().await?;
        // A new chat gets its row at the fence. From then on it counts as taken by its lane.
        for (id, assignment) in self.assignments.values_mut() {
            if assignment.chat.is_none() {
                assignment.chat = tasks::find(&mut db, id).await?.and_then(|task| task.chat);
            }
        }
        // A task that was or may have been sent gets a lane whatever the limits are.
        for task in tasks::under_way(&mut db).await? {
            if !self.has_lane(&task.header.id) {
                let assignment = assigning::stored_assignment(&mut db, &task).await?;
                // A task that a late fetch reopened waits until its chat is free again.
                if assigning::is_free(&assignment, self.assignments.values()) {
                    self.start(task, assignment);
                }
            }
        }
        let for_workers = tasks::queued_for_workers(&mut db).await?;
        for kind in queue.deps.backends.iter().map(|backend| backend.kind()) {
            if queue.blocker(kind).is_none() {
                for task in for_workers.iter().cloned() {
                    self.try_to_start(&mut db, task, kind, &settings.chat)
                        .await?;
                }
                self.start_queued(&mut db, kind, &settings.chat).await?;
            }
        }
        drop(db);
        self.fallback.divert(&queue).await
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
            let page = tasks::queued(db, backend, settings.backend, offset, QUEUE_PAGE).await?;
            let is_last = page.len() < QUEUE_PAGE as usize;
            for task in page {
                self.try_to_start(db, task, backend, settings).await?;
            }
            // While the pinned chat is taken, hardly any later task could start, so the search
            // stops.
            if is_last
                || pinned
                    && self.assignments.values().any(|(_, assignment)| {
                        assignment.backend == backend && assignment.pool.is_some()
                    })
            {
                break;
            }
            offset += QUEUE_PAGE;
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
        let assigner = Assigner {
            backend,
            settings,
            taken: self.assignments.values().collect(),
        };
        if let Some(assignment) = assigner.assign(db, &task).await? {
            self.start(task, assignment);
        } else {
            self.passed_over.insert(task.header.id);
        }
        Ok(())
    }

    fn report_occupancy(&mut self) {
        let backends = self
            .queue
            .deps
            .backends
            .iter()
            .map(|backend| backend.kind());
        let now = Occupancy {
            with_lane: self
                .assignments
                .values()
                .map(|(id, _)| id.clone())
                .collect(),
            full: backends
                .filter(|kind| !self.has_room(*kind, false))
                .collect(),
            passed_over: std::mem::take(&mut self.passed_over),
        };
        let passed_over = now.passed_over.clone();
        let before = self.queue.wait_reasons.occupancy.send_replace(now);
        for id in passed_over.difference(&before.passed_over) {
            self.queue.publish(Change::Task(id.clone()));
        }
    }

    fn has_room(&self, backend: BackendKind, for_worker: bool) -> bool {
        let at_work = self
            .assignments
            .values()
            .filter(|(_, assignment)| assignment.backend == backend);
        let others = at_work
            .clone()
            .filter(|(id, _)| !self.worker_tasks.contains(id));
        at_work.count() < self.queue.limit_chats(backend, usize::MAX)
            && (for_worker || others.count() < self.queue.chat_limit(backend))
    }

    fn has_lane(&self, id: &TaskId) -> bool {
        self.assignments.values().any(|(task, _)| task == id)
    }

    fn start(&mut self, task: Task, assignment: ChatAssignment) {
        let id = task.header.id.clone();
        self.worker_tasks
            .extend((task.header.part == Some(Part::Worker)).then(|| id.clone()));
        let lane = Lane::new(
            self.queue.clone(),
            self.pacer.clone(),
            task,
            assignment.clone(),
        );
        self.assignments
            .insert(self.lanes.spawn(lane.run()).id(), (id, assignment));
    }
}
