//! The routes that serve a person who is looking at many tasks.

use axum::{
    Router,
    extract::State,
    routing::{get, post},
};
use handoff_protocol::{FileId, TaskId, TaskView, api::*};

use super::{Api, Body, Id, InPath, Parameters, Reply, reply};

pub(super) fn routes() -> Router<Api> {
    Router::new()
        .route("/v1/search", get(search))
        .route("/v1/ids/{part}", get(complete_id))
        .route("/v1/activity", get(activity))
        .route("/v1/activity/dismiss", post(dismiss))
        .route("/v1/days", get(days))
        .route("/v1/tasks/{id}/files/{file}", get(file))
        .route("/v1/tasks/{id}/forward", post(bring_forward))
}

async fn search(
    State(api): State<Api>,
    Parameters(search): Parameters<TaskSearch>,
) -> Reply<Vec<TaskView>> {
    reply(api.queue.search(&search).await)
}

async fn complete_id(State(api): State<Api>, InPath(part): InPath<String>) -> Reply<TaskId> {
    reply(api.queue.complete_id(&part).await)
}

async fn activity(State(api): State<Api>) -> Reply<Activity> {
    reply(api.queue.activity().await)
}

async fn dismiss(State(api): State<Api>, Body(which): Body<Dismiss>) -> Reply<()> {
    reply(api.queue.dismiss(which).await)
}

async fn days(State(api): State<Api>, Parameters(query): Parameters<DayQuery>) -> Reply<Vec<Day>> {
    reply(api.queue.days(&query).await)
}

async fn file(
    State(api): State<Api>,
    InPath((id, file)): InPath<(TaskId, FileId)>,
) -> Reply<FileText> {
    reply(api.queue.file_text(&id, &file).await)
}

async fn bring_forward(State(api): State<Api>, InPath(id): Id) -> Reply<()> {
    reply(api.queue.bring_forward(&id).await)
}
