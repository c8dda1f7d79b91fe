//! How long the macOS backend takes to make sense of a large snapshot of the simulated app.

use std::time::Duration;

use handoff_macos_ax::{AppKind, simulated::SimulatedApp};

use crate::report::Table;

const GOAL: Duration = Duration::from_millis(5);
const NODES: usize = 5000;
const REPLY: &str = "## A plan\n\nTake the **lock** before you call `flush`, and drop it before any await.\n\n- First this\n- Then that\n\n```rust\nlet guard = state.lock();\nguard.flush();\n```\n\n| Case | Cost |\n| --- | --- |\n| warm | low |";
const EXCHANGES: usize = 100;

pub fn long_chat(exchanges: usize) -> SimulatedApp {
    let app = SimulatedApp::new(AppKind::Current);
    app.add_chat("A long chat", &["And what now?", REPLY].repeat(exchanges));
    app.switch_to(0);
    app
}

/// From the nodes to the composer, the sidebar and every message as Markdown.
pub async fn parse(samples: usize) {
    let app = long_chat(EXCHANGES);
    let (nodes, times) = app.time_parsing(samples).await;
    assert!(nodes >= NODES && times.len() == samples, "{nodes} nodes");
    let table = Table::start("parsing the macOS app's tree", GOAL);
    table.row(&format!("{nodes} nodes"), times);
    let calls = app.reads() / samples;
    println!("  {calls} calls to read it, one of them for the application itself");
}
