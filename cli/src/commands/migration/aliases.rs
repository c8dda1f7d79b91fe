//! chatgpt-mcp ran as several programs, and scripts still start them by name. One daemon now does
//! all their work, so each only sees that it runs, and stays in the foreground as its script expects.

use std::{fs::File, io, net::Ipv4Addr, path::Path, thread, time::Duration};

use anyhow::Context;
use handoff_client::Client;
use handoff_protocol::{Home, api::SettingSource};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::oneshot,
};

use crate::{settings, terminal};

/// Where the old hooks look unless told otherwise. Cursor signs in to MCP servers through this port
/// too, so it is held only while a command that used to hold it is running.
const OLD_STATUS_PORT: u16 = 8787;
/// Keeps a daemon that dies at once from being started in a tight loop, and lets the other
/// commands give up the port that it may want.
const RESTART_PAUSE: Duration = Duration::from_secs(1);

/// Returns after `handoff stop`.
pub async fn run(home: &Home, serves_status: bool) -> anyhow::Result<()> {
    let resolved = settings::load(home)?;
    let port = match resolved.settings.daemon.port {
        0 => OLD_STATUS_PORT,
        port => port,
    };
    if Path::new(".env").is_file() {
        terminal::note("Handoff does not read ./.env. `handoff import .` takes its settings over.");
    }
    let client = Client::local(home.clone())?;
    loop {
        let daemon = client.daemon().await?;
        if let Some(status) = client.status().await? {
            warn_of_unused_variables(&resolved.report.settings, &status.settings.settings);
        }
        let listener = match serves_status && daemon.port != port {
            true => listen(port).await,
            false => None,
        };
        terminal::note(format_args!(
            "Handoff's daemon (pid {}) does the work of this command and of its siblings. \
             Ctrl-C leaves it running; `handoff stop` ends them all.",
            daemon.pid
        ));
        tokio::select! {
            gone = daemon_gone(home) => gone.context("Cannot watch the daemon's lock")?,
            Some(error) = forward(listener, daemon.port) => {
                return Err(error).with_context(|| format!("Cannot go on listening on 127.0.0.1:{port}"));
            }
        }
        if !home.stopped_marker().exists() {
            tokio::time::sleep(RESTART_PAUSE).await;
        }
        if home.stopped_marker().exists() {
            return Ok(());
        }
    }
}

/// A daemon keeps the variables of whoever started it.
fn warn_of_unused_variables(ours: &[SettingSource], daemons: &[SettingSource]) {
    for setting in ours {
        let differs =
            |theirs: &SettingSource| theirs.key == setting.key && theirs.value != setting.value;
        // The daemon's port is made up for by forwarding.
        if setting.is_from_variable() && setting.key != "daemon.port" && daemons.iter().any(differs)
        {
            terminal::note(format_args!(
                "warning: {} has no effect, as the daemon was started without this value. \
                 Set {} in config.toml, or run `handoff stop` and start this command first.",
                setting.source, setting.key
            ));
        }
    }
}

async fn listen(port: u16) -> Option<TcpListener> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    terminal::note(match &listener {
        Ok(_) => format!("Answering the old hooks on 127.0.0.1:{port}."),
        Err(error) => format!(
            "warning: cannot answer the old hooks on 127.0.0.1:{port} ({error}). Unless a sibling \
             of this command has that port, free it or set HANDOFF_HTTP_PORT, and start this again."
        ),
    });
    listener.ok()
}

/// Passes bytes on unchanged, so the daemon's own checks apply. `None`: there is no listener.
async fn forward(listener: Option<TcpListener>, daemon_port: u16) -> Option<io::Error> {
    let listener = listener?;
    loop {
        let mut caller = match listener.accept().await {
            Ok((caller, _)) => caller,
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => continue,
            Err(error) => return Some(error),
        };
        tokio::spawn(async move {
            let mut daemon = TcpStream::connect((Ipv4Addr::LOCALHOST, daemon_port)).await?;
            caller.set_nodelay(true)?;
            daemon.set_nodelay(true)?;
            tokio::io::copy_bidirectional(&mut caller, &mut daemon).await
        });
    }
}

async fn daemon_gone(home: &Home) -> io::Result<()> {
    let lock = File::open(home.daemon_lock())?;
    let (sender, receiver) = oneshot::channel();
    thread::Builder::new()
        .spawn(move || sender.send(lock.lock_shared().and_then(|()| lock.unlock())))?;
    receiver.await.map_err(io::Error::other)?
}
