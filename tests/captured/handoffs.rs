//! Sending, on the captured composer, mention list, picker and approval card.

use handoff_protocol::{Effort, Reason, Status};
use handoff_stand_in::{self as stand_in, Access, Approval, Behaviour, ChipNeeded, Stage};

use super::scene;
use crate::support::{assert_has, awkward_text};

#[tokio::test]
async fn the_app_is_mentioned_and_the_pickers_ruler_is_not_read() {
    let Some(scene) = scene(|page| page.chip_needed = ChipNeeded::EveryMessage).await else {
        return;
    };
    let first = scene.hand_off("first").await;
    scene.chat_url(&first).await;
    let second = scene
        .create_with("second", |task| task.follow_up_to = Some(first.clone()))
        .await;
    scene.completes(&second, "second").await;

    let task = scene.connect().await.task(&first).await.unwrap();
    let selected = task.answered_by.unwrap().selected;
    assert_eq!(selected.effort, Some(Effort::Medium));
    assert!(
        !selected.model.unwrap_or_default().contains("effort"),
        "the ruler was read"
    );
    let messages = scene.chatgpt.record().messages;
    assert_eq!(messages[0].conversation_id, messages[1].conversation_id);
    assert!(messages.iter().all(|message| message.apps == ["Handoff"]));
}

#[tokio::test]
async fn an_app_is_told_from_its_namesakes_and_one_to_connect_is_not_clicked() {
    let Some(scene) = scene(|page| page.connector_app = "Atlas".into()).await else {
        return;
    };
    // The list has "Demo Atlas" before it.
    scene.set("chat.app", "Atlas");
    scene.hand_off("installed").await;
    assert_eq!(scene.chatgpt.record().messages[0].apps, ["Atlas"]);

    scene
        .run(&["config", "set", "timeouts.app_list", "1s"])
        .await
        .ok();
    scene
        .run(&["config", "set", "chat.app", "Slack"])
        .await
        .ok();
    let id = scene.create("not installed").await;
    let task = scene
        .reports(&id, Status::Failed, Reason::AppNotOffered)
        .await;
    assert_has(&task.problem.unwrap().detail, "listed, but not installed");
    scene.assert_sent(&id, 0);
}

#[tokio::test]
async fn a_model_and_an_effort_are_chosen() {
    let Some(scene) = scene(|_| {}).await else {
        return;
    };
    let id = scene
        .create_with("think", |task| {
            task.choice.model = Some("gpt-5.6 sol".into());
            task.choice.effort = Some(Effort::High);
        })
        .await;
    scene.completes(&id, "think").await;
    let message = scene.chatgpt.record().messages[0].clone();
    assert_eq!(
        (message.model.as_str(), message.effort),
        ("GPT-5.6 Sol", stand_in::Effort::High)
    );
}

#[tokio::test]
async fn an_approval_card_in_german_is_left_to_the_user() {
    let asking = Behaviour::AskApproval(Stage::BeforeSubmit);
    let Some(scene) = scene(|page| page.behaviour = asking).await else {
        return;
    };
    let id = scene.create("may I").await;
    scene
        .reports(&id, Status::WaitingApproval, Reason::ApprovalNeeded)
        .await;
    scene.chatgpt.answer_approval(Approval::AllowOnce);
    scene.completes(&id, "may I").await;
}

#[tokio::test]
async fn a_long_task_is_uploaded_whole() {
    let Some(scene) = scene(|_| {}).await else {
        return;
    };
    scene.set("chat.reply", "page");
    scene.chatgpt.answer_with(|_| "Read.".into());
    let prompt = awkward_text(6_000);
    let id = scene.create(&prompt).await;
    assert_eq!(scene.answer(&id).await.trim(), "Read.");
    scene.assert_sent(&id, 1);
    let message = scene.chatgpt.record().messages[0].clone();
    assert_has(str::from_utf8(&message.uploads[0].bytes).unwrap(), &prompt);
}

#[tokio::test]
async fn the_logged_out_page_in_chinese_is_known() {
    let Some(scene) = scene(|page| page.access = Access::Guest).await else {
        return;
    };
    let id = scene.create("who").await;
    scene
        .reports(&id, Status::Queued, Reason::SessionNotReady)
        .await;
    scene.assert_sent(&id, 0);
}
