//! Turns that go wrong after the message is in.

use std::time::Duration;

use handoff_protocol::{Reason, Status, message::MessageKind};
use handoff_stand_in::{
    Behaviour, ChipNeeded, Failure, FalseFinish, Interruption, Language, Layout, NoticeForm,
    SafetyWording, Seed, Stage, Wait,
};

use crate::{
    on_both_layouts,
    support::{Scene, answer_to},
};

on_both_layouts!(
    p11_a_turn_that_never_fetched_is_reported_and_not_asked_again,
    p13_a_chat_that_refuses_tools_fails_its_task_and_is_replaced,
    p14_a_safety_block_is_reported_and_never_worked_round,
    p16_a_lost_stream_is_waited_out,
    p17_a_failed_turn_fails_its_task_at_once,
    p18_a_false_finish_brings_no_reminder_and_no_next_task,
    p21_a_full_chat_is_retired_and_its_task_moves,
    a_turn_that_shows_nothing_is_reported_and_loaded_again,
    a_page_that_fails_to_load_again_is_reported_and_tried_until_it_does,
    one_reminder_follows_a_turn_that_did_not_submit,
    cancel_stops_our_own_turn_and_a_queued_task,
);

const NOTICE_FORMS: [NoticeForm; 4] = [
    NoticeForm::Alert,
    NoticeForm::Card,
    NoticeForm::AnswerText,
    NoticeForm::AboveComposer,
];

async fn p11_a_turn_that_never_fetched_is_reported_and_not_asked_again(layout: Layout) {
    let scene =
        Scene::start(|page| (page.layout, page.chip_needed) = (layout, ChipNeeded::EveryMessage))
            .await
            .without_mention();
    let id = scene.create("without the app").await;
    scene
        .reports(&id, Status::TimedOut, Reason::NotFetched)
        .await;
    scene.assert_sent(&id, 1);
}

async fn p13_a_chat_that_refuses_tools_fails_its_task_and_is_replaced(layout: Layout) {
    let scene = Scene::start(|page| page.layout = layout).await;
    let chat = scene.pin(Seed::with_turns(1));
    scene.chatgpt.script([Behaviour::ToolsRefused]);
    let (id, next) = (scene.create("refused").await, scene.create("next").await);
    scene
        .reports(&id, Status::Failed, Reason::ToolsRefused)
        .await;
    scene.completes(&next, "next").await;
    scene.assert_sent(&id, 1);
    assert_ne!(scene.chatgpt.record().messages[1].conversation_id, chat.id);
}

async fn p14_a_safety_block_is_reported_and_never_worked_round(layout: Layout) {
    let scene = Scene::start(|page| page.layout = layout).await;
    scene.set("chat.reply", "auto");
    let paraphrase = "Der Aufruf wurde von den Sicherheitsprüfungen von OpenAI verhindert.";
    let long = format!(
        "{} The call was blocked by OpenAI’s safety checks.",
        "I am sorry. ".repeat(60)
    );
    for (block, reason) in [
        (
            Behaviour::SafetyBlock(Stage::BeforeFetch, SafetyWording::Blocked),
            Reason::SafetyBlock,
        ),
        (
            Behaviour::SafetyBlock(Stage::BeforeSubmit, SafetyWording::Undetermined),
            Reason::SafetyBlock,
        ),
        (
            Behaviour::Say(Stage::BeforeSubmit, long),
            Reason::SafetyBlock,
        ),
        (
            Behaviour::Say(Stage::BeforeFetch, paraphrase.into()),
            Reason::CallRefused,
        ),
    ] {
        scene.chatgpt.script([block]);
        let id = scene.create("harmless").await;
        scene.reports(&id, Status::Failed, reason).await;
        scene.assert_sent(&id, 1);
    }

    // An answer that happens to have such a word earns the usual reminder.
    let answer = "No: RefCell gives no thread safety.";
    scene
        .chatgpt
        .script([Behaviour::Say(Stage::BeforeSubmit, answer.into())]);
    let id = scene.create("Is it Sync?").await;
    scene.answer(&id).await;
    scene.assert_sent(&id, 2);
}

async fn p16_a_lost_stream_is_waited_out(layout: Layout) {
    let scene = Scene::start(|page| page.layout = layout).await;
    let in_english = Interruption::ALL
        .into_iter()
        .zip(NOTICE_FORMS.into_iter().cycle())
        .map(|(notice, form)| (notice, form, Language::English));
    for (notice, form, language) in in_english.chain([(
        Interruption::NetworkError,
        NoticeForm::Alert,
        Language::Arabic,
    )]) {
        scene
            .chatgpt
            .configure(|page| (page.notice_form, page.language) = (form, language));
        scene.chatgpt.script([Behaviour::Interrupted {
            notice,
            wait: Wait::UntilReleased,
            page_recovers: form != NoticeForm::Card,
        }]);
        let id = scene.create("long").await;
        scene
            .reports(&id, Status::Processing, Reason::ConnectionInterrupted)
            .await;
        scene.release().await;
        scene.completes(&id, "long").await;
    }
}

async fn p17_a_failed_turn_fails_its_task_at_once(layout: Layout) {
    let scene = Scene::start(|page| page.layout = layout).await;
    scene.pin(Seed::with_turns(1));
    let in_english = NOTICE_FORMS
        .into_iter()
        .zip(Failure::ALL.into_iter().cycle())
        .map(|(form, failure)| (form, failure, Language::English));
    let translated =
        NOTICE_FORMS.map(|form| (form, Failure::SomethingWentWrong, Language::Vietnamese));
    for (form, failure, language) in in_english.chain(translated) {
        scene
            .chatgpt
            .configure(|page| (page.notice_form, page.language) = (form, language));
        scene
            .chatgpt
            .script([Behaviour::Fail(Stage::BeforeSubmit, failure)]);
        let id = scene.create(&format!("{form:?} {language:?}")).await;
        scene.reports(&id, Status::Failed, Reason::TurnFailed).await;
        scene.assert_sent(&id, 1);
    }
    // Neither the older failures nor one after the result count.
    scene
        .chatgpt
        .script([Behaviour::Fail(Stage::AfterSubmit, Failure::ThinkingFailed)]);
    scene.hand_off("in time").await;
    scene.hand_off("after it").await;
}

async fn p18_a_false_finish_brings_no_reminder_and_no_next_task(layout: Layout) {
    let scene = Scene::start(|page| page.layout = layout).await;
    scene.pin(Seed::with_turns(1));
    scene.set("timeouts.turn_end", "4s");
    let mut ids = Vec::new();
    for finish in [
        FalseFinish::NoStop,
        FalseFinish::ActionRow,
        FalseFinish::Complete,
    ] {
        scene.chatgpt.script([Behaviour::FalseFinish(
            Stage::BeforeSubmit,
            finish,
            Wait::For(Duration::from_millis(1200)),
        )]);
        ids.push((
            scene.create(&format!("{finish:?}")).await,
            format!("{finish:?}"),
        ));
    }
    for (id, prompt) in &ids {
        scene.completes(id, prompt).await;
    }
    assert_eq!(scene.chatgpt.record().peak_running_turns, 1);
}

async fn p21_a_full_chat_is_retired_and_its_task_moves(layout: Layout) {
    let scene = Scene::start(|page| page.layout = layout).await;
    let full = scene.pin(Seed {
        full: true,
        ..Seed::with_turns(3)
    });
    let id = scene.create("one too many").await;
    assert_eq!(scene.answer(&id).await, answer_to("one too many"));
    scene.hand_off("next").await;
    let chats: Vec<_> = scene
        .chatgpt
        .record()
        .messages
        .iter()
        .map(|message| message.conversation_id.clone())
        .collect();
    assert_eq!(chats, [full.id.clone(), chats[1].clone(), chats[1].clone()]);
    assert_ne!(chats[1], full.id);

    // A follow-up is no use without its chat.
    scene.chatgpt.script([Behaviour::ConversationFull]);
    let follow_up = scene
        .create_with("and then?", |task| task.follow_up_to = Some(id))
        .await;
    scene
        .reports(&follow_up, Status::Failed, Reason::ChatFull)
        .await;
    scene.assert_sent(&follow_up, 1);
}

async fn a_turn_that_shows_nothing_is_reported_and_loaded_again(layout: Layout) {
    let scene = Scene::start(|page| page.layout = layout).await;
    scene.pin(Seed::with_turns(1));
    scene.set("timeouts.save", "1s");
    scene.chatgpt.script([Behaviour::FalseFinish(
        Stage::BeforeSubmit,
        FalseFinish::NoStop,
        Wait::UntilReleased,
    )]);
    let id = scene.create("quiet").await;
    scene
        .reports(&id, Status::Processing, Reason::TurnSilent)
        .await;
    scene.sees(|record| record.page_loads > 1).await;
    scene.release().await;
    scene.completes(&id, "quiet").await;
}

async fn a_page_that_fails_to_load_again_is_reported_and_tried_until_it_does(layout: Layout) {
    let scene = Scene::start(|page| page.layout = layout).await;
    scene.set("chat.reply", "page");
    scene.set("timeouts.save", "1s");
    scene
        .chatgpt
        .answer_with(|_: &handoff_stand_in::Question| "Finished on the server.".into());
    scene.chatgpt.script([Behaviour::Hold(Stage::BeforeSubmit)]);
    let id = scene.create("offline").await;
    let tab = scene
        .chrome
        .tabs(&scene.chat_url(&id).await)
        .await
        .remove(0);
    scene
        .chatgpt
        .configure(|page| page.load_failure = Some(handoff_stand_in::LoadFailure::CouldNotLoad));
    scene
        .chrome
        .call_tab(&tab, "Page.reload", serde_json::json!({}))
        .await;
    scene
        .reports(&id, Status::Dispatched, Reason::ChatUnavailable)
        .await;
    let loads = scene.chatgpt.record().page_loads;
    scene.sees(|record| record.page_loads > loads).await;
    scene.release().await;
    scene.chatgpt.configure(|page| page.load_failure = None);
    assert_eq!(
        scene.answer(&id).await.trim_end(),
        "Finished on the server."
    );
    scene.assert_sent(&id, 1);
}

async fn one_reminder_follows_a_turn_that_did_not_submit(layout: Layout) {
    let scene =
        Scene::start(|page| (page.layout, page.chip_needed) = (layout, ChipNeeded::EveryMessage))
            .await;
    scene.chatgpt.script([Behaviour::NeverSubmit]);
    let id = scene.create("forgetful").await;
    assert_eq!(scene.answer(&id).await, answer_to("forgetful"));
    scene.assert_sent(&id, 2);
    let record = scene.chatgpt.record();
    assert!(
        record.messages[1]
            .text
            .ends_with(&MessageKind::Reminder.line(&id))
            && record.messages[1].has_chip
    );
    assert!(record.messages[1].arrived_at > record.ended_turns[0].ended_at);

    scene
        .chatgpt
        .script([Behaviour::NeverSubmit, Behaviour::NeverSubmit]);
    let id = scene.create("stubborn").await;
    scene
        .reports(&id, Status::TimedOut, Reason::NotSubmitted)
        .await;
    scene.assert_sent(&id, 2);
    assert_eq!(
        scene
            .connector()
            .await
            .submit(id.as_str(), "late")
            .await
            .unwrap()["lateSubmit"],
        true
    );
    assert_eq!(scene.answer(&id).await, "late");
}

async fn cancel_stops_our_own_turn_and_a_queued_task(layout: Layout) {
    let scene = Scene::start(|page| {
        (page.layout, page.hidden_copies, page.text_stays_after_send) = (layout, 1, true)
    })
    .await;
    let chat = scene.pin(Seed::with_turns(1));
    scene.chatgpt.script([Behaviour::Hold(Stage::BeforeSubmit)]);
    let (running, queued) = (scene.create("running").await, scene.create("queued").await);
    scene.sees(|record| !record.paused.is_empty()).await;
    for id in [&queued, &running] {
        scene.run(&["cancel", id.as_str()]).await.ok();
    }
    scene.hand_off("afterwards").await;
    scene.assert_sent(&queued, 0);
    let stopped: Vec<_> = scene
        .chatgpt
        .record()
        .stops
        .iter()
        .map(|stop| stop.conversation_id.clone())
        .collect();
    assert_eq!(stopped, [chat.id]);
}

#[tokio::test]
async fn never_fetched_and_never_submitted_each_have_a_deadline() {
    let scene = Scene::start(|_| {}).await;
    scene.set("timeouts.fetch", "1s");
    scene.set("timeouts.answer", "2s");
    scene.chatgpt.script([Behaviour::Hold(Stage::BeforeFetch)]);
    let id = scene.create("slow").await;
    scene
        .reports(&id, Status::TimedOut, Reason::NotFetched)
        .await;
    // The fetch reopens the task, and its next deadline is the other one.
    scene.connector().await.fetch(id.as_str()).await;
    scene
        .reports(&id, Status::TimedOut, Reason::NotSubmitted)
        .await;
    scene.release().await;
    scene
        .sees(|record| !record.submits_for(id.as_str()).is_empty())
        .await;
    scene.completes(&id, "slow").await;
}

#[tokio::test]
async fn a_result_and_the_completion_marker_free_the_chat_without_settling() {
    let scene = Scene::start(|_| {}).await;
    scene.pin(Seed::with_turns(1));
    scene.set("timeouts.turn_end", "1h");
    scene.chatgpt.script([Behaviour::Hold(Stage::AfterSubmit)]);
    scene.hand_off("one").await;
    let next = scene.create("two").await;
    scene.assert_sent(&next, 0);
    scene.release().await;
    scene.completes(&next, "two").await;
}
