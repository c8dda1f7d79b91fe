//! What this machine can do, for tests that must do without.

use std::{process::Command, sync::LazyLock};

use super::say_skipped;

/// Reports a skip if commands cannot be confined here. Ubuntu and most containers deny bubblewrap
/// its user namespaces. This runs bubblewrap directly, so that a bug in Handoff cannot cause a
/// skip.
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
