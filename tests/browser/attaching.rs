//! Finding, starting and sharing a browser.

use handoff_protocol::{Reason, Status};
use handoff_stand_in::{Behaviour, Seed, Stage};
use serde_json::json;

use super::wiretap::{Fate, SOCKET_PATH, Wiretap};
use crate::support::{Scene, assert_has, chrome, eventually, signal};

#[tokio::test]
async fn the_users_tabs_are_never_attached_to_and_all_chats_share_one_socket() {
    let scene = Scene::start(|_| {}).await;
    let theirs = scene
        .chrome
        .open_tab(&scene.chatgpt.seed(Seed::with_turns(1)).url)
        .await;
    let tap = Wiretap::start(&scene.chrome.socket_url).await;
    scene.set("browser.endpoint", tap.url());
    scene.set("chat.workers", 3);
    let ids = [
        scene.create("0").await,
        scene.create("1").await,
        scene.create("2").await,
    ];
    for (number, id) in ids.iter().enumerate() {
        scene.completes(id, &number.to_string()).await;
    }
    assert_eq!(tap.handshakes(), 1);
    scene.run(&["stop"]).await.ok();

    for call in tap.calls() {
        assert!(!call.to_string().contains(&theirs), "{call}");
        assert!(
            ![
                "Target.setAutoAttach",
                "Target.setDiscoverTargets",
                "Target.activateTarget",
                "Browser.close"
            ]
            .contains(&call["method"].as_str().unwrap()),
            "{call}"
        );
    }
    assert!(
        scene
            .chrome
            .tabs(scene.chatgpt.url())
            .await
            .contains(&theirs)
    );
}

#[tokio::test]
async fn the_everyday_chrome_is_asked_for_consent_once() {
    for by_port in [false, true] {
        let scene = Scene::start(|_| {}).await;
        let tap = Wiretap::start(&scene.chrome.socket_url).await;
        tap.consent(None);
        let profile = scene.folder("everyday");
        std::fs::write(
            profile.join("DevToolsActivePort"),
            format!("{}\n{SOCKET_PATH}", tap.port),
        )
        .unwrap();
        scene.set("browser.profile", profile.to_str().unwrap());
        scene.set(
            "browser.endpoint",
            if by_port {
                format!("http://127.0.0.1:{}", tap.port)
            } else {
                "everyday".into()
            },
        );
        let id = scene.create("may I").await;
        scene
            .reports(&id, Status::Queued, Reason::BrowserConsentNeeded)
            .await;
        tap.consent(Some(true));
        scene.completes(&id, "may I").await;
        scene.hand_off("again").await;
        assert_eq!(tap.handshakes(), 1);
        scene.run(&["stop"]).await.ok();
    }
}

#[tokio::test]
async fn a_task_waits_for_a_browser_that_is_not_there_yet() {
    let mut scene = Scene::without_browser(|_| {});
    let id = scene.create("patient").await;
    let task = scene
        .reports(&id, Status::Queued, Reason::BrowserUnreachable)
        .await;
    assert_has(&task.problem.unwrap().detail, &scene.chrome.endpoint());
    scene.chrome.start().await;
    scene.completes(&id, "patient").await;
}

#[tokio::test]
async fn the_browser_that_handoff_starts_outlives_a_daemon_and_is_started_again_when_killed() {
    let scene = Scene::without_browser(|_| {});
    scene.set("browser.endpoint", "launch");
    scene.set("browser.args", chrome::QUIET_FLAGS.to_vec());
    scene.set("browser.path", "/no/such/chrome");
    let id = scene.create("started").await;
    let task = scene
        .reports(&id, Status::Queued, Reason::BrowserUnreachable)
        .await;
    assert_has(
        &task.problem.unwrap().detail,
        "/no/such/chrome is not a program",
    );

    scene.chatgpt.script([Behaviour::Hold(Stage::BeforeSubmit)]);
    scene.set("browser.path", chrome::program().to_str().unwrap());
    scene.sees(|record| !record.paused.is_empty()).await;
    scene.kill_daemon().await;
    scene.connect().await;
    scene.release().await;
    scene.completes(&id, "started").await;
    let started = || -> Vec<i32> {
        let log = std::fs::read_to_string(scene.home.logs().join("handoff.log")).unwrap();
        let events = log
            .lines()
            .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
        events
            .filter_map(|event| {
                event
                    .get("fields")
                    .unwrap_or(&event)
                    .get("browser")
                    .map(|pid| json!(pid).as_i64().unwrap() as i32)
            })
            .collect()
    };
    assert_eq!(started().len(), 1);
    assert!(scene.home.root().join("chrome-profile").is_dir());

    signal(-started()[0], libc::SIGKILL);
    scene.sees(|record| record.open_pages.is_empty()).await;
    scene.hand_off("started again").await;
    scene.run(&["stop"]).await.ok();
    let last = *started().last().unwrap();
    eventually("the browser to close", async || {
        (!signal(last, 0)).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_tab_that_a_person_has_used_is_left_open() {
    let scene = Scene::start(|_| {}).await;
    let id = scene.hand_off("read me").await;
    let tab = scene
        .chrome
        .tabs(&scene.chat_url(&id).await)
        .await
        .remove(0);
    press_a_key(&scene, &tab).await;
    scene.run(&["stop"]).await.ok();
    let others_are_closed =
        async || Some(scene.chrome.tabs(scene.chatgpt.url()).await).filter(|tabs| tabs.len() < 2);
    assert_eq!(
        eventually("the spare tab to close", others_are_closed).await,
        [tab]
    );
}

#[tokio::test]
async fn a_close_that_the_browser_confirms_and_forgets_is_repeated() {
    let scene = Scene::start(|_| {}).await;
    let tap = Wiretap::start(&scene.chrome.socket_url).await;
    let mut asked = std::collections::HashSet::new();
    tap.judge_with(move |call| {
        match call["method"] == "Target.closeTarget" && asked.insert(call["params"].to_string()) {
            true => Fate::Forget,
            false => Fate::Pass,
        }
    });
    scene.set("browser.endpoint", tap.url());
    scene.hand_off("tidy up").await;
    scene.run(&["stop"]).await.ok();
    assert_eq!(scene.chrome.tabs(scene.chatgpt.url()).await, [""; 0]);
}

#[tokio::test]
async fn a_spare_tab_that_a_person_took_for_a_chat_of_their_own_is_left_to_them() {
    let scene = Scene::start(|_| {}).await;
    let theirs = scene.chatgpt.seed(Seed::with_turns(1));
    scene.connect().await;
    let loaded = scene
        .sees(|record| record.open_pages.values().any(|page| page.editor.is_some()))
        .await;
    let tab = scene.chrome.tabs(scene.chatgpt.url()).await.remove(0);
    scene
        .chatgpt
        .navigate(*loaded.open_pages.keys().next().unwrap(), &theirs.url);
    scene.chatgpt.sync().await.unwrap();
    press_a_key(&scene, &tab).await;
    scene.hand_off("elsewhere").await;
    assert_eq!(scene.chrome.tabs(&theirs.url).await, [tab]);
}

#[tokio::test]
async fn a_login_under_way_is_not_reloaded_or_closed() {
    let scene = Scene::start(|page| page.access = handoff_stand_in::Access::Guest).await;
    let id = scene.create("first run").await;
    scene
        .reports(&id, Status::Queued, Reason::SessionNotReady)
        .await;
    let tab = scene.chrome.tabs(scene.chatgpt.url()).await.remove(0);
    press_a_key(&scene, &tab).await;
    // The login's next step is another document, on another site.
    let elsewhere = scene.chatgpt.url().replace("127.0.0.1", "localhost");
    scene
        .chrome
        .call_tab(&tab, "Page.navigate", json!({ "url": elsewhere }))
        .await;
    scene.run(&["cancel", id.as_str()]).await.ok();
    let next = scene.create("takes the same tab").await;
    scene
        .reports(&next, Status::Queued, Reason::SessionNotReady)
        .await;
    scene.run(&["stop"]).await.ok();
    assert_eq!(scene.chrome.tabs(&elsewhere).await, [tab]);
}

async fn press_a_key(scene: &Scene, tab: &str) {
    scene
        .chrome
        .call_tab(
            tab,
            "Input.dispatchKeyEvent",
            json!({ "type": "rawKeyDown", "key": "PageDown" }),
        )
        .await;
}
