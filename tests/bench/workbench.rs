//! `find` against ripgrep, what hidden files cost a command, and the daemon's memory with more to read than it could hold.

use std::{fs, process::Command, time::Instant};

use serde_json::json;

use crate::{
    report::{Spread, verdict},
    support::{Rig, assert_has},
    usage,
};

pub const FILES: usize = 40_000;
const HUGE: u64 = 5 << 30;
const MAX_MEGABYTES: f64 = 60.0;

pub async fn measure(samples: usize) {
    find(samples).await;
    hidden_files(samples).await;
    memory().await;
}

pub async fn write_sources(rig: &Rig) {
    rig.git(&["init", "-q"]).await;
    rig.write(".gitignore", "*.log\ntarget/\n");
    for number in 0..FILES {
        let body: String = (0..100)
            .map(|line| format!("    let value_{line} = compute({number}, {line});\n"))
            .collect();
        let rare = if number % 2_000 == 0 {
            "// Needle\n"
        } else {
            ""
        };
        rig.write(
            &format!(
                "crate{}/module{}/file{number}.rs",
                number / 1_000,
                number / 25
            ),
            body + rare,
        );
    }
}

async fn find(samples: usize) {
    let rig = Rig::new();
    rig.approve(&["read"]);
    write_sources(&rig).await;
    let (chat, _) = rig.bound_chat("bench").await;
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..samples {
        let started = Instant::now();
        let found = chat
            .call("find", json!({ "query": "needle", "mode": "content" }))
            .await
            .unwrap();
        ours.push(started.elapsed());
        assert!(
            found.starts_with("20 matches") && !found.contains("truncated"),
            "{found}"
        );

        let started = Instant::now();
        let mut ripgrep = Command::new("rg");
        ripgrep
            .args(["--no-config", "--hidden", "--glob=!.git", "-niF", "needle"])
            .arg(&rig.workspace);
        let output = ripgrep
            .output()
            .expect("ripgrep; scripts/bench installs it");
        theirs.push(started.elapsed());
        assert_eq!(String::from_utf8_lossy(&output.stdout).lines().count(), 20);
    }
    let (ours, theirs) = (Spread::of(ours).p50, Spread::of(theirs).p50);
    println!("\nSearching {FILES} files (goal: within 1.3 times ripgrep, at p50)");
    println!(
        "  find {ours:.1} ms, ripgrep {theirs:.1} ms: {:.2} times  {}",
        ours / theirs,
        verdict(ours / theirs <= 1.3)
    );
}

async fn hidden_files(samples: usize) {
    println!("\nA command that does nothing, among packages that each have a hidden file (p50)");
    for packages in [0, 45, 450, 4_500] {
        let rig = Rig::new();
        rig.approve(&["read", "write", "command"]);
        for number in 0..packages {
            rig.write(&format!("packages/{number}/.env.test"), "A=1\n");
        }
        let (chat, _) = rig.bound_chat("bench").await;
        let mut times = Vec::new();
        for _ in 0..samples {
            let started = Instant::now();
            assert_eq!(chat.run("true").await.0, 0);
            times.push(started.elapsed());
        }
        println!("  {packages:>5} packages {:>8.1} ms", Spread::of(times).p50);
    }
}

async fn memory() {
    println!("\nThe daemon's peak memory (goal: under {MAX_MEGABYTES} MB)");
    if !usage::is_known() {
        return;
    }
    for what in ["reading the start of 5 GB", "a command that prints 5 GB"] {
        let rig = Rig::new();
        rig.approve(&["read", "command"]);
        let (chat, _) = rig.bound_chat("bench").await;
        if what.starts_with("reading") {
            rig.write("huge.log", "a line of a log\n".repeat(100_000));
            fs::File::options()
                .append(true)
                .open(rig.workspace.join("huge.log"))
                .unwrap()
                .set_len(HUGE)
                .unwrap();
            assert_has(&chat.read("huge.log").await.unwrap(), "5.0 GiB");
        } else {
            assert_eq!(chat.run(&format!("yes | head -c {HUGE}")).await.0, 0);
        }
        let megabytes = usage::megabytes(rig.daemon().unwrap().pid, "VmHWM");
        println!(
            "  {what:<38}{megabytes:>6.1} MB  {}",
            verdict(megabytes < MAX_MEGABYTES)
        );
    }
}
