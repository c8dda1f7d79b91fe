//! What the queue tells the desktop: whether to stay awake, and when to call a person.

use handoff_protocol::{Reason::*, Status::*, Timestamp, api::HookWait};
use tokio::sync::broadcast::Receiver;

use super::rig::{MINUTE, Rig, SECOND};
use crate::Alert;

/// The alerts since the last call, as `title: body`.
fn drain(alerts: &mut Receiver<Alert>) -> Vec<String> {
    std::iter::from_fn(|| alerts.try_recv().ok())
        .map(|alert| format!("{}: {}", alert.title, alert.body))
        .collect()
}

#[tokio::test(start_paused = true)]
async fn busy_means_that_chatgpt_is_at_work() {
    let rig = Rig::new().await;
    let busy = rig.queue.busy();
    assert!(!*busy.borrow());
    rig.script.block(Some(SessionNotReady));
    let id = rig.ask("question").await;
    assert!(!*busy.borrow(), "a login may take days");
    rig.script.block(None);
    assert_eq!(rig.standing(&id).await, (Dispatched, None));
    assert!(*busy.borrow());

    let rig = rig.crash().await;
    let busy = rig.queue.busy();
    assert!(*busy.borrow());
    rig.answer(&id).await;
    assert!(!*busy.borrow());
}

#[tokio::test(start_paused = true)]
async fn one_cause_calls_a_person_once() {
    for reason in [SessionNotReady, DraftInComposer, AccountWarning] {
        let rig = Rig::new().await;
        let mut alerts = rig.queue.alerts();
        rig.script.block(Some(reason));
        for prompt in ["one", "two", "three"] {
            rig.ask(prompt).await;
        }
        rig.pass(10 * MINUTE).await;
        let (sentence, action) = (reason.sentence(), reason.action());
        assert_eq!(
            drain(&mut alerts),
            [format!("Handoff needs you: {sentence} {action}")]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_approval_card_calls_a_person_and_a_busy_chat_does_not() {
    let rig = Rig::new().await;
    let mut alerts = rig.queue.alerts();
    rig.script.block(Some(ChatBusy));
    let id = rig.ask("question").await;
    assert_eq!(rig.standing(&id).await, (Queued, Some(ChatBusy)));
    rig.script.block(None);
    rig.settle().await;
    rig.script.block(Some(ApprovalNeeded));
    rig.pass(60 * MINUTE).await;
    let standing = rig.standing(&id).await;
    assert_eq!(standing, (WaitingApproval, Some(ApprovalNeeded)));
    let (sentence, action) = (ApprovalNeeded.sentence(), ApprovalNeeded.action());
    assert_eq!(
        drain(&mut alerts),
        [format!("Handoff needs you: {sentence} {action}")]
    );
}

#[tokio::test(start_paused = true)]
async fn only_an_outcome_that_nobody_took_raises_an_alert() {
    let rig = Rig::with(|chat| chat.workers = 8).await;
    let mut alerts = rig.queue.alerts();
    let (fetched, announced) = (rig.ask("fetched").await, rig.ask("announced").await);
    let (cancelled, unclaimed) = (rig.ask("cancelled").await, rig.ask("unclaimed").await);
    let unanswered = rig.ask("unanswered").await;
    rig.queue.bind("chat", &announced).await.unwrap();
    for id in [&fetched, &announced, &unclaimed] {
        rig.answer(id).await;
    }
    rig.queue.cancel(&cancelled).await.unwrap();
    rig.queue
        .outcome_fetched(&fetched, Completed, 0)
        .await
        .unwrap();
    let hook = HookWait {
        conversation: "chat".into(),
        wait_ms: 0,
        since: Timestamp(0),
    };
    rig.queue.await_announcement(&hook).await.unwrap();
    rig.end_turn(&unanswered).await;
    rig.pass(10 * SECOND).await;
    let action = NotFetched.action().replace("ID", unanswered.as_str());
    let sentence = NotFetched.sentence();
    assert_eq!(
        drain(&mut alerts),
        [
            format!("ChatGPT has answered: unclaimed\nRun `handoff show {unclaimed}`."),
            format!("A handoff got no answer: unanswered\n{sentence} {action}"),
        ]
    );
}
