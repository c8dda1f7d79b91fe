//! The two waits that Handoff adds: on the way to ChatGPT, and on the way back.

use std::time::{Duration, Instant};

use handoff_protocol::{Status, TaskView};
use handoff_stand_in::{Behaviour, Layout, Seed, Stage};
use serde_json::json;

use crate::{
    report::Table,
    support::{Era, Scene, answer_to, assert_has},
};

const SEND_GOAL: Duration = Duration::from_millis(60);
const RESUME_GOAL: Duration = Duration::from_millis(10);
/// Handoffs that come before the timed ones.
const WARM_UP: usize = 3;
/// Lets the browser finish opening and closing tabs, as it would between a person's questions.
const REST: Duration = Duration::from_millis(150);
const TAB_LOAD: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
enum Chat {
    Fresh,
    Pinned,
    FreshWithMention,
}

impl Chat {
    fn name(self) -> &'static str {
        match self {
            Self::Fresh => "fresh chat",
            Self::Pinned => "pinned chat",
            Self::FreshWithMention => "fresh chat with app mention",
        }
    }
}

/// Whether the pinned conversation, or else a spare new chat, loads in good time.
pub async fn ready_tab(scene: &Scene, pinned: Option<&str>) -> bool {
    let loaded = scene.sees(|record| {
        let mut pages = record.open_pages.values();
        pages.any(|page| page.conversation_id.as_deref() == pinned && page.editor.is_some())
    });
    let is_ready = tokio::time::timeout(TAB_LOAD, loaded).await.is_ok();
    tokio::time::sleep(REST).await;
    is_ready
}

async fn turns_end(scene: &Scene) {
    scene.sees(|record| record.running_turns == 0).await;
}

pub async fn send(samples: usize) {
    let table = Table::start("create -> message in page, on a ready tab", SEND_GOAL);
    for layout in Layout::ALL {
        for chat in [Chat::Fresh, Chat::Pinned, Chat::FreshWithMention] {
            let times = time_sends(layout, chat, samples).await;
            table.row(&format!("{layout:?}, {}", chat.name()), times.ready);
            if times.unready > 0 {
                println!("    left out: {} that found no tab ready", times.unready);
            }
        }
    }
}

#[derive(Default)]
struct Sends {
    ready: Vec<Duration>,
    unready: usize,
}

async fn time_sends(layout: Layout, chat: Chat, samples: usize) -> Sends {
    // A real model fetches only after the page has shown the message.
    let held = Behaviour::Hold(Stage::BeforeFetch);
    let scene = Scene::start(|page| (page.layout, page.behaviour) = (layout, held)).await;
    let mut pinned = None;
    match chat {
        Chat::Fresh => {}
        Chat::FreshWithMention => scene.set("chat.app", "Handoff"),
        Chat::Pinned => {
            pinned = Some(scene.pin(Seed::with_turns(2)).id);
            scene.set("chat.max_tasks_per_chat", 10_000);
        }
    }
    scene.connect().await;
    let ide = scene.mcp(Era::Initialize).await;
    let mut times = Sends::default();
    for number in 0..WARM_UP + samples {
        let prompt = format!("Question {number}");
        let is_ready = ready_tab(&scene, pinned.as_deref()).await;
        let began = Instant::now();
        let id = ide.create(&prompt, json!({})).await;
        // Asking for the answer any sooner would compete with the send.
        let record = scene.sees(|record| record.messages.len() > number).await;
        let message = record.messages_for(&id)[0];
        match (number >= WARM_UP, is_ready) {
            (true, true) => times.ready.push(message.arrived_at - began),
            (true, false) => times.unready += 1,
            (false, _) => {}
        }
        assert_eq!(message.has_chip, matches!(chat, Chat::FreshWithMention));
        assert!((pinned.iter()).all(|pinned| *pinned == message.conversation_id));
        let has_receipt = |task: &TaskView| task.status == Status::Dispatched;
        scene.reaches(&id.parse().unwrap(), has_receipt).await;
        scene.release().await;
        assert_eq!(ide.answer(&id).await, answer_to(&prompt));
        turns_end(&scene).await;
    }
    times
}

pub async fn resume(samples: usize) {
    let table = Table::start("submit -> stop hook exit", RESUME_GOAL);
    for layout in Layout::ALL {
        table.row(&format!("{layout:?}"), time_resumes(layout, samples).await);
    }
}

async fn time_resumes(layout: Layout, samples: usize) -> Vec<Duration> {
    let held = Behaviour::Hold(Stage::BeforeSubmit);
    let scene = Scene::start(|page| (page.layout, page.behaviour) = (layout, held)).await;
    scene.connect().await;
    let ide = scene.mcp(Era::Initialize).await;
    let mut times = Vec::new();
    for number in 0..WARM_UP + samples {
        let prompt = format!("Question {number}");
        let id = ide.create(&prompt, json!({})).await;
        scene.bind("conversation", &id).await;
        let mut hook = scene.waiting_stop_hook("conversation").await;
        scene.sees(|record| !record.paused.is_empty()).await;
        // A real answer comes long after the next chat has loaded.
        ready_tab(&scene, None).await;
        scene.chatgpt.release();
        hook.exits().await;
        let exited = Instant::now();
        assert_has(&hook.followup().await.unwrap(), &format!("{id} completed"));
        assert_eq!(ide.answer(&id).await, answer_to(&prompt));
        turns_end(&scene).await;
        times.push(exited - scene.chatgpt.record().submits_for(&id)[0].called_at);
    }
    times.split_off(WARM_UP)
}
