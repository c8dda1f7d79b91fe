//! What the asker and ChatGPT do while a send is half way.

use handoff_protocol::{
    ErrorCode,
    Reason::*,
    Status::*,
    TaskId,
    backend::Delivery,
    message::MessageKind::{Dispatch, Reminder},
};

use super::{
    rig::{MINUTE, Rig, SECOND, submit},
    script::Call,
};

const BEFORE_FENCE: [Call; 3] = [Call::Open, Call::CheckLink, Call::Prepare];

fn not_sent() -> Delivery {
    Delivery::NotSent(SendFailed.into())
}

/// A task whose lane is paused at `call`.
async fn held_at(call: Call, deliveries: &[Delivery]) -> (Rig, TaskId) {
    let rig = Rig::new().await;
    rig.script.hold(Some(call));
    rig.script.state().deliveries = deliveries.to_vec().into();
    let id = rig.ask("question").await;
    (rig, id)
}

/// Lets the lane go on, with time for any second try.
async fn let_go(rig: &Rig) {
    rig.settle().await;
    rig.script.hold(None);
    rig.pass(10 * SECOND).await;
}

#[tokio::test(start_paused = true)]
async fn a_cancel_before_the_fence_sends_nothing() {
    for call in BEFORE_FENCE {
        let (rig, id) = held_at(call, &[]).await;
        rig.queue.cancel(&id).await.unwrap();
        let_go(&rig).await;
        assert_eq!(rig.standing(&id).await, (Cancelled, None), "{call:?}");
        assert_eq!(rig.script.committed(&id), [], "{call:?}");
        assert_eq!(rig.script.state().in_use, 0, "{call:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_paste_before_the_fence_leaves_the_task_to_the_user() {
    for call in BEFORE_FENCE {
        let (rig, id) = held_at(call, &[]).await;
        rig.queue.paste(&id, false).await.unwrap();
        let_go(&rig).await;
        let standing = rig.standing(&id).await;
        assert_eq!(standing, (Queued, Some(AwaitingPaste)), "{call:?}");
        assert_eq!(rig.script.committed(&id), [], "{call:?}");
        assert_eq!(rig.script.state().in_use, 0, "{call:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_that_waits_for_the_gap_can_still_be_taken_back() {
    let rig = Rig::with(|chat| (chat.workers, chat.min_send_gap) = (3, 5 * SECOND)).await;
    let sent = rig.ask("sent").await;
    let (cancelled, pasted) = (rig.ask("cancelled").await, rig.ask("pasted").await);
    rig.queue.cancel(&cancelled).await.unwrap();
    rig.queue.paste(&pasted, false).await.unwrap();
    let_go(&rig).await;
    assert_eq!(rig.script.order(), [sent]);
    assert_eq!(rig.script.state().in_use, 1);
}

#[tokio::test(start_paused = true)]
async fn past_the_fence_a_paste_is_refused_and_a_cancel_stops_the_turn() {
    for (call, deliveries, stops) in [
        (Call::Commit, vec![Delivery::Sent], 1),
        (Call::Commit, vec![Delivery::Unknown], 1),
        (Call::Commit, vec![not_sent()], 0),
        (Call::Verify, vec![Delivery::Unknown, not_sent()], 1),
    ] {
        let (rig, id) = held_at(call, &deliveries).await;
        let refusal = rig.queue.paste(&id, false).await.unwrap_err();
        assert_eq!(refusal.code, ErrorCode::Conflict);
        rig.queue.cancel(&id).await.unwrap();
        let_go(&rig).await;
        assert_eq!(rig.standing(&id).await, (Cancelled, None));
        assert_eq!(rig.script.committed(&id), [Dispatch], "{deliveries:?}");
        let state = rig.script.state();
        assert_eq!((state.stops, state.in_use), (stops, 0), "{deliveries:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_reminder_in_the_making_gives_way_to_a_cancel_or_an_answer() {
    for call in [Call::CheckLink, Call::Prepare] {
        for ending in [Cancelled, Completed] {
            let rig = Rig::new().await;
            let id = rig.ask("question").await;
            rig.fetch(&id).await;
            rig.script.hold(Some(call));
            rig.end_turn(&id).await;
            match ending {
                Cancelled => drop(rig.queue.cancel(&id).await.unwrap()),
                _ => drop(submit(&rig.queue, &id, "answer").await.unwrap()),
            }
            let_go(&rig).await;
            assert_eq!(rig.standing(&id).await, (ending, None));
            assert_eq!(rig.script.committed(&id), [Dispatch], "{call:?}");
            assert_eq!(rig.script.state().in_use, 0);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_proof_lets_a_message_be_sent_again() {
    for (deliveries, commits, standing) in [
        (vec![not_sent()], 2, (Dispatched, None)),
        (vec![Delivery::Unknown, not_sent()], 2, (Dispatched, None)),
        (vec![Delivery::Unknown], 1, (Dispatched, None)),
        (
            vec![Delivery::Unknown; 2],
            1,
            (TimedOut, Some(DeliveryUnknown)),
        ),
        (vec![not_sent(); 9], 4, (Failed, Some(SendFailed))),
    ] {
        let (rig, id) = held_at(Call::Commit, &deliveries).await;
        let_go(&rig).await;
        assert_eq!(rig.standing(&id).await, standing, "{deliveries:?}");
        assert_eq!(rig.script.committed(&id).len(), commits, "{deliveries:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_crash_at_any_step_ends_in_one_commit() {
    for call in BEFORE_FENCE.into_iter().chain([Call::Commit]) {
        let (rig, id) = held_at(call, &[]).await;
        let rig = rig.crash().await;
        let_go(&rig).await;
        assert_eq!(rig.standing(&id).await, (Dispatched, None), "{call:?}");
        assert_eq!(rig.script.committed(&id), [Dispatch], "{call:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_fetch_overtakes_whatever_the_page_says_of_the_send() {
    for (call, deliveries) in [
        (Call::Commit, vec![not_sent()]),
        (Call::Commit, vec![Delivery::Unknown; 2]),
        (Call::Verify, vec![Delivery::Unknown, not_sent()]),
        (Call::Verify, vec![Delivery::Unknown; 2]),
    ] {
        // In the second round the page's verdict is already on its way when the fetch is stored.
        for verdict_on_its_way in [false, true] {
            let (rig, id) = held_at(call, &deliveries).await;
            let verdict = async { rig.script.hold((!verdict_on_its_way).then_some(call)) };
            tokio::join!(biased; rig.fetch(&id), verdict);
            let_go(&rig).await;
            assert_eq!(rig.standing(&id).await, (Processing, None));
            assert_eq!(rig.script.committed(&id), [Dispatch], "{deliveries:?}");
            assert!(!rig.answer(&id).await.late);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_fetch_that_refutes_a_proof_stops_the_second_send() {
    let (rig, id) = held_at(Call::Commit, &[not_sent()]).await;
    rig.script.hold(Some(Call::Prepare));
    rig.pass(SECOND).await;
    assert_eq!(rig.standing(&id).await.0, Dispatching);
    rig.fetch(&id).await;
    let_go(&rig).await;
    assert_eq!(rig.standing(&id).await, (Processing, None));
    assert_eq!(rig.script.committed(&id), [Dispatch]);
    rig.pass(180 * MINUTE).await;
    assert_eq!(rig.standing(&id).await, (TimedOut, Some(NotSubmitted)));
}

#[tokio::test(start_paused = true)]
async fn a_late_fetch_reopens_the_task_and_its_chat_is_watched_again() {
    for (deliveries, reason) in [
        (vec![], NotFetched),
        (vec![Delivery::Unknown; 2], DeliveryUnknown),
    ] {
        let (rig, id) = held_at(Call::Commit, &deliveries).await;
        rig.queue.bind("chat", &id).await.unwrap();
        let_go(&rig).await;
        rig.pass(15 * MINUTE).await;
        assert_eq!(rig.standing(&id).await, (TimedOut, Some(reason)));
        rig.queue.outcome_fetched(&id, TimedOut, 0).await.unwrap();
        let marker = rig.machine.home.pending_marker("chat");
        assert!(!marker.exists());

        assert!(rig.queue.fetch(&id).await.unwrap().late);
        assert_eq!(rig.standing(&id).await, (Processing, None));
        assert!(marker.exists());
        rig.end_turn(&id).await;
        assert_eq!(rig.script.committed(&id), [Dispatch, Reminder]);
        assert!(rig.answer(&id).await.late);
        assert!(!rig.queue.task(&id).await.unwrap().fetched);
    }
}
