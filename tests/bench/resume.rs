//! The wait on the way back: from the submit to the stop hook's exit.

use std::time::{Duration, Instant};

use handoff_stand_in::{Behaviour, Layout, Stage};
use serde_json::json;

use crate::{
    pace::{ready_tab, rounds, turns_end},
    report::Table,
    support::{Era, Mcp, Scene, answer_to, assert_has},
};

const GOAL: Duration = Duration::from_millis(10);

pub async fn scene(layout: Layout) -> Scene {
    let held = Behaviour::Hold(Stage::BeforeSubmit);
    Scene::start(|page| (page.layout, page.behaviour) = (layout, held))
        .await
        .without_mention()
}

pub async fn measure(samples: usize) {
    let table = Table::start("submit -> stop hook exits", GOAL);
    for layout in Layout::ALL {
        let times = times(&scene(layout).await, samples).await;
        table.row(&format!("{layout:?}"), times);
    }
}

async fn times(scene: &Scene, samples: usize) -> Vec<Duration> {
    let ide = connect(scene).await;
    rounds(samples, async |number| once(scene, &ide, number).await).await
}

pub async fn connect(scene: &Scene) -> Mcp {
    scene.connect().await;
    scene.mcp(Era::Initialize).await
}

pub async fn once(scene: &Scene, ide: &Mcp, number: usize) -> Duration {
    let prompt = format!("Question {number}");
    let id = ide.create(&prompt, json!({})).await;
    scene.bind("conversation", &id).await;
    let mut hook = scene.waiting_stop_hook("conversation").await;
    scene.sees(|record| !record.paused.is_empty()).await;
    // A real answer comes long after the next chat has loaded.
    ready_tab(scene, None).await;
    scene.chatgpt.release();
    hook.exits().await;
    let exited = Instant::now();
    assert_has(&hook.followup().await.unwrap(), &format!("{id} completed"));
    assert_eq!(ide.answer(&id).await, answer_to(&prompt));
    turns_end(scene).await;
    exited - scene.chatgpt.record().submits_for(&id)[0].called_at
}
