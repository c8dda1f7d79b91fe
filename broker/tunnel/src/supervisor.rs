//! Starts the tunnel program, monitors it and restarts it. No timer runs while the tunnel works.

use std::{future::pending, path::Path, pin::pin, sync::Arc, time::Duration};

use handoff_protocol::{
    Problem, Reason, Timestamp,
    api::{TunnelState, TunnelStatus},
    settings::TunnelKind,
};
use handoff_secrets::KeyStore;
use handoff_settings::LiveSettings;
use tokio::{
    sync::{mpsc, watch},
    time::{Instant, sleep},
};

use crate::{
    CheckRequest, Target,
    output::Redactor,
    plan::Plan,
    probe,
    process::{Event, Process},
    programs::{self, Health, LogEvent, Program, down},
};

/// How long a program may take to start. tunnel-client's first poll may take half a minute.
const START_DEADLINE: Duration = Duration::from_secs(45);
/// A program that has had no connection for this long is restarted.
const STUCK: Duration = Duration::from_secs(5 * 60);
/// A program that ran for this long is not in a crash loop, so the backoff resets.
const STEADY: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE_WHILE_STARTING: Duration = Duration::from_millis(500);
const KEEPS_TRYING: &str = "Check your network and Handoff's log; Handoff keeps trying.";

struct Backoff(Duration);

impl Backoff {
    const LOOKS: Self = Self(Duration::from_millis(50));
    const RESTARTS: Self = Self(Duration::from_millis(500));

    fn next(&mut self, longest: Duration) -> Duration {
        let pause = self.0.min(longest);
        self.0 = pause * 2;
        pause
    }
}

pub struct Supervisor {
    settings: LiveSettings,
    keys: Arc<KeyStore>,
    runner: Runner,
}

/// Runs one plan at a time, and reports its status.
struct Runner {
    status: watch::Sender<TunnelStatus>,
    looked: watch::Sender<Timestamp>,
    asks: mpsc::UnboundedReceiver<CheckRequest>,
    /// The requests for a check that the next report answers.
    waiting: Vec<CheckRequest>,
}

impl Supervisor {
    pub(crate) fn new(
        settings: LiveSettings,
        keys: Arc<KeyStore>,
        status: watch::Sender<TunnelStatus>,
        looked: watch::Sender<Timestamp>,
        asks: mpsc::UnboundedReceiver<CheckRequest>,
    ) -> Self {
        let runner = Runner {
            status,
            looked,
            asks,
            waiting: Vec::new(),
        };
        Self {
            settings,
            keys,
            runner,
        }
    }

    /// Runs the tunnel until `stop`, then waits for the program to exit. The target must already be
    /// listening.
    pub async fn run(mut self, target: Target, stop: impl Future<Output = ()>) {
        let mut stop = pin!(stop);
        let mut plan = current_plan(&mut self.settings, &self.keys).await;
        loop {
            self.runner.status.send_replace(plan.starting());
            let mut process = None;
            let running = self.runner.run_plan(&plan, &target, &mut process);
            let next = tokio::select! {
                () = &mut stop => None,
                next = until_other_plan(&mut self.settings, &self.keys, &plan, running) => next,
            };
            if let Some(next) = &next {
                self.runner.status.send_replace(next.starting());
            }
            if let Some(process) = process {
                process.stop().await;
            }
            let Some(next) = next else { return };
            plan = next;
        }
    }
}

async fn current_plan(settings: &mut LiveSettings, keys: &KeyStore) -> Plan {
    let settings = settings.borrow_and_update().clone();
    Plan::new(&settings, keys).await
}

/// Drives `running` until the settings give a different plan, and returns that plan. The settings
/// also notify when a key changes. They take priority, and `running` is paused while they are read,
/// so that nobody who asks after a change gets the old plan's status.
async fn until_other_plan(
    settings: &mut LiveSettings,
    keys: &KeyStore,
    plan: &Plan,
    running: impl Future<Output = ()>,
) -> Option<Plan> {
    let mut running = pin!(running);
    loop {
        tokio::select! {
            biased;
            Ok(()) = settings.changed() => {}
            // Retry a missing key, because a keyring does not say when it is unlocked.
            () = pause(plan.key.is_err().then_some(LONGEST_PAUSE)) => {}
            () = &mut running => return None,
        }
        let next = current_plan(settings, keys).await;
        if next != *plan {
            return Some(next);
        }
    }
}

async fn pause(length: Option<Duration>) {
    match length {
        Some(length) => sleep(length).await,
        None => pending().await,
    }
}

/// What is known of one run of the program.
struct ProgramRun {
    program: Box<dyn Program>,
    redactor: Redactor,
    /// When the program started or was first found disconnected. `None` while it is connected.
    unready_since: Option<Instant>,
    fault: Option<Problem>,
    complaint: Option<String>,
}

impl ProgramRun {
    /// Handles a line of output. Returns whether the tunnel should be checked again.
    fn read_line(&mut self, line: &str) -> bool {
        match self.program.read_line(line) {
            LogEvent::Nothing => return false,
            LogEvent::News => {}
            LogEvent::Complaint(words) => {
                tracing::warn!(words, "the tunnel's program complains");
                // Keep the first complaint, which names the cause. Later ones are its consequences.
                self.complaint.get_or_insert(words);
            }
            LogEvent::Fault(problem) => self.fault = Some(problem),
        }
        true
    }

    fn problem(&self, note: &str) -> Problem {
        match (&self.fault, &self.complaint) {
            (Some(fault), _) => fault.clone(),
            (None, Some(complaint)) => down(format!("{note}; {complaint}"), KEEPS_TRYING),
            (None, None) => down(note, KEEPS_TRYING),
        }
    }
}

impl Runner {
    /// Keeps the plan's program running, and never returns. The process goes in the caller's
    /// `slot`, so that the caller can stop it cleanly.
    async fn run_plan(&mut self, plan: &Plan, target: &Target, slot: &mut Option<Process>) {
        let Some(path) = &plan.program else {
            return self.watch_address(plan, target).await;
        };
        let mut restarts = Backoff::RESTARTS;
        loop {
            let began = Instant::now();
            let (process, run) = match start(plan, target, path) {
                Ok(started) => started,
                Err(problem) => {
                    self.report(plan, None, Err(problem));
                    // A failed start is cheap to retry, so a request for a check retries at once.
                    self.until_asked(Some(restarts.next(LONGEST_PAUSE))).await;
                    continue;
                }
            };
            tracing::info!(kind = %plan.kind, "tunnel started");
            let problem = self.watch(plan, target, slot.insert(process), run).await;
            self.report(plan, None, Err(problem));
            if let Some(process) = slot.take() {
                process.stop().await;
            }
            if began.elapsed() > STEADY {
                restarts = Backoff::RESTARTS;
            }
            let mut paused = pin!(sleep(restarts.next(LONGEST_PAUSE)));
            loop {
                tokio::select! {
                    () = &mut paused => break,
                    Some(answered) = self.asks.recv() => drop(answered),
                }
            }
        }
    }

    async fn until_asked(&mut self, limit: Option<Duration>) {
        tokio::select! {
            () = pause(limit) => {}
            Some(ask) = self.asks.recv() => self.waiting.push(ask),
        }
    }

    /// Monitors a tunnel that the user runs.
    async fn watch_address(&mut self, plan: &Plan, target: &Target) {
        let mut looks = Backoff::RESTARTS;
        loop {
            self.gather_asks();
            let outcome = reaches_us(plan, target).await;
            if outcome.is_ok() {
                looks = Backoff::RESTARTS;
            }
            let again = outcome.is_err().then(|| looks.next(LONGEST_PAUSE));
            self.report(plan, None, outcome);
            self.until_asked(again).await;
        }
    }

    /// Monitors the program, and returns the reason once it must be restarted.
    async fn watch(
        &mut self,
        plan: &Plan,
        target: &Target,
        process: &mut Process,
        mut run: ProgramRun,
    ) -> Problem {
        let mut looks = Backoff::LOOKS;
        loop {
            let ready = self.look(plan, target, &mut run).await;
            if run
                .unready_since
                .is_some_and(|since| since.elapsed() > STUCK)
            {
                return run.problem("its program has had no connection for 5 minutes");
            }
            if ready {
                looks = Backoff::LOOKS;
            }
            let longest = match run.unready_since {
                Some(since) if since.elapsed() < START_DEADLINE => LONGEST_PAUSE_WHILE_STARTING,
                _ => LONGEST_PAUSE,
            };
            let mut due = pin!(self.until_asked((!ready).then(|| looks.next(longest))));
            loop {
                tokio::select! {
                    () = &mut due => break,
                    event = process.next() => match event {
                        Event::Line(line) if run.read_line(&line) => break,
                        Event::Line(_) => {}
                        Event::Ended(status) => {
                            return run.problem(&format!("its program ended with {status}"));
                        }
                    },
                }
            }
        }
    }

    /// Checks the tunnel and reports its status. Returns whether it works.
    async fn look(&mut self, plan: &Plan, target: &Target, run: &mut ProgramRun) -> bool {
        self.gather_asks();
        match run.program.health().await {
            Health::Ready(origin) => {
                (run.unready_since, run.fault, run.complaint) = (None, None, None);
                let outcome = reaches_us(plan, target).await;
                let ready = outcome.is_ok();
                self.report(plan, origin, outcome);
                ready
            }
            Health::NotYet(missing) => {
                let since = run.unready_since.get_or_insert_with(Instant::now);
                let has_time = since.elapsed() < START_DEADLINE;
                let TunnelStatus { state, origin, .. } = self.status.borrow().clone();
                if state != TunnelState::Ready && has_time && run.fault.is_none() {
                    // The program is still starting, or still down for the reason already reported.
                    self.waiting.clear();
                } else {
                    let problem = run.problem(&run.redactor.clean(&missing));
                    self.report(plan, origin, Err(problem));
                }
                false
            }
        }
    }

    /// Collects the pending requests, so that one check answers all that came before it.
    fn gather_asks(&mut self) {
        while let Ok(ask) = self.asks.try_recv() {
            self.waiting.push(ask);
        }
    }

    fn report(&mut self, plan: &Plan, origin: Option<String>, outcome: Result<(), Problem>) {
        let mut status = plan.starting();
        status.origin = status.origin.or(origin);
        status.problem = outcome.err();
        status.state = match (status.state, &status.problem) {
            (TunnelState::Off, _) => TunnelState::Off,
            (_, Some(_)) => TunnelState::Down,
            (_, None) => TunnelState::Ready,
        };
        if status != *self.status.borrow() {
            match &status.problem {
                Some(problem) => tracing::warn!(detail = problem.detail, "the tunnel is down"),
                None => tracing::info!(origin = status.origin, "the tunnel is ready"),
            }
            self.status.send_replace(status);
        }
        self.looked.send_replace(Timestamp::now());
        self.waiting.clear();
    }
}

fn start(plan: &Plan, target: &Target, path: &Path) -> Result<(Process, ProgramRun), Problem> {
    let (mut command, program) = programs::prepare(plan, target, path)?;
    let redactor = Redactor::new(plan.key.as_ref().ok().and_then(Option::as_deref));
    let process = Process::start(&mut command, &redactor)
        .map_err(|error| programs::cannot_start(plan.kind, path, &error))?;
    let run = ProgramRun {
        program,
        redactor,
        unready_since: Some(Instant::now()),
        fault: None,
        complaint: None,
    };
    Ok((process, run))
}

/// Checks the configured public address from outside. An address that the program chose is not
/// checked, because DNS caches a new name as missing if it is looked up too early.
async fn reaches_us(plan: &Plan, target: &Target) -> Result<(), Problem> {
    let Some(origin) = &plan.public_url else {
        return Ok(());
    };
    probe::public(origin).await.map_err(|note| match plan.kind {
        TunnelKind::Cloudflared => {
            let port = target.port;
            let action = format!(
                "In Cloudflare's dashboard, route {origin} to http://127.0.0.1:{port}; or correct `connector.public_url`."
            );
            down(note, &action)
        }
        TunnelKind::Ngrok => down(note, "Check your network, and your usage in ngrok's dashboard."),
        _ => Problem::with_note(Reason::TunnelDown, note),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_between_restarts_doubles_up_to_a_minute() {
        let mut restarts = Backoff::RESTARTS;
        let pauses = [(); 10].map(|()| restarts.next(LONGEST_PAUSE).as_secs_f64());
        assert_eq!(pauses, [0.5, 1., 2., 4., 8., 16., 32., 60., 60., 60.]);
    }
}
