//! The single thread that touches the desktop. It runs one call at a time, and owns the handles
//! that macOS and Windows tie to a thread.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{OnceLock, mpsc},
    thread,
    time::{Duration, Instant},
};

use handoff_protocol::Error;

use crate::{
    Browser, Permit, Result, engine::Engine, guard::Guard, memory::Memory, native::Native,
    platform::Platform,
};

/// A call stops after this long, so that it can still report how far it got.
const WORK_TIME: Duration = Duration::from_secs(44);
/// The caller stops waiting after this long, in case a system call hangs.
const ANSWER_TIME: Duration = Duration::from_secs(49);

type Connected = (Native, Memory<<Native as Platform>::Handle>);
type Job = Box<dyn FnOnce(&mut Option<Connected>) + Send>;

pub struct Request<'a> {
    pub browser: &'a Browser,
    pub permit: &'a Permit,
    pub started: Instant,
}

#[derive(Default)]
pub struct Executor {
    jobs: OnceLock<mpsc::Sender<Job>>,
}

fn no_answer() -> Error {
    Error::unavailable(
        "DESKTOP_UNAVAILABLE: The desktop did not answer, so some actions may have run. Observe \
         before you try again.",
    )
}

fn start() -> mpsc::Sender<Job> {
    let (jobs, queue) = mpsc::channel::<Job>();
    thread::spawn(move || {
        let mut connected = None;
        for job in queue {
            if catch_unwind(AssertUnwindSafe(|| job(&mut connected))).is_err() {
                connected = None;
            }
        }
    });
    jobs
}

fn connect(slot: &mut Option<Connected>) -> Result<&mut Connected> {
    let connected = match slot.take().filter(|(platform, _)| platform.is_connected()) {
        Some(connected) => connected,
        None => (Native::connect()?, Memory::new()),
    };
    Ok(slot.insert(connected))
}

impl Executor {
    pub fn run<Value: Send + 'static>(
        &self,
        request: &Request,
        work: impl FnOnce(&mut Engine<Native>) -> Result<Value> + Send + 'static,
    ) -> Result<Value> {
        let (report, reports) = mpsc::channel();
        let (permit, browser) = (request.permit.clone(), request.browser.clone());
        let deadline = request.started + WORK_TIME;
        let job: Job = Box::new(move |slot| {
            let done = connect(slot).and_then(|(platform, memory)| {
                work(&mut Engine {
                    platform,
                    memory,
                    guard: Guard::new(&browser),
                    owner: &permit.caller.owner,
                    permit: &|need| permit.check(need),
                    deadline,
                })
            });
            let _ = report.send(done);
        });
        let jobs = self.jobs.get_or_init(start);
        jobs.send(job).map_err(|_| no_answer())?;
        let left = ANSWER_TIME.saturating_sub(request.started.elapsed());
        reports.recv_timeout(left).map_err(|_| no_answer())?
    }
}
