//! The local API, whose routes are listed in [`handoff_protocol::api`].

mod changes;
mod chats;
mod daemon;
mod overview;
mod removal;
mod sessions;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{
        DefaultBodyLimit, FromRequest, FromRequestParts, Path, Query, Request, State, rejection,
    },
    http::{HeaderMap, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{delete, get, post},
};
use handoff_protocol::{
    Answer, Error, ErrorCode, NewTask, Question, TaskId, TaskView, Via,
    api::*,
    import::{Imported, OldTask},
    limits,
    returned_files::ReturnedBytes,
    settings::BackendKind,
};
use handoff_queue::Queue;
use handoff_sessions::{Sessions, run_to_completion};

pub use self::daemon::Daemon;

#[derive(Clone)]
struct Api {
    queue: Queue,
    sessions: Sessions,
    daemon: Arc<Daemon>,
}

pub fn router(queue: Queue, sessions: Sessions, daemon: Arc<Daemon>, token: String) -> Router {
    let unknown = async || {
        Failure(Error::new(
            ErrorCode::NotFound,
            "No such route. If this client is newer than the daemon, run `handoff stop` and try again.",
        ))
    };
    Router::new()
        .route(
            "/v1/daemon",
            get(async |State(api): State<Api>| Json(api.daemon.info.clone())),
        )
        .route("/v1/daemon/stop", post(stop))
        .route("/v1/status", get(status))
        .route(
            "/v1/connector",
            get(async |State(api): State<Api>| reply(api.daemon.connector.urls())),
        )
        .route(
            "/v1/connector/check",
            post(async |State(api): State<Api>| Json(api.daemon.connector.check().await)),
        )
        .route("/v1/connector/wait", post(await_connector))
        .route(
            "/v1/connector/rotate",
            post(async |State(api): State<Api>| reply(api.daemon.connector.rotate().await)),
        )
        .route(
            "/v1/resume",
            post(async |State(api): State<Api>| reply(api.queue.resume().await)),
        )
        .route(
            "/v1/page-only",
            delete(async |State(api): State<Api>| reply(api.queue.forget_page_only().await)),
        )
        .route("/v1/diagnosis", get(diagnose))
        .route("/v1/tasks", get(list).post(create))
        .route("/v1/tasks/{id}", get(wait).delete(removal::one))
        .route("/v1/removals", post(removal::several))
        .route("/v1/tasks/{id}/question", get(question))
        .route("/v1/tasks/{id}/returned-files/{sha256}", get(returned_file))
        .route("/v1/tasks/{id}/fetched", post(fetched))
        .route("/v1/tasks/{id}/cancel", post(cancel))
        .route("/v1/tasks/{id}/retry", post(retry))
        .route("/v1/tasks/{id}/paste", post(paste))
        .route("/v1/tasks/{id}/answer", post(answer))
        .route("/v1/tasks/{id}/recover", post(recover))
        .route("/v1/hooks/bind", post(bind))
        .route("/v1/hooks/wait", post(await_announcement))
        .route("/v1/import", post(import))
        .merge(changes::routes())
        .merge(chats::routes())
        .merge(overview::routes())
        .merge(sessions::routes())
        .fallback(unknown)
        .method_not_allowed_fallback(unknown)
        .layer(DefaultBodyLimit::max(limits::REQUEST_BYTES))
        .layer(middleware::from_fn_with_state(daemon.clone(), catch_up))
        .layer(middleware::from_fn_with_state(
            Arc::<str>::from(token),
            admit,
        ))
        .with_state(Api {
            queue,
            sessions,
            daemon,
        })
        .layer(middleware::from_fn(keep_out_pages))
}

/// Gives routes that the daemon adds to the local API the same guards.
pub fn guarded(routes: Router, token: &str) -> Router {
    routes
        .route_layer(middleware::from_fn_with_state(Arc::from(token), admit))
        .route_layer(middleware::from_fn(keep_out_pages))
}

fn refusal(status: StatusCode, message: &str) -> Response {
    (status, Json(Error::new(ErrorCode::Unauthorized, message))).into_response()
}

fn header_text(request: &Request, name: header::HeaderName) -> Option<&str> {
    request.headers().get(name)?.to_str().ok()
}

/// Refuses requests from web pages, which can reach loopback too.
async fn keep_out_pages(request: Request, next: Next) -> Response {
    if !header_text(&request, header::HOST).is_some_and(crate::is_loopback)
        || request.headers().contains_key(header::ORIGIN)
    {
        return refusal(
            StatusCode::FORBIDDEN,
            "The local API serves programs on this machine only. Use 127.0.0.1 or localhost, through a forwarded port if need be.",
        );
    }
    next.run(request).await
}

/// Waits for changed settings to be reloaded, so that a request is never served with the old ones.
async fn catch_up(State(daemon): State<Arc<Daemon>>, request: Request, next: Next) -> Response {
    daemon.watcher.catch_up().await;
    next.run(request).await
}

/// Requires the token, which keeps out the machine's other users.
async fn admit(State(token): State<Arc<str>>, request: Request, next: Next) -> Response {
    if !crate::bears_token(request.headers(), &token) {
        return refusal(
            StatusCode::UNAUTHORIZED,
            "Wrong or missing token. Send the contents of the `token` file in Handoff's home as a bearer token (HANDOFF_TOKEN).",
        );
    }
    if header_text(&request, header::CONTENT_LENGTH).and_then(|length| length.parse::<usize>().ok())
        > Some(limits::REQUEST_BYTES)
    {
        return too_large().into_response();
    }
    next.run(request).await
}

struct Failure(Error);

type Reply<T> = Result<Json<T>, Failure>;

fn reply<T>(outcome: Result<T, Error>) -> Reply<T> {
    outcome.map(Json).map_err(Failure)
}

fn too_large() -> Failure {
    Failure(Error::new(
        ErrorCode::TooLarge,
        format!(
            "The request is over {} bytes; attach fewer files.",
            limits::REQUEST_BYTES
        ),
    ))
}

fn malformed(cause: &str) -> Failure {
    Failure(Error::invalid(format!(
        "Malformed request: {}",
        handoff_protocol::paging::fitting(cause, 400)
    )))
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status = match self.0.code {
            ErrorCode::Invalid => StatusCode::BAD_REQUEST,
            ErrorCode::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            ErrorCode::NotFound => StatusCode::NOT_FOUND,
            ErrorCode::Conflict => StatusCode::CONFLICT,
            ErrorCode::Unauthorized => StatusCode::UNAUTHORIZED,
            ErrorCode::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            ErrorCode::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        };
        (status, Json(self.0)).into_response()
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<rejection::JsonRejection> for Failure {
    fn from(rejection: rejection::JsonRejection) -> Self {
        if rejection.status() == StatusCode::PAYLOAD_TOO_LARGE {
            too_large()
        } else {
            malformed(&rejection.body_text())
        }
    }
}

impl From<rejection::QueryRejection> for Failure {
    fn from(rejection: rejection::QueryRejection) -> Self {
        malformed(&rejection.body_text())
    }
}

impl From<rejection::PathRejection> for Failure {
    fn from(rejection: rejection::PathRejection) -> Self {
        malformed(&rejection.body_text())
    }
}

#[derive(FromRequest)]
#[from_request(via(Json), rejection(Failure))]
struct Body<T>(T);

#[derive(FromRequestParts)]
#[from_request(via(Query), rejection(Failure))]
struct Parameters<T>(T);

#[derive(FromRequestParts)]
#[from_request(via(Path), rejection(Failure))]
struct InPath<T>(T);

type Id = InPath<TaskId>;

fn request_key(headers: &HeaderMap) -> Option<String> {
    Some(headers.get("idempotency-key")?.to_str().ok()?.to_owned()).filter(|key| !key.is_empty())
}

async fn stop(State(api): State<Api>, Body(request): Body<Stop>) -> Json<()> {
    api.daemon.stop(request);
    Json(())
}

async fn status(State(Api { queue, daemon, .. }): State<Api>) -> Reply<DaemonStatus> {
    reply(queue.status().await.map(|queue| DaemonStatus {
        daemon: daemon.info.clone(),
        queue,
        connector: daemon.connector.status(),
        settings: daemon.settings(),
    }))
}

#[derive(serde::Deserialize)]
struct OfBackend {
    backend: Option<BackendKind>,
}

async fn diagnose(
    State(api): State<Api>,
    Parameters(of): Parameters<OfBackend>,
) -> Reply<Diagnosis> {
    reply(api.queue.diagnose(of.backend).await)
}

async fn await_connector(
    State(api): State<Api>,
    Body(wait): Body<ConnectorWait>,
) -> Reply<ConnectorStatus> {
    reply(api.daemon.connector.wait(wait).await)
}

async fn create(
    State(api): State<Api>,
    headers: HeaderMap,
    Body(mut task): Body<NewTask>,
) -> Reply<Created> {
    api.daemon.may_take_tasks().map_err(Failure)?;
    api.sessions.check_chat_of(&task).await?;
    api.sessions.take_masked_values(&mut task);
    task.read_only |= api.sessions.inherits_read_only(&task).await?;
    let notes = api.sessions.check_start(&task).await?;
    let created = api.queue.create(task, request_key(&headers)).await?;
    Ok(Json(Created { notes, ..created }))
}

async fn list(
    State(api): State<Api>,
    Parameters(query): Parameters<ListQuery>,
) -> Reply<Vec<TaskView>> {
    reply(api.queue.list(&query).await)
}

async fn wait(
    State(api): State<Api>,
    InPath(id): Id,
    Parameters(query): Parameters<WaitQuery>,
) -> Reply<Progress> {
    let mut progress = api.queue.wait(&id, &query).await?;
    if query.answer {
        progress.changes = api.sessions.changes_for_outcome(&progress.task).await;
    }
    // Damage to another task of the thread must not withhold this one's answer.
    progress.thread = api.queue.thread(&id).await.unwrap_or_default();
    Ok(Json(progress))
}

async fn question(State(api): State<Api>, InPath(id): Id) -> Reply<Question> {
    reply(api.queue.question(&id).await)
}

async fn returned_file(
    State(api): State<Api>,
    InPath((id, sha256)): InPath<(TaskId, String)>,
) -> Reply<ReturnedBytes> {
    let data = api.queue.returned_file(&id, &sha256).await?.into();
    Ok(Json(ReturnedBytes { data }))
}

async fn fetched(State(api): State<Api>, InPath(id): Id, Body(seen): Body<Fetched>) -> Reply<()> {
    reply(
        api.queue
            .outcome_fetched(&id, seen.status, seen.addenda)
            .await,
    )
}

async fn cancel(State(api): State<Api>, InPath(id): Id) -> Reply<TaskView> {
    let cancelling = run_to_completion(async move {
        api.sessions.make_room_to_stop(id.as_str()).await;
        let task = api.queue.cancel(&id).await?;
        api.sessions.settle_task(&id).await;
        Ok(task)
    });
    reply(cancelling.await)
}

async fn retry(
    State(api): State<Api>,
    InPath(id): Id,
    headers: HeaderMap,
    Body(retry): Body<Retry>,
) -> Reply<Created> {
    api.daemon.may_take_tasks().map_err(Failure)?;
    let asked = api.queue.as_retried(&id, &retry).await?;
    api.sessions.check_chat_of(&asked).await?;
    let notes = api.sessions.check_start(&asked).await?;
    let created = api.queue.retry(&id, retry, request_key(&headers)).await?;
    Ok(Json(Created { notes, ..created }))
}

/// For a job, returns the id of its current turn. That is the task to paste, answer or recover.
async fn turn_of(api: &Api, id: TaskId) -> Result<TaskId, Error> {
    let sessions = api.sessions.clone();
    run_to_completion(async move { sessions.turn_of(id).await }).await
}

async fn paste(
    State(api): State<Api>,
    InPath(id): Id,
    Body(request): Body<PasteRequest>,
) -> Reply<Paste> {
    let id = turn_of(&api, id).await?;
    let mut paste = api.queue.paste(&id, request.whole).await?;
    paste.continues_chat = api.sessions.continues_a_chat(&id).await?;
    Ok(Json(paste))
}

async fn answer(
    State(api): State<Api>,
    InPath(id): Id,
    Body(answer): Body<Answer>,
) -> Reply<TaskView> {
    let id = turn_of(&api, id).await?;
    api.queue
        .submit(&id, answer, Via::Pasted)
        .await
        .map_err(Failure)?;
    reply(api.queue.task(&id).await)
}

async fn recover(State(api): State<Api>, InPath(id): Id) -> Reply<Progress> {
    let id = turn_of(&api, id).await?;
    api.queue.recover(&id).await.map_err(Failure)?;
    reply(
        api.queue
            .wait(
                &id,
                &WaitQuery {
                    answer: true,
                    ..WaitQuery::default()
                },
            )
            .await,
    )
}

async fn import(State(api): State<Api>, Body(tasks): Body<Vec<OldTask>>) -> Reply<Vec<Imported>> {
    reply(api.queue.import(tasks).await)
}

async fn bind(State(api): State<Api>, Body(bind): Body<Bind>) -> Reply<()> {
    reply(api.queue.bind(&bind.conversation, &bind.task_id).await)
}

async fn await_announcement(
    State(api): State<Api>,
    Body(hook): Body<HookWait>,
) -> Reply<Announcement> {
    reply(api.queue.await_announcement(&hook).await)
}
