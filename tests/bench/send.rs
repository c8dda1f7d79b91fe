//! The wait on the way to ChatGPT: from create to the message in the page.

use std::time::{Duration, Instant};

use clap::ValueEnum;
use handoff_protocol::{Status, TaskView};
use handoff_stand_in::{Behaviour, Layout, Seed, Seeded, Stage};
use serde_json::json;

use crate::{
    floors::{BareTab, Disk, Points},
    pace::{ready_tab, rest, rounds, turns_end},
    report::Table,
    support::{Era, Mcp, Scene, answer_to},
};

const GOAL: Duration = Duration::from_millis(40);

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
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
    Scene::start(|page| (page.layout, page.behaviour) = (layout, held))
        .await
        .without_mention()
}

pub async fn measure(samples: usize, only: Option<Chat>) {
    let title = "create -> message in page, on a ready tab";
    let table = Table::beside(title, "floor", Some(GOAL), Some(2.0));
    for layout in Layout::ALL {
        for &chat in only
            .as_ref()
            .map_or(Chat::value_variants(), std::slice::from_ref)
        {
            let (ours, bare) = (scene(layout).await, scene(layout).await);
            let mut floor = Floor::open(&bare, chat).await;
            let asker = Asker::connect(&ours, chat).await;
            // In turns, as a shared machine's speed drifts. Neither is timed while the other loads a tab.
            let both = rounds(samples, async |number| {
                asker.ready().await;
                let floor_time = floor.send(number).await;
                floor.ready().await;
                (asker.send(number).await, floor_time)
            });
            let (times, floor) = both.await.into_iter().unzip();
            table.row_beside(&format!("{layout:?}, {}", chat.name()), times, floor);
        }
    }
    println!("  Floor: two durable commits, and the same input over bare CDP.");
}

/// An IDE that asks through Handoff.
pub struct Asker<'a> {
    scene: &'a Scene,
    chat: Chat,
    pinned: Option<String>,
    ide: Mcp,
}

impl<'a> Asker<'a> {
    pub async fn connect(scene: &'a Scene, chat: Chat) -> Self {
        let pinned = chat.seed(scene).map(|pinned| pinned.id);
        scene.set("chat.max_tasks_per_chat", 10_000);
        if chat == Chat::FreshWithMention {
            scene.set("chat.app", "Handoff");
            // The page's own delay is not Handoff's.
            (scene.chatgpt).configure(|page| page.apps_delay = Duration::ZERO);
        }
        scene.connect().await;
        Self {
            scene,
            chat,
            pinned,
            ide: scene.mcp(Era::Initialize).await,
        }
    }

    async fn ready(&self) {
        ready_tab(self.scene, self.pinned.as_deref()).await;
    }

    pub async fn send(&self, number: usize) -> Duration {
        let Self {
            scene,
            chat,
            pinned,
            ide,
        } = self;
        let prompt = format!("Question {number}");
        self.ready().await;
        let began = Instant::now();
        let id = ide.create(&prompt, json!({})).await;
        // Asking for the answer any sooner would compete with the send.
        let record = scene.sees(|record| record.messages.len() > number).await;
        let message = record.messages_for(&id)[0];
        assert_eq!(message.has_chip, *chat == Chat::FreshWithMention);
        assert!((pinned.iter()).all(|pinned| *pinned == message.conversation_id));
        let has_receipt = |task: &TaskView| task.status == Status::Dispatched;
        scene.reaches(&id.parse().unwrap(), has_receipt).await;
        scene.release().await;
        assert_eq!(ide.answer(&id).await, answer_to(&prompt));
        turns_end(scene).await;
        message.arrived_at - began
    }
}

struct Floor<'a> {
    scene: &'a Scene,
    chat: Chat,
    pinned: Option<Seeded>,
    disk: Disk,
    points: Points,
    tab: BareTab,
}

impl<'a> Floor<'a> {
    async fn open(scene: &'a Scene, chat: Chat) -> Self {
        let pinned = chat.seed(scene);
        let url = (pinned.as_ref()).map_or(scene.chatgpt.url(), |chat| &chat.url);
        Self {
            scene,
            chat,
            disk: Disk::open(scene).await,
            points: Points::default(),
            tab: BareTab::open(scene, url).await,
            pinned,
        }
    }

    async fn ready(&self) {
        let pinned = self.pinned.as_ref().map(|chat| chat.id.as_str());
        ready_tab(self.scene, pinned).await;
    }

    async fn send(&mut self, number: usize) -> Duration {
        let (scene, mention) = (self.scene, self.chat == Chat::FreshWithMention);
        self.ready().await;
        // Handoff also focuses the editor ahead.
        self.tab.focus().await;
        rest().await;
        let began = Instant::now();
        self.disk.commit().await;
        self.tab.write(mention, &mut self.points).await;
        self.disk.commit().await;
        self.tab.send(&mut self.points).await;
        let record = scene.sees(|record| record.messages.len() > number).await;
        assert_eq!(record.messages[number].has_chip, mention);
        scene.release().await;
        turns_end(scene).await;
        if self.pinned.is_none() {
            let used = json!({ "targetId": self.tab.id });
            scene.chrome.call("Target.closeTarget", used).await;
            self.tab = BareTab::open(scene, scene.chatgpt.url()).await;
        }
        record.messages[number].arrived_at - began
    }
}
