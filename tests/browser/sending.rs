//! Getting one message into the right chat, on a page that makes it hard.

use std::time::Duration;

use handoff_protocol::{Reason, Status, TaskId, message::MessageKind};
use handoff_stand_in::{
    Behaviour, ChipNeeded, Escaping, Language, Layout, Mode, ModeToggle, Pause, ProvisionalId,
    Seed, Space, Stage, Wait,
};
use serde_json::json;

use crate::{on_both_layouts, support::Scene};

on_both_layouts!(
    p1_nothing_is_typed_until_the_real_editor_and_the_history_are_there,
    p2_our_own_leftover_is_cleared_and_a_persons_draft_is_kept,
    p3_a_background_tab_that_ignores_scripts_still_sends,
    p3_a_lost_click_is_repeated_only_after_a_reload_proves_it_lost,
    p3_a_lost_click_in_a_new_chat_is_left_to_a_person,
    p4_send_is_told_from_voice_and_stop_in_any_language,
    p5_an_escaped_message_is_its_own_receipt,
    p6_turns_are_known_by_id_when_their_count_stands_still,
    p7_a_tool_call_is_the_receipt_when_the_question_vanishes,
    p8_only_a_lasting_address_is_stored,
    p9_nothing_is_sent_to_a_chat_that_the_tab_drifted_to,
    p10_work_mode_is_left_or_reported,
    p11_an_app_that_is_not_offered_stops_the_send,
    p20_a_frozen_or_discarded_tab_is_woken_or_replaced,
    a_message_that_is_saved_late_is_not_sent_again,
    a_send_button_that_is_slow_to_enable_is_waited_for,
);

const FOR_EVER: Duration = Duration::from_secs(3600);

/// Gives up on a receipt quickly.
fn be_impatient(scene: &Scene) {
    scene.set("timeouts.receipt", "300ms");
    scene.set("timeouts.save", "500ms");
}

async fn p1_nothing_is_typed_until_the_real_editor_and_the_history_are_there(layout: Layout) {
    let scene = Scene::start(|page| {
        (page.layout, page.editor_delay, page.history_delay) =
            (layout, FOR_EVER, Duration::from_secs(1))
    })
    .await;
    scene.pin(Seed::with_turns(1));
    let id = scene.create("slow").await;
    scene
        .reports(&id, Status::Queued, Reason::PageLoading)
        .await;
    scene.assert_sent(&id, 0);
    scene
        .chatgpt
        .configure(|page| page.editor_delay = Duration::ZERO);
    scene.completes(&id, "slow").await;
}

async fn p2_our_own_leftover_is_cleared_and_a_persons_draft_is_kept(layout: Layout) {
    let scene =
        Scene::start(|page| (page.layout, page.text_stays_after_send) = (layout, true)).await;
    scene.pin(Seed {
        draft: Some(MessageKind::Dispatch.line(&TaskId::generate())),
        ..Seed::with_turns(1)
    });
    for prompt in ["after an old leftover", "after a new one"] {
        let id = scene.hand_off(prompt).await;
        let sent = scene.chatgpt.record().messages.last().unwrap().clone();
        let (_chip, line) = sent.text.split_once(") ").unwrap();
        assert_eq!(line, MessageKind::Dispatch.line(&id));
        assert_eq!(sent.apps, ["Handoff"]);
    }

    let page = *scene
        .sees(|record| record.running_turns == 0)
        .await
        .open_pages
        .keys()
        .next()
        .unwrap();
    scene
        .chatgpt
        .type_draft(page, "Dear ChatGPT, I was wondering");
    scene.chatgpt.sync().await.unwrap();
    let id = scene.create("behind a draft").await;
    scene
        .reports(&id, Status::Queued, Reason::DraftInComposer)
        .await;
    assert_eq!(
        scene.chatgpt.record().open_pages[&page].composer_text,
        "Dear ChatGPT, I was wondering"
    );
    scene.chatgpt.type_draft(page, "");
    scene.completes(&id, "behind a draft").await;
}

async fn p3_a_background_tab_that_ignores_scripts_still_sends(layout: Layout) {
    let scene = Scene::start(|page| {
        (
            page.layout,
            page.ignore_background_clicks,
            page.ignore_untrusted_clicks,
        ) = (layout, true, true)
    })
    .await;
    let in_front = scene.chrome.open_tab("about:blank").await;
    scene.hand_off("from behind").await;
    assert_eq!(scene.chatgpt.record().lost_clicks, 0);
    assert_eq!(
        scene
            .chrome
            .evaluate(&in_front, "document.visibilityState")
            .await,
        "visible"
    );
}

async fn p3_a_lost_click_is_repeated_only_after_a_reload_proves_it_lost(layout: Layout) {
    let scene = Scene::start(|page| (page.layout, page.swallow_send_clicks) = (layout, 1)).await;
    scene.pin(Seed::with_turns(2));
    be_impatient(&scene);
    scene.hand_off("once").await;
    let record = scene.chatgpt.record();
    assert_eq!((record.lost_clicks, record.page_loads), (1, 2));

    scene
        .chatgpt
        .configure(|page| page.swallow_send_clicks = 100);
    let id = scene.create("never").await;
    scene.reports(&id, Status::Failed, Reason::SendFailed).await;
    scene.assert_sent(&id, 0);
}

async fn p3_a_lost_click_in_a_new_chat_is_left_to_a_person(layout: Layout) {
    let scene = Scene::start(|page| (page.layout, page.swallow_send_clicks) = (layout, 1)).await;
    be_impatient(&scene);
    let id = scene.create("unknown").await;
    scene
        .reports(&id, Status::TimedOut, Reason::DeliveryUnknown)
        .await;
    scene.assert_sent(&id, 0);
    let retried = scene
        .connect()
        .await
        .retry(&id, Default::default())
        .await
        .unwrap()
        .task;
    assert_eq!(retried.retry_of, Some(id));
    scene.completes(&retried.task_id, "unknown").await;
}

async fn p4_send_is_told_from_voice_and_stop_in_any_language(layout: Layout) {
    let scene = Scene::start(|page| {
        (page.layout, page.send_is_plain_button, page.chip_needed) =
            (layout, true, ChipNeeded::EveryMessage)
    })
    .await;
    scene.pin(Seed::with_turns(1));
    for language in Language::ALL {
        scene.chatgpt.configure(|page| page.language = language);
        scene.chatgpt.sync().await.unwrap();
        scene.hand_off(&format!("{language:?}")).await;
    }
    assert!(scene.chatgpt.record().stops.is_empty());
}

async fn p5_an_escaped_message_is_its_own_receipt(layout: Layout) {
    let scene = Scene::start(|page| {
        (page.layout, page.behaviour) = (layout, Behaviour::Hold(Stage::BeforeFetch))
    })
    .await;
    for escaping in [Escaping::Underscores, Escaping::AllPunctuation] {
        scene.chatgpt.configure(|page| page.escaping = escaping);
        scene.chatgpt.sync().await.unwrap();
        let id = scene.create("escaped").await;
        scene
            .reaches(&id, |task| task.status == Status::Dispatched)
            .await;
        scene.release().await;
        scene.completes(&id, "escaped").await;
        assert_eq!(
            scene.chatgpt.record().tool_calls[0].arguments["taskId"]
                .as_str()
                .unwrap()
                .get(..4),
            Some("ho\\_")
        );
    }
}

async fn p6_turns_are_known_by_id_when_their_count_stands_still(layout: Layout) {
    let scene = Scene::start(|page| {
        (page.layout, page.turn_window, page.reply_delay) = (layout, 2, Duration::from_millis(800))
    })
    .await;
    scene.pin(Seed::with_turns(9));
    for prompt in ["one", "two", "three"] {
        scene.hand_off(prompt).await;
    }
    assert_eq!(scene.chatgpt.record().peak_running_turns, 1);
}

async fn p7_a_tool_call_is_the_receipt_when_the_question_vanishes(layout: Layout) {
    let scene = Scene::start(|page| {
        (
            page.layout,
            page.user_bubble_vanishes,
            page.optimistic_bubble,
        ) = (layout, true, false);
        (page.hidden_copies, page.editable_replies) = (2, true);
    })
    .await;
    scene.pin(Seed::with_turns(2));
    be_impatient(&scene);
    scene.hand_off("one").await;
    scene.hand_off("two").await;

    scene.chatgpt.script([Behaviour::Hold(Stage::BeforeFetch)]);
    let id = scene.create("neither").await;
    scene
        .reports(&id, Status::TimedOut, Reason::DeliveryUnknown)
        .await;
    scene.release().await;
    scene
        .sees(|record| !record.submits_for(id.as_str()).is_empty())
        .await;
    scene.completes(&id, "neither").await;
}

async fn p8_only_a_lasting_address_is_stored(layout: Layout) {
    let scene = Scene::start(|page| {
        (page.layout, page.provisional_for) = (layout, Duration::from_millis(300))
    })
    .await;
    let project = Space::project("notes");
    scene.set("chat.url", scene.chatgpt.space_url(&project));
    for provisional in [
        ProvisionalId::Web,
        ProvisionalId::Local,
        ProvisionalId::LocalEncoded,
    ] {
        scene
            .chatgpt
            .configure(|page| page.provisional_id = Some(provisional));
        scene.chatgpt.sync().await.unwrap();
        let id = scene.hand_off("where").await;
        let message = scene.chatgpt.record().messages.last().unwrap().clone();
        let url = scene.chat_url(&id).await;
        assert!(
            url.contains("/g/g-p-") && url.ends_with(&format!("/c/{}", message.conversation_id)),
            "{url}"
        );
        assert_eq!(message.space.as_ref(), Some(&project));
    }
}

async fn p9_nothing_is_sent_to_a_chat_that_the_tab_drifted_to(layout: Layout) {
    let scene = Scene::start(|page| page.layout = layout).await;
    let other = scene.chatgpt.seed(Seed::with_turns(1));
    let drift = || async {
        scene
            .chatgpt
            .configure(|page| page.drift_on_typing = Some(other.url.clone()));
        scene.chatgpt.sync().await.unwrap();
    };
    drift().await;
    let first = scene.hand_off("in a new chat").await;
    scene.chat_url(&first).await;
    drift().await;
    let second = scene
        .create_with("in a saved one", |task| task.follow_up_to = Some(first))
        .await;
    scene.completes(&second, "in a saved one").await;

    let messages = scene.chatgpt.record().messages;
    assert_eq!(messages[0].conversation_id, messages[1].conversation_id);
    assert_ne!(messages[0].conversation_id, other.id);
}

async fn p10_work_mode_is_left_or_reported(layout: Layout) {
    for (toggle, language) in [
        (ModeToggle::Radio, Language::Arabic),
        (ModeToggle::Pressed, Language::English),
        (ModeToggle::Pressed, Language::Vietnamese),
    ] {
        let scene = Scene::start(|page| {
            (
                page.layout,
                page.language,
                page.mode_toggle,
                page.new_chat_mode,
            ) = (layout, language, Some(toggle), Mode::Work)
        })
        .await;
        scene.hand_off("not on the Codex allowance").await;
        assert_eq!(scene.chatgpt.record().messages[0].mode, Mode::Chat);
    }
    let scene = Scene::start(|page| page.layout = layout).await;
    scene.pin(Seed {
        mode: Mode::Work,
        ..Seed::with_turns(1)
    });
    let id = scene.create("in a Work chat").await;
    scene.reports(&id, Status::Failed, Reason::WorkMode).await;
    scene.assert_sent(&id, 0);
}

async fn p11_an_app_that_is_not_offered_stops_the_send(layout: Layout) {
    let scene = Scene::start(|page| {
        page.layout = layout;
        page.apps.retain(|app| app != "Handoff");
    })
    .await;
    scene.set("timeouts.app_list", "1s");
    let id = scene.create("no app").await;
    scene
        .reports(&id, Status::Failed, Reason::AppNotOffered)
        .await;
    scene.assert_sent(&id, 0);
    scene
        .sees(|record| {
            record
                .open_pages
                .values()
                .all(|page| page.composer_text.is_empty())
        })
        .await;
}

async fn p20_a_frozen_or_discarded_tab_is_woken_or_replaced(layout: Layout) {
    let scene = Scene::start(|page| page.layout = layout).await;
    scene.pin(Seed::with_turns(1));
    scene.hand_off("awake").await;
    let tab = scene.chrome.tabs(scene.chatgpt.url()).await.remove(0);
    scene
        .chrome
        .call_tab(
            &tab,
            "Page.setWebLifecycleState",
            json!({ "state": "frozen" }),
        )
        .await;
    scene.hand_off("frozen").await;
    // A discarded tab is one that is still listed and has no renderer.
    scene.chrome.call_tab(&tab, "Page.crash", json!({})).await;
    scene.hand_off("discarded").await;
}

async fn a_message_that_is_saved_late_is_not_sent_again(layout: Layout) {
    let scene = Scene::start(|page| {
        (page.layout, page.optimistic_bubble, page.save_late) =
            (layout, false, Some(Wait::For(Duration::from_millis(1500))))
    })
    .await;
    scene.pin(Seed::with_turns(1));
    scene.set("timeouts.receipt", "200ms");
    scene.hand_off("late").await;
    assert!(!scene.chatgpt.record().is_paused(Pause::Save));
    assert_eq!(scene.chatgpt.record().page_loads, 1);
}

async fn a_send_button_that_is_slow_to_enable_is_waited_for(layout: Layout) {
    let scene = Scene::start(|page| {
        (page.layout, page.send_disabled_for) = (layout, Duration::from_millis(700))
    })
    .await;
    scene.hand_off("patiently").await;
}
