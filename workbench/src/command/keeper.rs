//! The keeper: this same binary, run as the parent of one command. It kills the command's whole
//! process tree when the command exits, when the daemon tells it to, or when the daemon dies. If
//! the daemon has died, it also cleans up the sandbox.

use std::{
    env,
    ffi::OsString,
    io,
    path::PathBuf,
    process::{Command, ExitCode},
};

use super::sandbox;

const KEEP: &str = "--keep-command";
const NO_SANDBOX: &str = "-";
/// The exit code that a shell uses for a command that it cannot run.
const CANNOT_RUN: u8 = 126;
pub(super) const KILLED: u8 = 137;

/// The path of this binary. On Linux it names the running binary even after an upgrade has replaced
/// the file.
pub(super) fn program() -> io::Result<PathBuf> {
    match cfg!(target_os = "linux") {
        true => Ok(format!("/proc/{}/exe", std::process::id()).into()),
        false => env::current_exe(),
    }
}

pub(super) fn arguments(plan: Option<PathBuf>, command: Vec<OsString>) -> Vec<OsString> {
    let plan = plan.map_or_else(|| NO_SANDBOX.into(), OsString::from);
    [KEEP.into(), std::process::id().to_string().into(), plan]
        .into_iter()
        .chain(command)
        .collect()
}

/// Runs the keeper if the program was started as one, and otherwise returns `None`. Call this first
/// in `main`.
pub fn run_if_called() -> Option<ExitCode> {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let outcome = match &arguments[..] {
        [flag, daemon, plan, command @ ..] if flag == KEEP => {
            keep(&daemon.to_string_lossy(), plan, command)
        }
        #[cfg(target_os = "linux")]
        [flag, entrance, command @ ..] if flag == sandbox::ENTER => {
            sandbox::enter(entrance, command)
        }
        _ => return None,
    };
    Some(ExitCode::from(outcome.unwrap_or_else(|error| {
        eprintln!("Handoff could not start the command: {error}");
        CANNOT_RUN
    })))
}

fn keep(daemon: &str, plan: &OsString, words: &[OsString]) -> io::Result<u8> {
    if plan == NO_SANDBOX {
        return system::keep(plain(words)?, daemon, None);
    }
    let (command, cleanup) = sandbox::command(plan.as_ref(), words)?;
    system::keep(command, daemon, Some(cleanup))
}

pub(super) fn plain(words: &[OsString]) -> io::Result<Command> {
    let (program, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    command.args(arguments);
    Ok(command)
}

#[cfg(unix)]
mod system {
    use std::{
        io,
        os::unix::process::{ExitStatusExt, parent_id},
        process::Command,
        time::Duration,
    };

    use rustix::process::{self, Signal};
    use tokio::signal::unix::{SignalKind, signal};

    use super::{KILLED, sandbox::Cleanup};

    /// Runs `command` and returns its exit code. Only a sandboxed command has a `cleanup`.
    pub fn keep(command: Command, daemon: &str, cleanup: Option<Cleanup>) -> io::Result<u8> {
        // This fails harmlessly in a terminal, where the keeper already leads a session.
        let _ = process::setsid();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        runtime.block_on(async {
            let (mut hang_up, mut terminate) = (
                signal(SignalKind::hangup())?,
                signal(SignalKind::terminate())?,
            );
            // SIGINT and SIGQUIT are meant for the command, so the keeper must survive them.
            let (mut interrupt, _passed_over) = (
                signal(SignalKind::interrupt())?,
                signal(SignalKind::quit())?,
            );
            let mut daemon_died = signal(SignalKind::user_defined1())?;
            #[cfg(target_os = "linux")]
            {
                process::set_parent_process_death_signal(Some(Signal::USR1))?;
                process::set_child_subreaper(Some(process::getpid()))?;
            }
            let is_orphan = || parent_id().to_string() != daemon;
            if is_orphan() {
                cleanup.into_iter().for_each(Cleanup::run);
                return Ok(KILLED);
            }
            let mut child = tokio::process::Command::from(command).spawn()?;
            // bubblewrap runs in its own process group, so SIGINT has to be forwarded to it.
            let group = (child.id())
                .filter(|_| cfg!(target_os = "linux") && cleanup.is_some())
                .and_then(|id| process::Pid::from_raw(id as i32));
            let mut daemon_is_gone = false;
            let status = loop {
                tokio::select! {
                    status = child.wait() => break status.ok(),
                    _ = hang_up.recv() => break None,
                    _ = terminate.recv() => break None,
                    _ = daemon_died.recv() => daemon_is_gone = true,
                    // Only Linux signals the parent's death, so other systems poll.
                    () = tokio::time::sleep(Duration::from_secs(1)) => daemon_is_gone = is_orphan(),
                    _ = interrupt.recv() => {
                        let _ = group.map(|group| process::kill_process_group(group, Signal::INT));
                    }
                }
                if daemon_is_gone {
                    break None;
                }
            };
            end_all(status.is_some()).await;
            if daemon_is_gone || is_orphan() {
                cleanup.into_iter().for_each(Cleanup::run);
            }
            // This kills the keeper too, so it comes last.
            if cfg!(not(target_os = "linux")) && status.is_none() {
                let _ = process::kill_current_process_group(Signal::KILL);
            }
            let code = status
                .and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal)));
            Ok(code.map_or(KILLED, |code| code as u8))
        })
    }

    /// Kills all descendants, a generation at a time. The keeper is a subreaper, so it inherits the
    /// children of each process that it kills.
    ///
    /// It signals only its own unreaped children, whose ids cannot be reused. A library's snapshot
    /// of the whole tree, such as `sysinfo` gives, could miss a new fork or name a reused id.
    #[cfg(target_os = "linux")]
    async fn end_all(_exited: bool) {
        use process::{Pid, WaitOptions};
        let own = std::process::id().to_string();
        let child = |entry: std::fs::DirEntry| {
            let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
            let facts = std::fs::read(entry.path().join("stat")).ok()?;
            let facts = String::from_utf8_lossy(&facts);
            (facts.rsplit_once(") ")?.1.split(' ').nth(1)? == own).then_some(pid)
        };
        while process::wait(WaitOptions::NOHANG).is_ok() {
            let children = std::fs::read_dir("/proc")
                .into_iter()
                .flatten()
                .flatten()
                .filter_map(child);
            let killed: Vec<_> = children
                .filter(|pid| process::kill_process(*pid, Signal::KILL).is_ok())
                .collect();
            if killed.is_empty() {
                return;
            }
            for pid in killed {
                let _ = process::waitpid(Some(pid), WaitOptions::empty());
            }
        }
    }

    /// Sends SIGTERM to the process group. The keeper is in that group, and SIGKILL would keep it
    /// from returning the exit code.
    #[cfg(not(target_os = "linux"))]
    async fn end_all(exited: bool) {
        let _ = process::kill_current_process_group(Signal::TERM);
        if !exited {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
}

#[cfg(windows)]
#[allow(unsafe_code)]
mod system {
    use std::{io, process::Command, ptr, thread};

    use windows_sys::Win32::System::{JobObjects::*, Threading::*};

    /// Runs `command` in a job object. Its only handle closes when the keeper exits, which kills
    /// every process in the job.
    pub fn keep(
        mut command: Command,
        daemon: &str,
        _: Option<super::sandbox::Cleanup>,
    ) -> io::Result<u8> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        // SAFETY: `limits` is the structure that this class names, and outlives the call. A null
        // handle from the first call only makes the others fail.
        let in_job = unsafe {
            let job = CreateJobObjectW(ptr::null(), ptr::null());
            SetInformationJobObject(
                job,
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size_of_val(&limits) as u32,
            ) != 0
                && AssignProcessToJobObject(job, GetCurrentProcess()) != 0
        };
        if !in_job {
            return Err(io::Error::last_os_error());
        }
        let daemon = daemon.parse().map_err(io::Error::other)?;
        thread::spawn(move || {
            // SAFETY: both take only numbers and a handle, and fail at once on a null one.
            unsafe { WaitForSingleObject(OpenProcess(PROCESS_SYNCHRONIZE, 0, daemon), INFINITE) };
            std::process::exit(1);
        });
        // Exit directly, because a Windows exit code can be wider than the byte that `main`
        // returns.
        std::process::exit(command.status()?.code().unwrap_or(1))
    }
}
