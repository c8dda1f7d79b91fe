//! Names, in the results on other systems, the tests that are not built there.

#![cfg(not(target_os = "linux"))]

use crate::support::say_skipped;

#[test]
fn some_tests_need_linux() {
    for module in [
        "desktop::, which needs X11",
        "workbench::{git, hidden, protected, sandbox, scratch}, which are about bubblewrap",
        "the full disk in browser::crashes, which needs prlimit",
    ] {
        say_skipped(module);
    }
}
