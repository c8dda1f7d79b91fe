//! How much sooner four chats finish a backlog than one.

use std::time::{Duration, Instant};

use crate::{
    backlog::work_off,
    pace::ready_tab,
    report::verdict,
    support::{Era, Scene},
};

const THINKING: Duration = Duration::from_secs(5);
const GOAL: f64 = 3.6;

pub async fn speed_up(tasks: usize) {
    println!("\nbacklog of {tasks} tasks, {THINKING:?} of thinking each (goal: {GOAL} times)");
    let one = seconds_to_finish(tasks, 1).await;
    println!("  1 chat    {one:>6.2} s");
    let four = seconds_to_finish(tasks, 4).await;
    println!("  4 chats   {four:>6.2} s");
    let times = one / four;
    println!("  speed-up  {times:>6.2} times  {}", verdict(times >= GOAL));
}

/// From the first create until the coding agent has the last answer.
async fn seconds_to_finish(tasks: usize, chats: u8) -> f64 {
    let scene = Scene::start(|page| page.think = THINKING)
        .await
        .without_mention();
    scene.set("chat.workers", chats);
    // Back to the default, which tests shorten.
    scene.set("timeouts.turn_end", "");
    scene.connect().await;
    let ide = scene.mcp(Era::Initialize).await;
    ready_tab(&scene, None).await;

    let began = Instant::now();
    work_off(&ide, tasks).await;
    let took = began.elapsed();
    let record = scene.chatgpt.record();
    assert_eq!(record.messages.len(), tasks);
    assert!(record.peak_running_turns <= chats.into());
    took.as_secs_f64()
}
