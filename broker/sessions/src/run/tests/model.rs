//! A simple model of the queue and the chats, which takes a run through steps and crashes.

use std::{sync::Arc, time::Duration};

use handoff_protocol::sessions::{JobMode, JobPlan, Steer};
use handoff_settings::Settings;

use crate::{Result, run::*};

#[derive(Debug, Clone)]
pub enum Step {
    /// Advances one open task by one stage.
    Progress(usize),
    Fail(usize, Reason),
    /// The prime calls a tool that adds this many tokens.
    Call(u64),
    Spawn(usize),
    Message(usize),
    Check {
        passes: bool,
        changes: bool,
    },
    Wait(u64),
    User(Steer),
    /// The daemon dies after executing this many of the next orders, before it saves the run.
    Crash(usize),
}

pub struct Task {
    pub id: TaskId,
    /// `None` for the job's own task.
    pub post: Option<Post>,
    pub progress: Progress,
    session_owned: bool,
}

impl Task {
    pub fn is_open(&self) -> bool {
        matches!(
            self.progress,
            Progress::Queued | Progress::Sent | Progress::Fetched
        )
    }

    pub fn is(&self, title: &str) -> bool {
        self.post
            .as_ref()
            .is_some_and(|post| post.title.starts_with(title))
    }
}

pub struct World {
    pub run: Run,
    session: SessionId,
    settings: Arc<Settings>,
    time: Timestamp,
    daemon: Timestamp,
    tokens: u64,
    files: u64,
    pub tasks: Vec<Task>,
    crash_after: Option<usize>,
    pub outcomes: usize,
    rebinds: u32,
    /// The reports that workers submitted. `told` is everything that the prime was told.
    pub reports: Vec<String>,
    pub told: Vec<String>,
    pub was_stopped: bool,
    /// Why queued tasks wait.
    pub obstacle: Option<Reason>,
}

impl World {
    pub fn new(mode: JobMode, check: bool) -> Self {
        let mut settings = Settings::default();
        (settings.work.compact_at, settings.work.turns) = (10_000, 6);
        let job = TaskId::generate();
        let mut world = Self {
            run: Run::default(),
            session: SessionId::generate(),
            settings: Arc::new(settings),
            time: Timestamp(1),
            daemon: Timestamp(0),
            tokens: 0,
            files: 0,
            tasks: vec![Task {
                id: job.clone(),
                post: None,
                progress: Progress::Fetched,
                session_owned: true,
            }],
            crash_after: None,
            outcomes: 0,
            rebinds: 0,
            reports: Vec::new(),
            told: Vec::new(),
            was_stopped: false,
            obstacle: None,
        };
        let plan = JobPlan {
            mode: Some(mode),
            check: check.then(|| "check".into()),
            ..JobPlan::default()
        };
        world.update_run(|run, context| {
            Ok(run.start_job(&job, &plan, &ModelChoice::default(), None, None, context))
        });
        world
    }

    pub fn context(&self) -> Context {
        let fact = |task: &Task| {
            (
                task.id.clone(),
                Fact {
                    has_chat: true,
                    obstacle: (self.obstacle.map(Into::into))
                        .filter(|_| task.progress == Progress::Queued),
                    ..task.progress.clone().into()
                },
            )
        };
        Context {
            secrets: Default::default(),
            time: self.time,
            daemon: self.daemon,
            session: self.session.clone(),
            settings: self.settings.clone(),
            facts: self.tasks.iter().map(fact).collect(),
            tokens: (self
                .run
                .workers
                .iter()
                .map(|worker| (worker.session.clone(), 0)))
            .chain([(self.session.clone(), self.tokens)])
            .collect(),
            runs_one_chat: false,
            others_have_workers: false,
            effects: Vec::new(),
        }
    }

    fn update_run<T>(
        &mut self,
        change: impl FnOnce(&mut Run, &mut Context) -> Result<T>,
    ) -> Option<T> {
        self.settle();
        let (mut run, mut context) = (self.run.clone(), self.context());
        let value = change(&mut run, &mut context).ok()?;
        self.save(run, context);
        self.settle();
        Some(value)
    }

    fn save(&mut self, mut run: Run, mut context: Context) {
        run.advance(&mut context);
        if context.effects.contains(&Effect::RetireChats) {
            (self.tokens, self.rebinds) = (0, self.rebinds + 1);
        }
        self.run = serde_json::from_str(&serde_json::to_string(&run).unwrap()).unwrap();
        assert!(self.run.awake() <= self.settings.work.agents);
        assert_eq!(self.run.moves, self.rebinds);
    }

    fn settle(&mut self) {
        for _ in 0..20 {
            let mut run = self.run.clone();
            if let Some(done) = self.crash_after.take_if(|_| !run.orders.is_empty()) {
                run.orders
                    .iter()
                    .take(done)
                    .for_each(|order| self.execute(order));
                self.daemon.0 += 1;
            }
            std::mem::take(&mut run.orders)
                .iter()
                .for_each(|order| self.execute(order));
            let before = run.clone();
            self.save(run, self.context());
            if self.run == before {
                assert!(
                    self.run.wake_at().is_none_or(|at| at > self.time),
                    "it would wake again at once"
                );
                return;
            }
        }
        panic!("it never comes to rest");
    }

    fn task(&mut self, id: &TaskId) -> &mut Task {
        self.tasks.iter_mut().find(|task| task.id == *id).unwrap()
    }

    fn execute(&mut self, order: &Order) {
        match order {
            Order::Post(post) if self.tasks.iter().any(|task| task.id == post.task) => {}
            Order::Post(post) => {
                let is_turn = |task: &Task| task.is("Turn") || task.is("Message");
                let new = Task {
                    id: post.task.clone(),
                    post: Some(post.clone()),
                    progress: Progress::Queued,
                    session_owned: false,
                };
                let rivals = self
                    .tasks
                    .iter()
                    .filter(|task| task.is_open() && (is_turn(task) || task.is("Resume")));
                assert!(!is_turn(&new) || rivals.count() == 0, "two turns at once");
                let texts = post.prompt.iter().filter_map(|piece| {
                    if let Piece::Text(text) = piece {
                        Some(text.clone())
                    } else {
                        None
                    }
                });
                self.told.extend(texts.filter(|_| !post.for_worker));
                self.tasks.push(new);
            }
            Order::Cancel(id) if !matches!(self.task(id).progress, Progress::Answered(_)) => {
                self.task(id).progress = Progress::Withdrawn
            }
            Order::HandToSession(id) => self.task(id).session_owned = true,
            Order::Conclude { job, outcome, .. } if self.task(job).is_open() => {
                self.outcomes += usize::from(*job == self.tasks[0].id);
                self.task(job).progress = outcome
                    .clone()
                    .map_or_else(Progress::Failed, |_| Progress::Answered(String::new()));
            }
            _ => {}
        }
    }

    /// Picks an open task that a chat can still answer. A session-owned task has no such chat.
    pub fn open_task(&self, pick: usize) -> Option<TaskId> {
        let open: Vec<_> = self
            .tasks
            .iter()
            .filter(|task| task.is_open() && !task.session_owned)
            .collect();
        open.get(pick.checked_rem(open.len())?)
            .map(|task| task.id.clone())
    }

    fn progress(&mut self, id: &TaskId) {
        let task = self.task(id);
        task.progress = match task.progress {
            Progress::Queued => Progress::Sent,
            Progress::Sent => Progress::Fetched,
            _ if task.is("Judge") => {
                Progress::Answered(format!(r#"{{"action":"continue","reply":"{id}"}}"#))
            }
            _ => Progress::Answered(format!("answer to {id}")),
        };
        if task.is("worker") && !task.is_open() {
            self.reports.push(format!("answer to {id}"));
        }
    }

    pub fn take(&mut self, step: Step) {
        let (session, request) = (self.session.clone(), TaskId::generate().to_string());
        match step {
            Step::Progress(pick) => self.open_task(pick).iter().for_each(|id| self.progress(id)),
            Step::Fail(pick, reason) => self
                .open_task(pick)
                .iter()
                .for_each(|id| self.task(id).progress = Progress::Failed(reason.into())),
            Step::Call(tokens) => {
                self.update_run(|run, context| {
                    Ok(run.on_call(
                        &session,
                        &request,
                        run.standing(&session, false, context),
                        context,
                    ))
                });
                let offered =
                    self.update_run(|run, context| Ok(run.offer(&session, 10_000, context)));
                self.told.extend(offered.unwrap());
                self.tokens += tokens;
            }
            Step::Spawn(count) => {
                let specs = (0..count).map(|_| WorkerSpec {
                    label: None,
                    prompt: "work".into(),
                    choice: ModelChoice::default(),
                });
                self.update_run(|run, context| run.spawn(specs.collect(), request, context));
            }
            Step::Message(number) => drop(self.update_run(|run, context| {
                run.message(
                    &session,
                    vec![(format!("worker-{number}"), "more".into())],
                    request,
                    context,
                )
            })),
            Step::Check { passes, changes } => {
                self.files += u64::from(changes);
                if let Some((turn, command)) = self.run.to_check() {
                    let findings = Findings {
                        files_before: Some(self.files),
                        files_after: Some(self.files),
                        checked: command.map(|_| Ok((Some(u32::from(!passes)), String::new()))),
                    };
                    self.update_run(|run, context| {
                        run.checked(&turn, findings, context);
                        Ok(())
                    });
                }
            }
            Step::Wait(minutes) => self.time = self.time.after(Duration::from_secs(minutes * 60)),
            Step::User(action) => {
                self.was_stopped |= action == Steer::Stop;
                self.update_run(|run, context| run.apply_command(&action, None, context));
            }
            Step::Crash(orders) => self.crash_after = Some(orders),
        }
        self.settle();
        self.assert_ended_work_has_no_rights();
    }

    fn assert_ended_work_has_no_rights(&self) {
        if self.tasks.iter().any(Task::is_open) {
            return;
        }
        let workers = self.run.workers.iter().map(|worker| &worker.session);
        for member in workers.chain([&self.session]) {
            let standing = self.run.standing(member, false, &self.context());
            assert_eq!(standing, Standing::Ended, "{:#?}", self.run);
        }
    }
}
