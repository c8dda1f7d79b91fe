//! The count of Pro messages, and its limit.

use handoff_protocol::{
    Effort, ModelChoice, NewTask, Reason, Status, backend::Delivery, message::MessageKind,
    settings::BackendKind,
};

use super::{
    rig::{MINUTE, Rig, SECOND, question},
    script::Call,
};

const REFUSED: (Status, Option<Reason>) = (Status::Failed, Some(Reason::ProLimitReached));

fn pro(prompt: &str) -> NewTask {
    let mut task = question(prompt);
    task.choice.effort = Some(Effort::Pro);
    task
}

async fn count(rig: &Rig) -> u32 {
    rig.queue.status().await.unwrap().pro.this_week
}

#[test]
fn pro_is_a_whole_word_of_a_models_name() {
    let is_pro = |name: &str| {
        let choice = ModelChoice {
            model: Some(name.into()),
            ..ModelChoice::default()
        };
        choice.is_pro()
    };
    assert_eq!(
        ["GPT-6 Pro", "o3-pro", "Prose", "GPT-6"].map(is_pro),
        [true, true, false, false]
    );
}

#[tokio::test(start_paused = true)]
async fn each_pro_message_counts_for_a_week_whatever_becomes_of_its_task() {
    let rig = Rig::new().await;
    let unsent = Delivery::NotSent(Reason::SendFailed.into());
    rig.script.state().deliveries.push_back(unsent);
    let id = rig.create(pro("hard")).await;
    assert_eq!(count(&rig).await, 0);
    rig.pass(SECOND).await;
    assert_eq!(count(&rig).await, 1);

    rig.fetch(&id).await;
    rig.end_turn(&id).await;
    assert_eq!(rig.script.committed(&id).pop(), Some(MessageKind::Reminder));
    rig.answer(&id).await;
    rig.queue.remove(&id).await.unwrap();
    let easy = rig.ask("easy").await;
    rig.answer(&easy).await;
    let mut on_the_api = question("elsewhere");
    (on_the_api.backend, on_the_api.choice.model) = (Some(BackendKind::Api), Some("x-pro".into()));
    rig.create(on_the_api).await;
    let rig = rig.crash().await;
    assert_eq!(count(&rig).await, 2);

    rig.machine.sleep(MINUTE * (7 * 24 * 60 - 1));
    assert_eq!(count(&rig).await, 2);
    rig.machine.sleep(MINUTE);
    assert_eq!(count(&rig).await, 0);
}

#[tokio::test(start_paused = true)]
async fn two_chats_cannot_both_take_the_last_pro_message() {
    let rig = Rig::with(|chat| chat.pro_per_week = Some(1)).await;
    rig.script.hold(Some(Call::Prepare));
    let ids = [rig.create(pro("one")).await, rig.create(pro("two")).await];
    rig.script.hold(None);
    rig.settle().await;
    let sent = rig.script.order();
    assert_eq!(sent.len(), 1);
    let other = ids.iter().find(|id| **id != sent[0]).unwrap();
    assert_eq!(rig.standing(other).await, REFUSED);

    let third = rig.create(pro("three")).await;
    assert_eq!(rig.standing(&third).await, REFUSED);
    assert_eq!(rig.script.state().drafts.len(), 2, "it was not even typed");

    // Nor is a reminder sent past the limit.
    rig.fetch(&sent[0]).await;
    rig.end_turn(&sent[0]).await;
    let problem = rig.queue.task(&sent[0]).await.unwrap().problem.unwrap();
    assert!(problem.detail.contains("PRO_LIMIT_REACHED"), "{problem}");

    let easy = rig.ask("easy").await;
    rig.machine.sleep(MINUTE * 7 * 24 * 60);
    let later = rig.create(pro("next week")).await;
    assert_eq!(rig.script.order()[1..], [easy, later]);
}

#[tokio::test(start_paused = true)]
async fn the_limit_holds_where_pro_is_only_what_the_page_has() {
    let rig = Rig::with(|chat| chat.pro_per_week = Some(0)).await;
    rig.script.state().selected = Some(pro("").choice);
    let id = rig.ask("names nothing").await;
    assert_eq!(rig.standing(&id).await, REFUSED);
    assert_eq!((rig.script.order().len(), count(&rig).await), (0, 0));
}
