//! The routes that [`handoff_protocol::sessions`] lists.

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, header},
    response::IntoResponse,
    routing::{get, post},
};
use handoff_protocol::sessions::*;
use handoff_sessions::run_to_completion;

use super::{Api, Body, Failure, InPath, Parameters, Reply, reply, request_key};

type Name = InPath<String>;

pub(super) fn routes() -> Router<Api> {
    Router::new()
        .route("/v1/sessions", get(list))
        .route("/v1/sessions/{id}", get(detail).delete(remove))
        .route("/v1/sessions/{id}/entries", get(entries))
        .route("/v1/sessions/{id}/brief", get(brief))
        .route("/v1/sessions/{id}/steer", post(steer))
        .route("/v1/entries/{number}/images/{index}", get(image))
}

async fn list(
    State(api): State<Api>,
    Parameters(query): Parameters<SessionQuery>,
) -> Reply<Vec<SessionView>> {
    reply(api.sessions.list(&query).await)
}

async fn detail(
    State(Api { sessions, .. }): State<Api>,
    InPath(name): Name,
) -> Reply<SessionDetail> {
    reply(sessions.detail(&sessions.resolve(&name).await?).await)
}

async fn remove(State(Api { sessions, .. }): State<Api>, InPath(name): Name) -> Reply<()> {
    reply(
        run_to_completion(async move { sessions.remove(&sessions.resolve(&name).await?).await })
            .await,
    )
}

async fn entries(
    State(Api { sessions, .. }): State<Api>,
    InPath(name): Name,
    Parameters(query): Parameters<EntryQuery>,
) -> Reply<Vec<Entry>> {
    reply(sessions.await_entries(&name, &query).await)
}

async fn brief(State(Api { sessions, .. }): State<Api>, InPath(name): Name) -> Reply<String> {
    reply(sessions.brief(&sessions.resolve(&name).await?).await)
}

async fn steer(
    State(Api { sessions, .. }): State<Api>,
    InPath(name): Name,
    headers: HeaderMap,
    Body(action): Body<Steer>,
) -> Reply<SessionDetail> {
    let id = sessions.resolve(&name).await?;
    if matches!(action, Steer::Stop | Steer::Block) {
        sessions.make_room_to_stop(&name).await;
    }
    reply(
        run_to_completion(async move { sessions.act(&id, action, request_key(&headers)).await })
            .await,
    )
}

async fn image(
    State(api): State<Api>,
    InPath((entry, index)): InPath<(i64, u32)>,
) -> Result<impl IntoResponse, Failure> {
    let image = api.sessions.image(entry, index).await?;
    Ok(([(header::CONTENT_TYPE, image.media_type)], image.bytes))
}
