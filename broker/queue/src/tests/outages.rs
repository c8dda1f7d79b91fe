//! Deadlines and reminders when the machine sleeps, the tunnel drops or the daemon dies.

use handoff_protocol::{
    Reason::*,
    Status::*,
    message::MessageKind::{Dispatch, Reminder},
};

use super::rig::{MINUTE, Rig, SECOND, submit};

#[tokio::test(start_paused = true)]
async fn deadlines_stand_still_while_the_machine_sleeps() {
    let rig = Rig::new().await;
    let (unfetched, fetched) = (rig.ask("one").await, rig.ask("two").await);
    rig.fetch(&fetched).await;
    rig.machine.sleep(600 * MINUTE);
    rig.pass(MINUTE).await;
    assert_eq!(rig.script.state().refreshes, 2, "a stream dies in sleep");

    rig.pass(13 * MINUTE).await;
    assert_eq!(rig.standing(&unfetched).await, (Dispatched, None));
    rig.pass(MINUTE).await;
    assert_eq!(rig.standing(&unfetched).await, (TimedOut, Some(NotFetched)));
    rig.pass(164 * MINUTE).await;
    assert_eq!(rig.standing(&fetched).await, (Processing, None));
    rig.pass(MINUTE).await;
    assert_eq!(rig.standing(&fetched).await, (TimedOut, Some(NotSubmitted)));
    assert_eq!(rig.script.order(), [unfetched, fetched]);
    assert_eq!(rig.script.state().refreshes, 2);
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_ends_with_no_answer_is_reminded_once() {
    let rig = Rig::new().await;
    let id = rig.ask("question").await;
    rig.fetch(&id).await;
    rig.pass(90 * MINUTE).await;
    assert_eq!(rig.script.committed(&id), [Dispatch]);
    rig.end_turn(&id).await;
    assert_eq!(rig.script.committed(&id), [Dispatch, Reminder]);
    rig.end_turn(&id).await;
    assert_eq!(rig.script.committed(&id), [Dispatch, Reminder]);
    assert_eq!(rig.standing(&id).await, (TimedOut, Some(NotSubmitted)));
    assert!(rig.answer(&id).await.late);
}

#[tokio::test(start_paused = true)]
async fn a_sleep_earns_a_reminder_of_its_own_once_the_tunnel_is_back() {
    for tunnel_lags in [false, true] {
        let rig = Rig::new().await;
        let id = rig.ask("question").await;
        rig.fetch(&id).await;
        rig.machine.sleep(600 * MINUTE);
        rig.script.set_tunnel_down(tunnel_lags);
        rig.end_turn(&id).await;
        if tunnel_lags {
            rig.pass(5 * MINUTE).await;
            assert_eq!(rig.standing(&id).await, (Processing, Some(TunnelDown)));
            assert_eq!(rig.script.committed(&id), [Dispatch]);
            rig.script.set_tunnel_down(false);
            rig.pass(5 * SECOND).await;
        }
        assert_eq!(rig.standing(&id).await, (Processing, None));
        assert_eq!(rig.script.committed(&id), [Dispatch, Reminder]);

        rig.end_turn(&id).await;
        rig.end_turn(&id).await;
        assert_eq!(rig.script.committed(&id), [Dispatch, Reminder, Reminder]);
        assert_eq!(rig.standing(&id).await, (TimedOut, Some(NotSubmitted)));
    }
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_gets_through_first_calls_the_reminder_off() {
    let rig = Rig::new().await;
    let id = rig.ask("question").await;
    rig.fetch(&id).await;
    rig.script.set_tunnel_down(true);
    rig.end_turn(&id).await;
    assert_eq!(rig.standing(&id).await, (Processing, Some(TunnelDown)));
    rig.script.set_tunnel_down(false);
    submit(&rig.queue, &id, "answer").await.unwrap();
    rig.pass(MINUTE).await;
    assert_eq!(rig.standing(&id).await, (Completed, None));
    assert_eq!(rig.script.committed(&id), [Dispatch]);
    assert_eq!(rig.script.state().in_use, 0);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_sent_into_a_dead_tunnel() {
    let rig = Rig::new().await;
    rig.script.set_tunnel_down(true);
    let ids = [rig.ask("one").await, rig.ask("two").await];
    rig.pass(30 * MINUTE).await;
    for id in &ids {
        assert_eq!(rig.standing(id).await, (Queued, Some(TunnelDown)));
    }
    assert_eq!(rig.script.order(), []);
    rig.script.set_tunnel_down(false);
    rig.pass(5 * SECOND).await;
    assert_eq!(rig.script.order(), ids);
}

#[tokio::test(start_paused = true)]
async fn a_restart_counts_as_an_outage_even_before_the_fetch() {
    let rig = Rig::new().await;
    let id = rig.ask("question").await;
    let rig = rig.crash().await;
    assert_eq!(rig.script.committed(&id), [Dispatch]);
    rig.end_turn(&id).await;
    assert_eq!(rig.script.committed(&id), [Dispatch, Reminder]);
    rig.end_turn(&id).await;
    assert_eq!(rig.standing(&id).await, (TimedOut, Some(NotFetched)));
}
