//! What Handoff adds to a handoff, measured against the simulated ChatGPT. Run `scripts/bench`.

#![allow(clippy::unwrap_used)]

#[allow(dead_code, unused_imports)]
#[path = "../support/mod.rs"]
mod support;

mod backlog;
mod calls;
mod chats;
mod crowd;
mod dashboard;
mod endurance;
mod footprint;
mod growth;
mod pace;
mod report;
mod resume;
mod screen;
mod search;
mod seeding;
mod send;
mod snapshots;
mod starting;
mod stored;
mod tree;
mod usage;
mod workbench;

use clap::{Parser, ValueEnum};

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// The calls and tokens that it takes a chat to read a task
    Calls,
    /// From create to the message in the page
    Send,
    /// From submit to the stop hook's exit
    Resume,
    /// A stop hook with nothing pending, and the stdio server's first answer
    Start,
    /// Tasks a minute on one pinned chat
    Backlog,
    /// Size, memory, wake-ups at rest, and waiting hooks
    Footprint,
    /// The latencies with a million stored tasks
    Stored,
    /// `handoff list WORDS` with 100,000 stored tasks
    Search,
    /// The coding agent's latency while the connector endpoint is crowded
    Crowd,
    /// Cost at ten times the usual size
    Growth,
    /// Four chats against one
    Chats,
    /// Parsing a large accessibility tree of the macOS app
    Tree,
    /// `find` against ripgrep, and the daemon's memory with 5 GB to read or print
    Workbench,
    /// A snapshot of 40,000 files against `git status`
    Snapshots,
    /// A 1080p `observe`
    Screen,
    /// The dashboard's views, on a large store
    Dashboard,
    /// Memory and handles over many handoffs
    Endurance,
    /// The same through the browser, which takes half an hour; it runs only when named
    BrowserEndurance,
}

#[derive(Parser)]
#[command(bin_name = "scripts/bench")]
struct Args {
    /// The parts to run [default: all but the last]
    parts: Vec<Part>,
    /// Timed handoffs for each row of latencies
    #[arg(long, default_value_t = 40, value_parser = clap::value_parser!(u16).range(1..))]
    samples: u16,
    /// The only kind of chat that `send` times
    #[arg(long)]
    chat: Option<send::Chat>,
    /// The size of the backlog for `chats`; in a short one, opening the first tabs weighs more
    #[arg(long, default_value_t = 24, value_parser = clap::value_parser!(u16).range(1..))]
    tasks: u16,
    /// How many handoffs the last two parts make
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u16).range(10..))]
    handoffs: u16,
    /// Cargo passes this to every benchmark.
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

#[tokio::main]
async fn main() {
    let Args {
        parts,
        samples,
        chat,
        tasks,
        handoffs,
        ..
    } = Args::parse();
    let parts = match parts.as_slice() {
        [] => Part::value_variants().split_last().unwrap().1,
        named => named,
    };
    report::machine();
    for part in parts {
        match part {
            Part::Calls => calls::count().await,
            Part::Send => send::measure(samples.into(), chat).await,
            Part::Resume => resume::measure(samples.into()).await,
            Part::Start => starting::measure(samples.into()).await,
            Part::Backlog => backlog::measure().await,
            Part::Footprint => footprint::measure().await,
            Part::Stored => stored::measure(samples.into()).await,
            Part::Search => search::measure(samples.into()).await,
            Part::Crowd => crowd::measure(samples.into()).await,
            Part::Endurance => endurance::without_browser(handoffs.into()).await,
            Part::BrowserEndurance => endurance::through_browser(handoffs.into()).await,
            Part::Growth => growth::run().await,
            Part::Chats => chats::speed_up(tasks.into()).await,
            Part::Screen => screen::observe(samples.into()).await,
            Part::Dashboard => dashboard::views(samples.into()).await,
            Part::Workbench => workbench::measure(samples.into()).await,
            Part::Snapshots => snapshots::measure(samples.into()).await,
            Part::Tree => tree::parse(samples.into()).await,
        }
    }
}
