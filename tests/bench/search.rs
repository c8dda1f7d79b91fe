//! How soon `handoff list WORDS` answers, on a large store.

use std::time::{Duration, Instant};

use handoff_protocol::api::TaskSearch;

use crate::{
    report::Table,
    seeding::{TASKS, seed},
    support::{Rig, run_size},
};

const GOAL: Duration = Duration::from_millis(100);

pub async fn measure(samples: usize) {
    let tasks = run_size("HANDOFF_BENCH_STORED_TASKS", 100_000);
    let rig = Rig::new();
    rig.start_daemon().await;
    rig.run(&["stop"]).await.ok();
    seed(&rig.home.database(), &TASKS, tasks).await;
    let indexing = index(&rig).await;
    let title = format!("search of {tasks} tasks, indexed in {indexing:.1?}");
    let table = Table::start(&title, GOAL);
    for (name, args) in [
        ("a word in no task", &["list", "--all", "zebra"][..]),
        ("a word in one task", &["list", "--all", "ho_77"]),
        ("a word in every task", &["list", "--all", "SAFE"]),
        (
            "three words in every task",
            &["list", "--all", "retry", "upload", "tries"],
        ),
        ("hits only in another repository", &["list", "retry"]),
    ] {
        let mut times = Vec::new();
        for _ in 0..samples {
            let began = Instant::now();
            rig.run(args).await.ok();
            times.push(began.elapsed());
        }
        table.row(name, times);
    }
}

/// Has the daemon index the seeded tasks, as it does after an upgrade.
pub async fn index(rig: &Rig) -> Duration {
    rig.start_daemon().await;
    let search = TaskSearch {
        words: "zebra".into(),
        ..TaskSearch::default()
    };
    let began = Instant::now();
    rig.api().search(&search).await.unwrap();
    began.elapsed()
}
