//! The life of the browser that Handoff starts: finding it, its consent mode, a failed start, and
//! closing it when it is unused.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use handoff_protocol::{Reason, Status};
use handoff_settings::Kept;
use handoff_stand_in::{Behaviour, Stage};
use serde_json::{Value, json};

use super::wiretap::Wiretap;
use crate::support::{Port, Pty, Scene, assert_has, chrome, eventually, http, signal};

/// Handoff is to start the real browser, with no window.
fn launching() -> Scene {
    let scene = Scene::without_browser(|_| {});
    scene.set("browser.endpoint", "launch");
    scene.set("browser.path", chrome::program().to_str().unwrap());
    scene.set("browser.args", chrome::QUIET_FLAGS.to_vec());
    scene
}

/// The process of each browser that has been started.
fn started(scene: &Scene) -> Vec<i32> {
    let log = fs::read_to_string(scene.home.logs().join("handoff.log")).unwrap();
    let pid = |line| serde_json::from_str::<Value>(line).ok()?["browser"].as_i64();
    log.lines().filter_map(pid).map(|pid| pid as i32).collect()
}

async fn has_closed(scene: &Scene) {
    let browser = *started(scene).last().unwrap();
    eventually("the browser to close", async || {
        (!signal(browser, 0)).then_some(())
    })
    .await;
}

fn write_script(path: &Path, script: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

async fn failed_start(scene: &Scene) -> String {
    let id = scene.create("never sent").await;
    let waiting = scene.reports(&id, Status::Queued, Reason::BrowserUnreachable);
    waiting.await.problem.unwrap().to_string()
}

#[tokio::test]
async fn it_closes_when_unused_but_not_under_a_task_and_the_next_task_starts_it_again() {
    let scene = launching();
    scene.chatgpt.script([Behaviour::Hold(Stage::BeforeSubmit)]);
    let id = scene.create("long").await;
    scene.sees(|record| !record.paused.is_empty()).await;
    scene.set("timeouts.idle_browser", "500ms");
    // What is tested is that nothing happens in several idle times.
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    scene.release().await;
    scene.completes(&id, "long").await;
    has_closed(&scene).await;
    assert_eq!(started(&scene).len(), 1);

    scene.unset("timeouts.idle_browser");
    scene.hand_off("after the close").await;
    assert_eq!(started(&scene).len(), 2);
}

#[tokio::test]
async fn it_stays_open_while_a_person_types_in_a_tab_of_their_own() {
    let mut scene = launching();
    scene.set("browser.port", i64::from(scene.chrome.port.number));
    scene.hand_off("first").await;
    let log = fs::read_to_string(scene.home.path(Kept::BrowserLog)).unwrap();
    let socket = log.split_whitespace().find(|word| word.starts_with("ws:"));
    scene.chrome.socket_url = socket.unwrap().into();
    let theirs = scene
        .chrome
        .open_tab("data:text/html,<input autofocus>")
        .await;
    scene.set("timeouts.idle_browser", "4s");
    let until = tokio::time::Instant::now() + std::time::Duration::from_secs(7);
    while tokio::time::Instant::now() < until {
        for kind in ["keyDown", "keyUp"] {
            let key = json!({ "type": kind, "key": "a", "text": "a" });
            (scene
                .chrome
                .call_tab(&theirs, "Input.dispatchKeyEvent", key))
            .await;
        }
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    }
    assert_eq!(scene.chrome.tabs("data:").await, [theirs]);
    has_closed(&scene).await;
}

#[tokio::test]
async fn a_browser_that_the_user_started_is_never_closed() {
    let scene = Scene::start(|_| {}).await;
    let tap = Wiretap::start(&scene.chrome.socket_url).await;
    scene.set("browser.endpoint", tap.url());
    scene.set("timeouts.idle_browser", "1ms");
    scene.hand_off("first").await;
    scene.hand_off("second").await;
    scene.run(&["stop"]).await.ok();
    for call in tap.calls() {
        let method = call["method"].as_str().unwrap();
        assert!(!["Browser.close", "Target.getTargets"].contains(&method));
    }
}

#[tokio::test]
async fn in_consent_mode_its_port_lets_nobody_in_and_the_user_is_told_what_to_press() {
    let (scene, port) = (launching(), Port::reserve());
    scene.set("browser.consent", true);
    scene.set("browser.port", i64::from(port.number));
    let id = scene.create("may I").await;
    let waiting = || scene.reports(&id, Status::Queued, Reason::BrowserConsentNeeded);
    assert_has(&waiting().await.problem.unwrap().action, "press Allow");
    for route in ["version", "list"] {
        let url = format!("http://127.0.0.1:{}/json/{route}", port.number);
        assert_eq!(http().get(url).send().await.unwrap().status(), 404);
    }

    scene.kill_daemon().await;
    waiting().await;
    assert_eq!(started(&scene).len(), 1);
    scene.assert_sent(&id, 0);

    scene.run(&["cancel", id.as_str()]).await.ok();
    scene.set("timeouts.idle_browser", "500ms");
    eventually("the unanswered browser to close", async || {
        std::net::TcpStream::connect(("127.0.0.1", port.number)).err()
    })
    .await;
}

#[tokio::test]
async fn doctor_waits_for_the_user_to_allow_it_and_tasks_then_need_no_second_question() {
    let scene = Scene::start(|_| {}).await;
    let tap = Wiretap::start(&scene.chrome.socket_url).await;
    tap.consent(None);
    let program = scene.folder("bin").join("synthetic-browser");
    let announce = format!("echo 'DevTools listening on {}' >&2", tap.url());
    write_script(
        &program,
        &format!("echo \"$*\" > \"$HOME/flags\"; {announce}"),
    );
    scene.set("browser.endpoint", "launch");
    scene.set("browser.path", program.to_str().unwrap());
    scene.set("browser.consent", true);
    let mut doctor = Pty::start(scene.command(&["doctor"]));
    doctor.shows("press Allow").await;
    tap.consent(Some(true));
    doctor.shows("Logged in").await;
    scene.hand_off("allowed").await;
    assert_eq!(tap.handshakes(), 1);
    let flags = fs::read_to_string(scene.user_home().join("flags")).unwrap();
    assert!(
        !flags.contains("remote-debugging") && !flags.contains("Automation"),
        "{flags}"
    );
}

#[tokio::test]
async fn the_everyday_chrome_is_reached_though_its_folder_cannot_be_read() {
    let scene = Scene::start(|_| {}).await;
    let tap = Wiretap::start(&scene.chrome.socket_url).await;
    // No permission stops root, but nobody can read a folder as a file.
    scene.folder("everyday/DevToolsActivePort");
    scene.set(
        "browser.profile",
        scene.folder("everyday").to_str().unwrap(),
    );
    scene.set("browser.endpoint", format!("http://127.0.0.1:{}", tap.port));
    scene.hand_off("found").await;
}

#[cfg_attr(not(target_os = "linux"), ignore = "it is about X11")]
#[tokio::test]
async fn a_failed_start_quotes_the_browser_and_blames_the_display_only_if_it_does() {
    let scene = launching();
    scene.set("browser.args", vec!["--ozone-platform=x11"]);
    scene.set("browser.consent", false);
    let problem = failed_start(&scene).await;
    assert_has(&problem, "Missing X server");
    assert_has(&problem, "needs a display");

    let scene = launching();
    let program = scene.folder("bin").join("synthetic-browser");
    write_script(
        &program,
        "echo 'libnss3.so: cannot open shared object file' >&2; exit 127",
    );
    scene.set("browser.path", program.to_str().unwrap());
    let problem = failed_start(&scene).await;
    assert_has(&problem, "\"libnss3.so: cannot open shared object file\"");
    assert!(!problem.contains("display"), "{problem}");
}

#[cfg_attr(
    not(target_os = "linux"),
    ignore = "only Linux has its browsers on PATH"
)]
#[tokio::test]
async fn edge_and_brave_are_found() {
    for command in ["microsoft-edge", "brave-browser"] {
        let mut scene = launching();
        scene.unset("browser.path");
        scene.rig.env.insert("PATH", scene.folder("empty").into());
        scene
            .rig
            .install_script(command, "echo It ran. >&2; exit 1");
        let problem = failed_start(&scene).await;
        assert_has(&problem, &format!("{command} did not start"));
        assert_has(&problem, "It ran.");
    }
}

#[tokio::test]
async fn a_snap_gets_a_profile_that_it_may_use_and_a_purge_removes_it() {
    let scene = launching();
    let snap = scene.folder("snap/bin").join("chromium");
    let confined = format!(
        r#"case $1 in --user-data-dir="$HOME"/snap/chromium/common/*) exec '{}' "$@";; esac
echo 'Failed to create SingletonLock: Permission denied' >&2; exit 21"#,
        chrome::program().display()
    );
    write_script(&snap, &confined);
    scene.set("browser.path", snap.to_str().unwrap());
    scene.hand_off("in a snap").await;
    let common = scene.user_home().join("snap/chromium/common");
    assert_eq!(fs::read_dir(&common).unwrap().count(), 1);
    scene.run(&["uninstall", "--purge", "--yes"]).await.ok();
    assert_eq!(fs::read_dir(&common).unwrap().count(), 0);
}
