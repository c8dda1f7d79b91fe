//! The browser that Handoff starts, on a profile of its own. It outlives the daemon, so that a
//! crash or an upgrade leaves running chats where the next daemon can find them.

use std::{
    fs::{self, File},
    io::{self, Read},
    net::{Ipv4Addr, TcpListener},
    path::Path,
    process::Stdio,
    time::Duration,
};

use handoff_protocol::{
    Home, Kept, Problem, keys::secret_variables, ports, settings::BrowserSettings,
};
use tokio::{
    process::{Child, Command},
    time::Instant,
};

use super::{find_browser, handshake, unreachable};
use crate::cdp::Socket;

/// A file in each profile that Handoff made. No other profile is Handoff's to delete.
pub const PROFILE_MARK: &str = "Made by Handoff";

const START_DEADLINE: Duration = Duration::from_secs(30);
const LOOK_EVERY: Duration = Duration::from_millis(20);

/// Connects to the browser that a daemon of this home started, or starts it if `may_start`.
pub async fn connect(
    home: &Home,
    settings: &BrowserSettings,
    may_start: bool,
) -> Result<Socket, Problem> {
    let log = home.path(Kept::BrowserLog);
    if let Some(url) = announced_socket(&log)
        && let Ok(socket) = handshake(&url).await
    {
        return Ok(socket);
    }
    if !may_start {
        return Err(unreachable("it has not been started"));
    }
    let program = find_browser(settings.path.as_deref())?;
    let profile = settings
        .profile
        .clone()
        .unwrap_or_else(|| home.browser_profile());
    let failed = |note: &dyn std::fmt::Display| {
        unreachable(format!(
            "{} did not start: {note}; its output is in {}",
            program.display(),
            log.display()
        ))
    };
    let mut child = spawn(&program, &profile, settings, &log).map_err(|error| failed(&error))?;
    tracing::info!(browser = child.id(), "browser started");

    let mut deadline = Instant::now() + START_DEADLINE;
    let mut exit = None;
    let url = loop {
        if let Some(url) = announced_socket(&log) {
            break url;
        }
        if exit.is_none()
            && let Ok(Some(status)) = child.try_wait()
        {
            exit = Some(status);
            deadline = Instant::now() + Duration::from_millis(500);
        }
        if Instant::now() >= deadline {
            let _ = child.start_kill();
            return Err(match exit {
                Some(status) if status.success() => failed(&format!("another Chrome has {} open", profile.display())).with_action("Close that Chrome."),
                Some(status) => failed(&status).with_action("Chrome needs a display, for you to log in: run `handoff stop`, then ask again from your desktop."),
                None => failed(&"it opened no debugging port"),
            });
        }
        tokio::time::sleep(LOOK_EVERY).await;
    };
    tokio::spawn(async move { child.wait().await });
    handshake(&url).await
}

/// Its path is random, so it cannot lead to another browser that has since taken the port.
pub fn announced_socket(log: &Path) -> Option<String> {
    let mut start = Vec::new();
    File::open(log)
        .ok()?
        .take(256 * 1024)
        .read_to_end(&mut start)
        .ok()?;
    let text = String::from_utf8_lossy(&start);
    let (_, rest) = text.rsplit_once("DevTools listening on ")?;
    Some(rest.split_once('\n')?.0.trim().to_owned())
}

fn spawn(
    program: &Path,
    profile: &Path,
    settings: &BrowserSettings,
    log: &Path,
) -> io::Result<Child> {
    // Chrome reads port 0 as a sign of a test run, and shows sites a different face.
    let free_port = || {
        TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?
            .local_addr()
            .map(|address| address.port())
    };
    let port = settings
        .port
        .filter(|port| *port != 0)
        .map_or_else(free_port, Ok)?;
    ports::keep_private(port);
    // Emptied, not replaced: a browser that a killed daemon was starting may yet write its line.
    fs::write(log, "")?;
    mark_if_new(profile)?;
    let mut data_dir = std::ffi::OsString::from("--user-data-dir=");
    data_dir.push(profile);
    let mut command = Command::new(program);
    command
        .arg(data_dir)
        .arg(format!("--remote-debugging-port={port}"))
        .args([
            "--no-first-run",
            "--no-default-browser-check",
            "--hide-crash-restore-bubble",
        ]);
    if is_root() {
        // Chrome refuses to run its sandbox as root.
        command.arg("--no-sandbox");
    }
    #[cfg(unix)]
    command.process_group(0);
    // The blank tab keeps the window open between chats.
    command.args(&settings.args).arg("about:blank");
    for variable in secret_variables() {
        command.env_remove(variable);
    }
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(File::options().append(true).open(log)?)
        .spawn()
}

fn mark_if_new(profile: &Path) -> io::Result<()> {
    if fs::read_dir(profile).is_ok_and(|mut files| files.next().is_some()) {
        return Ok(());
    }
    let mut folder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
    folder.recursive(true).create(profile)?;
    fs::write(profile.join(PROFILE_MARK), "")
}

#[cfg(unix)]
#[allow(unsafe_code)]
fn is_root() -> bool {
    // SAFETY: `geteuid` takes nothing, touches no memory and cannot fail.
    unsafe { libc::geteuid() == 0 }
}

#[cfg(not(unix))]
fn is_root() -> bool {
    false
}
