//! Past each limit comes a clear refusal. The product runs under a cap on memory and processor
//! time, so a refusal that takes too much of either kills it.

mod attachments;
mod daemon;
mod programs;
mod tools;

use crate::support::{Finished, Rig, Running};

/// 384 MiB, and 30 s of the processor's time, which a loaded machine does not lengthen.
const CAPS: &[&str] = &["-d 393216", "-t 30"];
/// More than fits under the cap. Files of this size are sparse.
const HUGE: u64 = 4 << 30;

async fn run_capped(rig: &Rig, args: &[&str]) -> Finished {
    let mut running = Running::start(&mut rig.capped(CAPS, args));
    running.close_stdin();
    running.finish().await
}

async fn start_capped(rig: &Rig) {
    run_capped(rig, &["list"]).await.ok();
}

fn make_huge(path: impl AsRef<std::path::Path>, start: &[u8]) {
    std::fs::write(&path, start).unwrap();
    let file = std::fs::File::options().append(true).open(path).unwrap();
    file.set_len(HUGE).unwrap();
}

fn nested(open: &str, close: &str, depth: usize) -> String {
    format!("{}1{}", open.repeat(depth), close.repeat(depth))
}
