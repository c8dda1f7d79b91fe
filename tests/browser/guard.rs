//! The page changes after a click was aimed and before it lands.

use handoff_protocol::{Reason, Status, TaskId};
use handoff_stand_in::{Layout, Seed};

use super::wiretap::{Wiretap, is_step};
use crate::{
    on_both_layouts,
    support::{Scene, within},
};

on_both_layouts!(
    a_click_that_would_now_do_something_else_is_swallowed,
    after_a_click_has_missed_every_chat_aims_behind_the_fence,
);

/// Returns once the task's click on Send is on its way, and held.
async fn create_and_hold_click(scene: &Scene, tap: &Wiretap, prompt: &str) -> TaskId {
    let is_held = tap.hold_next("mousePressed");
    let id = scene.create(prompt).await;
    within("the click", is_held).await.unwrap();
    id
}

async fn a_click_that_would_now_do_something_else_is_swallowed(layout: Layout) {
    let scene = Scene::start(|page| page.layout = layout).await;
    let (ours, other) = (
        scene.pin(Seed::with_turns(1)),
        scene.chatgpt.seed(Seed::with_turns(1)),
    );
    let tap = Wiretap::start(&scene.chrome.socket_url).await;
    scene.set("browser.endpoint", tap.url());
    let page = || *scene.chatgpt.record().open_pages.keys().next().unwrap();
    let land = async || {
        scene.chatgpt.sync().await.unwrap();
        tap.let_go();
    };

    let id = create_and_hold_click(&scene, &tap, "a person's words").await;
    scene.chatgpt.type_draft(page(), "not for sending");
    land().await;
    scene
        .reports(&id, Status::Queued, Reason::DraftInComposer)
        .await;
    scene.chatgpt.type_draft(page(), "");
    scene.completes(&id, "a person's words").await;

    let id = create_and_hold_click(&scene, &tap, "Send has become Voice").await;
    scene.chatgpt.type_draft(page(), "");
    land().await;
    scene.completes(&id, "Send has become Voice").await;

    let id = create_and_hold_click(&scene, &tap, "under a dialog").await;
    scene.chatgpt.configure(|page| page.unrelated_dialog = true);
    land().await;
    scene
        .reports(&id, Status::Queued, Reason::DialogInTheWay)
        .await;
    scene
        .chatgpt
        .configure(|page| page.unrelated_dialog = false);
    scene.completes(&id, "under a dialog").await;

    let id = create_and_hold_click(&scene, &tap, "in another chat").await;
    scene.chatgpt.navigate(page(), &other.url);
    land().await;
    scene.completes(&id, "in another chat").await;

    let chats: Vec<_> = scene
        .chatgpt
        .record()
        .messages
        .iter()
        .map(|message| message.conversation_id.clone())
        .collect();
    assert_eq!(chats, vec![ours.id; 4]);
    scene.run(&["stop"]).await.ok();
}

async fn after_a_click_has_missed_every_chat_aims_behind_the_fence(layout: Layout) {
    let scene = Scene::start(|page| page.layout = layout).await;
    let tap = Wiretap::start(&scene.chrome.socket_url).await;
    scene.set("browser.endpoint", tap.url());

    let id = create_and_hold_click(&scene, &tap, "Send has moved").await;
    let tab = scene.chrome.tabs(scene.chatgpt.url()).await.remove(0);
    let move_send =
        "document.querySelector('.ProseMirror').closest('form').style.translate = '-80px 0'";
    scene.chrome.evaluate(&tab, move_send).await;
    tap.let_go();
    scene.completes(&id, "Send has moved").await;
    scene.assert_sent(&id, 1);

    let aims = || {
        tap.calls()
            .iter()
            .filter(|call| is_step(call, "aimAtSend"))
            .count()
    };
    let before = aims();
    scene.hand_off("in the next chat").await;
    assert_eq!(aims(), before + 1);
}
