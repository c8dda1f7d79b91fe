//! The status routes of chatgpt-mcp, in its shapes. Its hooks send no token, so without one these
//! give ids and statuses only.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, State},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use handoff_protocol::{
    Error, ErrorCode, Reason, Status, TaskId, TaskView, Timestamp,
    api::{ListQuery, WaitQuery},
};
use handoff_queue::Queue;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Body, Failure, InPath, Parameters};

/// The name that the old tool's only worker had.
const WORKER: &str = "default";
const LONGEST_BODY: usize = 4096;

type Reply = Result<Json<Value>, Failure>;

#[derive(Clone)]
struct Legacy {
    queue: Queue,
    token: Arc<str>,
    /// Open tasks that a hook has given up waiting for. After a restart it waits once more.
    given_up: Arc<Mutex<HashSet<TaskId>>>,
}

impl Legacy {
    fn given_up(&self) -> MutexGuard<'_, HashSet<TaskId>> {
        self.given_up.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn newest(&self, query: ListQuery) -> Result<Option<TaskView>, Error> {
        let limit = Some(1);
        Ok(self.queue.list(&ListQuery { limit, ..query }).await?.pop())
    }
}

/// The caller keeps web pages out.
pub(super) fn router(queue: Queue, token: &str) -> Router {
    let health = async || {
        Json(json!({
            "ok": true, "lastReapAt": null, "reaper": false,
            "usageTotals": null, "costConfig": null, "referencePricingEnabled": false,
        }))
    };
    Router::new()
        .route("/health", get(health))
        .route("/worker", get(worker))
        .route("/tasks", get(list))
        .route("/tasks/{id}", get(status))
        .route("/tasks/{id}/wait", get(wait))
        .route("/tasks/{id}/detail", get(detail))
        .route("/tasks/{id}/content", get(content))
        .route("/tasks/ack-followup", post(acknowledge))
        .route("/tasks/mark-idle", post(mark_idle))
        .route("/conversations/pending", get(pending))
        .route("/conversations/unresumed-terminal", get(unresumed))
        .route("/conversations/completed", get(completed))
        .layer(DefaultBodyLimit::max(LONGEST_BODY))
        .with_state(Legacy {
            queue,
            token: token.into(),
            given_up: Arc::default(),
        })
}

async fn worker(State(legacy): State<Legacy>) -> Reply {
    let queue = legacy.queue.status().await?;
    let awaiting_approval = legacy.newest(ListQuery {
        status: Some(Status::WaitingApproval),
        ..ListQuery::default()
    });
    let reason = queue.blocked.map(|problem| problem.reason);
    let status = match reason {
        Some(Reason::SessionNotReady | Reason::Challenge) => "SESSION_LOST",
        Some(Reason::RateLimited) => "RATE_LIMITED",
        Some(_) => "ERROR",
        None if awaiting_approval.await?.is_some() => "NEEDS_APPROVAL",
        None if queue.running > 0 => "BUSY",
        None => "READY",
    };
    Ok(Json(json!({
        "status": status, "activeTask": queue.running > 0, "workerId": WORKER, "errorCode": reason,
    })))
}

fn brief(id: &TaskId, status: Status) -> Value {
    json!({ "id": id, "status": status })
}

fn item(task: &TaskView, trusted: bool) -> Value {
    if !trusted {
        return brief(&task.task_id, task.status);
    }
    let between = |from: Option<Timestamp>, to: Option<Timestamp>| Some(to?.0 - from?.0);
    let (created, finished) = (Some(task.created_at), task.finished_at);
    json!({
        "id": task.task_id,
        "status": task.status,
        "type": task.kind,
        "leaseOwner": null,
        "createdAt": created,
        "completedAt": finished,
        "dispatchStartedAt": task.dispatched_at,
        "dispatchedAt": task.dispatched_at,
        "processingAt": task.processing_at,
        "terminalAt": finished,
        "queueMs": between(created, task.dispatched_at),
        "processingMs": between(task.processing_at, finished),
        "totalMs": between(created, finished),
        "processingAgeMs": between(task.processing_at, finished.is_none().then(Timestamp::now)),
        "errorCode": task.trouble().map(|problem| problem.reason),
        "hasPrompt": true,
        "hasResult": task.status == Status::Completed,
        "usageEstimate": null,
    })
}

#[derive(Deserialize)]
struct Limit {
    limit: Option<i64>,
}

async fn list(
    State(legacy): State<Legacy>,
    headers: HeaderMap,
    Parameters(Limit { limit }): Parameters<Limit>,
) -> Reply {
    let query = ListQuery {
        limit: Some(limit.unwrap_or(40).clamp(1, 200) as u32),
        ..ListQuery::default()
    };
    let trusted = crate::bears_token(&headers, &legacy.token);
    let tasks = legacy.queue.list(&query).await?;
    let tasks: Vec<_> = tasks.iter().map(|task| item(task, trusted)).collect();
    Ok(Json(
        json!({ "tasks": tasks, "serverTime": Timestamp::now() }),
    ))
}

/// To the old routes, an id of another form is one more unknown task.
fn task_id(text: &str) -> Result<TaskId, Error> {
    text.parse()
        .map_err(|error: Error| Error::new(ErrorCode::NotFound, format!("Task not found: {error}")))
}

async fn status(State(legacy): State<Legacy>, InPath(id): InPath<String>) -> Reply {
    let task = legacy.queue.task(&task_id(&id)?).await?;
    Ok(Json(json!({ "status": task.status })))
}

async fn detail(
    State(legacy): State<Legacy>,
    headers: HeaderMap,
    InPath(id): InPath<String>,
) -> Reply {
    let trusted = crate::bears_token(&headers, &legacy.token);
    let mut detail = item(&legacy.queue.task(&task_id(&id)?).await?, trusted);
    detail["contentMode"] = json!(if trusted { "redacted" } else { "off" });
    detail["serverTime"] = json!(Timestamp::now());
    Ok(Json(detail))
}

async fn content(
    State(legacy): State<Legacy>,
    headers: HeaderMap,
    InPath(id): InPath<String>,
) -> Result<Response, Failure> {
    if !crate::bears_token(&headers, &legacy.token) {
        let error = "A task's text needs the contents of the `token` file in Handoff's home as a bearer token.";
        let refusal = Json(json!({ "error": error, "mode": "off" }));
        return Ok((StatusCode::FORBIDDEN, refusal).into_response());
    }
    let id = task_id(&id)?;
    let query = WaitQuery {
        answer: true,
        ..WaitQuery::default()
    };
    let content = json!({
        "taskId": id,
        "mode": "redacted",
        "prompt": legacy.queue.question(&id).await?.prompt,
        "result": legacy.queue.wait(&id, &query).await?.answer.map(|answer| answer.result),
        "warning": "Credentials were masked in the prompt when it was asked. The result is as it came.",
    });
    Ok(Json(content).into_response())
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Patience {
    timeout_seconds: Option<f64>,
}

async fn wait(
    State(legacy): State<Legacy>,
    InPath(id): InPath<String>,
    Parameters(patience): Parameters<Patience>,
) -> Reply {
    let seconds = patience.timeout_seconds.unwrap_or(480.0).clamp(1.0, 1800.0);
    let query = WaitQuery {
        wait_ms: (seconds * 1000.0) as u64,
        ..WaitQuery::default()
    };
    let status = legacy.queue.wait(&task_id(&id)?, &query).await?.task.status;
    Ok(Json(
        json!({ "status": status, "timedOut": status.is_open() }),
    ))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Conversation {
    conversation_id: String,
}

impl Conversation {
    fn id(&self) -> Result<&str, Error> {
        Some(self.conversation_id.trim())
            .filter(|id| !id.is_empty())
            .ok_or_else(|| {
                Error::invalid("conversationId is empty; pass the IDE's conversation id")
            })
    }
}

async fn pending(State(legacy): State<Legacy>, Parameters(of): Parameters<Conversation>) -> Reply {
    let untold = legacy.queue.untold(of.id()?).await?;
    let given_up = legacy.given_up();
    let task = (untold.iter()).find(|(id, status)| status.is_open() && !given_up.contains(id));
    let task = task.map(|(id, status)| brief(id, *status));
    Ok(Json(json!({ "pending": task })))
}

async fn unresumed(
    State(legacy): State<Legacy>,
    Parameters(of): Parameters<Conversation>,
) -> Reply {
    let untold = legacy.queue.untold(of.id()?).await?;
    let task = untold.iter().find(|(_, status)| !status.is_open());
    let task = task.map(|(id, status)| brief(id, *status));
    Ok(Json(json!({ "task": task })))
}

async fn completed(
    State(legacy): State<Legacy>,
    Parameters(of): Parameters<Conversation>,
) -> Reply {
    let newest = legacy.newest(ListQuery {
        conversation: Some(of.id()?.into()),
        status: Some(Status::Completed),
        ..ListQuery::default()
    });
    let task = newest.await?.map(|task| brief(&task.task_id, task.status));
    Ok(Json(json!({ "completed": task })))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Notice {
    task_id: String,
    kind: Option<String>,
}

async fn acknowledge(State(legacy): State<Legacy>, Body(notice): Body<Notice>) -> Reply {
    let id = task_id(&notice.task_id)?;
    let (kind, claimed) = if notice.kind.as_deref() == Some("wait_timeout") {
        let is_open = legacy.queue.task(&id).await?.status.is_open();
        ("wait_timeout", is_open && legacy.given_up().insert(id))
    } else {
        ("terminal", legacy.queue.claim_announcement(&id).await?)
    };
    Ok(Json(
        json!({ "ok": true, "claimed": claimed, "kind": kind }),
    ))
}

/// There is nothing to mark: an answer that nobody has fetched is already known as such.
async fn mark_idle(State(legacy): State<Legacy>, Body(notice): Body<Notice>) -> Reply {
    legacy.queue.task(&task_id(&notice.task_id)?).await?;
    Ok(Json(json!({ "ok": true })))
}
