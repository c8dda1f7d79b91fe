//! Printing the figures, and the machine that they come from.

use std::{env::consts, ffi::OsStr, fmt, fs, process::Command, thread, time::Duration};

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

/// In milliseconds, and by nearest rank, so each is a time that was really measured.
#[derive(Clone, Copy)]
pub struct Spread {
    pub p50: f64,
    pub p95: f64,
}

impl Spread {
    pub fn of(mut samples: Vec<Duration>) -> Self {
        samples.sort();
        let at = |percent: usize| samples[(samples.len() * percent).div_ceil(100) - 1];
        let [p50, p95] = [50, 95].map(|percent| at(percent).as_secs_f64() * 1000.0);
        Self { p50, p95 }
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:>8.2} /{:>7.2}", self.p50, self.p95)
    }
}

/// Latencies with goals for their medians.
pub struct Table {
    goal: Option<Duration>,
    most_times: Option<f64>,
}

impl Table {
    pub fn start(title: &str, goal: Duration) -> Self {
        Self::beside(title, "", Some(goal), None)
    }

    /// Each row stands beside its `baseline`, which it may exceed by `most_times`.
    pub fn beside(
        title: &str,
        baseline: &str,
        goal: Option<Duration>,
        most_times: Option<f64>,
    ) -> Self {
        let goals = [
            goal.map(|goal| format!("{goal:?}")),
            most_times.map(|times| format!("{times} times the {baseline}")),
        ];
        let goals: Vec<_> = goals.into_iter().flatten().collect();
        println!("\n{title} (goal at p50: {})", goals.join(", and "));
        println!("  {:<38}{:>17}{baseline:>19}", "", "p50 / p95 ms");
        Self { goal, most_times }
    }

    fn meets_goal(&self, times: Spread) -> bool {
        self.goal
            .is_none_or(|goal| times.p50 <= goal.as_secs_f64() * 1000.0)
    }

    pub fn row(&self, name: &str, samples: Vec<Duration>) {
        let times = Spread::of(samples);
        println!("  {name:<38}{times}  {}", verdict(self.meets_goal(times)));
    }

    pub fn row_beside(&self, name: &str, samples: Vec<Duration>, baseline: Vec<Duration>) {
        let (times, baseline) = (Spread::of(samples), Spread::of(baseline));
        let ratio = times.p50 / baseline.p50;
        let met = self.meets_goal(times) && self.most_times.is_none_or(|most| ratio <= most);
        println!(
            "  {name:<38}{times}  {baseline}{ratio:>7.2} times  {}",
            verdict(met)
        );
    }
}
