//! One task's model and effort never become another task's, or the user's; Pro messages are counted.

use std::time::Duration;

use handoff_protocol::{Effort, Reason, Status, TaskId};
use handoff_stand_in::{
    Behaviour,
    Effort::{self as Step, High, Instant, Light, Medium, Pro},
    Seed, Settings, Stage,
};
use serde_json::json;

use super::models::{ask_for, choice};
use crate::support::{Scene, assert_has, eventually};

fn settings(scene: &Scene) -> Settings {
    let mut settings = None;
    scene
        .chatgpt
        .configure(|page| settings = Some(page.clone()));
    settings.unwrap()
}

/// Waits until Handoff has put back all that it changed, and expects this in the user's next chat.
pub async fn new_chats_get(scene: &Scene, model: &str, effort: Step) {
    let record = scene.home.path(handoff_settings::Kept::Picker);
    let is_restored = async || {
        let text = std::fs::read_to_string(&record).unwrap_or_default();
        (!text.contains("\"newChats\":{")).then_some(())
    };
    eventually("the user's own choice", is_restored).await;
    let settings = settings(scene);
    assert_eq!((settings.model.as_str(), settings.effort), (model, effort));
}

async fn sent_with(scene: &Scene, id: &TaskId) -> (String, Step) {
    scene.answer(id).await;
    scene.assert_sent(id, 1);
    let record = scene.chatgpt.record();
    let message = &record.messages_for(id.as_str())[0];
    (message.model.clone(), message.effort)
}

async fn ask_pro(scene: &Scene) -> TaskId {
    ask_for(scene, choice(Some("6"), Some(Effort::Pro))).await
}

/// Leaves a Pro task written and waiting for its turn to be sent.
async fn stall_pro(scene: &Scene) -> TaskId {
    scene.hand_off("starts the gap").await;
    stall_pro_in_gap(scene).await
}

async fn stall_pro_in_gap(scene: &Scene) -> TaskId {
    scene.set("chat.min_send_gap", "1h");
    let id = ask_pro(scene).await;
    scene
        .reports(&id, Status::Dispatching, Reason::SendGap)
        .await;
    assert_eq!(settings(scene).effort, Pro);
    id
}

#[tokio::test]
async fn tasks_in_parallel_each_get_their_own_choice_or_the_users() {
    for pages_keep_selection in [false, true] {
        let scene = Scene::start(|page| {
            page.efforts.insert(1, Light);
            (page.effort, page.pages_keep_selection) = (Light, pages_keep_selection);
        })
        .await;
        scene.set("chat.workers", 4);
        let cases = [
            (choice(Some("6"), Some(Effort::Pro)), ("gpt-6", Pro)),
            (choice(None, None), ("gpt-5-5", Light)),
            (choice(Some("o3"), None), ("o3", Light)),
            (choice(None, Some(Effort::High)), ("gpt-5-5", High)),
        ];
        let mut ids = Vec::new();
        for (asked, _) in &cases {
            ids.push(ask_for(&scene, asked.clone()).await);
        }
        for (id, (_, (model, effort))) in ids.iter().zip(cases) {
            assert_eq!(sent_with(&scene, id).await, (model.into(), effort));
        }
        new_chats_get(&scene, "gpt-5-5", Light).await;
    }
}

#[tokio::test]
async fn a_chat_goes_back_to_its_own_choice_also_after_a_restart() {
    let scene = Scene::start(|page| page.effort = High).await;
    let first = ask_pro(&scene).await;
    sent_with(&scene, &first).await;
    scene.chat_url(&first).await;
    new_chats_get(&scene, "gpt-5-5", High).await;
    scene.run(&["stop"]).await.ok();

    // The user has changed their mind for new chats meanwhile.
    scene.chatgpt.configure(|page| page.effort = Instant);
    let next = scene
        .create_with("and then?", |task| task.follow_up_to = Some(first))
        .await;
    assert_eq!(sent_with(&scene, &next).await, ("gpt-5-5".into(), High));
    new_chats_get(&scene, "gpt-5-5", Instant).await;
}

#[tokio::test]
async fn a_shared_chat_passes_no_choice_on() {
    let scene = Scene::start(|_| {}).await;
    scene.pin(Seed::with_turns(1));
    let (pro, plain) = (ask_pro(&scene).await, scene.create("plain").await);
    assert_eq!(sent_with(&scene, &pro).await, ("gpt-6".into(), Pro));
    assert_eq!(sent_with(&scene, &plain).await, ("gpt-5-5".into(), Medium));
    new_chats_get(&scene, "gpt-5-5", Medium).await;
}

#[tokio::test]
async fn a_cancelled_task_leaves_the_picker_as_it_was() {
    let scene = Scene::start(|_| {}).await;
    let id = stall_pro(&scene).await;
    scene.run(&["cancel", id.as_str()]).await.ok();
    new_chats_get(&scene, "gpt-5-5", Medium).await;
    scene.assert_sent(&id, 0);
}

#[tokio::test]
async fn a_task_that_waits_out_a_throttle_leaves_the_picker_as_it_was() {
    let scene = Scene::start(|_| {}).await;
    // Only a chat with a running turn is watched for a throttle.
    scene.chatgpt.script([Behaviour::Hold(Stage::BeforeSubmit)]);
    let running = scene.create("starts the gap").await;
    scene
        .reaches(&running, |task| task.status == Status::Processing)
        .await;
    let id = stall_pro_in_gap(&scene).await;
    scene.chatgpt.configure(|page| page.throttled = true);
    let is_paused = async || {
        let status = scene.json(&["status"]).await.to_string();
        status.contains("RATE_LIMITED").then_some(())
    };
    eventually("the pause", is_paused).await;
    scene.chatgpt.configure(|page| page.throttled = false);
    scene.set("chat.min_send_gap", "0s");
    new_chats_get(&scene, "gpt-5-5", Medium).await;
    scene.assert_sent(&id, 0);
}

#[tokio::test]
async fn the_next_daemon_puts_back_what_a_crash_left() {
    let scene = Scene::start(|_| {}).await;
    let id = stall_pro(&scene).await;
    scene.kill_daemon().await;
    assert_eq!(settings(&scene).effort, Pro);
    scene.run(&["cancel", id.as_str()]).await.ok();
    new_chats_get(&scene, "gpt-5-5", Medium).await;
    scene.set("chat.min_send_gap", "0s");
    let plain = scene.create("plain").await;
    assert_eq!(sent_with(&scene, &plain).await, ("gpt-5-5".into(), Medium));
}

#[tokio::test]
async fn where_only_a_send_is_remembered_the_next_task_still_gets_the_users_choice() {
    let scene =
        Scene::start(|page| (page.picker_remembers, page.send_remembers) = (false, true)).await;
    sent_with(&scene, &ask_pro(&scene).await).await;
    let plain = scene.create("plain").await;
    assert_eq!(sent_with(&scene, &plain).await, ("gpt-5-5".into(), Medium));
    new_chats_get(&scene, "gpt-5-5", Medium).await;
}

#[tokio::test]
async fn an_effort_that_changes_before_the_click_is_not_sent_under_the_old_name() {
    let scene = Scene::start(|_| {}).await;
    scene.hand_off("starts the gap").await;
    scene.set("chat.min_send_gap", "1h");
    let id = scene.create("waits").await;
    scene
        .reports(&id, Status::Dispatching, Reason::SendGap)
        .await;
    scene.chatgpt.configure(|page| page.effort = Pro);
    scene.chatgpt.sync().await.unwrap();
    scene.set("chat.min_send_gap", "0s");
    assert_eq!(sent_with(&scene, &id).await.1, Pro);
    assert_eq!(scene.json(&["status"]).await["pro"]["thisWeek"], 1);
}

#[tokio::test]
async fn a_picker_that_shows_pro_only_after_the_message_was_written_is_held_to_the_limit() {
    let scene = Scene::start(|page| page.picker_delay = Duration::from_secs(3_600)).await;
    scene.set("chat.pro_per_week", 0);
    scene.hand_off("starts the gap").await;
    scene.set("chat.min_send_gap", "1h");
    let id = scene.create("waits").await;
    scene
        .reports(&id, Status::Dispatching, Reason::SendGap)
        .await;
    scene
        .chatgpt
        .configure(|page| (page.effort, page.picker_delay) = (Pro, Duration::ZERO));
    scene.chatgpt.sync().await.unwrap();
    scene.set("chat.min_send_gap", "0s");
    scene
        .reports(&id, Status::Failed, Reason::ProLimitReached)
        .await;
    scene.assert_sent(&id, 0);
}

#[tokio::test]
async fn pro_messages_are_announced_counted_and_limited() {
    let scene = Scene::start(|_| {}).await;
    scene.set("chat.pro_per_week", 1);
    scene.connect().await;
    let plain = scene.run(&["canary", "--runs", "1"]).await.ok();
    assert!(!plain.stdout.contains("Pro"), "{}", plain.stdout);

    // The user's own choice is Pro, which only the page can tell.
    scene.chatgpt.configure(|page| page.effort = Pro);
    scene.chatgpt.sync().await.unwrap();
    let canary = scene.run(&["canary", "--runs", "1"]).await.ok();
    let notice = "This spends 1 Pro message (0 sent in the last 7 days, of at most 1).\n1/1";
    assert_has(&canary.stdout, notice);
    assert_has(
        &scene.run(&["status"]).await.ok().stdout,
        "1 sent in the last 7 days, of at most 1",
    );

    let id = scene.create("one too many").await;
    let task = scene
        .reports(&id, Status::Failed, Reason::ProLimitReached)
        .await;
    assert_has(
        &task.problem.unwrap().detail,
        "1 of 1; the next can go at 2",
    );
    scene.assert_sent(&id, 0);
    scene.approve(&["read", "write"]);
    let job = scene.run(&["work", "dig", "--effort", "pro"]).await;
    assert_has(
        &job.stderr,
        "This spends a Pro message on each of the job's turns (1 sent",
    );
    job.fails(1, "PRO_LIMIT_REACHED");

    scene.run(&["stop"]).await.ok();
    let status = scene.json(&["status"]).await;
    assert_eq!(status["pro"], json!({ "thisWeek": 1, "perWeek": 1 }));
    assert_eq!(scene.chatgpt.record().messages.len(), 2);
}
