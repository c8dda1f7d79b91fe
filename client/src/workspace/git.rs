//! Runs git, with a deadline and a bound on what it prints.

use std::{
    io::{self, Read},
    path::Path,
    process::{Command, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use handoff_protocol::limits;

const DEADLINE: Duration = Duration::from_secs(30);

/// Inherited from a git hook or an alias, these would change what git looks at.
pub(crate) const AMBIENT: [&str; 5] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_LITERAL_PATHSPECS",
];

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("git cannot be run ({0}); install it and put it on PATH")]
    NotRun(#[from] io::Error),
    #[error("git did not finish in {} seconds; try again, or attach the files", DEADLINE.as_secs())]
    TooSlow,
    #[error("it is over {} MiB; choose a nearer ref, or attach the files", limits::FILE_BYTES >> 20)]
    TooLong,
    #[error("git says \"{0}\"; give a branch, tag or commit that exists")]
    Refused(String),
}

fn read_aside(pipe: Option<impl Read + Send + 'static>) -> mpsc::Receiver<io::Result<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        let read = pipe?.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes);
        sender.send(read.map(|_| bytes)).ok()
    });
    receiver
}

pub(crate) fn run(folder: &Path, arguments: &[&str]) -> Result<Vec<u8>, Failure> {
    let mut command = Command::new("git");
    for variable in AMBIENT {
        command.env_remove(variable);
    }
    let mut child = command
        .current_dir(folder)
        .args(["--no-optional-locks", "-c", "core.fsmonitor=false"])
        .args(["-c", "core.quotePath=false"])
        .args(arguments)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let complaint = read_aside(child.stderr.take());
    let output = match read_aside(child.stdout.take()).recv_timeout(DEADLINE) {
        Ok(Ok(bytes)) if bytes.len() as u64 > limits::FILE_BYTES => Err(Failure::TooLong),
        Ok(read) => read.map_err(Failure::from),
        Err(_) => Err(Failure::TooSlow),
    };
    if output.is_err() {
        // It may have ended already.
        let _ = child.kill();
    }
    if child.wait()?.success() || output.is_err() {
        return output;
    }
    let complaint = complaint.recv_timeout(DEADLINE).unwrap_or(Ok(Vec::new()))?;
    let complaint = String::from_utf8_lossy(&complaint);
    let first_line = complaint.lines().next().unwrap_or_default();
    Err(Failure::Refused(
        first_line.trim_start_matches("fatal: ").into(),
    ))
}
