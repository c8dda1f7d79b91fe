//! The daemon: puts the other crates together, and runs them until it is told to stop.

mod backends;
mod home_watch;
mod keep_awake;
mod logging;

use std::{
    fs::{self, File, TryLockError},
    io::Write,
    net::Ipv4Addr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, bail};
use handoff_notifications as notifications;
use handoff_protocol::{
    Error, PrivatePorts, Timestamp,
    api::{API_VERSION, DaemonInfo, VERSION},
};
use handoff_queue::{Alert, Dependencies, Queue};
use handoff_secrets::{self as secrets, KeyStore};
use handoff_server::{
    connector::{ChatGptTools, Connector},
    local::{self, Daemon},
};
use handoff_sessions::Sessions;
use handoff_settings::{self as settings, Home, log_files::LogFiles, reserve, write_private};
use handoff_terminal as terminal;
use handoff_tunnel::{Link, Tunnel};
use handoff_workbench::Workbench;
use tokio::{
    net::TcpListener,
    sync::broadcast::{self, error::RecvError},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// How long requests under way may take to finish when the daemon stops.
const DRAIN: Duration = Duration::from_secs(3);

const BROWSER_CLOSE: Duration = Duration::from_secs(8);

/// Runs the daemon. With `background`, the client that started it waits for the line `ready` and
/// reads nothing after it.
pub async fn serve(home: Home, background: bool) -> anyhow::Result<()> {
    let variables = settings::DaemonVariables::new(&home, background);
    let resolved = variables.load()?;
    home.create().with_context(|| {
        format!(
            "Cannot create {}; check its permissions, or choose another with --home",
            home.root().display()
        )
    })?;
    let _lock = lock(&home).await?;
    // Remove a crashed daemon's address, because another program may have its port by now.
    let _ = fs::remove_file(home.daemon_info());
    // Starting needs a little disk space, and the user needs a daemon to cancel work.
    if reserve::disk_is_full(&home) {
        reserve::release(&home);
    }
    let keys = Arc::new(KeyStore::new(
        home.clone(),
        resolved.settings.daemon.keyring,
    ));
    let (log, log_warning) = LogFiles::new(&home, &resolved.settings.daemon);
    let also_stderr = resolved.settings.daemon.log_stderr;
    let _logging = logging::start(log.clone(), keys.secrets.clone(), also_stderr)?;
    log_warning
        .iter()
        .for_each(|warning| tracing::warn!(warning));
    let token = secrets::local_token(&home)?;
    keys.secrets.add(&token);
    handoff_server::open_files::raise_limit();
    let port = resolved.settings.daemon.port;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .await
        .with_context(|| format!("Cannot listen on 127.0.0.1:{port}; free that port, or change or unset HANDOFF_HTTP_PORT (`daemon.port`)"))?;
    let info = DaemonInfo {
        pid: std::process::id(),
        port: listener.local_addr()?.port(),
        version: VERSION.into(),
        api: API_VERSION,
        started_at: Timestamp::now(),
    };

    let ports = PrivatePorts::default();
    ports.add(info.port);

    let watcher = Arc::new(variables.watch(resolved)?);
    let settings = watcher.settings.clone();
    let (tunnel, supervisor) = Tunnel::new(settings.clone(), keys.clone());
    let link = Link::new(home.clone(), tunnel, settings.borrow().connector.port);
    let connector = Connector::new(
        home.clone(),
        settings.clone(),
        keys.clone(),
        ports.clone(),
        link.clone(),
    );
    let shared = backends::Shared {
        home: home.clone(),
        settings: settings.clone(),
        keys: keys.clone(),
        ports: ports.clone(),
    };
    let backends = shared.create_all();
    let queue = Queue::open(Dependencies {
        home: home.clone(),
        settings: settings.clone(),
        backends: backends.clone(),
        link,
        clock: Arc::new(Timestamp::now),
    })
    .await?;
    let workbench = Workbench::open(handoff_workbench::Dependencies {
        home: home.clone(),
        user_home: std::env::home_dir(),
        settings: settings.clone(),
        ports: ports.clone(),
        secrets: keys.secrets.clone(),
        agents: handoff_hooks::files::guarded(),
        download_hosts: handoff_workbench::openai_hosts,
    });
    let sessions = Sessions::open(handoff_sessions::Dependencies {
        home: home.clone(),
        settings: settings.clone(),
        watcher: watcher.clone(),
        queue: queue.clone(),
        workbench,
        clock: Arc::new(Timestamp::now),
    })
    .await?;
    let tools = ChatGptTools::new(queue.clone(), sessions.clone());
    for backend in &backends {
        backend.offer_tools(Arc::new(tools.clone()));
    }

    let (stop, servers) = (CancellationToken::new(), TaskTracker::new());
    servers.spawn(connector.start(tools, supervisor, stop.clone()).await);
    let daemon = Arc::new(Daemon {
        info,
        home: home.clone(),
        watcher,
        connector,
        stop: stop.clone(),
        replaced: AtomicBool::new(false),
        log,
        log_warning,
    });
    let router = handoff_dashboard::start(handoff_dashboard::Dependencies {
        api: local::router(
            queue.clone(),
            sessions.clone(),
            daemon.clone(),
            token.clone(),
        ),
        token,
        home: home.clone(),
        daemon: daemon.clone(),
        queue: queue.clone(),
        sessions: sessions.clone(),
        ports,
    });
    servers.spawn(handoff_server::serve(listener, router, stop.clone()));
    tokio::spawn(keep_awake::run(queue.busy(), settings.clone()));
    tokio::spawn(notify(queue.alerts(), settings));
    let signal = termination()?;

    let _ = fs::remove_file(home.stopped_marker());
    write_private(&home.daemon_info(), &serde_json::to_vec(&daemon.info)?).with_context(|| {
        format!(
            "Cannot write {}; check that its disk has room",
            home.daemon_info().display()
        )
    })?;
    tracing::info!(version = VERSION, port = daemon.info.port, "daemon started");
    reserve::create(&home);
    announce(&daemon, background);

    let closing = async {
        tokio::select! {
            () = stop.cancelled() => {}
            () = signal => {}
            () = home_watch::lost(&home, &queue, &sessions) => {
                tracing::error!("a database or the home's lock was deleted or moved");
            }
            never = sessions.drive() => match never {},
            never = queue.keep_indexing() => match never {},
        }
        queue.begin_closing();
        Ok(())
    };
    let outcome = tokio::try_join!(queue.dispatch(), closing);

    // After a deletion of the home, the file may be the next daemon's.
    if fs::read(home.daemon_info()).ok() == serde_json::to_vec(&daemon.info).ok() {
        let _ = fs::remove_file(home.daemon_info());
    }
    stop.cancel();
    servers.close();
    let _ = tokio::time::timeout(DRAIN, async {
        tokio::join!(sessions.end_commands(), servers.wait())
    })
    .await;
    if !home.database().exists() {
        // Without the database no later daemon could find the open chats, so close them all.
        let closing = backends.iter().map(|backend| backend.shut_down(Vec::new()));
        let _ = tokio::time::timeout(BROWSER_CLOSE, futures::future::join_all(closing)).await;
    } else if !daemon.replaced.load(Ordering::Relaxed) {
        settings::forget_variables(&home);
        // If the database cannot say which chats are in use, all stay open.
        let _ = tokio::time::timeout(BROWSER_CLOSE, queue.shut_down_backends()).await;
    }
    let _ = tokio::time::timeout(DRAIN, async {
        tokio::join!(queue.close(), sessions.close())
    })
    .await;
    tracing::info!("daemon stopped");
    outcome.map(drop).map_err(Error::into)
}

/// Takes the home's lock. It retries, because clients hold the lock briefly to see whether a daemon
/// runs.
async fn lock(home: &Home) -> anyhow::Result<File> {
    let path = home.daemon_lock();
    let cannot_lock = || {
        format!(
            "Cannot lock {}; the home must be on a writable local disk",
            path.display()
        )
    };
    let file = File::options()
        .create(true)
        .append(true)
        .open(&path)
        .with_context(cannot_lock)?;
    for _ in 0..200 {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(5)).await,
            Err(TryLockError::Error(error)) => return Err(error).with_context(cannot_lock),
        }
    }
    bail!(
        "A daemon is already running for {}. Use it, or run `handoff stop` first.",
        home.root().display()
    )
}

fn announce(daemon: &Daemon, background: bool) {
    if background {
        // The client may have given up meanwhile.
        let _ = writeln!(std::io::stdout(), "ready");
        return;
    }
    let connector = daemon.connector.status();
    terminal::note(format_args!(
        "Handoff {VERSION} is serving {}; local API on 127.0.0.1:{}.",
        daemon.home.root().display(),
        daemon.info.port
    ));
    match connector.problem {
        Some(problem) => terminal::note(format_args!("error: {problem}")),
        None => terminal::note(format_args!(
            "Connector on 127.0.0.1:{}; `handoff connector-url` prints its address.",
            connector.port
        )),
    }
}

#[cfg(unix)]
fn termination() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    // With a handler for SIGXFSZ, a file size limit fails the write like a full disk, and does not
    // kill the daemon.
    drop(signal(SignalKind::from_raw(libc::SIGXFSZ))?);
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn termination() -> std::io::Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}

async fn notify(mut alerts: broadcast::Receiver<Alert>, settings: handoff_settings::LiveSettings) {
    loop {
        match alerts.recv().await {
            Ok(alert) if settings.borrow().daemon.notifications => {
                notifications::show(&alert.title, &alert.body).await
            }
            Ok(_) | Err(RecvError::Lagged(_)) => {}
            Err(RecvError::Closed) => return,
        }
    }
}
