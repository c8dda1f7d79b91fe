//! Runs git, with a deadline and a bound on what it prints.

use std::{
    ffi::OsString,
    io::{self, Read, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use handoff_protocol::limits;

const DEADLINE: Duration = Duration::from_secs(30);

/// Inherited from a git hook or an alias, these would change what git looks at.
pub(crate) const AMBIENT: [&str; 9] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_DIFF_OPTS",
    "GIT_GLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
];

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("git cannot be run ({0}); install it and put it on PATH")]
    NotRun(#[from] io::Error),
    #[error("git did not finish in {} seconds; try again, or attach the files", DEADLINE.as_secs())]
    TooSlow,
    #[error("it is over {} MiB; choose a nearer ref, or attach the files", limits::FILE_BYTES >> 20)]
    TooLong,
    #[error("git says \"{0}\"")]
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

/// `PATH` may lead into the project, where a chat or a cloned repository can put its own `git`.
fn program(folder: &Path) -> io::Result<PathBuf> {
    let checkout = super::enclosing(folder);
    let is_outside =
        |path: &Path| (path.canonicalize()).is_ok_and(|real| !real.starts_with(&checkout));
    let mut found = which::which_all("git").into_iter().flatten();
    found
        .find(|path| {
            path.is_absolute() && is_outside(path) && path.parent().is_some_and(is_outside)
        })
        .ok_or_else(|| io::Error::other("none was found outside the project"))
}

pub(crate) fn command(folder: &Path) -> io::Result<Command> {
    let mut command = Command::new(program(folder)?);
    for variable in AMBIENT {
        command.env_remove(variable);
    }
    command
        .current_dir(folder)
        .args(["--no-optional-locks", "-c", "core.fsmonitor=false"])
        .args(["-c", "core.quotePath=false"]);
    Ok(command)
}

pub(crate) fn run(folder: &Path, arguments: &[&str]) -> Result<Vec<u8>, Failure> {
    output(command(folder)?.args(arguments), &[])
}

pub(crate) fn output(command: &mut Command, input: &[u8]) -> Result<Vec<u8>, Failure> {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    if let Some(mut stdin) = child.stdin.take().filter(|_| !input.is_empty()) {
        let input = input.to_vec();
        thread::spawn(move || stdin.write_all(&input));
    }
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
    let cause = (complaint.lines()).find(|line| !line.starts_with("warning: "));
    Err(Failure::Refused(
        cause
            .unwrap_or_default()
            .trim_start_matches("fatal: ")
            .into(),
    ))
}

/// The entries of a list that git printed with `-z`.
pub(crate) fn fields(listed: &[u8]) -> impl Iterator<Item = &[u8]> {
    listed
        .split(|byte| *byte == 0)
        .filter(|field| !field.is_empty())
}

/// A path as git printed it, which on Unix need not be UTF-8.
pub(crate) fn os_string(path: &[u8]) -> OsString {
    #[cfg(unix)]
    return std::os::unix::ffi::OsStringExt::from_vec(path.into());
    #[cfg(not(unix))]
    return String::from_utf8_lossy(path).into_owned().into();
}
