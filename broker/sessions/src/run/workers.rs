//! Workers: helper chats that the prime spawns. Each assignment or wake-up is a task, and its
//! answer is the worker's report.

use handoff_protocol::{
    Error, ModelChoice, Problem, Reason, SessionId, TaskId, Timestamp, paging,
    sessions::{Access, EntryKind, WorkerState, WorkerState::*, WorkerView},
};
use serde::{Deserialize, Serialize};

use super::{Context, Effect, Member, Order, Piece, Post, Progress, Run, Where, wording};
use crate::{
    Result,
    store::{entries, sessions},
};

pub const PRIME: &str = "prime";
const MAX_WORKERS: usize = 64;
const REPORT_WEIGHT: usize = 8_000;
const RESULT_WEIGHT: usize = 200;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Worker {
    name: String,
    label: String,
    pub(super) session: SessionId,
    pub(super) member: Member,
    state: WorkerState,
    choice: ModelChoice,
    /// When the worker's queued task is cancelled if a problem still keeps it from being sent.
    pub(super) start_by: Option<Timestamp>,
    /// The number of consecutive tasks that failed.
    failures: u32,
    reason: Option<Reason>,
    result: Option<String>,
    /// A failed task whose answer may still arrive.
    late: Option<TaskId>,
}

pub struct WorkerSpec {
    pub label: Option<String>,
    pub prompt: String,
    pub choice: ModelChoice,
}

impl Worker {
    pub(super) fn awaited(&self) -> impl Iterator<Item = &TaskId> {
        self.member.turn.iter().chain(&self.late)
    }

    pub(super) fn wake_at(&self) -> Option<Timestamp> {
        self.start_by
    }

    fn is_revivable(&self, context: &Context) -> bool {
        !matches!(self.state, Finished | Failed)
            && context
                .tokens
                .get(&self.session)
                .is_some_and(|tokens| *tokens < context.settings.work.compact_at.into())
    }
}

impl Run {
    pub fn awake(&self) -> usize {
        self.workers
            .iter()
            .filter(|worker| worker.state.is_awake())
            .count()
    }

    /// A warning for the prime if its workers cannot start until it ends its turn.
    pub fn one_chat_warning(&self, context: &Context) -> Option<&'static str> {
        (context.runs_one_chat && self.prime.turn.is_some() && self.awake() > 0)
            .then_some(wording::ONE_CHAT)
    }

    pub fn free_slots(&self, context: &Context) -> usize {
        context.settings.work.agents.saturating_sub(self.awake())
    }

    pub fn worker_views(&self, context: &Context) -> Vec<WorkerView> {
        let view = |worker: &Worker| WorkerView {
            id: worker.name.clone(),
            label: worker.label.clone(),
            state: worker.state,
            revivable: worker.is_revivable(context),
            waiting: worker.member.waiting(context).count(),
            result: worker.result.clone(),
            reason: (worker.member.turn.as_ref())
                .and_then(|turn| Some(context.fact(turn).obstacle?.reason))
                .or(worker.reason),
            recording: worker.session.clone(),
        };
        self.workers.iter().map(view).collect()
    }

    /// The task that a worker's report answers, or `None` if it has no task to answer.
    pub fn task_of_worker(&self, session: &SessionId, context: &Context) -> Option<TaskId> {
        let worker = self
            .workers
            .iter()
            .find(|worker| worker.session == *session)?;
        worker
            .member
            .turn
            .clone()
            .filter(|turn| context.fact(turn).progress != Progress::Queued)
            .or(worker.late.clone())
            // Anything that a worker submits after its report is an addendum to its last task.
            .or((worker.member.last.clone()).filter(|_| worker.member.turn.is_none()))
    }

    fn check_slots(&self, wanted: usize, context: &Context) -> Result<()> {
        if wanted > 0 && self.paused_at.is_some() {
            return Err(Error::conflict(
                "The user has paused this session, so nothing was started.",
            ));
        }
        if wanted > 0 && context.others_have_workers {
            return Err(Error::conflict(
                "AGENTS_BUSY: Another chat's workers are running. Do the work yourself, or try again later.",
            ));
        }
        match self.free_slots(context) {
            free if wanted > free => Err(Error::conflict(format!(
                "NO_FREE_WORKER_SLOT: This needs {wanted} and {free} of {} are free, so nothing was started. Wait for a report, or ask for fewer. The user can raise `work.agents`.",
                context.settings.work.agents
            ))),
            _ => Ok(()),
        }
    }

    /// Starts workers, and returns their names.
    pub fn spawn(
        &mut self,
        specs: Vec<WorkerSpec>,
        request: String,
        context: &mut Context,
    ) -> Result<Vec<String>> {
        let count = specs.len();
        if !self.is_repeat(&context.session, request, context) {
            self.check_slots(count, context)?;
            if self.workers.len() + count > MAX_WORKERS {
                return Err(Error::conflict(format!(
                    "A session may have {MAX_WORKERS} workers in all. Message one that sleeps."
                )));
            }
            specs
                .into_iter()
                .for_each(|spec| self.add_worker(spec, context));
        }
        Ok(self.workers[self.workers.len().saturating_sub(count)..]
            .iter()
            .map(|worker| worker.name.clone())
            .collect())
    }

    fn add_worker(&mut self, spec: WorkerSpec, context: &mut Context) {
        let name = format!("worker-{}", self.workers.len() + 1);
        let label = spec.label.unwrap_or_else(|| name.clone());
        let new = sessions::New {
            prime: Some(context.session.clone()),
            ..sessions::New::titled(&label, Access::Task, None)
        };
        let session = new.id.clone();
        context.effects.push(Effect::Begin(new));
        context.tokens.insert(session.clone(), 0);
        context.log(
            EntryKind::Agent,
            format!("To {name} ({session}): {}", spec.prompt),
        );
        let prompt = [spec.prompt, wording::worker_terms(&name)]
            .map(Piece::Text)
            .into();
        let post = Post {
            for_worker: true,
            choice: spec.choice.clone(),
            ..Post::new(&name, prompt, Where::FreshChat)
        };
        let task = Some(self.post(post, &session, context));
        self.workers.push(Worker {
            name,
            label,
            session,
            member: Member {
                turn: task.clone(),
                last: task,
                ..Member::default()
            },
            state: Invited,
            choice: spec.choice,
            start_by: Some(context.time.after(context.settings.timeouts.fetch)),
            failures: 0,
            reason: None,
            result: None,
            late: None,
        });
    }

    /// Queues all the messages or none. Returns the names of the workers that they wake.
    pub fn message(
        &mut self,
        from: &SessionId,
        messages: Vec<(String, String)>,
        request: String,
        context: &mut Context,
    ) -> Result<Vec<String>> {
        if self.is_repeat(from, request, context) {
            return Ok(Vec::new());
        }
        if let Some(sender) = self
            .workers
            .iter()
            .find(|worker| worker.session == *from)
            .map(|worker| worker.name.clone())
        {
            if messages.iter().any(|(to, _)| to != PRIME) {
                return Err(Error::invalid("A worker can message only `prime`."));
            }
            self.prime.check_room(messages.len())?;
            messages
                .into_iter()
                .for_each(|(_, text)| self.tell_prime(&sender, text, context));
            return Ok(Vec::new());
        }
        let mut waking = Vec::new();
        for (to, text) in messages {
            let note = self.note(PRIME, text.clone());
            let unknown = || {
                Error::invalid(format!(
                    "UNKNOWN_AGENT: There is no {to}, so nothing was queued. Action status lists the workers."
                ))
            };
            let worker = self
                .workers
                .iter_mut()
                .find(|worker| worker.name == to)
                .ok_or_else(unknown)?;
            if !worker.state.is_awake() && !worker.is_revivable(context) {
                return Err(Error::conflict(format!(
                    "NOT_REVIVABLE: {to} is full or has failed, so nothing was queued. Spawn a new worker."
                )));
            }
            worker.member.check_room(1)?;
            worker.member.inbox.push(note);
            context.log(EntryKind::Agent, format!("To {to}: {text}"));
            if !worker.state.is_awake() && !waking.contains(&to) {
                waking.push(to);
            }
        }
        self.check_slots(waking.len(), context)?;
        self.workers
            .iter_mut()
            .filter(|worker| waking.contains(&worker.name))
            .for_each(|worker| worker.state = Waking);
        Ok(waking)
    }

    pub(super) fn observe_workers(&mut self, context: &mut Context) {
        for index in 0..self.workers.len() {
            let worker = &mut self.workers[index];
            if let Some(late) = worker.late.clone()
                && let Progress::Answered(report) = context.fact(&late).progress
            {
                worker.late = None;
                self.pass_on_report(index, &late, &report, context);
            }
            let worker = &mut self.workers[index];
            let Some(turn) = worker.member.turn.clone() else {
                continue;
            };
            let fact = context.fact(&turn);
            let problem = match fact.progress {
                // Once the task is sent, the queue's own deadlines apply.
                Progress::Sent => {
                    worker.start_by = None;
                    continue;
                }
                Progress::Fetched => {
                    (worker.state, worker.start_by, worker.reason) = (Active, None, None);
                    continue;
                }
                Progress::Queued
                    if worker
                        .start_by
                        .is_some_and(|start_by| context.time < start_by) =>
                {
                    continue;
                }
                // The task is only waiting for a free chat, the send gap or a rate limit, so extend
                // its deadline.
                Progress::Queued
                    if worker.start_by.is_none()
                        || fact.obstacle.as_ref().is_none_or(|problem| {
                            !problem.is_trouble() || problem.reason == Reason::RateLimited
                        }) =>
                {
                    worker.start_by = Some(context.time.after(context.settings.timeouts.fetch));
                    continue;
                }
                Progress::Queued => {
                    self.orders.push(Order::Cancel(turn));
                    Some(fact.obstacle.map_or(Reason::NotStarted.into(), |problem| {
                        Problem::with_note(Reason::NotStarted, problem.reason)
                    }))
                }
                Progress::Answered(report) => {
                    worker.late = None;
                    self.pass_on_report(index, &turn, &report, context);
                    None
                }
                Progress::Failed(problem) => {
                    worker.late = Some(turn);
                    Some(problem)
                }
                Progress::Withdrawn => Some(Problem::with_note(
                    Reason::TurnFailed,
                    "the user cancelled it",
                )),
            };
            self.end_worker_task(index, problem, context);
        }
    }

    fn pass_on_report(&mut self, index: usize, task: &TaskId, report: &str, context: &mut Context) {
        let worker = &mut self.workers[index];
        context.effects.push(Effect::Log(entries::New::of_task(
            &context.secrets,
            &worker.session,
            EntryKind::Assistant,
            task,
            report,
        )));
        worker.result = Some(paging::shortened(report, RESULT_WEIGHT));
        self.quote_to_prime(index, "Report", report, context);
    }

    /// Tells the prime that the worker of `session` has added `text` to its report on `task`.
    pub fn pass_on_addendum(
        &mut self,
        session: &SessionId,
        task: &TaskId,
        text: &str,
        context: &mut Context,
    ) {
        let Some(index) = (self.workers.iter()).position(|worker| worker.session == *session)
        else {
            return;
        };
        let mut entry =
            entries::New::of_task(&context.secrets, session, EntryKind::Assistant, task, text);
        // With the report's identity, the entry would be dropped as a duplicate of the report.
        entry.identity = None;
        context.effects.push(Effect::Log(entry));
        self.quote_to_prime(index, "Addendum to its report", text, context);
    }

    fn quote_to_prime(&mut self, index: usize, heading: &str, report: &str, context: &mut Context) {
        let worker = &self.workers[index];
        let mut text = format!("{heading}: {}", paging::fitting(report, REPORT_WEIGHT));
        if paging::weight(report) > REPORT_WEIGHT {
            text += &format!(
                "…\n[The session tool has the rest, under session_id {}.]",
                worker.session
            );
        }
        let name = worker.name.clone();
        self.tell_prime(&name, text, context);
    }

    /// Handles the end of every worker task. The worker's slot is freed unless more messages are
    /// waiting for it.
    fn end_worker_task(&mut self, index: usize, problem: Option<Problem>, context: &mut Context) {
        let worker = &mut self.workers[index];
        let has_mail = worker.member.waiting(context).next().is_some();
        (worker.member.turn, worker.member.request, worker.start_by) = (None, None, None);
        context
            .effects
            .push(Effect::EndCommands(worker.session.clone()));
        worker.reason = problem.as_ref().map(|problem| problem.reason);
        worker.failures = if problem.is_some() {
            worker.failures + 1
        } else {
            0
        };
        worker.state = match worker.reason {
            Some(reason)
                if reason == Reason::ChatFull || worker.state == Invited || worker.failures > 1 =>
            {
                Failed
            }
            _ if !worker.is_revivable(context) => Finished,
            None if has_mail => Waking,
            _ => Sleeping,
        };
        let mut news: Vec<_> = problem
            .iter()
            .map(|problem| {
                format!(
                    "Its task ended without a report, and it is {}. {}: {}",
                    worker.state, problem.reason, problem.detail
                )
            })
            .collect();
        if worker.state != Waking {
            news.extend(has_mail.then(|| {
                format!(
                    "It is {}, and did not get your latest messages.",
                    worker.state
                )
            }));
            worker.member.inbox.clear();
        }
        let about = format!("Handoff, about {}", worker.name);
        news.into_iter()
            .for_each(|text| self.tell_prime(&about, text, context));
    }

    pub(super) fn wake_workers(&mut self, context: &mut Context) {
        for index in (0..self.workers.len())
            .filter(|_| self.paused_at.is_none())
            .collect::<Vec<_>>()
        {
            let worker = &mut self.workers[index];
            if worker.state != Waking || worker.member.turn.is_some() {
                continue;
            }
            let prompt = worker
                .member
                .take_notes(context)
                .chain([wording::worker_terms(&worker.name)])
                .map(Piece::Text)
                .collect();
            let place = Where::SameChat {
                after: worker.member.last.clone(),
                url: None,
            };
            let post = Post {
                for_worker: true,
                choice: worker.choice.clone(),
                ..Post::new(&worker.name, prompt, place)
            };
            (worker.member.turn, worker.member.last) =
                (Some(post.task.clone()), Some(post.task.clone()));
            worker.start_by = Some(context.time.after(context.settings.timeouts.fetch));
            let session = worker.session.clone();
            self.post(post, &session, context);
        }
    }

    /// Clears the state of each worker whose last task is among `removed`.
    pub(super) fn forget_workers(&mut self, removed: &[TaskId]) {
        for worker in &mut self.workers {
            if (worker.member.last.as_ref()).is_some_and(|last| removed.contains(last)) {
                (worker.member, worker.state) = (Member::default(), Finished);
                (worker.result, worker.late, worker.start_by) = (None, None, None);
                worker.label.clone_from(&worker.name);
                self.prime.inbox.retain(|note| !note.is_about(&worker.name));
            }
        }
    }

    pub(super) fn dismiss_workers(&mut self, context: &mut Context) {
        for worker in &mut self.workers {
            self.orders
                .extend(worker.member.turn.take().map(Order::Cancel));
            worker.member.inbox.clear();
            worker.start_by = None;
            worker.state = match worker.state {
                Invited => Failed,
                Active | Waking => Sleeping,
                state => state,
            };
            context
                .effects
                .push(Effect::EndCommands(worker.session.clone()));
        }
    }
}
