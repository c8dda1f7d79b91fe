//! The wait on the way to ChatGPT: from create to the message in the page.

use std::time::{Duration, Instant};

use clap::ValueEnum;
use handoff_protocol::{Status, TaskView};
use handoff_stand_in::{Behaviour, Layout, Seed, Seeded, Stage};
use serde_json::json;

use crate::{
    pace::{ready_tab, rounds, turns_end},
    report::Table,
    support::{Era, Mcp, Scene, answer_to},
};

const GOAL: Duration = Duration::from_millis(150);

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
    let table = Table::start(title, GOAL);
    for layout in Layout::ALL {
        for &chat in only
            .as_ref()
            .map_or(Chat::value_variants(), std::slice::from_ref)
        {
            let scene = scene(layout).await;
            let asker = Asker::connect(&scene, chat).await;
            let times = rounds(samples, async |number| asker.send(number).await).await;
            table.row(&format!("{layout:?}, {}", chat.name()), times);
        }
    }
}

/// A coding agent that asks through Handoff.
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

    pub async fn send(&self, number: usize) -> Duration {
        let Self {
            scene,
            chat,
            pinned,
            ide,
        } = self;
        let prompt = format!("Question {number}");
        ready_tab(scene, pinned.as_deref()).await;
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
