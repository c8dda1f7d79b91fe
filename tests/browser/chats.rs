//! Several chats: workers, reuse, rotation, follow-ups and idle tabs.

use std::time::Duration;

use handoff_protocol::{Reason, Status};
use handoff_stand_in::{Behaviour, Question, Record, Seed, Space, Stage};

use crate::support::Scene;

/// Each message's chat, numbered in order of first use.
fn chat_numbers(record: &Record) -> Vec<usize> {
    let mut seen = Vec::new();
    let mut number = |id| {
        if !seen.contains(&id) {
            seen.push(id);
        }
        seen.iter().position(|known| *known == id).unwrap()
    };
    record
        .messages
        .iter()
        .map(|message| number(&message.conversation_id))
        .collect()
}

#[tokio::test]
async fn eight_chats_work_at_once_and_no_more() {
    let scene = Scene::start(|page| page.behaviour = Behaviour::Hold(Stage::BeforeSubmit)).await;
    scene.set("chat.workers", 8);
    let mut ids = Vec::new();
    for number in 0..10 {
        ids.push(scene.create(&number.to_string()).await);
    }
    scene.sees(|record| record.paused.len() == 8).await;
    assert_eq!(
        scene
            .connect()
            .await
            .task(&ids[9])
            .await
            .unwrap()
            .queue_position,
        Some(2)
    );
    scene
        .chatgpt
        .configure(|page| page.behaviour = Behaviour::Normal);
    scene.release().await;
    for (number, id) in ids.iter().enumerate() {
        scene.completes(id, &number.to_string()).await;
    }
    assert_eq!(scene.chatgpt.record().peak_running_turns, 8);
}

#[tokio::test]
async fn the_send_gap_is_shared_by_all_chats() {
    let scene = Scene::start(|_| {}).await;
    scene.set("chat.workers", 3);
    scene.set("chat.min_send_gap", "1h");
    let ids = [
        scene.create("one").await,
        scene.create("two").await,
        scene.create("three").await,
    ];
    // The other two are written and wait their turn.
    let waiting = |record: &Record| {
        ids.iter()
            .filter(|id| {
                record.messages_for(id.as_str()).is_empty()
                    && record
                        .open_pages
                        .values()
                        .any(|page| page.composer_text.contains(id.as_str()))
            })
            .count()
    };
    let record = scene
        .sees(|record| record.ended_turns.len() == 1 && waiting(record) == 2)
        .await;
    assert_eq!(record.messages.len(), 1);
}

#[tokio::test]
async fn a_reused_chat_rotates_after_twenty_tasks_without_stalling() {
    let scene = Scene::start(|_| {}).await;
    scene.pin(Seed::with_turns(1));
    for number in 0..22 {
        scene.hand_off(&number.to_string()).await;
    }
    assert_eq!(
        chat_numbers(&scene.chatgpt.record()),
        [vec![0; 20], vec![1; 2]].concat()
    );
}

#[tokio::test]
async fn each_workspace_keeps_a_chat_of_its_own() {
    let scene = Scene::start(|_| {}).await;
    scene.set("chat.reuse", "workspace");
    for (prompt, root) in [("a", "/one"), ("b", "/two"), ("c", "/one"), ("d", "/two")] {
        let id = scene
            .create_with(prompt, |task| task.workspace.root = root.into())
            .await;
        scene.completes(&id, prompt).await;
    }
    assert_eq!(chat_numbers(&scene.chatgpt.record()), [0, 1, 0, 1]);
}

#[tokio::test]
async fn a_follow_up_finds_its_chat_after_the_daemon_and_the_browser_have_restarted() {
    let mut scene = Scene::start(|_| {}).await;
    let gpt = Space::gpt("reviewer");
    scene.set("chat.url", scene.chatgpt.space_url(&gpt));
    scene.chatgpt.answer_with(|question: &Question| {
        format!("{} after {}", question.prompt(), question.history.len())
    });
    let first = scene.create("first").await;
    // It waits for the task that it follows.
    let second = scene
        .create_with("second", |task| task.follow_up_to = Some(first.clone()))
        .await;
    assert_eq!(scene.answer(&second).await, "second after 1");
    assert_eq!(
        scene.run(&["ask", "unrelated"]).await.ok().stdout,
        "unrelated after 0"
    );

    scene.run(&["stop"]).await.ok();
    scene.chrome.kill().await;
    scene.chrome.start().await;
    assert_eq!(
        scene
            .run(&["ask", "third", "--follow-up", first.as_str()])
            .await
            .ok()
            .stdout,
        "third after 2"
    );
    assert_eq!(
        scene
            .run(&["ask", "fourth", "--follow-up", "last"])
            .await
            .ok()
            .stdout,
        "fourth after 3"
    );
    let record = scene.chatgpt.record();
    assert_eq!(chat_numbers(&record), [0, 0, 1, 0, 0]);
    assert!(
        record
            .messages
            .iter()
            .all(|message| message.space.as_ref() == Some(&gpt))
    );
}

#[tokio::test]
async fn a_new_chat_waits_ahead_of_need_and_idle_tabs_close() {
    let scene = Scene::start(|page| page.think = Duration::from_millis(100)).await;
    scene.set("timeouts.idle_tab", "1s");
    scene.connect().await;
    let only_a_spare = |record: &Record| {
        record.open_pages.len() == 1
            && record
                .open_pages
                .values()
                .all(|page| page.conversation_id.is_none() && page.editor.is_some())
    };
    let spare = *scene
        .sees(only_a_spare)
        .await
        .open_pages
        .keys()
        .next()
        .unwrap();
    scene.hand_off("quick").await;
    assert_eq!(scene.chatgpt.record().messages[0].page, spare);
    scene
        .sees(|record| only_a_spare(record) && !record.open_pages.contains_key(&spare))
        .await;
    scene.run(&["stop"]).await.ok();
    scene.sees(|record| record.open_pages.is_empty()).await;
    assert_eq!(scene.chrome.tabs("about:blank").await.len(), 1);
}

#[tokio::test]
async fn a_waiting_task_goes_where_the_new_settings_say() {
    let scene = Scene::start(|_| {}).await;
    scene.pin(Seed {
        draft: Some("in the way".into()),
        ..Seed::with_turns(1)
    });
    let id = scene.create("moved").await;
    scene
        .reports(&id, Status::Queued, Reason::DraftInComposer)
        .await;
    let other = scene.pin(Seed::with_turns(1));
    scene.completes(&id, "moved").await;
    assert_eq!(scene.chatgpt.record().messages[0].conversation_id, other.id);
}

#[tokio::test]
async fn a_task_sent_by_hand_takes_no_worker_and_has_a_deadline_once_fetched() {
    let scene = Scene::start(|_| {}).await;
    scene.set("chat.workers", 1);
    let first = scene.hand_off("by machine").await;
    let by_hand = scene.json(&["retry", first.as_str(), "--manual"]).await;
    let id = by_hand["taskId"].as_str().unwrap().parse().unwrap();
    scene
        .connector()
        .await
        .fetch(by_hand["taskId"].as_str().unwrap())
        .await;
    scene.hand_off("beside it").await;
    scene.set("timeouts.answer", "1s");
    scene.run(&["stop"]).await.ok();
    scene
        .reports(&id, Status::TimedOut, Reason::NotSubmitted)
        .await;
    scene.assert_sent(&id, 0);
}
