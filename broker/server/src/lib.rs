//! The local API and the connector. The rules for tasks are in the queue and the sessions.

pub mod connector;
mod crowd;
mod listening;
pub mod local;
pub mod open_files;

use axum::http::{HeaderMap, header::AUTHORIZATION};
use subtle::ConstantTimeEq;

pub use self::listening::serve;

/// Compares in constant time.
fn is_secret(offered: &str, secret: &str) -> bool {
    !secret.is_empty() && bool::from(offered.as_bytes().ct_eq(secret.as_bytes()))
}

fn bears_token(headers: &HeaderMap, token: &str) -> bool {
    let credentials = headers
        .get(AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    credentials.is_some_and(|(scheme, offered)| {
        scheme.eq_ignore_ascii_case("bearer") && is_secret(offered.trim(), token)
    })
}

/// Accepts any port, because a forwarded port has another number.
fn is_loopback(host: &str) -> bool {
    host.parse::<axum::http::uri::Authority>()
        .is_ok_and(|authority| {
            ["127.0.0.1", "localhost", "[::1]"]
                .iter()
                .any(|name| authority.host().eq_ignore_ascii_case(name))
        })
}
