//! A wall clock that is set back. One that jumps forward is a sleep, as in `outages`.

use std::time::Duration;

use handoff_protocol::{
    Reason::*,
    Status::*,
    api::{HookWait, ListQuery},
};

use super::rig::{MINUTE, Rig};

const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);

#[tokio::test(start_paused = true)]
async fn a_throttle_lasts_no_longer_than_the_longest_back_off_even_over_a_restart() {
    let mut rig = Rig::new().await;
    rig.script.block(Some(RateLimited));
    let id = rig.ask("held").await;
    rig.script.block(None);
    rig.machine.set_clock_back(YEAR);
    rig.pass(20 * MINUTE).await;
    rig = rig.crash().await;
    assert_eq!(rig.standing(&id).await, (Queued, Some(RateLimited)));
    rig.pass(12 * MINUTE).await;
    assert_eq!(rig.script.order(), [id]);
}

#[tokio::test(start_paused = true)]
async fn order_deadlines_and_the_gap_between_sends_do_not_follow_the_clock() {
    let mut rig = Rig::with(|chat| (chat.workers, chat.min_send_gap) = (1, MINUTE)).await;
    let (first, second) = (rig.ask("1").await, rig.ask("2").await);
    rig.machine.set_clock_back(YEAR);
    let third = rig.ask("3").await;
    rig = rig.crash().await;
    rig.answer(&first).await;
    rig.pass(2 * MINUTE).await;
    assert_eq!(rig.script.order(), [first.clone(), second.clone()]);
    rig.machine.set_clock_back(YEAR);
    rig.pass(15 * MINUTE).await;
    assert_eq!(rig.standing(&second).await, (TimedOut, Some(NotFetched)));

    let listed = rig.queue.list(&ListQuery::default()).await.unwrap();
    let listed: Vec<_> = listed.into_iter().map(|task| task.task_id).collect();
    assert_eq!(listed, [third, second, first]);
}

#[tokio::test(start_paused = true)]
async fn the_later_stop_hook_gets_the_outcome() {
    let rig = Rig::new().await;
    let id = rig.ask("question").await;
    rig.queue.bind("chat", &id).await.unwrap();
    let mut hooks = Vec::new();
    for _ in 0..2 {
        let hook = HookWait {
            conversation: "chat".into(),
            wait_ms: 60_000,
            since: rig.queue.now(),
        };
        let queue = rig.queue.clone();
        hooks.push(tokio::spawn(async move {
            queue.await_announcement(&hook).await
        }));
        rig.settle().await;
        rig.machine.set_clock_back(YEAR);
    }
    rig.answer(&id).await;
    for (hook, outcomes) in hooks.into_iter().zip([0, 1]) {
        assert_eq!(hook.await.unwrap().unwrap().outcomes.len(), outcomes);
    }
}
