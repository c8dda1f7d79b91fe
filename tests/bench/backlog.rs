//! How many tasks a minute one pinned chat takes, when the model needs no time.

use std::time::{Duration, Instant};

use handoff_stand_in::{Layout, Seed};
use serde_json::json;

use crate::{
    floors::{BareTab, Points},
    pace::ready_tab,
    report::{Spread, verdict},
    support::{Era, Mcp, Scene, answer_to},
};

const TASKS: usize = 100;
const GOAL: f64 = 600.0;

pub async fn measure() {
    println!(
        "\nbacklog of {TASKS} tasks on one pinned chat, with an instant model (goal: {GOAL} a minute)"
    );
    println!(
        "  {:<22}{:>10}{:>17}{:>10}{:>17}",
        "", "a minute", "p50 / p95 ms", "floor", ""
    );
    for layout in Layout::ALL {
        let scene = async || {
            Scene::start(|page| page.layout = layout)
                .await
                .without_mention()
        };
        let ours = handoffs(&scene().await).await;
        let floor = stand_in_alone(&scene().await).await;
        let [(rate, gaps), (floor_rate, floor_gaps)] = [ours, floor].map(|gaps| {
            let seconds = gaps.iter().sum::<Duration>().as_secs_f64();
            (60.0 * TASKS as f64 / seconds, Spread::of(gaps))
        });
        let (name, verdict) = (format!("{layout:?}"), verdict(rate >= GOAL));
        println!("  {name:<22}{rate:>10.0}{gaps}{floor_rate:>10.0}{floor_gaps}  {verdict}");
    }
    println!("  Floor: the stand-in alone, sent to over bare CDP, with no tool call.");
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

async fn stand_in_alone(scene: &Scene) -> Vec<Duration> {
    let pinned = scene.pin(Seed::with_turns(2));
    let (mut tab, mut points) = (BareTab::open(scene, &pinned.url).await, Points::default());
    ready_tab(scene, Some(&pinned.id)).await;
    let began = Instant::now();
    for number in 0..TASKS {
        tab.focus().await;
        tab.write(false, &mut points).await;
        tab.send(&mut points).await;
        scene.sees(|record| record.ended_turns.len() > number).await;
        scene.chatgpt.sync().await.unwrap();
    }
    gaps(scene, began).await
}
