//! Tests of a run's invariants, over generated and hand-picked steps.

#![allow(clippy::unwrap_used)]

mod model;

use std::collections::BTreeSet;

use handoff_protocol::sessions::{JobMode, Steer};
use proptest::{prelude::*, test_runner::RngSeed};

use self::model::{Step, World};
use super::*;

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
        let mut context = world.context();
        for (task, reason) in world.tasks[1..].iter().zip(reasons) {
            context.facts.get_mut(&task.id).unwrap().obstacle = Some(reason.into());
        }
        assert_eq!(world.run.obstacle(&context).unwrap().reason, shown);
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
    // Only the move's own deadline ends it, not the unknown delivery.
    assert!(world.run.moving.is_some());
}
