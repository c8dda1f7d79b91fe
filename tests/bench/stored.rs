//! Whether anything slows down as the history grows.

use std::{
    fs::{self, File},
    path::Path,
    time::Instant,
};

use handoff_stand_in::Layout;
use serde_json::json;

use crate::{
    pace::in_turns,
    report::Table,
    resume,
    seeding::{TASKS, TRACES, seed},
    send::{self, Asker, Chat},
    starting,
    support::{Era, Rig, Scene, run_size},
};

pub async fn measure(samples: usize) {
    let tasks = run_size("HANDOFF_BENCH_STORED_TASKS", 1_000_000);
    let source = Rig::new();
    source.start_daemon().await;
    source.run(&["stop"]).await.ok();
    let database = source.home.database();
    seed(&database, &[&TASKS[..], &TRACES].concat(), tasks).await;
    File::open(&database).unwrap().sync_all().unwrap();

    let megabytes = fs::metadata(&database).unwrap().len() / 1_000_000;
    let title = format!("with {tasks} stored tasks, {megabytes} MB");
    let table = Table::beside(&title, "empty store", None, Some(1.5));
    let row = |name: &str, (full, empty)| table.row_beside(name, full, empty);

    let scenes = full_and_empty(&database, send::scene).await;
    let askers = each(&scenes, async |scene| {
        Asker::connect(scene, Chat::Pinned).await
    })
    .await;
    let sends = in_turns(samples, &askers, async |asker, number| {
        asker.send(number).await
    });
    row("create -> message in page", sends.await);
    let ides = each(&scenes, async |scene| scene.mcp(Era::Initialize).await).await;
    let lists = in_turns(samples, &ides, async |ide, _| {
        let began = Instant::now();
        ide.call("handoff_list_tasks", json!({})).await.unwrap();
        began.elapsed()
    });
    row("handoff_list_tasks", lists.await);
    drop((askers, ides));
    drop(scenes);

    let scenes = full_and_empty(&database, resume::scene).await;
    let ides = each(&scenes, async |scene| (scene, resume::connect(scene).await)).await;
    let resumes = in_turns(samples, &ides, async |(scene, ide), number| {
        resume::once(scene, ide, number).await
    });
    row("submit -> stop hook exits", resumes.await);
    drop(ides);

    for scene in &scenes {
        scene.set("chat.backend", "manual");
    }
    let starts = in_turns(samples, &scenes, async |rig, _| starting::daemon(rig).await);
    row("a command that starts the daemon", starts.await);
    let hooks = in_turns(samples, &scenes, async |rig, _| {
        starting::idle_hook(rig).await
    });
    row("stop hook, nothing pending", hooks.await);
    let greetings = in_turns(samples, &scenes, async |rig, _| starting::stdio(rig).await);
    row("initialize", greetings.await);
}

async fn full_and_empty(history: &Path, start: impl AsyncFn(Layout) -> Scene) -> [Scene; 2] {
    let full = start(Layout::Shell).await;
    full.home.create().unwrap();
    fs::copy(history, full.home.database()).unwrap();
    // Or else the first commits would wait for the copy.
    File::open(full.home.database())
        .unwrap()
        .sync_all()
        .unwrap();
    [full, start(Layout::Shell).await]
}

async fn each<'a, T>([full, empty]: &'a [Scene; 2], make: impl AsyncFn(&'a Scene) -> T) -> [T; 2] {
    [make(full).await, make(empty).await]
}
