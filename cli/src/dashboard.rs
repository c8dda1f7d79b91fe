//! `handoff dashboard`, and the dashboard's place in the daemon.

mod asking;
mod changes;
mod settings;

use std::{process::Stdio, sync::Arc, time::Duration};

use anyhow::ensure;
use axum::{
    Json, Router,
    extract::State,
    routing::{get, post},
};
use handoff_client::Client;
use handoff_dashboard::{Dashboard, Failure, Parts};
use handoff_protocol::Error;
use handoff_queue::Queue;
use handoff_sessions::Sessions;
use handoff_settings::{Home, LiveSettings};
use handoff_terminal as terminal;
use tokio::{process::Command, sync::Mutex};
use tokio_util::sync::CancellationToken;

use crate::doctor;

/// An opener that is still running by then has become the browser.
const OPENER_FAILS_WITHIN: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Print the one-time link, and open no browser
    #[arg(long)]
    print_url: bool,
}

pub struct Wiring {
    /// The local API, which takes `token`.
    pub api: Router,
    pub token: String,
    pub port: u16,
    pub home: Home,
    pub settings: LiveSettings,
    pub queue: Queue,
    pub sessions: Sessions,
    pub stop: CancellationToken,
}

/// What the page's operations work with, as a command in the terminal would.
struct Desk {
    home: Home,
    port: u16,
    token: String,
    /// Held while `config.toml` is read and written again.
    editing: Mutex<()>,
}

impl Desk {
    /// This very daemon; unlike the terminal's client, it never starts another.
    fn client(&self) -> Result<Client, Error> {
        Client::remote(&format!("http://127.0.0.1:{}", self.port), &self.token)
    }
}

type Reply<T> = Result<Json<T>, Failure>;

/// For work that waits on the disk, git or the keyring.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> Result<T, Error> {
    let outcome = tokio::task::spawn_blocking(work).await;
    let outcome = outcome
        .map_err(|_| Error::unavailable("That failed inside Handoff; its log says where."))?;
    outcome.map_err(|error| Error::invalid(format!("{error:#}")))
}

/// All that the local listener serves.
pub fn beside(wiring: Wiring) -> Router {
    let Wiring {
        api,
        token,
        port,
        home,
        settings,
        queue,
        sessions,
        stop,
    } = wiring;
    let desk = Arc::new(Desk {
        home: home.clone(),
        port,
        token: token.clone(),
        editing: Mutex::default(),
    });
    let operations = Router::new()
        .route("/page/health", post(health))
        .route("/page/ask", post(asking::ask))
        .route("/page/settings", get(settings::show).post(settings::change))
        .with_state(desk.clone());
    let dashboard = Dashboard::resume(Parts {
        home,
        api: api.clone(),
        token: token.clone(),
        operations,
        changes: Box::new(move || changes::all(&desk, &queue, &sessions, &settings)),
        stop,
    });
    let link = post(async move || dashboard.link().map(Json).map_err(Failure));
    api.merge(handoff_server::local::guarded(
        Router::new().route("/v1/dashboard/link", link),
        &token,
    ))
}

async fn health(State(desk): State<Arc<Desk>>) -> Reply<Vec<doctor::Check>> {
    // A page that goes away must not cut the look at ChatGPT's tab short.
    let checks = handoff_sessions::to_the_end(async move {
        Ok(doctor::from_within(&desk.client()?, &desk.home).await)
    });
    Ok(Json(checks.await?))
}

pub async fn open(home: Home, options: Options) -> anyhow::Result<()> {
    ensure!(
        !Client::is_remote(&home),
        "The daemon is on another machine. Run `handoff dashboard --print-url` there, and forward the link's port under the same number"
    );
    let link = Client::local(home)?.dashboard_link().await?;
    if !options.print_url {
        if open_in_browser(&link).await {
            return terminal::print("Opened the dashboard in your browser.");
        }
        terminal::note("No browser would open. This link works once, within 10 minutes:");
    }
    terminal::print(link)
}

async fn open_in_browser(link: &str) -> bool {
    let (program, flags): (_, &[&str]) = match std::env::consts::OS {
        "macos" => ("open", &[]),
        "windows" => ("rundll32", &["url.dll,FileProtocolHandler"]),
        _ => ("xdg-open", &[]),
    };
    let mut command = Command::new(program);
    command.args(flags).arg(link);
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    for variable in handoff_protocol::keys::secret_variables() {
        command.env_remove(variable);
    }
    let Ok(mut opener) = command.spawn() else {
        return false;
    };
    match tokio::time::timeout(OPENER_FAILS_WITHIN, opener.wait()).await {
        Ok(status) => status.is_ok_and(|status| status.success()),
        Err(_) => true,
    }
}
