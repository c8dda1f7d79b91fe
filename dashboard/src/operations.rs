//! The page's handlers for what the terminal does without the local API.

mod asking;
mod changes;
mod settings;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::State,
    routing::{get, post},
};
use handoff_client::Client;
use handoff_protocol::Error;
use handoff_queue::Queue;
use handoff_sessions::Sessions;
use handoff_settings::{Home, LiveSettings};
use handoff_setup::doctor;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use crate::{Dashboard, Failure, Parts};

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
    let checks = handoff_sessions::run_to_completion(async move {
        Ok(doctor::from_within(&desk.client()?, &desk.home).await)
    });
    Ok(Json(checks.await?))
}
