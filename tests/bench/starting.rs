//! What an IDE waits for each time that it runs Handoff.

use std::time::{Duration, Instant};

use crate::{
    floors,
    pace::rounds,
    report::Table,
    support::{Era, Rig, stop_payload},
};

const HOOK_GOAL: Duration = Duration::from_millis(4);
const STDIO_GOAL: Duration = Duration::from_millis(10);

pub async fn measure(samples: usize) {
    let rig = Rig::new();
    rig.start_daemon().await;
    let floor = async || rounds(samples, async |_| floors::empty_program(&rig).await).await;
    let table = Table::beside("stop hook, nothing pending", "floor", Some(HOOK_GOAL), None);
    table.row_beside(
        "start -> exit",
        rounds(samples, async |_| idle_hook(&rig).await).await,
        floor().await,
    );
    let table = Table::beside("stdio server", "floor", Some(STDIO_GOAL), None);
    table.row_beside(
        "start -> initialize answered",
        rounds(samples, async |_| stdio(&rig).await).await,
        floor().await,
    );
    println!("  Floor: starting an empty program.");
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
