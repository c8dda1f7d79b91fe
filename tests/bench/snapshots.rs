//! A snapshot of a large folder against `git status`, and how its store grows.

use std::{
    fs,
    path::Path,
    process::Command,
    sync::Arc,
    time::{Duration, Instant},
};

use handoff_settings::Kept;
use handoff_workbench::Snapshots;

use crate::{
    report::{Spread, verdict},
    support::Rig,
    workbench::{FILES, write_sources},
};

fn bytes_in(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| bytes_in(&entry.unwrap().path())).sum(),
        Err(_) => path.metadata().unwrap().len(),
    }
}

fn timed(work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}

pub async fn measure(samples: usize) {
    let rig = Rig::new();
    write_sources(&rig).await;
    rig.git(&["add", "."]).await;
    rig.git(&["-c", "gc.auto=0", "commit", "-qm", "First"])
        .await;
    // Both read a file again while its time is too recent to be trusted.
    tokio::time::sleep(Duration::from_secs(3)).await;
    let settings = tokio::sync::watch::Sender::new(Arc::default());
    let snapshots = Snapshots::new(rig.home.clone(), settings.subscribe());
    let record = || drop(snapshots.record(&rig.workspace, &[], true).unwrap());
    let stored = || bytes_in(&rig.home.path(Kept::Snapshots));
    let first = timed(record);
    let at_first = stored();
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for sample in 0..samples {
        rig.write("crate0/module0/file0.rs", format!("// {sample}\n"));
        ours.push(timed(record));
        let mut git = Command::new("git");
        git.args(["status", "--porcelain"])
            .current_dir(&rig.workspace);
        theirs.push(timed(|| assert!(!git.output().unwrap().stdout.is_empty())));
    }
    let (ours, theirs) = (Spread::of(ours).p50, Spread::of(theirs).p50);
    println!("\nA snapshot of {FILES} files (goal: within 3 times git status, at p50)");
    println!(
        "  the first: {:.1} s and {:.1} MB",
        first.as_secs_f64(),
        at_first as f64 / 1e6
    );
    println!(
        "  after one file has changed: {ours:.1} ms, git status {theirs:.1} ms: {:.2} times  {}",
        ours / theirs,
        verdict(ours / theirs <= 3.0)
    );
    println!(
        "  the store grows by {:.1} KB each time",
        (stored() - at_first) as f64 / samples as f64 / 1e3
    );
}
