//! Starts a daemon that outlives whoever started it.

use std::{
    io::{self, BufRead, BufReader, Read},
    path::Path,
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use handoff_settings::Home;
use tokio::sync::oneshot;

use super::{detach::spawn_detached, failure::Failure};

pub const DEADLINE: Duration = Duration::from_secs(30);

/// Starts a daemon, and returns once it is listening.
pub async fn daemon(program: &Path, home: &Home) -> Result<(), Failure> {
    let mut command = Command::new(program);
    command
        .arg("--home")
        .arg(home.root())
        .args(["serve", "--background"])
        .current_dir(home.root())
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let cannot_run = |error: io::Error| {
        Failure::fatal(format!(
            "Cannot run {} as the daemon ({error}); if Handoff was moved, restart the coding agent",
            program.display()
        ))
    };
    let mut child = spawn_detached(&mut command).map_err(cannot_run)?;
    let (sender, receiver) = oneshot::channel();
    let watch = move || {
        let _ = sender.send(await_ready(&mut child));
        // Reap the daemon when it exits, so that it does not stay a zombie under a long-lived
        // client.
        let _ = child.wait();
    };
    thread::Builder::new().spawn(watch).map_err(cannot_run)?;
    match tokio::time::timeout(DEADLINE, receiver).await {
        Ok(Ok(outcome)) => outcome,
        _ => Err(Failure::silent(format!(
            "The daemon was not ready within {} s; answer any keyring prompt, give it time after an upgrade, or see {}",
            DEADLINE.as_secs(),
            home.logs().display()
        ))),
    }
}

fn await_ready(child: &mut Child) -> Result<(), Failure> {
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    let ready = stdout.is_some_and(|stdout| {
        let mut lines = BufReader::new(stdout).lines().map_while(Result::ok);
        lines.any(|line| line == "ready")
    });
    if ready {
        return Ok(());
    }
    let mut complaint = Vec::new();
    if let Some(mut stderr) = stderr {
        let _ = stderr.read_to_end(&mut complaint);
    }
    let complaint = String::from_utf8_lossy(&complaint);
    let complaint = complaint.trim().trim_start_matches("error: ");
    match child.wait() {
        Ok(status) if status.code().is_none() || complaint.is_empty() => Err(Failure::lost(
            format!("The daemon died as it started ({status}); run `handoff serve` to see why"),
        )),
        _ => Err(Failure::fatal(format!(
            "The daemon cannot start: {complaint}"
        ))),
    }
}
