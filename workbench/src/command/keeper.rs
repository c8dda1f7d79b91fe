//! The keeper: this program, run as the parent of one command. It ends the command's whole tree
//! when the command exits, when it is told to, or when the daemon dies.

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
/// As a shell's, for a command that it cannot run.
const CANNOT_RUN: u8 = 126;
pub(super) const KILLED: u8 = 137;

/// On Linux it is the running program even after an upgrade has replaced the file.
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

/// Call this first in `main`. `None`: the program was not started as a keeper.
pub fn run_if_called() -> Option<ExitCode> {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let outcome = match &arguments[..] {
        [flag, daemon, plan, command @ ..] if flag == KEEP => {
            let command = match plan == NO_SANDBOX {
                true => plain(command),
                false => sandbox::command(plan.as_ref(), command),
            };
            command.and_then(|command| {
                system::keep(command, &daemon.to_string_lossy(), plan != NO_SANDBOX)
            })
        }
        #[cfg(target_os = "linux")]
        [flag, closed_ports, command @ ..] if flag == sandbox::ENTER => {
            sandbox::enter(closed_ports, command)
        }
        _ => return None,
    };
    Some(ExitCode::from(outcome.unwrap_or_else(|error| {
        eprintln!("Handoff could not start the command: {error}");
        CANNOT_RUN
    })))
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

    use super::KILLED;

    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    pub fn keep(command: Command, daemon: &str, is_confined: bool) -> io::Result<u8> {
        // In a terminal it leads a session already.
        let _ = process::setsid();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        runtime.block_on(async {
            let (mut hang_up, mut terminate) = (
                signal(SignalKind::hangup())?,
                signal(SignalKind::terminate())?,
            );
            // These are meant for the command.
            let _passed_over = (
                signal(SignalKind::interrupt())?,
                signal(SignalKind::quit())?,
            );
            #[cfg(target_os = "linux")]
            {
                process::set_parent_process_death_signal(Some(if is_confined {
                    Signal::KILL
                } else {
                    Signal::HUP
                }))?;
                process::set_child_subreaper(Some(process::getpid()))?;
            }
            let is_orphan = || parent_id().to_string() != daemon;
            if is_orphan() {
                return Ok(KILLED);
            }
            let orphaned = async {
                // Only Linux says when.
                while !is_orphan() {
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            };
            let mut child = tokio::process::Command::from(command).spawn()?;
            let status = tokio::select! {
                status = child.wait() => status.ok(),
                _ = hang_up.recv() => None,
                _ = terminate.recv() => None,
                () = orphaned => None,
            };
            end_all(status.is_some()).await;
            let code = status
                .and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal)));
            Ok(code.map_or(KILLED, |code| code as u8))
        })
    }

    /// As a subreaper, it inherits the children of each one that it ends.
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

    /// The keeper is in the group, so it can survive, to pass the exit code on, only a polite signal.
    #[cfg(not(target_os = "linux"))]
    async fn end_all(exited: bool) {
        let _ = process::kill_current_process_group(Signal::TERM);
        if !exited {
            tokio::time::sleep(Duration::from_millis(100)).await;
            let _ = process::kill_current_process_group(Signal::KILL);
        }
    }
}

#[cfg(windows)]
#[allow(unsafe_code)]
mod system {
    use std::{io, process::Command, ptr, thread};

    use windows_sys::Win32::System::{JobObjects::*, Threading::*};

    /// The job's one handle closes when the keeper ends, which ends every process in it.
    pub fn keep(mut command: Command, daemon: &str, _is_confined: bool) -> io::Result<u8> {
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
        // A code can be wider than the byte that `main` returns.
        std::process::exit(command.status()?.code().unwrap_or(1))
    }
}
