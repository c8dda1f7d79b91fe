//! When ChatGPT's markup changes.

use std::fs;

use handoff_cdp_worker::BUILT_IN_SELECTORS;
use handoff_protocol::{Reason, Status};
use handoff_stand_in::{Behaviour, ChipNeeded, Exchange, Layout, Marker, Seed, Stage};

use crate::{
    on_both_layouts,
    support::{Scene, assert_has},
};

on_both_layouts!(
    a_handoff_completes_with_any_one_attribute_renamed,
    with_the_composers_structure_gone_nothing_is_guessed,
    doctor_outlines_the_page_without_its_text
);

async fn a_handoff_completes_with_any_one_attribute_renamed(layout: Layout) {
    let scene = Scene::start(|page| {
        (page.layout, page.chip_needed, page.send_is_plain_button) =
            (layout, ChipNeeded::EveryMessage, true)
    })
    .await;
    // With one worker, a turn whose end is not seen would hold up the next name.
    scene.set("chat.workers", 1);
    scene.chatgpt.script([Behaviour::Hold(Stage::BeforeSubmit)]);
    let id = scene.create("as it is").await;
    scene.release().await;
    scene.completes(&id, "as it is").await;
    scene.sees(|record| record.running_turns == 0).await;
    scene.chatgpt.sync().await.unwrap();

    let relied_on = |marker: &&Marker| match marker {
        Marker::Attribute(name) => {
            BUILT_IN_SELECTORS.contains(name.as_str())
                || name.starts_with("aria-")
                || ["id", "class"].contains(&name.as_str())
        }
        Marker::Id(name) | Marker::Class(name) => BUILT_IN_SELECTORS.contains(name.as_str()),
    };
    let markers: Vec<_> = scene.chatgpt.record().markers[&layout]
        .iter()
        .filter(relied_on)
        .cloned()
        .collect();
    assert!(markers.len() >= 20, "{markers:?}");
    for marker in markers {
        println!("{marker:?}");
        scene
            .chatgpt
            .configure(|page| page.rename = Some(marker.clone()));
        scene.chatgpt.sync().await.unwrap();
        let id = scene.hand_off(&format!("{marker:?}")).await;
        scene.chat_url(&id).await;
    }
    assert!(scene.chatgpt.record().stops.is_empty());
}

async fn with_the_composers_structure_gone_nothing_is_guessed(layout: Layout) {
    let scene =
        Scene::start(|page| (page.layout, page.composer_structure_gone) = (layout, true)).await;
    let id = scene.create("where").await;
    scene
        .reports(&id, Status::Queued, Reason::UnknownLayout)
        .await;
    scene.assert_sent(&id, 0);
    scene.run(&["doctor", "--page"]).await.fails(1, "");
    scene
        .chatgpt
        .configure(|page| page.composer_structure_gone = false);
    scene.completes(&id, "where").await;
}

async fn doctor_outlines_the_page_without_its_text(layout: Layout) {
    let scene = Scene::start(|page| page.layout = layout).await;
    let private = Exchange {
        prompt: "xylophone question".into(),
        answer: "xylophone answer".into(),
    };
    let chat = scene.pin(Seed {
        turns: vec![private],
        ..Seed::default()
    });
    let report = scene.json(&["doctor", "--page"]).await;
    assert_eq!(report["layout"], format!("{layout:?}").to_lowercase());
    assert_has(
        report["outline"].as_str().unwrap(),
        "contenteditable=\"true\"",
    );
    assert!(
        report["selectors"]
            .as_array()
            .unwrap()
            .iter()
            .any(|selector| selector["name"] == "editor" && selector["visible"] == 1)
    );
    for private in ["xylophone", &chat.id, "Ask ChatGPT"] {
        assert!(
            !report.to_string().contains(private),
            "{private} is in the report"
        );
    }
}

#[tokio::test]
async fn an_override_needs_no_rebuild_or_restart_and_a_bad_one_is_reported() {
    let scene = Scene::start(|_| {}).await;
    let write = |text: &str| fs::write(scene.home.selectors(), text).unwrap();
    write("[selectors]\neditr = 'x'");
    let id = scene.create("overridden").await;
    let task = scene
        .reports(&id, Status::Queued, Reason::SelectorsInvalid)
        .await;
    assert_has(&task.problem.unwrap().detail, "did you mean `editor`");
    // This override makes the healthy page look logged out, which shows that it is in force.
    write("[selectors]\nlogged_out = 'form'");
    scene
        .reports(&id, Status::Queued, Reason::SessionNotReady)
        .await;
    write("[selectors]\neditor = '[['");
    let task = scene
        .reports(&id, Status::Queued, Reason::SelectorsInvalid)
        .await;
    assert_has(&task.problem.unwrap().detail, "[[ is not a CSS selector");
    write("");
    scene.completes(&id, "overridden").await;
}
