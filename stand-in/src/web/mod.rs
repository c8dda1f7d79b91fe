//! The HTTP side: the page, its assets, uploads and the socket.

mod assets;
mod socket;

use std::io;
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Query, State};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use serde::Deserialize;
use uuid::Uuid;

pub use assets::Assets;

use crate::Upload;
use crate::site::Site;

const UPLOAD_LIMIT: usize = 512 * 1024 * 1024;

pub async fn serve(
    listener: std::net::TcpListener,
    site: Arc<Site>,
    assets: Assets,
) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    // Nagle's algorithm would hold back the second of two quick pushes by 40 ms.
    let listener = tokio::net::TcpListener::from_std(listener)?.tap_io(|stream| {
        let _ = stream.set_nodelay(true);
    });
    let router = Router::new()
        .route("/socket", get(socket::upgrade))
        .route(
            "/upload",
            post(upload).layer(DefaultBodyLimit::max(UPLOAD_LIMIT)),
        )
        .with_state(site)
        .merge(assets.router());
    axum::serve(listener, router).await
}

#[derive(Deserialize)]
struct UploadQuery {
    name: String,
}

/// Keeps a file until a message claims it, and returns its id.
async fn upload(
    State(site): State<Arc<Site>>,
    Query(query): Query<UploadQuery>,
    bytes: Bytes,
) -> String {
    let id = Uuid::new_v4().to_string();
    let upload = Upload {
        name: query.name,
        bytes: bytes.into(),
    };
    site.lock().uploads.insert(id.clone(), upload);
    id
}
