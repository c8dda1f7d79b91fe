//! What Handoff costs while it waits: disk, memory and wake-ups.

use std::{fs, time::Duration};

use serde_json::json;
use tokio::time::sleep;

use crate::{
    pace::{ready_tab, rest},
    report::verdict,
    support::{Era, Rig, Scene, answer_to, eventually, stop_payload},
    usage,
};

const HANDOFFS: usize = 20;
/// Longer than the runtime keeps a spare thread.
const SETTLING: Duration = Duration::from_secs(15);
const WATCHED: Duration = Duration::from_secs(60);
const HOOKS: usize = 500;

fn line(what: &str, value: f64, unit: &str, most: f64) {
    println!(
        "  {what:<58}{value:>7.1} {unit:<3} goal {most:>2}  {}",
        verdict(value <= most)
    );
}

pub async fn measure() {
    println!("\nfootprint");
    let size = fs::metadata(env!("CARGO_BIN_EXE_handoff")).unwrap().len();
    line("installed size", size as f64 / 1e6, "MB", 30.0);
    if usage::is_known() {
        at_rest().await;
        waiting_hooks().await;
    }
}

async fn at_rest() {
    let scene = Scene::start(|_| {}).await.without_mention();
    scene.connect().await;
    let ide = scene.mcp(Era::Initialize).await;
    for number in 0..HANDOFFS {
        let prompt = format!("Question {number}");
        let id = ide.create(&prompt, json!({})).await;
        assert_eq!(ide.answer(&id).await, answer_to(&prompt));
    }
    ready_tab(&scene, None).await;
    let both = [scene.daemon().unwrap().pid, ide.pid as u32];
    for (name, what) in [("Pss", "shared pages once"), ("Rss", "both resident sizes")] {
        let megabytes = both.map(|pid| usage::megabytes(pid, name)).iter().sum();
        line(
            &format!("daemon and one stdio server, {what}"),
            megabytes,
            "MB",
            35.0,
        );
    }

    sleep(SETTLING).await;
    let sleeps = || both.map(usage::sleeps);
    let mut seconds_awake = 0;
    for _ in 0..WATCHED.as_secs() {
        let before = sleeps();
        sleep(Duration::from_secs(1)).await;
        seconds_awake += u32::from(sleeps() != before);
    }
    let what = format!("seconds of {WATCHED:?} at rest in which either woke");
    line(
        &what,
        seconds_awake.into(),
        "",
        WATCHED.as_secs_f64() / 10.0,
    );
}

async fn waiting_hooks() {
    let rig = Rig::new();
    let ide = rig.mcp(Era::Initialize).await;
    let conversations = || (0..HOOKS).map(|number| format!("conversation {number}"));
    for conversation in conversations() {
        ide.create(&conversation, json!({ "clientSessionId": conversation }))
            .await;
    }
    let daemon = rig.daemon().unwrap().pid;
    let (before, handles) = (
        usage::megabytes(daemon, "Anonymous"),
        usage::handles(daemon),
    );
    let mut hooks = Vec::new();
    for conversation in conversations() {
        hooks.push(rig.start_hook("stop", &stop_payload(&conversation)).await);
    }
    let connected = async || (usage::handles(daemon) >= handles + HOOKS).then_some(());
    eventually("every hook to wait", connected).await;
    rest().await;
    let growth = usage::megabytes(daemon, "Anonymous") - before;
    line(
        &format!("the daemon's growth with {HOOKS} waiting hooks"),
        growth,
        "MB",
        20.0,
    );
    let own: f64 = hooks
        .iter()
        .map(|hook| usage::megabytes(hook.pid as u32, "Pss"))
        .sum();
    println!(
        "  {:<58}{:>7.1} MB",
        "each hook's own process",
        own / HOOKS as f64
    );
}
