//! The page's handlers for what the terminal does without the local API.

mod asking;
mod paths;
mod settings;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{Path, State},
    routing::{get, post},
};
use handoff_client::{Client, request::Drift};
use handoff_protocol::{Error, TaskId};
use handoff_settings::Home;
use handoff_setup::doctor;
use tokio::sync::Mutex;

use crate::{Dependencies, Failure};

/// The state that these handlers share.
pub struct Handlers {
    home: Home,
    port: u16,
    token: String,
    /// Held while `config.toml` is read and written again.
    editing: Mutex<()>,
}

impl Handlers {
    pub fn new(deps: &Dependencies) -> Self {
        Self {
            home: deps.home.clone(),
            port: deps.daemon.info.port,
            token: deps.token.clone(),
            editing: Mutex::default(),
        }
    }

    /// A client of this daemon. Unlike the terminal's client, it never starts another.
    fn client(&self) -> Result<Client, Error> {
        Client::remote(&format!("http://127.0.0.1:{}", self.port), &self.token)
    }
}

type Reply<T> = Result<Json<T>, Failure>;

/// Runs work that waits on the disk, git or the keyring.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> Result<T, Error> {
    let outcome = tokio::task::spawn_blocking(work).await;
    let outcome = outcome
        .map_err(|_| Error::unavailable("That failed inside Handoff; its log says where."))?;
    outcome.map_err(|error| Error::invalid(format!("{error:#}")))
}

pub fn routes(handlers: Handlers) -> Router {
    Router::new()
        .route("/page/health", post(health))
        .route("/page/ask", post(asking::ask))
        .route("/page/paths", post(paths::suggest))
        .route("/page/drift/{id}", get(drift))
        .route("/page/settings", get(settings::show).post(settings::change))
        .with_state(Arc::new(handlers))
}

async fn health(State(handlers): State<Arc<Handlers>>) -> Reply<Vec<doctor::Check>> {
    // Run to completion, so that closing the page does not interrupt the check of ChatGPT's tab.
    let checks = handoff_sessions::run_to_completion(async move {
        Ok(doctor::from_within(&handlers.client()?, &handlers.home).await)
    });
    Ok(Json(checks.await?))
}

async fn drift(State(handlers): State<Arc<Handlers>>, Path(id): Path<TaskId>) -> Reply<Drift> {
    let client = handlers.client()?;
    let (task, question) = (client.task(&id).await?, client.question(&id).await?);
    let drift = blocking(move || Ok(Drift::since(&task.workspace, &question)));
    Ok(Json(drift.await?))
}
