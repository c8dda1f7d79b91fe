//! The routes that [`handoff_protocol::changes`] lists.

use axum::{
    Router,
    extract::State,
    routing::{get, post},
};
use handoff_protocol::changes::*;
use handoff_sessions::run_to_completion;

use super::{Api, Body, InPath, Parameters, Reply, reply};

pub(super) fn routes() -> Router<Api> {
    Router::new()
        .route("/v1/changes/{id}", get(list))
        .route("/v1/changes/{id}/patch", get(patch))
        .route("/v1/undo", post(undo))
}

async fn list(
    State(api): State<Api>,
    InPath(id): InPath<String>,
    Parameters(query): Parameters<ChangeQuery>,
) -> Reply<Option<Changes>> {
    reply(run_to_completion(async move { api.sessions.changes_of(&id, query.turn).await }).await)
}

async fn patch(
    State(api): State<Api>,
    InPath(id): InPath<String>,
    Parameters(query): Parameters<ChangeQuery>,
) -> Reply<Patch> {
    let patch = run_to_completion(async move { api.sessions.patch_of(&id, query.turn).await });
    reply(patch.await.map(|bytes| Patch::of(&bytes)))
}

async fn undo(State(api): State<Api>, Body(undo): Body<Undo>) -> Reply<Undone> {
    reply(run_to_completion(async move { api.sessions.undo(undo).await }).await)
}
