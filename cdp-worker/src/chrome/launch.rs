//! The browser that Handoff starts, on a profile of its own. It outlives the daemon, so that a
//! crash or an upgrade leaves running chats where the next daemon can find them.

use std::{
    fs::{self, File},
    io,
    net::{Ipv4Addr, TcpListener},
    path::PathBuf,
    process::Stdio,
    time::Duration,
};

use handoff_browser::{announced_socket, find_browser, noted_socket, own_profiles};
use handoff_protocol::{PrivatePorts, Problem, keys::secret_variables};
use handoff_settings::{BrowserSettings, Home, Kept};
use tokio::{
    process::{Child, Command},
    time::Instant,
};

use super::{
    Address, HANDSHAKE, accounts, consent,
    failure::Attempt,
    offered_socket,
    profile::{self, profile_is_open},
    unreachable,
};

const START_DEADLINE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(20);

/// The browser that a daemon of this home started, unless another has since taken its port.
pub async fn running(home: &Home, settings: &BrowserSettings) -> Option<Address> {
    let announced = announced_socket(&home.path(Kept::BrowserLog))?;
    let socket = url::Url::parse(&announced).ok()?;
    let origin = url::Url::parse(&format!("http://{}", socket.authority())).ok()?;
    match offered_socket(&origin, HANDSHAKE).await.ok()? {
        // The socket's path is random, so it identifies the browser.
        Some(offered) => (offered.ends_with(socket.path())).then_some(Address::Open(announced)),
        // In consent mode any path is taken, so only the profile's lock shows whose port it is.
        None => consenting_profile(home, settings).map(|_| Address::Consented(announced)),
    }
}

/// The profile on which Handoff's browser is running in consent mode.
pub fn consenting_profile(home: &Home, settings: &BrowserSettings) -> Option<PathBuf> {
    let announced = Some(announced_socket(&home.path(Kept::BrowserLog))?);
    own_profiles(home, settings).into_iter().find(|profile| {
        profile_is_open(profile) && noted_socket(profile).is_ok_and(|url| url == announced)
    })
}

pub async fn start(
    home: &Home,
    settings: &BrowserSettings,
    ports: &PrivatePorts,
) -> Result<Address, Problem> {
    let program = find_browser(settings.path.as_deref())?;
    let attempt = Attempt {
        program: &program,
        profile: &profile::for_program(home, settings, &program),
        log: &home.path(Kept::BrowserLog),
        asks_consent: consent::is_wanted(settings),
    };
    let mut child = spawn(&attempt, settings, ports).map_err(|error| {
        let (program, profile) = (program.display(), attempt.profile.display());
        unreachable(format!("cannot start {program} on {profile}: {error}")).with_action(
            "Check that program and that folder, or set `browser.path` or `browser.profile`.",
        )
    })?;
    tracing::info!(browser = child.id(), "browser started");

    let mut deadline = Instant::now() + START_DEADLINE;
    let mut exit = None;
    let url = loop {
        if let Some(url) = announced_socket(attempt.log) {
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
            return Err(attempt.failed(exit));
        }
        tokio::time::sleep(POLL).await;
    };
    tokio::spawn(async move { child.wait().await });
    Ok(match attempt.asks_consent {
        true => Address::Consented(url),
        false => Address::Open(url),
    })
}

fn spawn(attempt: &Attempt, settings: &BrowserSettings, ports: &PrivatePorts) -> io::Result<Child> {
    // With port 0, Chrome takes itself for a test run and tells sites so.
    let free_port = || {
        TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?
            .local_addr()
            .map(|address| address.port())
    };
    let port = settings
        .port
        .filter(|port| *port != 0)
        .map_or_else(free_port, Ok)?;
    ports.add(port);
    // The log is emptied, not replaced: a browser that a killed daemon was starting may still write
    // its socket's address there.
    fs::write(attempt.log, "")?;
    profile::mark_if_new(attempt.profile)?;
    let mut data_dir = std::ffi::OsString::from("--user-data-dir=");
    data_dir.push(attempt.profile);
    let mut command = Command::new(attempt.program);
    command.arg(data_dir).args([
        "--no-first-run",
        "--no-default-browser-check",
        "--hide-crash-restore-bubble",
    ]);
    if attempt.asks_consent {
        consent::switch_on(attempt.profile, port)?;
    } else {
        command.arg(format!("--remote-debugging-port={port}"));
    }
    if accounts::own_uid() == Some(0) {
        // Chrome refuses to run its sandbox as root.
        command.arg("--no-sandbox");
    }
    if cfg!(windows) {
        // Edge would start itself anew, without our log. The others ignore the flag.
        command.arg("--edge-skip-compat-layer-relaunch");
    }
    #[cfg(unix)]
    command.process_group(0);
    // The blank tab keeps the window open between chats.
    command.args(&settings.args).arg("about:blank");
    for variable in secret_variables() {
        command.env_remove(variable);
    }
    let log = File::options().append(true).open(attempt.log)?;
    command
        .stdin(Stdio::null())
        .stdout(log.try_clone()?)
        .stderr(log)
        .spawn()
}
