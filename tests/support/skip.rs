//! Reports a test that cannot run here. Crates' unit tests include this file by its path.

use std::io::{self, Write};

/// Writes to stderr directly, because the test harness hides what a passing test prints.
pub fn say_skipped(what: &str) {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    let line = format!("SKIPPED in {test}: {what}\n");
    let _ = io::stderr().write_all(line.as_bytes());
}
