//! The page changes after it was checked, and before our input lands.

use handoff_protocol::{Reason, Status, TaskId};
use handoff_stand_in::{Layout, Seed};

use super::wiretap::{Wiretap, is_step};
use crate::{
    on_both_layouts,
    support::{Scene, within},
};

on_both_layouts!(
    a_click_that_would_now_do_something_else_is_swallowed,
    a_click_that_misses_send_is_followed_by_one_that_hits,
);

/// Returns once the task's click on Send is on its way, and held.
async fn create_and_hold_click(scene: &Scene, tap: &Wiretap, prompt: &str) -> TaskId {
    let is_held = tap.hold_next("mousePressed");
    let id = scene.create(prompt).await;
    within("the click", is_held).await.unwrap();
    id
}

async fn a_click_that_would_now_do_something_else_is_swallowed(layout: Layout) {
    let scene = Scene::start(|page| page.layout = layout)
        .await
        .without_mention();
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

async fn a_click_that_misses_send_is_followed_by_one_that_hits(layout: Layout) {
    let scene = Scene::start(|page| page.layout = layout)
        .await
        .without_mention();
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
}

/// A dialog that covers nothing, and that a style sheet shows with no mutation.
const ADD_HIDDEN_DIALOG: &str = r#"
    document.adoptedStyleSheets.push((window.sheet = new CSSStyleSheet()));
    sheet.replaceSync('#late { display: none }');
    document.body.insertAdjacentHTML('beforeend', '<div id="late" role="dialog" aria-modal="true" style="position: fixed; top: 0">News</div>')"#;
const SHOW_DIALOG: &str = "sheet.disabled = true";

#[tokio::test]
async fn a_change_that_is_no_mutation_stops_the_typing_and_the_click() {
    let scene = Scene::start(|_| {}).await.without_mention();
    let ours = scene.pin(Seed::with_turns(1));
    let tap = Wiretap::start(&scene.chrome.socket_url).await;
    scene.set("browser.endpoint", tap.url());
    scene.hand_off("first").await;
    let tab = scene.chrome.tabs(&ours.url).await.remove(0);

    let inputs = || ["Input.insertText", "mousePressed"].map(|input| count(&tap, input));
    for (step, insertions, presses) in [
        ("begin", 0, 0),
        ("Input.insertText", 1, 0),
        ("mousePressed", 1, 1),
    ] {
        scene.chrome.evaluate(&tab, ADD_HIDDEN_DIALOG).await;
        let [inserted, pressed] = inputs();
        let is_held = tap.hold_next(step);
        let id = scene.create(step).await;
        within(step, is_held).await.unwrap();
        scene.chrome.evaluate(&tab, SHOW_DIALOG).await;
        tap.let_go();
        scene
            .reports(&id, Status::Queued, Reason::DialogInTheWay)
            .await;
        assert_eq!(inputs(), [inserted + insertions, pressed + presses]);
        scene.assert_sent(&id, 0);

        scene.chrome.evaluate(&tab, "window.late?.remove()").await;
        scene.completes(&id, step).await;
    }
}

fn count(tap: &Wiretap, step: &str) -> usize {
    let calls = tap.calls();
    calls.iter().filter(|call| is_step(call, step)).count()
}
