//! What Linux says that a process uses.

use std::fs;

pub fn is_known() -> bool {
    let is_known = cfg!(target_os = "linux");
    if !is_known {
        crate::support::say_skipped("resource usage, which only Linux reports");
    }
    is_known
}

fn figure(path: &str, name: &str) -> u64 {
    let text = fs::read_to_string(path).unwrap_or_default();
    let value = text
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    value.map_or(0, |value| {
        value.split_whitespace().next().unwrap().parse().unwrap()
    })
}

/// `name` is a line of `smaps_rollup`, or of `status`.
pub fn megabytes(pid: u32, name: &str) -> f64 {
    let file = if name.starts_with("Vm") {
        "status"
    } else {
        "smaps_rollup"
    };
    let kibibytes = figure(&format!("/proc/{pid}/{file}"), name);
    assert!(kibibytes > 0, "no {name} for process {pid}");
    kibibytes as f64 * 1024.0 / 1e6
}

fn entries(pid: u32, folder: &str) -> fs::ReadDir {
    fs::read_dir(format!("/proc/{pid}/{folder}")).unwrap()
}

pub fn handles(pid: u32) -> usize {
    entries(pid, "fd").count()
}

pub fn threads(pid: u32) -> usize {
    entries(pid, "task").count()
}

/// How often its threads have gone to sleep, which each does once for every waking.
pub fn sleeps(pid: u32) -> u64 {
    let status = |thread: fs::DirEntry| format!("{}/status", thread.path().display());
    let threads = entries(pid, "task").flatten().map(status);
    threads
        .map(|status| figure(&status, "voluntary_ctxt_switches"))
        .sum()
}
