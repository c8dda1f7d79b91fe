//! A run: a session's work over time, as a pure state machine over its turn, workers, job and move.
//!
//! A run is stored as one value, together with its pending orders for the queue. An order fixes its
//! task's id before the task exists, so executing it twice creates one task.
//!
//! The field and variant names here are stored as JSON, so renaming one needs a migration.

mod clock;
mod commands;
mod ending;
mod inbox;
mod job;
mod judging;
mod moving;
mod standing;
#[cfg(test)]
mod tests;
mod wording;
mod workers;
mod world;

use handoff_protocol::{
    ModelChoice, Problem, Reason, SessionId, TaskId, TaskView, Timestamp, sessions::EntryKind,
    settings::BackendKind,
};
use serde::{Deserialize, Serialize};

use self::{ending::Lapsed, inbox::Member, job::Job, moving::Move, workers::Worker};
pub use self::{
    judging::Findings,
    moving::RECORD_BRIEF_TOKENS,
    standing::Standing,
    workers::{PRIME, WorkerSpec},
    world::*,
};
use crate::store::entries;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub prime: Member,
    /// The URL of a chat that the user began by hand.
    pub url: Option<String>,
    pub backend: Option<BackendKind>,
    pub job: Option<Job>,
    pub moving: Option<Move>,
    pub moves: u32,
    pub paused_at: Option<Timestamp>,
    /// The user stopped the run during a turn. The chat may not know, so it gets no tools until its
    /// next turn or message.
    pub stopped: bool,
    /// The current work was asked in read-only mode.
    pub read_only: bool,
    /// The latest task asked of the session is a question, with no right to change files.
    pub only_reads: bool,
    /// The latest work ended unfinished. Even an admitted chat can change nothing until the user
    /// tells it to continue.
    cut_short: bool,
    /// The user told the chat to continue, but Handoff cannot send it a task. This flag gives it
    /// the rights that such a task would.
    told_to_go_on: bool,
    lapsed: Option<Lapsed>,
    pub orders: Vec<Order>,
    choice: ModelChoice,
    workers: Vec<Worker>,
    /// The prime's open turn is a task from the user or an agent, not one that the run posted.
    turn_is_asked: bool,
    last_job: Option<TaskId>,
    /// No automatic move starts below this many tokens, so that one move cannot follow another at
    /// once.
    stay_below: u64,
    /// A worker's report may start a new turn. Set for an attached chat, where no agent waits for
    /// an answer.
    wakes_on_reports: bool,
    /// The number of turns started since the user's last message.
    unprompted: u32,
    notes: u32,
    /// The idempotency key of the user's latest command, which a client may retry.
    last_command: Option<String>,
    saved_at: Option<Timestamp>,
}

impl Run {
    /// Whether the run can advance without a tool call or a user's command, so that the driver must
    /// watch it.
    pub fn is_live(&self) -> bool {
        let has_own_turn =
            self.prime.turn.is_some() && (!self.turn_is_asked || self.prime.has_user_message());
        self.job.is_some()
            || self.moving.is_some()
            || self.awake() > 0
            || has_own_turn
            || !self.orders.is_empty()
    }

    /// The task from the user or an agent that the run is working for.
    pub fn asked(&self) -> Option<&TaskId> {
        let turn = self.prime.turn.as_ref().filter(|_| self.turn_is_asked);
        self.job.as_ref().map(|job| &job.task).or(turn)
    }

    /// The tasks whose progress the run depends on.
    pub fn awaited(&self) -> impl Iterator<Item = TaskId> {
        let of_job = self.job.iter().flat_map(Job::awaited);
        let of_workers = self.workers.iter().flat_map(Worker::awaited);
        (self
            .prime
            .turn
            .iter()
            .chain(of_job)
            .chain(self.moving.iter().filter_map(Move::awaited))
            .chain(of_workers)
            .chain(self.lapsed_tasks()))
        .cloned()
    }

    pub fn wake_at(&self) -> Option<Timestamp> {
        let of_job = self
            .job
            .as_ref()
            .filter(|_| self.paused_at.is_none())
            .map(|job| job.deadline);
        let of_workers = self.workers.iter().filter_map(Worker::wake_at);
        of_workers
            .chain(of_job)
            .chain(self.moving.as_ref().and_then(Move::wake_at))
            .min()
    }

    /// Why the run's job is waiting, if it is.
    pub fn obstacle(&self, context: &Context) -> Option<Problem> {
        let job = self.job.as_ref()?;
        let held = self
            .awaited()
            .filter(|task| *task != job.task)
            .filter_map(|task| context.fact(&task).obstacle)
            .min_by_key(|problem| !problem.is_trouble());
        let paused = || {
            Problem::from(Reason::JobPaused).with_action(&format!(
                "Run `handoff sessions resume {}`.",
                context.session
            ))
        };
        self.paused_at.map(|_| paused()).or(held)
    }

    /// Makes every transition that is due. Calling it again changes nothing.
    pub fn advance(&mut self, context: &mut Context) {
        self.follow_clock(context.time);
        self.observe_job(context);
        self.observe_workers(context);
        self.observe_move(context);
        self.observe_lapsed_job(context);
        self.observe_turn(context);
        self.advance_job(context);
        self.open_fresh_chat(context);
        self.begin_turn(context);
        self.wake_workers(context);
        let is_idle = self.prime.turn.is_none() && !self.prime.has_user_message();
        self.stopped &= is_idle;
        self.cut_short &= is_idle;
        self.told_to_go_on |= self.job.is_none()
            && self.prime.turn.is_none()
            && self.prime.has_user_message()
            && !self.is_reachable(context);
    }

    fn post(&mut self, post: Post, owner: &SessionId, context: &mut Context) -> TaskId {
        let task = post.task.clone();
        context.effects.push(Effect::Own {
            task: task.clone(),
            session: owner.clone(),
            posted: true,
        });
        self.orders.push(Order::Post(post));
        task
    }

    fn in_same_chat(&self) -> Where {
        Where::SameChat {
            after: self.prime.last.clone(),
            url: self.url.clone(),
        }
    }

    pub fn is_reachable(&self, context: &Context) -> bool {
        self.url.is_some()
            || self
                .prime
                .last
                .as_ref()
                .is_some_and(|last| context.fact(last).has_chat)
    }

    /// Makes an open task from the user or an agent the prime's turn, when its chat fetches it.
    pub fn accept_task(&mut self, asked: &TaskView, backend: Option<BackendKind>) {
        let (task, choice) = (&asked.task_id, &asked.requested);
        if self.job.is_none() && (self.prime.turn.is_none() || self.turn_is_asked) {
            // A chat cannot escape an open read-only task by fetching another task.
            self.read_only = asked.read_only || self.read_only && self.prime.turn.is_some();
            // Likewise, a chat that is answering a question does not gain another task's right to
            // write.
            self.only_reads = !asked.write || self.only_reads && self.prime.turn.is_some();
            (self.prime.turn, self.prime.last) = (Some(task.clone()), Some(task.clone()));
            (self.turn_is_asked, self.backend) = (true, backend);
            self.choice = ModelChoice {
                deep_research: false,
                ..choice.clone()
            };
        }
    }

    /// Handles a chat's fetch of a task that this run posted. Returns whether that chat is now one
    /// of the run's current chats.
    pub fn claim(&mut self, task: &TaskId, context: &mut Context) -> bool {
        if self
            .moving
            .as_ref()
            .is_some_and(|moving| moving.opens_with(task))
        {
            self.commit_move(task.clone(), context);
        }
        let members = [&self.prime]
            .into_iter()
            .chain(self.workers.iter().map(|worker| &worker.member));
        members
            .filter_map(|member| member.last.as_ref())
            .chain(self.job.iter().filter_map(Job::judge))
            .any(|own| own == task)
    }

    /// Handles a chat's call to a local tool. Returns a refusal if the chat must pause for a move.
    pub fn on_call(
        &mut self,
        member: &SessionId,
        request: &str,
        standing: Standing,
        context: &mut Context,
    ) -> Option<String> {
        self.member(member, context)?
            .request
            .take_if(|(earlier, _)| earlier != request);
        self.acknowledge(member, context);
        if *member != context.session {
            return None;
        }
        // Do not move once the work has ended, or the new chat would continue it.
        if standing != Standing::Ended {
            self.move_if_full(context);
        }
        self.refuse_during_move(context)
    }

    fn observe_turn(&mut self, context: &mut Context) {
        let Some(turn) = self.prime.turn.clone() else {
            return;
        };
        let progress = context.fact(&turn).progress;
        match &progress {
            Progress::Queued | Progress::Sent | Progress::Fetched => return,
            Progress::Answered(answer) => context.effects.push(Effect::Log(entries::New::of_task(
                &context.secrets,
                &context.session,
                EntryKind::Assistant,
                &turn,
                answer,
            ))),
            Progress::Failed(problem) if !self.turn_is_asked => {
                context.event(format!("Its turn ({turn}) got no answer. {problem}"))
            }
            _ => {}
        }
        (self.prime.turn, self.prime.request) = (None, None);
        if !self.turn_is_asked || context.settings.workbench.is_in_use() {
            context.effects.push(Effect::ReadMessages);
        }
        match self.job {
            Some(_) => self.step_ended(turn, progress, context),
            None => self.lone_turn_ended(&progress, context),
        }
    }

    /// Posts the prime's next turn, with its waiting messages, once its chat is free.
    fn begin_turn(&mut self, context: &mut Context) {
        if self.prime.turn.is_some() || self.moving.is_some() || self.paused_at.is_some() {
            return;
        }
        let may_wake = self.prime.has_user_message()
            || self.wakes_on_reports
                && !self.cut_short
                && self.unprompted < context.settings.work.turns;
        let is_due = match &self.job {
            Some(job) => job.is_due(),
            None => {
                may_wake
                    && self.prime.waiting(context).next().is_some()
                    && self.is_reachable(context)
            }
        };
        if !is_due || self.job.is_some() && self.move_if_full(context) {
            return;
        }
        let mut post = self
            .next_step()
            .unwrap_or_else(|| Post::new("Message", Vec::new(), self.in_same_chat()));
        post.prompt
            .extend(self.prime.take_notes(context).map(Piece::Text));
        post.prompt
            .push(Piece::Text(wording::end_of_turn(self.job.is_some())));
        if post.place != Where::FreshChat && !self.is_reachable(context) {
            post.prompt.push(Piece::Text(wording::ASK_FOR_MORE.into()));
        }
        post.choice = self.choice.clone();
        self.unprompted += 1;
        let task = self.post(post, &context.session.clone(), context);
        self.begin_step(task);
        if let Some(job) = self.job.as_ref().map(Job::view) {
            context.event(format!("Turn {} of at most {}.", job.turns, job.most_turns));
        }
    }

    fn begin_step(&mut self, task: TaskId) {
        (self.prime.turn, self.prime.last, self.turn_is_asked) =
            (Some(task.clone()), Some(task), false);
        self.job.iter_mut().for_each(Job::begin_step);
    }

    /// Ends the prime's turn, and cancels its task unless the user or an agent is waiting for the
    /// answer.
    fn withdraw_turn(&mut self) {
        if let Some(turn) = self.prime.turn.take().filter(|_| !self.turn_is_asked) {
            self.orders.push(Order::Cancel(turn));
        }
    }
}
