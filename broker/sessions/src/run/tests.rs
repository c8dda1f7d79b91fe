//! A run against a simple model of the queue and the chats, with generated steps and crashes.

#![allow(clippy::unwrap_used)]

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use handoff_protocol::{
    sessions::{JobMode, JobPlan, Steer},
    settings::Settings,
};
use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::Result;

#[derive(Debug, Clone)]
enum Step {
    /// Moves one open task a stage on.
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
    /// The daemon dies after this many of the next orders, and before it has saved that.
    Crash(usize),
}

struct Task {
    id: TaskId,
    /// `None`: the job.
    post: Option<Post>,
    progress: Progress,
    carried: bool,
}

impl Task {
    fn is_open(&self) -> bool {
        matches!(
            self.progress,
            Progress::Queued | Progress::Sent | Progress::Fetched
        )
    }

    fn is(&self, title: &str) -> bool {
        self.post
            .as_ref()
            .is_some_and(|post| post.title.starts_with(title))
    }
}

struct World {
    run: Run,
    session: SessionId,
    settings: Arc<Settings>,
    time: Timestamp,
    daemon: Timestamp,
    tokens: u64,
    files: u64,
    tasks: Vec<Task>,
    crash_after: Option<usize>,
    outcomes: usize,
    rebinds: u32,
    /// The reports that were submitted, and all that the prime was told.
    reports: Vec<String>,
    told: Vec<String>,
    was_stopped: bool,
    /// Why queued tasks wait.
    obstacle: Option<Reason>,
}

impl World {
    fn new(mode: JobMode, check: bool) -> Self {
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
                carried: true,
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
        world.steer(|run, now| {
            Ok(run.start_job(&job, &plan, &ModelChoice::default(), None, None, now))
        });
        world
    }

    fn now(&self) -> Now {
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
        Now {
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
            has_one_seat: false,
            others_have_workers: false,
            effects: Vec::new(),
        }
    }

    fn steer<T>(&mut self, change: impl FnOnce(&mut Run, &mut Now) -> Result<T>) -> Option<T> {
        self.settle();
        let (mut run, mut now) = (self.run.clone(), self.now());
        let value = change(&mut run, &mut now).ok()?;
        self.save(run, now);
        self.settle();
        Some(value)
    }

    fn save(&mut self, mut run: Run, mut now: Now) {
        run.advance(&mut now);
        if now.effects.contains(&Effect::RetireChats) {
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
                    .for_each(|order| self.carry_out(order));
                self.daemon.0 += 1;
            }
            std::mem::take(&mut run.orders)
                .iter()
                .for_each(|order| self.carry_out(order));
            let before = run.clone();
            self.save(run, self.now());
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

    fn carry_out(&mut self, order: &Order) {
        match order {
            Order::Post(post) if self.tasks.iter().any(|task| task.id == post.task) => {}
            Order::Post(post) => {
                let is_turn = |task: &Task| task.is("Turn") || task.is("Message");
                let new = Task {
                    id: post.task.clone(),
                    post: Some(post.clone()),
                    progress: Progress::Queued,
                    carried: false,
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
            Order::Carry(id) => self.task(id).carried = true,
            Order::Conclude { job, outcome, .. } if self.task(job).is_open() => {
                self.outcomes += 1;
                self.task(job).progress = outcome
                    .clone()
                    .map_or_else(Progress::Failed, |_| Progress::Answered(String::new()));
            }
            _ => {}
        }
    }

    /// A carried task's chat has ended its turn, so nothing more comes of it.
    fn open_task(&self, pick: usize) -> Option<TaskId> {
        let open: Vec<_> = self
            .tasks
            .iter()
            .filter(|task| task.is_open() && !task.carried)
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

    fn take(&mut self, step: Step) {
        let (session, request) = (self.session.clone(), TaskId::generate().to_string());
        match step {
            Step::Progress(pick) => self.open_task(pick).iter().for_each(|id| self.progress(id)),
            Step::Fail(pick, reason) => self
                .open_task(pick)
                .iter()
                .for_each(|id| self.task(id).progress = Progress::Failed(reason.into())),
            Step::Call(tokens) => {
                self.steer(|run, now| Ok(run.on_call(&session, &request, now)));
                let offered = self.steer(|run, now| Ok(run.offer(&session, 10_000, now)));
                self.told.extend(offered.unwrap());
                self.tokens += tokens;
            }
            Step::Spawn(count) => {
                let hires = (0..count).map(|_| Hire {
                    label: None,
                    prompt: "work".into(),
                    choice: ModelChoice::default(),
                });
                self.steer(|run, now| run.spawn(hires.collect(), request, now));
            }
            Step::Message(number) => drop(self.steer(|run, now| {
                run.message(
                    &session,
                    vec![(format!("worker-{number}"), "more".into())],
                    request,
                    now,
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
                    self.steer(|run, now| {
                        run.checked(&turn, findings, now);
                        Ok(())
                    });
                }
            }
            Step::Wait(minutes) => self.time = self.time.after(Duration::from_secs(minutes * 60)),
            Step::User(action) => {
                self.was_stopped |= action == Steer::Stop;
                self.steer(|run, now| run.obey(&action, None, now));
            }
            Step::Crash(orders) => self.crash_after = Some(orders),
        }
        self.settle();
    }
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let actions = vec![
        Steer::Say {
            text: "hello".into(),
        },
        Steer::Compact,
        Steer::Compact,
        Steer::CancelMove,
        Steer::Pause,
        Steer::Resume,
        Steer::Resume,
    ];
    let step = prop_oneof![
        60 => (0..9usize).prop_map(Step::Progress),
        3 => (0..9usize, prop::sample::select(vec![Reason::ChatFull, Reason::DeliveryUnknown])).prop_map(|(pick, reason)| Step::Fail(pick, reason)),
        15 => (0..8_000u64).prop_map(Step::Call),
        6 => (1..3usize).prop_map(Step::Spawn),
        6 => (1..4usize).prop_map(Step::Message),
        10 => (prop::bool::weighted(0.2), any::<bool>()).prop_map(|(passes, changes)| Step::Check { passes, changes }),
        4 => (0..25u64).prop_map(Step::Wait),
        10 => prop::sample::select(actions).prop_map(Step::User),
        1 => Just(Step::User(Steer::Stop)),
        10 => (0..3usize).prop_map(Step::Crash),
    ];
    prop::collection::vec(step, 0..70)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn whatever_happens_a_job_ends_once_and_no_report_is_lost_or_doubled(
        mode in prop::sample::select(vec![JobMode::Once, JobMode::Goal, JobMode::Loop]),
        check in any::<bool>(),
        steps in steps(),
    ) {
        let mut world = World::new(mode, check);
        steps.into_iter().for_each(|step| world.take(step));
        if world.run.paused_at.is_some() {
            world.take(Step::User(Steer::Resume));
        }
        for _ in 0..200 {
            if world.run.is_live() {
                if world.open_task(0).is_none() {
                    world.take(Step::Wait(30));
                }
                world.take(Step::Progress(0));
                world.take(Step::Check { passes: false, changes: true });
            }
        }
        prop_assert!(!world.run.is_live(), "{:#?}", world.run);
        prop_assert!(world.tasks.iter().all(|task| !task.is_open()));
        prop_assert_eq!(world.outcomes, usize::from(world.tasks[0].progress != Progress::Withdrawn));

        world.take(Step::Call(0));
        world.take(Step::User(Steer::CancelMove));
        world.take(Step::Call(0));
        let first_time = world.told.iter().filter(|text| !text.contains("repeated after a restart"));
        let heard: Vec<_> = first_time.filter_map(|text| Some(text.split_once("Report: ")?.1.to_owned())).collect();
        prop_assert_eq!(heard.iter().collect::<BTreeSet<_>>().len(), heard.len());
        prop_assert!(world.was_stopped || heard == world.reports, "{:?} {:?}", heard, world.reports);
    }
}

#[test]
fn w8_a_resume_that_was_sent_in_time_commits_however_slow_its_tab() {
    for (was_sent, moves) in [(true, 1), (false, 0)] {
        let mut world = World::new(JobMode::Once, false);
        let steps = [
            Step::Progress(0),
            Step::Progress(0),
            Step::Call(10),
            Step::User(Steer::Compact),
            Step::Wait(10),
        ];
        steps.into_iter().for_each(|step| world.take(step));
        assert!(
            world
                .tasks
                .last()
                .unwrap()
                .post
                .as_ref()
                .unwrap()
                .prompt
                .contains(&Piece::Record)
        );
        if was_sent {
            world.take(Step::Progress(0));
        }
        world.take(Step::Wait(60));
        world.take(Step::Progress(0));
        assert_eq!(world.run.moves, moves);
        assert_eq!(
            world.tasks.iter().filter(|task| task.is("Resume")).count(),
            1
        );
    }
}

#[test]
fn a_workers_task_is_withdrawn_if_it_stays_blocked_but_not_for_the_pace() {
    for (reason, progress) in [
        (Reason::SendGap, Progress::Queued),
        (Reason::RateLimited, Progress::Queued),
        (Reason::SessionNotReady, Progress::Withdrawn),
    ] {
        let mut world = World::new(JobMode::Once, false);
        world.obstacle = Some(reason);
        world.take(Step::Spawn(1));
        world.take(Step::Wait(20));
        let task = world.tasks.iter().find(|task| task.is("worker")).unwrap();
        assert_eq!(task.progress, progress, "{reason}");
    }
}

#[test]
fn the_send_gap_hides_no_other_reason_of_a_job() {
    use Reason::{ApprovalNeeded, SendGap};
    let mut world = World::new(JobMode::Once, false);
    world.take(Step::Spawn(2));
    for (reasons, shown) in [
        ([SendGap, ApprovalNeeded], ApprovalNeeded),
        ([ApprovalNeeded, SendGap], ApprovalNeeded),
        ([SendGap, SendGap], SendGap),
    ] {
        let mut now = world.now();
        for (task, reason) in world.tasks[1..].iter().zip(reasons) {
            now.facts.get_mut(&task.id).unwrap().obstacle = Some(reason.into());
        }
        assert_eq!(world.run.obstacle(&now).unwrap().reason, shown);
    }
}

#[test]
fn w12_silence_alone_ends_no_turn() {
    let mut world = World::new(JobMode::Goal, true);
    [
        Step::Spawn(1),
        Step::Progress(0),
        Step::Progress(0),
        Step::Progress(1),
        Step::Progress(1),
    ]
    .into_iter()
    .for_each(|step| world.take(step));
    let before = world.run.clone();
    world.take(Step::Wait(200));
    assert_eq!((world.run.awake(), &world.run), (1, &before));
    world.take(Step::Wait(41));
    assert!(
        matches!(&world.tasks[0].progress, Progress::Failed(problem) if problem.reason == Reason::BudgetSpent)
    );
    assert!(world.tasks.iter().all(|task| !task.is_open()));
}

#[test]
fn every_turn_brief_and_resume_has_the_jobs_model_and_an_unread_turn_moves_along() {
    let mut world = World::new(JobMode::Goal, true);
    world.run.choice.model = Some("chosen".into());
    let failing = Step::Check {
        passes: false,
        changes: true,
    };
    let steps = [
        Step::Progress(0),
        Step::Progress(0),
        Step::Progress(0),
        failing,
        Step::Fail(0, Reason::ChatFull),
        Step::Fail(0, Reason::DeliveryUnknown),
    ];
    steps.into_iter().for_each(|step| world.take(step));
    let [.., second, resume] = &world.tasks[..] else {
        panic!()
    };
    assert!(
        resume
            .post
            .as_ref()
            .unwrap()
            .prompt
            .contains(&Piece::QuestionOf(second.id.clone()))
    );
    assert!(
        [second, resume]
            .iter()
            .all(|task| task.post.as_ref().unwrap().choice == world.run.choice)
    );
    // W8: only the move's own deadline ends it.
    assert!(world.run.moving.is_some());
}
