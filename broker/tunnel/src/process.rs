//! Runs a program so that it cannot outlive the daemon, however the daemon ends.

use std::{io, process::Stdio, time::Duration};

use tokio::{
    process::{Child, Command},
    sync::mpsc,
    time::timeout,
};

use crate::output::{self, Redactor};

/// How long a program gets to exit before it is killed. cloudflared would take half a minute.
const EXIT_DEADLINE: Duration = Duration::from_secs(2);
/// How long to wait for more output after the program exits, because a child of it may keep the
/// pipe open.
const LAST_OUTPUT_DEADLINE: Duration = Duration::from_millis(500);
const WAITING_LINES: usize = 256;

pub struct Process {
    child: Child,
    lines: mpsc::Receiver<String>,
    leash: leash::Leash,
}

pub enum Event {
    Line(String),
    /// The program has exited with this status. Sent after its last line.
    Ended(String),
}

impl Process {
    pub fn start(command: &mut Command, redactor: &Redactor) -> io::Result<Self> {
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        let (mut child, leash) = leash::spawn(command)?;
        let (sender, lines) = mpsc::channel(WAITING_LINES);
        if let (Some(stdout), Some(stderr)) = (child.stdout.take(), child.stderr.take()) {
            tokio::spawn(output::read_lines(stdout, redactor.clone(), sender.clone()));
            tokio::spawn(output::read_lines(stderr, redactor.clone(), sender));
        }
        Ok(Self {
            child,
            lines,
            leash,
        })
    }

    /// Waits for the next line or for the exit. This is cancel-safe.
    pub async fn next(&mut self) -> Event {
        let status = tokio::select! {
            Some(line) = self.lines.recv() => return Event::Line(line),
            status = self.child.wait() => status,
        };
        match timeout(LAST_OUTPUT_DEADLINE, self.lines.recv()).await {
            Ok(Some(line)) => Event::Line(line),
            _ => {
                Event::Ended(status.map_or_else(|error| error.to_string(), |code| code.to_string()))
            }
        }
    }

    /// Stops the program and waits for it to exit, so that the next one does not find its address
    /// in use.
    pub async fn stop(mut self) {
        self.lines.close();
        drop(self.leash);
        if timeout(EXIT_DEADLINE, self.child.wait()).await.is_err() {
            let _ = self.child.kill().await;
        }
    }
}

/// A shell leads the program's process group, and kills the group when its input closes. Only the
/// daemon holds the other end of that pipe, which the system closes even after `kill -9`.
#[cfg(unix)]
mod leash {
    use super::*;

    const SCRIPT: &str = "trap '' TERM HUP; read -r _; kill -s TERM 0; sleep 2; kill -s KILL 0";

    pub type Leash = Child;

    pub fn spawn(command: &mut Command) -> io::Result<(Child, Leash)> {
        let shell = Command::new("/bin/sh")
            .args(["-c", SCRIPT, "handoff-tunnel-leash"])
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .map_err(|error| io::Error::other(format!("/bin/sh: {error}")))?;
        let group = shell.id().and_then(|id| i32::try_from(id).ok());
        let group = group.ok_or_else(|| io::Error::other("/bin/sh has ended"))?;
        Ok((command.process_group(group).spawn()?, shell))
    }
}

/// The program joins a job object that kills it when the last handle closes. Only the daemon holds
/// one.
#[cfg(windows)]
#[allow(unsafe_code)]
mod leash {
    use std::{
        os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle},
        ptr::null,
    };

    use windows_sys::Win32::System::{
        JobObjects::{
            AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
            JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation,
            SetInformationJobObject,
        },
        Threading::CREATE_NO_WINDOW,
    };

    use super::*;

    pub type Leash = OwnedHandle;

    pub fn spawn(command: &mut Command) -> io::Result<(Child, Leash)> {
        // SAFETY: both arguments may be null.
        let job = unsafe { CreateJobObjectW(null(), null()) };
        succeeded(!job.is_null())?;
        // SAFETY: the handle is new, and has no other owner.
        let job = unsafe { OwnedHandle::from_raw_handle(job) };
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        // SAFETY: the handle is open, and the pointer and size are those of the structure named.
        let limited = unsafe {
            SetInformationJobObject(
                job.as_raw_handle(),
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size_of_val(&limits) as u32,
            )
        };
        succeeded(limited != 0)?;
        let child = command.creation_flags(CREATE_NO_WINDOW).spawn()?;
        if let Some(process) = child.raw_handle() {
            // SAFETY: both handles are open.
            succeeded(unsafe { AssignProcessToJobObject(job.as_raw_handle(), process) } != 0)?;
        }
        Ok((child, job))
    }

    fn succeeded(success: bool) -> io::Result<()> {
        success.then_some(()).ok_or_else(io::Error::last_os_error)
    }
}
