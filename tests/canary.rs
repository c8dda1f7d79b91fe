//! `handoff canary`, with the stand-in in the place of the user's account.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicUsize, Ordering},
};

use handoff_stand_in::{Access, Behaviour, Effort, Failure, Question, Seed, Settings, Stage};
use serde_json::{Value, json};

use crate::support::{Rig, Scene, assert_has, signal};

/// Its model quotes the prompt, and so the token.
async fn account(change: impl FnOnce(&mut Settings)) -> Scene {
    let scene = Scene::start(change).await;
    scene.connect().await;
    scene
}

/// One field of each entry of a list.
fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a Value> {
    let entries = list.as_array().unwrap().iter();
    entries.map(|entry| &entry[field]).collect()
}

#[tokio::test]
async fn each_run_has_its_own_token_and_leaves_no_task() {
    let scene = account(|_| {}).await;
    let arguments = ["canary", "--runs", "3", "--model", "o3", "--effort", "high"];
    let stdout = scene.run(&arguments).await.ok().stdout;
    let lines: Vec<_> = stdout.lines().collect();
    assert_eq!(lines.len(), 5, "{stdout}");
    assert_has(lines[0], "sends 3 real messages");
    assert_has(lines[2], "2/3  pass");
    assert_has(lines[4], "Passed: 3 of 3");

    let record = scene.chatgpt.record();
    let prompts: BTreeSet<_> = record.tasks.iter().map(|task| &task.prompt).collect();
    assert_eq!((prompts.len(), record.messages.len()), (3, 3));
    for message in &record.messages {
        assert_eq!((&*message.model, message.effort), ("o3", Effort::High));
    }
    assert_eq!(scene.json(&["list"]).await, json!([]));
}

#[tokio::test]
async fn removing_a_task_does_not_cut_its_turn_short_in_a_pinned_chat() {
    let scene = Scene::start(|_| {}).await;
    scene.pin(Seed::with_turns(1));
    scene.chatgpt.script([Behaviour::Hold(Stage::AfterSubmit)]);
    scene.connect().await;
    let mut canary = scene.spawn(&["canary", "--runs", "2", "--json"]);
    canary.says("1/2  pass").await;
    scene.release().await;
    assert_eq!(canary.finish().await.ok().json()["passes"], 2);
    let record = scene.chatgpt.record();
    assert_eq!((record.stops.len(), record.wrong_inputs), (0, vec![]));
}

#[tokio::test]
async fn eighteen_of_twenty_pass_and_the_failures_are_kept() {
    let scene = account(|_| {}).await;
    let failure = Behaviour::Fail(Stage::BeforeFetch, Failure::SomethingWentWrong);
    scene.chatgpt.script([failure]);
    let answered = AtomicUsize::new(0);
    scene.chatgpt.answer_with(move |question: &Question| {
        match answered.fetch_add(1, Ordering::Relaxed) {
            0 => "Something else.".into(),
            _ => question.prompt().into(),
        }
    });
    let mut canary = scene.spawn(&["canary", "--json"]);
    // Each run gets the whole of the test's patience.
    for number in 1..=20 {
        canary.says(&format!("{number}/20")).await;
    }
    let finished = canary.finish().await.ok();
    assert_has(&finished.stderr, "lacks this run's token");
    let report = finished.json();
    assert_eq!(report["passed"], true);
    assert_eq!([&report["passes"], &report["needed"]], [18, 18]);
    assert_eq!(report["runs"][0]["reason"], "TURN_FAILED");
    let ids = each(&report["runs"], "taskId");
    assert_eq!(ids.len(), 20);
    let kept = scene.json(&["list"]).await;
    assert_eq!(each(&kept, "taskId"), [ids[1], ids[0]]);
}

#[tokio::test]
async fn it_stops_sending_once_it_cannot_pass() {
    let scene = account(|page| page.behaviour = Behaviour::ToolsRefused).await;
    let finished = scene.run(&["canary"]).await;
    assert_eq!(finished.code, Some(1), "{finished:?}");
    assert_has(&finished.stdout, " 3/20  FAIL");
    assert_has(&finished.stdout, "Failed: 0 of 20");
    assert_has(&finished.stdout, "can no longer pass. TOOLS_REFUSED");
    assert_has(&finished.stdout, "custom MCP apps are switched on");
    assert_eq!(scene.chatgpt.record().messages.len(), 3);
}

#[tokio::test]
async fn a_blocked_run_says_why_and_carries_on_when_the_cause_clears() {
    let scene = account(|page| page.access = Access::Guest).await;
    let mut canary = scene.spawn(&["canary", "--runs", "1"]);
    canary.says("Log in to ChatGPT").await;
    (scene.chatgpt).configure(|page| page.access = Access::SignedIn);
    assert_has(&canary.finish().await.ok().stdout, "Passed: 1 of 1");
}

#[tokio::test]
async fn a_wait_for_the_send_gap_is_told_and_ends_when_the_gap_is_lifted() {
    let scene = account(|_| {}).await;
    scene.set("chat.min_send_gap", "1h");
    scene.hand_off("Just before").await;
    let mut canary = scene.spawn(&["canary", "--runs", "1"]);
    canary.says("SEND_GAP").await;
    scene.set("chat.min_send_gap", "0s");
    assert_has(&canary.finish().await.ok().stdout, "Passed: 1 of 1");
}

#[tokio::test]
async fn a_run_that_stays_blocked_is_cancelled_and_ends_the_canary() {
    let rig = Rig::new();
    rig.use_missing_browser();
    let finished = rig.run(&["canary", "--patience", "50ms", "--json"]).await;
    let report = finished.fails(1, "Correct or unset `browser.path`").json();
    assert_eq!(report["stopped"], "blocked");
    assert_eq!(each(&report["runs"], "reason"), ["BROWSER_UNREACHABLE"]);
    assert_eq!(each(&rig.json(&["list"]).await, "status"), ["CANCELLED"]);
}

#[tokio::test]
async fn ctrl_c_cancels_the_open_task() {
    let rig = Rig::new();
    rig.use_missing_browser();
    let mut canary = rig.spawn(&["canary"]);
    canary.says("BROWSER_UNREACHABLE").await;
    signal(canary.pid, libc::SIGINT);
    canary.finish().await.fails(130, "Cancelled ho_");
    assert_eq!(each(&rig.json(&["list"]).await, "status"), ["CANCELLED"]);
}

#[tokio::test]
async fn the_manual_backend_and_zero_runs_are_refused() {
    let rig = Rig::new();
    rig.run(&["canary"]).await.fails(1, "manual backend");
    rig.run(&["canary", "--runs", "0"]).await.fails(2, "--runs");
    assert_eq!(rig.json(&["list"]).await, json!([]));
}
