//! What Handoff adds to a handoff, measured against the simulated ChatGPT. Run `scripts/bench`.

#![allow(clippy::unwrap_used)]

#[allow(dead_code, unused_imports)]
#[path = "../support/mod.rs"]
mod support;

mod backlog;
mod dashboard;
mod latency;
mod report;
mod screen;
mod tree;
mod workbench;

use clap::{Parser, ValueEnum};

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// From create to the message in the page
    Send,
    /// From submit to the stop hook's exit
    Resume,
    /// Four chats against one
    Backlog,
    /// Parsing a large accessibility tree of the macOS app
    Tree,
    /// `find` against ripgrep, and the daemon's memory with 5 GB to read or print
    Workbench,
    /// A 1080p `observe`
    Screen,
    /// The dashboard's views, on a large store
    Dashboard,
}

#[derive(Parser)]
#[command(bin_name = "scripts/bench")]
struct Args {
    /// The parts to run [default: all]
    parts: Vec<Part>,
    /// Timed handoffs for each row of latencies
    #[arg(long, default_value_t = 40, value_parser = clap::value_parser!(u16).range(1..))]
    samples: u16,
    /// The size of the backlog; in a short one, opening the first tabs weighs more
    #[arg(long, default_value_t = 24, value_parser = clap::value_parser!(u16).range(1..))]
    tasks: u16,
    /// Cargo passes this to every benchmark.
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

#[tokio::main]
async fn main() {
    let Args {
        parts,
        samples,
        tasks,
        ..
    } = Args::parse();
    let parts = match parts.as_slice() {
        [] => Part::value_variants(),
        named => named,
    };
    report::machine();
    for part in parts {
        match part {
            Part::Send => latency::send(samples.into()).await,
            Part::Resume => latency::resume(samples.into()).await,
            Part::Backlog => backlog::speed_up(tasks.into()).await,
            Part::Screen => screen::observe(samples.into()).await,
            Part::Dashboard => dashboard::views(samples.into()).await,
            Part::Workbench => workbench::measure(samples.into()).await,
            Part::Tree => tree::parse(samples.into()).await,
        }
    }
}
