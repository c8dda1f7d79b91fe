//! Which task is sent when: turns between conversations, the gap, and throttles.

use handoff_protocol::{NewTask, Reason::*, Status::*, TaskId};

use super::rig::{MINUTE, Rig, SECOND, question};

#[derive(Debug, Clone, Copy)]
enum Scoped {
    AtCreate,
    ByHook,
}

async fn ask_in(rig: &Rig, scoped: Scoped, conversation: &str, number: u32) -> TaskId {
    let task = NewTask {
        conversation: matches!(scoped, Scoped::AtCreate).then(|| conversation.into()),
        ..question(&format!("{conversation} {number}"))
    };
    let id = rig.create(task).await;
    rig.queue.bind(conversation, &id).await.unwrap();
    id
}

async fn positions(rig: &Rig, ids: &[TaskId]) -> Vec<Option<u32>> {
    let mut positions = Vec::new();
    for id in ids {
        positions.push(rig.queue.task(id).await.unwrap().queue_position);
    }
    positions
}

#[tokio::test(start_paused = true)]
async fn conversations_take_turns_in_the_order_that_positions_promise() {
    for scoped in [Scoped::AtCreate, Scoped::ByHook] {
        let rig = Rig::with(|chat| chat.workers = 1).await;
        let mut asked = Vec::new();
        for (conversation, count) in [("a", 4), ("b", 2), ("c", 1)] {
            for number in 0..count {
                asked.push(ask_in(&rig, scoped, conversation, number).await);
            }
        }
        let turns = [0, 1, 4, 6, 2, 5, 3].map(|index| asked[index].clone());
        for served in 0..turns.len() {
            let waiting = &turns[served + 1..];
            assert_eq!(rig.script.order(), turns[..=served], "{scoped:?}");
            assert_eq!(
                positions(&rig, waiting).await,
                Vec::from_iter((1..=waiting.len() as u32).map(Some))
            );
            rig.answer(&turns[served]).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_waits_its_conversations_turn() {
    let rig = Rig::with(|chat| chat.workers = 1).await;
    rig.ask("keeps the worker").await;
    let withdrawn = ask_in(&rig, Scoped::ByHook, "a", 0).await;
    rig.queue.cancel(&withdrawn).await.unwrap();
    let first = ask_in(&rig, Scoped::ByHook, "a", 1).await;
    let second = ask_in(&rig, Scoped::ByHook, "a", 2).await;
    let third = ask_in(&rig, Scoped::ByHook, "a", 3).await;
    let retry = rig
        .queue
        .retry(&withdrawn, Default::default(), None)
        .await
        .unwrap();
    let other = ask_in(&rig, Scoped::ByHook, "b", 0).await;
    assert_eq!(
        positions(&rig, &[first, other, second, third, retry.task.task_id]).await,
        [1, 2, 3, 4, 5].map(Some)
    );
}

#[tokio::test(start_paused = true)]
async fn a_task_that_leaves_the_queue_gives_up_its_place() {
    let rig = Rig::with(|chat| chat.workers = 1).await;
    let mut ids = Vec::new();
    for prompt in ["sent", "cancelled", "pasted", "next"] {
        ids.push(rig.ask(prompt).await);
    }
    rig.queue.cancel(&ids[1]).await.unwrap();
    rig.queue.paste(&ids[2], false).await.unwrap();
    assert_eq!(positions(&rig, &ids).await, [None, None, None, Some(1)]);
}

#[tokio::test(start_paused = true)]
async fn sends_keep_the_gap_across_chats_and_over_a_restart() {
    let mut rig = Rig::with(|chat| (chat.workers, chat.min_send_gap) = (4, 5 * SECOND)).await;
    for prompt in ["one", "two", "three", "four"] {
        rig.ask(prompt).await;
    }
    rig.pass(7 * SECOND).await;
    rig = rig.crash().await;
    rig.pass(30 * SECOND).await;
    let commits = rig.script.state().commits.clone();
    let seconds = commits
        .iter()
        .map(|commit| (commit.at - rig.machine.started).as_secs());
    assert_eq!(Vec::from_iter(seconds), [0, 5, 10, 15]);
}

#[tokio::test(start_paused = true)]
async fn a_wait_for_the_gap_has_its_reason_and_calls_nobody() {
    let rig = Rig::with(|chat| chat.min_send_gap = MINUTE).await;
    let mut alerts = rig.queue.alerts();
    let (_, id) = (rig.ask("one").await, rig.ask("two").await);
    rig.pass(10 * SECOND).await;
    assert_eq!(rig.standing(&id).await, (Dispatching, Some(SendGap)));
    rig.pass(MINUTE).await;
    assert_eq!(rig.standing(&id).await, (Dispatched, None));
    assert!(alerts.is_empty(), "{:?}", alerts.try_recv());
}

#[tokio::test(start_paused = true)]
async fn a_change_of_pace_frees_waiting_messages_in_order_without_typing_them_again() {
    let rig = Rig::with(|chat| (chat.workers, chat.min_send_gap) = (3, MINUTE)).await;
    let ids = [rig.ask("1").await, rig.ask("2").await, rig.ask("3").await];
    rig.pass(10 * SECOND).await;
    assert_eq!(rig.script.order(), ids[..1]);
    rig.machine
        .change(|chat| (chat.min_send_gap, chat.backoff) = (5 * SECOND, vec![MINUTE]));
    rig.pass(SECOND).await;
    assert_eq!(rig.script.order(), ids[..2]);
    rig.pass(5 * SECOND).await;
    assert_eq!(rig.script.order(), ids);
    assert_eq!(rig.script.state().drafts.len(), ids.len());
}

#[tokio::test(start_paused = true)]
async fn a_message_that_waits_for_the_gap_takes_up_a_new_app() {
    let rig = Rig::with(|chat| chat.min_send_gap = MINUTE).await;
    let ids = [rig.ask("one").await, rig.ask("two").await];
    rig.machine.change(|chat| chat.app = Some("New".into()));
    rig.pass(2 * MINUTE).await;
    assert_eq!(rig.script.order(), ids);
    let draft = rig.script.state().drafts.pop().unwrap();
    assert_eq!(draft.mention.as_deref(), Some("New"));
}

#[tokio::test(start_paused = true)]
async fn a_task_that_was_claimed_before_a_crash_keeps_its_turn() {
    let mut rig = Rig::with(|chat| (chat.workers, chat.min_send_gap) = (1, 5 * SECOND)).await;
    let ids = [rig.ask("1").await, rig.ask("2").await, rig.ask("3").await];
    rig.answer(&ids[0]).await;
    assert_eq!(rig.standing(&ids[1]).await, (Dispatching, None));
    rig = rig.crash().await;
    rig.pass(10 * SECOND).await;
    assert_eq!(rig.script.order(), ids[..2]);
}

/// Three tasks for three workers, which met a throttle that the page no longer shows.
async fn throttled() -> (Rig, [TaskId; 3]) {
    let rig = Rig::with(|chat| chat.workers = 3).await;
    rig.script.block(Some(RateLimited));
    let ids = [rig.ask("1").await, rig.ask("2").await, rig.ask("3").await];
    rig.script.block(None);
    (rig, ids)
}

#[tokio::test(start_paused = true)]
async fn a_throttle_pauses_all_then_leaves_one_worker_even_over_restarts() {
    let (mut rig, ids) = throttled().await;
    rig.pass(2 * MINUTE).await;
    rig = rig.crash().await;
    rig.queue.resume().await.unwrap();
    rig.pass(2 * MINUTE).await;
    rig.pass(59 * SECOND).await;
    for id in &ids {
        assert_eq!(rig.standing(id).await, (Queued, Some(RateLimited)));
    }
    rig.pass(SECOND).await;
    assert_eq!(rig.script.order(), ids[..1]);

    rig.fetch(&ids[0]).await;
    rig = rig.crash().await;
    rig.pass(29 * MINUTE).await;
    assert_eq!(rig.queue.status().await.unwrap().workers, 1);
    assert_eq!(rig.script.order(), ids[..1]);
    rig.pass(MINUTE).await;
    assert_eq!(rig.queue.status().await.unwrap().workers, 3);
    assert_eq!(rig.script.order().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_second_throttle_backs_off_longer() {
    let (rig, ids) = throttled().await;
    rig.script.block(Some(RateLimited));
    rig.pass(5 * MINUTE).await;
    rig.script.block(None);
    rig.pass(14 * MINUTE).await;
    assert_eq!(rig.standing(&ids[0]).await, (Queued, Some(RateLimited)));
    rig.pass(MINUTE).await;
    assert_eq!(rig.script.order(), ids[..1]);
}

#[tokio::test(start_paused = true)]
async fn a_throttle_that_ran_out_during_sleep_is_not_waited_for_again() {
    let (rig, _) = throttled().await;
    rig.pass(SECOND).await;
    rig.machine.sleep(600 * MINUTE);
    rig.pass(30 * SECOND).await;
    assert_eq!(rig.script.order().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_throttle_holds_back_a_message_that_was_already_prepared() {
    let rig = Rig::with(|chat| chat.min_send_gap = 5 * SECOND).await;
    let (sent, prepared) = (rig.ask("one").await, rig.ask("two").await);
    assert_eq!(rig.standing(&prepared).await, (Dispatching, None));
    rig.script.block(Some(RateLimited));
    rig.pass(MINUTE).await;
    assert_eq!(rig.standing(&prepared).await, (Queued, Some(RateLimited)));
    assert_eq!(rig.script.state().abandoned, 1);
    assert_eq!(rig.script.order(), [sent]);
}

#[tokio::test(start_paused = true)]
async fn an_account_warning_stops_sending_until_the_user_resumes() {
    let mut rig = Rig::new().await;
    rig.script.block(Some(AccountWarning));
    let id = rig.ask("question").await;
    rig.script.block(None);
    rig = rig.crash().await;
    rig.pass(600 * MINUTE).await;
    assert_eq!(rig.standing(&id).await, (Queued, Some(AccountWarning)));
    rig.queue.resume().await.unwrap();
    assert_eq!(rig.standing(&id).await, (Dispatched, None));
}

#[tokio::test(start_paused = true)]
async fn a_task_waits_for_a_chat_when_all_are_busy_or_its_own_is() {
    let rig = Rig::with(|chat| chat.workers = 2).await;
    let waits = async |id: &TaskId| rig.queue.task(id).await.unwrap().waits_for_chat;
    let first = rig.ask("first").await;
    let follow_up = NewTask {
        follow_up_to: Some(first.clone()),
        ..question("follow-up")
    };
    let follow_up = rig.create(follow_up).await;
    assert!(waits(&follow_up).await);
    let (second, third) = (rig.ask("second").await, rig.ask("third").await);
    assert_eq!((waits(&second).await, waits(&third).await), (false, true));
    rig.answer(&second).await;
    assert!(!waits(&third).await);
}
