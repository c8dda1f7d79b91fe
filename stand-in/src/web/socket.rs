//! One WebSocket for each open page. Event streams would use up Chrome's six connections per host.

use std::sync::Arc;

use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::extract::{Query, State};
use axum::response::Response;
use serde::Deserialize;
use tokio::sync::mpsc;

use crate::site::Site;

#[derive(Deserialize)]
pub struct SocketQuery {
    /// The page's path and query.
    path: String,
}

pub async fn upgrade(
    State(site): State<Arc<Site>>,
    Query(query): Query<SocketQuery>,
    request: WebSocketUpgrade,
) -> Response {
    request.on_upgrade(async move |socket| converse(socket, site, query.path).await)
}

async fn converse(mut socket: WebSocket, site: Arc<Site>, path: String) {
    let (outbox, mut pushes) = mpsc::unbounded_channel();
    let page = site.lock().connect_page(outbox, &path);
    loop {
        tokio::select! {
            Some(json) = pushes.recv() => {
                // A dying page's last reports are still to be read, so only reading ends the loop.
                let _ = socket.send(Message::text(json)).await;
            }
            frame = socket.recv() => match frame {
                Some(Ok(Message::Text(json))) => match serde_json::from_str(&json) {
                    Ok(report) => site.hear(page, report),
                    Err(error) => eprintln!("stand-in: unreadable report from a page: {error}"),
                },
                Some(Ok(_)) => {}
                Some(Err(_)) | None => break,
            },
        }
    }
    site.lock().disconnect_page(page);
}
