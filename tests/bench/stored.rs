//! Whether anything slows down as the history grows.

use std::{
    fs::{self, File},
    path::Path,
    time::{Duration, Instant},
};

use handoff_stand_in::Layout;
use serde_json::json;

use crate::{
    pace::rounds,
    report::Table,
    resume,
    seeding::{TASKS, TRACES, seed},
    send::{self, Chat},
    starting,
    support::{Era, Rig, run_size},
};

pub async fn measure(samples: usize) {
    let tasks = run_size("HANDOFF_BENCH_STORED_TASKS", 1_000_000);
    let source = Rig::new();
    source.start_daemon().await;
    source.run(&["stop"]).await.ok();
    let database = source.home.database();
    seed(&database, &[&TASKS[..], &TRACES].concat(), tasks).await;
    File::open(&database).unwrap().sync_all().unwrap();

    let empty = latencies(None, samples).await;
    let full = latencies(Some(&database), samples).await;
    let megabytes = fs::metadata(&database).unwrap().len() / 1_000_000;
    let title = format!("with {tasks} stored tasks, {megabytes} MB");
    let table = Table::beside(&title, "empty store", None, Some(1.5));
    for ((name, full), (_, empty)) in full.into_iter().zip(empty) {
        table.row_beside(name, full, empty);
    }
}

fn give_history(rig: &Rig, history: Option<&Path>) {
    let Some(history) = history else { return };
    rig.home.create().unwrap();
    fs::copy(history, rig.home.database()).unwrap();
    // Or else the first commits would wait for the copy.
    File::open(rig.home.database()).unwrap().sync_all().unwrap();
}

async fn latencies(history: Option<&Path>, samples: usize) -> [(&'static str, Vec<Duration>); 6] {
    let scene = send::scene(Layout::Shell).await;
    give_history(&scene, history);
    let sends = send::times(&scene, Chat::Pinned, samples).await;
    let lists = lists(&scene, samples).await;
    drop(scene);

    let scene = resume::scene(Layout::Shell).await;
    give_history(&scene, history);
    let resumes = resume::times(&scene, samples).await;
    scene.set("chat.backend", "manual");
    let starts = starting::daemon(&scene, samples).await;
    [
        ("create -> message in page", sends),
        ("submit -> stop hook exits", resumes),
        (
            "stop hook, nothing pending",
            starting::idle_hook(&scene, samples).await,
        ),
        ("initialize", starting::stdio(&scene, samples).await),
        ("handoff_list_tasks", lists),
        ("a command that starts the daemon", starts),
    ]
}

async fn lists(rig: &Rig, samples: usize) -> Vec<Duration> {
    let ide = rig.mcp(Era::Initialize).await;
    rounds(samples, async |_| {
        let began = Instant::now();
        ide.call("handoff_list_tasks", json!({})).await.unwrap();
        began.elapsed()
    })
    .await
}
