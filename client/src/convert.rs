//! Turns an image, a PDF or a notebook into what a model is given.
//!
//! A small file can make a decoder panic, loop or allocate without bound. So each conversion runs
//! in a child process, this same program, which watches its own memory and time.

mod notebook;
mod pdf;
mod picture;

use std::{
    env,
    io::{self, Read, Write},
    process::{Command, ExitCode, Stdio},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use handoff_protocol::{Media, text};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

const FLAG: &str = "--convert-attachment";
const DEADLINE: Duration = Duration::from_secs(30);
const MEMORY_CHECK_INTERVAL: Duration = Duration::from_millis(10);
/// PDF objects nest, and the library reads them by recursion.
const STACK_BYTES: usize = 8 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString)]
pub(crate) enum Format {
    #[strum(serialize = "an image")]
    Image,
    #[strum(serialize = "a PDF")]
    Pdf,
    #[strum(serialize = "a notebook")]
    Notebook,
}

impl Format {
    /// Judges a file by its first bytes. `None`: it needs no conversion, or none can be made.
    pub fn of(name: &str, start: &[u8]) -> Option<Self> {
        let name = name.to_lowercase();
        // Readers accept a PDF with up to 1 KiB of other bytes before its header.
        let has_late_header = || start.windows(5).take(1024).any(|part| part == b"%PDF-");
        if start.starts_with(b"%PDF-") || name.ends_with(".pdf") && has_late_header() {
            Some(Self::Pdf)
        } else if text::is_binary(start) {
            picture::format_of(start).map(|_| Self::Image)
        } else {
            name.ends_with(".ipynb").then_some(Self::Notebook)
        }
    }

    fn memory_limit(self) -> u64 {
        match self {
            Self::Image | Self::Notebook => 512 << 20,
            Self::Pdf => 256 << 20,
        }
    }

    fn convert(self, bytes: &[u8]) -> Outcome {
        match self {
            Self::Image => picture::convert(bytes),
            Self::Pdf => pdf::convert(bytes),
            Self::Notebook => notebook::convert(bytes),
        }
    }

    fn too_demanding(self) -> String {
        format!(
            "that is damaged, or takes over {} MiB of memory to read",
            self.memory_limit() >> 20
        )
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Converted {
    pub text: String,
    /// An image as it is sent. A PDF is sent as it is, so it has none.
    pub image: Option<Media>,
    pub note: Option<String>,
}

/// The error goes on from "it is an image …".
type Outcome = Result<Converted, String>;

/// The error goes on from "it is …".
pub(crate) fn run(format: Format, bytes: &[u8]) -> Result<Converted, String> {
    let outcome = match ask_child(format, bytes) {
        // A child that ran out of memory or stack has printed nothing.
        Ok(reply) => serde_json::from_slice(&reply).unwrap_or(Err(format.too_demanding())),
        Err(error) => Err(format!("whose reader could not be started ({error})")),
    };
    outcome.map_err(|cause: String| format!("{format} {cause}"))
}

fn ask_child(format: Format, bytes: &[u8]) -> io::Result<Vec<u8>> {
    // On Linux this is the running program even after an upgrade has replaced the file.
    let program = match cfg!(target_os = "linux") {
        true => "/proc/self/exe".into(),
        false => env::current_exe()?,
    };
    let mut child = Command::new(program)
        .args([FLAG, &format.to_string()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    // The child reads everything before it prints. If it dies first, its empty reply says so.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(bytes));
    Ok(child.wait_with_output()?.stdout)
}

/// Call this first in `main`. `None`: the program was not started to convert a file.
pub fn run_if_called() -> Option<ExitCode> {
    let mut arguments = env::args_os().skip(1);
    arguments.next().filter(|flag| flag == FLAG)?;
    let format = arguments.next()?.to_str()?.parse().ok()?;
    Some(match serve(format) {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    })
}

fn serve(format: Format) -> io::Result<()> {
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    let (sender, converted) = mpsc::channel();
    let worker = thread::Builder::new().stack_size(STACK_BYTES);
    worker.spawn(move || sender.send(format.convert(&bytes)).ok())?;
    let (began, mut system) = (Instant::now(), System::new().map_err(io::Error::other)?);
    let outcome = loop {
        match converted.recv_timeout(MEMORY_CHECK_INTERVAL) {
            Ok(outcome) => break outcome,
            Err(RecvTimeoutError::Disconnected) => break Err("that is damaged".into()),
            Err(RecvTimeoutError::Timeout) => {}
        }
        if own_memory(&mut system) > format.memory_limit() {
            break Err(format.too_demanding());
        }
        if began.elapsed() > DEADLINE {
            break Err(format!("that takes over {} s to read", DEADLINE.as_secs()));
        }
    };
    let mut stdout = io::stdout();
    stdout.write_all(&serde_json::to_vec(&outcome)?)?;
    stdout.flush()
}

fn own_memory(system: &mut System) -> u64 {
    let pid = Pid::from_u32(std::process::id());
    let memory = ProcessRefreshKind::nothing().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, memory);
    system.process(pid).map_or(0, sysinfo::Process::memory)
}
