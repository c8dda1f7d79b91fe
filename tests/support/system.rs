//! What this machine can do, for tests that must do without.

use std::{
    io::{self, Write},
    process::Command,
    sync::LazyLock,
};

/// Writes past the test harness, which hides what a passing test prints.
pub fn say_skipped(what: &str) {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    let line = format!("SKIPPED in {test}: {what}\n");
    io::stderr().write_all(line.as_bytes()).unwrap();
}

/// Says so if commands cannot be confined here. Ubuntu and most containers deny bubblewrap its
/// user namespaces. It is asked directly, so that a fault of Handoff's cannot pass for that.
pub fn has_sandbox() -> bool {
    static WORKS: LazyLock<bool> = LazyLock::new(|| {
        let mut bwrap = Command::new("bwrap");
        bwrap.args("--unshare-all --ro-bind / / --proc /proc true".split(' '));
        cfg!(target_os = "macos") || bwrap.output().is_ok_and(|output| output.status.success())
    });
    if !*WORKS {
        say_skipped("the sandbox, which needs a bubblewrap that may make user namespaces");
    }
    *WORKS
}
