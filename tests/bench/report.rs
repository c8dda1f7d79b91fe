//! Printing the figures, and the machine that they come from.

use std::{env::consts, ffi::OsStr, fs, process::Command, thread, time::Duration};

use crate::support::chrome;

fn output_of(program: impl AsRef<OsStr>, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    output.status.success().then(|| text.trim().into())
}

fn processor() -> Option<String> {
    let Ok(info) = fs::read_to_string("/proc/cpuinfo") else {
        return output_of("sysctl", &["-n", "machdep.cpu.brand_string"]);
    };
    let line = info.lines().find(|line| line.starts_with("model name"))?;
    Some(line.split_once(':')?.1.trim().into())
}

fn load() -> Option<String> {
    let averages = fs::read_to_string("/proc/loadavg").ok();
    let averages = averages.or_else(|| output_of("sysctl", &["-n", "vm.loadavg"]))?;
    let last_minute = averages.split_whitespace().find(|word| *word != "{")?;
    Some(last_minute.into())
}

pub fn machine() {
    let known = |fact: Option<String>| fact.unwrap_or_else(|| "unknown".into());
    let cores = thread::available_parallelism().unwrap();
    let (processor, load, os, arch) = (known(processor()), known(load()), consts::OS, consts::ARCH);
    let browser = known(output_of(chrome::program(), &["--version"]));
    let build = match cfg!(debug_assertions) {
        true => "dev, so the figures mean little",
        false => "release",
    };
    println!("Machine  {processor}, {cores} cores, {os} {arch}, load {load}");
    println!("Browser  {browser}, headless");
    println!("Build    {build}");
    println!("ChatGPT  simulated on loopback, with no send gap");
}

pub fn verdict(met: bool) -> &'static str {
    if met { "met" } else { "MISSED" }
}

/// Latencies with one goal for their medians.
pub struct Table {
    goal: Duration,
}

impl Table {
    pub fn start(title: &str, goal: Duration) -> Self {
        println!("\n{title} (goal: {goal:?} at p50)");
        println!("  {:<38}{:>8}{:>9}{:>9}", "", "samples", "p50 ms", "p95 ms");
        Self { goal }
    }

    pub fn row(&self, name: &str, mut samples: Vec<Duration>) {
        samples.sort();
        let count = samples.len();
        if count == 0 {
            return println!("  {name:<38}{count:>8}");
        }
        // By nearest rank, so each is a time that was really measured.
        let [p50, p95] = [50, 95].map(|percent| samples[(count * percent).div_ceil(100) - 1]);
        let verdict = verdict(p50 <= self.goal);
        let [p50, p95] = [p50, p95].map(|time| time.as_secs_f64() * 1000.0);
        println!("  {name:<38}{count:>8}{p50:>9.1}{p95:>9.1}  {verdict}");
    }
}
