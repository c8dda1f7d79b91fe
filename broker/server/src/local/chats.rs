//! The routes for chats that a backend already has.
//!
//! | Route | In | Out |
//! |---|---|---|
//! | `GET /v1/chats` | query [`ChatQuery`] | [`ChatList`] |
//! | `POST /v1/chats/find` | [`ChatQuery`] | [`FoundChat`] |
//! | `POST /v1/chats/read` | [`ChatQuery`] | [`ReadChat`] |

use axum::{
    Router,
    extract::State,
    routing::{get, post},
};
use handoff_protocol::backend::{ChatList, ChatQuery, FoundChat, ReadChat};

use super::{Api, Body, Parameters, Reply, reply};

pub(super) fn routes() -> Router<Api> {
    Router::new()
        .route("/v1/chats", get(list))
        .route("/v1/chats/find", post(find))
        .route("/v1/chats/read", post(read))
}

async fn list(State(api): State<Api>, Parameters(query): Parameters<ChatQuery>) -> Reply<ChatList> {
    reply(api.queue.list_chats(&query).await)
}

async fn find(State(api): State<Api>, Body(query): Body<ChatQuery>) -> Reply<FoundChat> {
    reply(api.queue.find_chat(&query).await)
}

async fn read(State(api): State<Api>, Body(query): Body<ChatQuery>) -> Reply<ReadChat> {
    reply(api.queue.read_chat(&query).await)
}
