//! The wait on the way to ChatGPT: from create to the message in the page.

use std::time::{Duration, Instant};

use handoff_protocol::{Status, TaskView};
use handoff_stand_in::{Behaviour, Layout, Seed, Seeded, Stage};
use serde_json::json;

use crate::{
    floors::{BareTab, Disk, Points},
    pace::{ready_tab, rounds, turns_end},
    report::Table,
    support::{Era, Scene, answer_to},
};

const GOAL: Duration = Duration::from_millis(40);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Chat {
    Pinned,
    Fresh,
    FreshWithMention,
}

impl Chat {
    fn name(self) -> &'static str {
        match self {
            Self::Pinned => "pinned chat",
            Self::Fresh => "fresh chat",
            Self::FreshWithMention => "fresh chat with app mention",
        }
    }

    fn seed(self, scene: &Scene) -> Option<Seeded> {
        (self == Self::Pinned).then(|| scene.pin(Seed::with_turns(2)))
    }
}

/// A real model fetches only after the page has shown the message.
pub async fn scene(layout: Layout) -> Scene {
    let held = Behaviour::Hold(Stage::BeforeFetch);
    Scene::start(|page| (page.layout, page.behaviour) = (layout, held)).await
}

pub async fn measure(samples: usize) {
    let title = "create -> message in page, on a ready tab";
    let table = Table::beside(title, "floor", Some(GOAL), Some(2.0));
    for layout in Layout::ALL {
        for chat in [Chat::Pinned, Chat::Fresh, Chat::FreshWithMention] {
            let floor = floor(&scene(layout).await, chat, samples).await;
            let times = times(&scene(layout).await, chat, samples).await;
            table.row_beside(&format!("{layout:?}, {}", chat.name()), times, floor);
        }
    }
    println!("  Floor: two durable commits, and the same input over bare CDP.");
}

pub async fn times(scene: &Scene, chat: Chat, samples: usize) -> Vec<Duration> {
    let pinned = chat.seed(scene).map(|pinned| pinned.id);
    scene.set("chat.max_tasks_per_chat", 10_000);
    if chat == Chat::FreshWithMention {
        scene.set("chat.app", "Handoff");
    }
    scene.connect().await;
    let ide = scene.mcp(Era::Initialize).await;
    rounds(samples, async |number| {
        let prompt = format!("Question {number}");
        ready_tab(scene, pinned.as_deref()).await;
        let began = Instant::now();
        let id = ide.create(&prompt, json!({})).await;
        // Asking for the answer any sooner would compete with the send.
        let record = scene.sees(|record| record.messages.len() > number).await;
        let message = record.messages_for(&id)[0];
        assert_eq!(message.has_chip, chat == Chat::FreshWithMention);
        assert!((pinned.iter()).all(|pinned| *pinned == message.conversation_id));
        let has_receipt = |task: &TaskView| task.status == Status::Dispatched;
        scene.reaches(&id.parse().unwrap(), has_receipt).await;
        scene.release().await;
        assert_eq!(ide.answer(&id).await, answer_to(&prompt));
        turns_end(scene).await;
        message.arrived_at - began
    })
    .await
}

async fn floor(scene: &Scene, chat: Chat, samples: usize) -> Vec<Duration> {
    let pinned = chat.seed(scene);
    let url = pinned
        .as_ref()
        .map_or(scene.chatgpt.url(), |chat| &chat.url);
    let (mut disk, mut points) = (Disk::open(scene).await, Points::default());
    let mut tab = BareTab::open(scene, url).await;
    rounds(samples, async |number| {
        ready_tab(scene, pinned.as_ref().map(|chat| chat.id.as_str())).await;
        tab.focus().await;
        let began = Instant::now();
        disk.commit().await;
        tab.write(chat == Chat::FreshWithMention, &mut points).await;
        disk.commit().await;
        tab.send(&mut points).await;
        let record = scene.sees(|record| record.messages.len() > number).await;
        assert_eq!(
            record.messages[number].has_chip,
            chat == Chat::FreshWithMention
        );
        scene.release().await;
        turns_end(scene).await;
        if pinned.is_none() {
            let used = json!({ "targetId": tab.id });
            scene.chrome.call("Target.closeTarget", used).await;
            tab = BareTab::open(scene, url).await;
        }
        record.messages[number].arrived_at - began
    })
    .await
}
