//! Finding the app to mention: it may be new, late or not installed.

use std::time::Duration;

use handoff_protocol::{Reason, Status};
use handoff_stand_in::{AppsArrival, ChipNeeded, Language, Layout, Model, Seed, Settings};
use serde_json::json;

use super::wiretap::Wiretap;
use crate::{
    on_both_layouts,
    support::{Scene, assert_has},
};

on_both_layouts!(
    an_app_or_model_that_was_added_after_the_load_is_found,
    a_row_that_offers_to_connect_is_never_clicked_in_any_language,
);

async fn needing_the_app(change: impl FnOnce(&mut Settings)) -> Scene {
    let scene = Scene::start(|page| {
        page.chip_needed = ChipNeeded::EveryMessage;
        change(page);
    })
    .await;
    scene.set("timeouts.app_list", "4s");
    scene
}

fn remove_the_app(page: &mut Settings) {
    page.apps.retain(|app| app != "Handoff");
}

/// Returns once the tab that the next task will take has its editor.
async fn load_the_page(scene: &Scene) {
    scene.connect().await;
    scene
        .sees(|record| record.open_pages.values().any(|page| page.editor.is_some()))
        .await;
}

/// Handoff hears nothing of this.
fn install_the_app(scene: &Scene) {
    scene
        .chatgpt
        .configure(|page| page.apps.push("Handoff".into()));
}

async fn an_app_or_model_that_was_added_after_the_load_is_found(layout: Layout) {
    let scene = needing_the_app(|page| {
        page.layout = layout;
        remove_the_app(page);
    })
    .await;
    scene.pin(Seed::with_turns(1));
    load_the_page(&scene).await;
    install_the_app(&scene);
    scene.hand_off("new app").await;
    assert_eq!(scene.chatgpt.record().page_loads, 2);

    // This page takes in new models at once, so the model is added as the page loads again.
    let id = scene
        .create_with("new model", |task| task.choice.model = Some("Novel".into()))
        .await;
    scene.sees(|record| record.page_loads == 3).await;
    scene
        .chatgpt
        .configure(|page| page.models.push(Model::new("novel", "Novel")));
    scene.completes(&id, "new model").await;
    assert_eq!(scene.chatgpt.record().messages[1].model, "novel");
}

#[tokio::test]
async fn an_app_that_was_replaced_is_not_mentioned_from_an_older_page() {
    let scene = needing_the_app(|_| {}).await;
    scene.pin(Seed::with_turns(1));
    load_the_page(&scene).await;
    let connector = scene.connector().await.url;
    scene.chatgpt.add_app(&connector).await.unwrap();
    scene.hand_off("the new app").await;
    assert_eq!(scene.chatgpt.record().page_loads, 2);

    // A refresh of its tools leaves it the same app.
    scene.chatgpt.add_app(&connector).await.unwrap();
    scene.hand_off("the same app").await;
    assert_eq!(scene.chatgpt.record().page_loads, 2);
}

#[tokio::test]
async fn a_stale_tab_that_the_user_has_used_is_left_to_them() {
    let scene = needing_the_app(remove_the_app).await;
    load_the_page(&scene).await;
    let theirs = scene.chrome.tabs(scene.chatgpt.url()).await.remove(0);
    let key = json!({ "type": "rawKeyDown", "key": "PageDown" });
    (scene
        .chrome
        .call_tab(&theirs, "Input.dispatchKeyEvent", key))
    .await;
    let their_page = *scene.chatgpt.record().open_pages.keys().next().unwrap();
    install_the_app(&scene);

    scene.hand_off("in another tab").await;
    scene.chatgpt.sync().await.unwrap();
    let record = scene.chatgpt.record();
    assert_ne!(record.messages[0].page, their_page);
    assert_eq!(record.open_pages[&their_page].composer_text, "");
}

#[tokio::test]
async fn apps_that_are_listed_late_are_waited_for_however_they_arrive() {
    let scene = needing_the_app(|page| page.apps_delay = Duration::from_millis(1500)).await;
    scene.pin(Seed::with_turns(1));
    for arrival in [AppsArrival::AfterReopening, AppsArrival::AtEachOpening] {
        scene.chatgpt.configure(|page| page.apps_arrival = arrival);
        scene.chatgpt.sync().await.unwrap();
        scene.hand_off(&format!("{arrival:?}")).await;
        // A list that says that it is loading is not taken for a stale one.
        assert_eq!(scene.chatgpt.record().page_loads, 1);
    }
}

async fn a_row_that_offers_to_connect_is_never_clicked_in_any_language(layout: Layout) {
    let scene = needing_the_app(|page| {
        page.layout = layout;
        remove_the_app(page);
        page.uninstalled_apps.push("Handoff".into());
    })
    .await;
    scene.set("timeouts.app_list", "1s");
    // The backend does not know the stand-in's German word, and only the shell layout's row
    // gives it away.
    let other = match layout {
        Layout::Shell => Language::German,
        Layout::Classic => Language::Arabic,
    };
    for language in [Language::English, other] {
        scene.chatgpt.configure(|page| page.language = language);
        scene.chatgpt.sync().await.unwrap();
        let id = scene.create("not installed").await;
        let task = scene
            .reports(&id, Status::Failed, Reason::AppNotOffered)
            .await;
        let problem = task.problem.unwrap();
        assert_has(&problem.detail, "\"Handoff\" is listed, but not installed");
        assert_has(&problem.action, "install it");
        scene.assert_sent(&id, 0);
    }

    // Another's app of the same name stays in the list.
    install_the_app(&scene);
    scene.hand_off("installed").await;
}

#[tokio::test]
async fn a_row_that_turns_into_an_offer_to_connect_under_the_click_is_not_clicked() {
    let scene = needing_the_app(|page| page.apps_delay = Duration::ZERO).await;
    let wiretap = Wiretap::start(&scene.chrome.socket_url).await;
    scene.set("browser.endpoint", wiretap.url());
    let held = wiretap.hold_next("mousePressed");
    let id = scene.create("changing").await;
    held.await.unwrap();
    let tab = scene.chrome.tabs(scene.chatgpt.url()).await.remove(0);
    let offer = "for (const row of document.querySelectorAll('[data-list-navigation-item]')) {
        row.firstChild.append('Connect');
        row.addEventListener('click', () => localStorage.setItem('clicked', 'yes'));
    }";
    scene.chrome.evaluate(&tab, offer).await;
    wiretap.let_go();

    scene.completes(&id, "changing").await;
    let clicked = scene.chrome.evaluate(&tab, "localStorage.length").await;
    assert_eq!(clicked, 0);
}
