//! What a coding agent waits for each time that it runs Handoff.

use std::time::{Duration, Instant};

use crate::{
    pace::rounds,
    report::Table,
    support::{Era, Rig, stop_payload},
};

const GOAL: Duration = Duration::from_millis(10);

pub async fn measure(samples: usize) {
    let rig = Rig::new();
    rig.start_daemon().await;
    let table = Table::start("a program that the coding agent starts", GOAL);
    let hooks = rounds(samples, async |_| idle_hook(&rig).await).await;
    table.row("stop hook exits, nothing pending", hooks);
    let greetings = rounds(samples, async |_| stdio(&rig).await).await;
    table.row("stdio server answers initialize", greetings);
}

pub async fn idle_hook(rig: &Rig) -> Duration {
    let payload = stop_payload("nothing pending");
    let began = Instant::now();
    let mut hook = rig.start_hook("stop", &payload).await;
    hook.exits().await;
    let took = began.elapsed();
    assert_eq!(hook.followup().await, None);
    took
}

pub async fn stdio(rig: &Rig) -> Duration {
    let began = Instant::now();
    let ide = rig.mcp(Era::Initialize).await;
    let took = began.elapsed();
    assert!(ide.greeting["serverInfo"].is_object());
    ide.close().await;
    took
}

/// A command that has to start the daemon first.
pub async fn daemon(rig: &Rig) -> Duration {
    rig.run(&["stop"]).await.ok();
    let began = Instant::now();
    rig.start_daemon().await;
    began.elapsed()
}
