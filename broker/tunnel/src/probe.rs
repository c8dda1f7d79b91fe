//! Requests that find out whether a tunnel works. None carries a secret.

use std::time::Duration;

use handoff_protocol::{PrivatePorts, api::CONNECTOR_HEADER};
use reqwest::{Client, Response, redirect::Policy};

const DEADLINE: Duration = Duration::from_secs(4);
const LONGEST_PAGE: usize = 4 * 1024 * 1024;

async fn get(url: &str) -> reqwest::Result<Response> {
    let mut builder = Client::builder().timeout(DEADLINE).redirect(Policy::none());
    if url.starts_with("http://") {
        builder = builder.tls_certs_only([]).no_proxy();
    }
    builder.build()?.get(url).send().await
}

/// Checks that `origin` leads to the connector, which marks its 404 responses with a header.
pub async fn public(origin: &str) -> Result<(), String> {
    match get(&format!("{origin}/.well-known/handoff")).await {
        Ok(response) if response.headers().contains_key(CONNECTOR_HEADER) => Ok(()),
        Ok(response) => Err(format!(
            "something else answered at its address, with HTTP {}",
            response.status().as_u16()
        )),
        Err(error) if error.is_timeout() => Err("its address did not answer in time".into()),
        Err(_) => Err("no connection could be made to its address".into()),
    }
}

pub struct Page {
    pub ok: bool,
    pub text: String,
}

/// Fetches a page from the tunnel program's own health server.
pub async fn health(ports: &PrivatePorts, port: u16, path: &str) -> Option<Page> {
    ports.add(port);
    let mut response = get(&format!("http://127.0.0.1:{port}{path}")).await.ok()?;
    let mut bytes = Vec::new();
    while bytes.len() < LONGEST_PAGE
        && let Some(chunk) = response.chunk().await.ok()?
    {
        bytes.extend(chunk);
    }
    Some(Page {
        ok: response.status().is_success(),
        text: String::from_utf8_lossy(&bytes).into(),
    })
}

/// The port of the first loopback address in `text`.
pub fn port_in(text: &str) -> Option<u16> {
    let (_, rest) = text.split_once("127.0.0.1:")?;
    let mut parts = rest.split(|letter: char| !letter.is_ascii_digit());
    parts.next()?.parse().ok()
}
