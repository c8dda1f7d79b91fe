//! How many tasks a minute one pinned chat takes, when the model needs no time.

use std::time::{Duration, Instant};

use handoff_stand_in::{Layout, Seed};
use serde_json::json;

use crate::{
    pace::ready_tab,
    report::Spread,
    support::{Era, Mcp, Scene, answer_to},
};

const TASKS: usize = 100;

pub async fn measure() {
    println!("\nbacklog of {TASKS} tasks on one pinned chat, with an instant model");
    println!("  {:<22}{:>10}{:>17}", "", "a minute", "p50 / p95 ms");
    for layout in Layout::ALL {
        let scene = Scene::start(|page| page.layout = layout).await;
        let gaps = handoffs(&scene.without_mention()).await;
        let rate = 60.0 * TASKS as f64 / gaps.iter().sum::<Duration>().as_secs_f64();
        let (name, gaps) = (format!("{layout:?}"), Spread::of(gaps));
        println!("  {name:<22}{rate:>10.0}{gaps}");
    }
}

/// From `began` to the end of the first turn, and from there on from turn to turn.
async fn gaps(scene: &Scene, began: Instant) -> Vec<Duration> {
    let record = scene.sees(|record| record.ended_turns.len() == TASKS).await;
    assert_eq!(record.messages.len(), TASKS);
    let ends: Vec<_> = record
        .ended_turns
        .iter()
        .map(|turn| turn.ended_at)
        .collect();
    let starts = [began].into_iter().chain(ends.clone());
    starts.zip(ends).map(|(start, end)| end - start).collect()
}

/// Asks all the questions first, and then checks each answer.
pub async fn work_off(ide: &Mcp, tasks: usize) {
    let mut asked = Vec::new();
    for number in 0..tasks {
        let prompt = format!("Question {number}");
        asked.push((ide.create(&prompt, json!({})).await, prompt));
    }
    for (id, prompt) in &asked {
        assert_eq!(ide.answer(id).await, answer_to(prompt));
    }
}

async fn handoffs(scene: &Scene) -> Vec<Duration> {
    let pinned = scene.pin(Seed::with_turns(2));
    scene.set("chat.max_tasks_per_chat", 10_000);
    // Back to the default, which tests shorten.
    scene.unset("timeouts.turn_end");
    scene.connect().await;
    let ide = scene.mcp(Era::Initialize).await;
    ready_tab(scene, Some(&pinned.id)).await;
    let began = Instant::now();
    work_off(&ide, TASKS).await;
    gaps(scene, began).await
}
