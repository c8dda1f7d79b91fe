//! Runs git on the user's own repositories. It runs outside the sandbox, where a chat may have
//! written the repository's files, so nothing in a repository may make it start a program.

use std::{
    env,
    ffi::OsStr,
    io::{self, BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

const SETTINGS: [&str; 3] = [
    "core.fsmonitor=",
    "core.hooksPath=/dev/null",
    // A chat can lay out a folder as a bare repository, with a configuration of its choice.
    "safe.bareRepository=explicit",
];

/// A git command that gets only the daemon's variables that it `inherits`. `program` must come from
/// [`crate::files::trusted_program`].
pub fn command(program: &Path, inherits: impl Fn(&OsStr) -> bool) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        .envs(env::vars_os().filter(|(name, _)| inherits(name)))
        // A partial clone would otherwise fetch the objects that it lacks.
        .envs([("GIT_ALLOW_PROTOCOL", ""), ("GIT_NO_LAZY_FETCH", "1")])
        .arg("--no-optional-locks")
        .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
        .stdin(Stdio::null());
    command
}

/// A git command for the repository that contains `folder`. It gets none of the daemon's `GIT_`
/// variables, which could point it at another repository.
pub fn in_folder(program: &Path, folder: &Path) -> Command {
    let mut git = command(program, |name| {
        !name.as_encoded_bytes().starts_with(b"GIT_")
    });
    git.current_dir(folder);
    git
}

pub struct Printed {
    pub records: Vec<Vec<u8>>,
    pub is_success: bool,
}

/// Runs git, splits its output at `separator`, and keeps the records that are `wanted`. If git fails
/// or is killed at the `deadline`, the records that it had printed are still returned.
pub fn read(
    command: &mut Command,
    deadline: Duration,
    separator: u8,
    mut wanted: impl FnMut(&[u8]) -> bool + Send + 'static,
) -> io::Result<Printed> {
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let output = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let (reading, closed) = mpsc::channel::<()>();
    let reader = thread::Builder::new().spawn(move || {
        let _reading = reading;
        let records = BufReader::new(output)
            .split(separator)
            .map_while(Result::ok);
        records.filter(|record| wanted(record)).collect()
    })?;
    if closed.recv_timeout(deadline) == Err(mpsc::RecvTimeoutError::Timeout) {
        let _ = child.kill();
    }
    Ok(Printed {
        is_success: child.wait()?.success(),
        records: reader.join().unwrap_or_default(),
    })
}
