//! Authenticates the page's requests, and limits which routes of the local API they can reach.

use std::time::Duration;

use axum::{
    Json,
    extract::{Request, State},
    http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use handoff_protocol::{Error, ErrorCode, Timestamp};

use crate::{Dashboard, Failure, passes::PASS_LIFE};

/// The header with the page's key. No other origin can set it, so it also prevents forged requests.
const KEY: HeaderName = HeaderName::from_static("x-handoff-key");

const REPLY_HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

/// The parts of the local API that the page uses. The connector's secret is not among them.
const FORWARDED: [&str; 10] = [
    "activity", "changes", "days", "entries", "resume", "search", "sessions", "status", "tasks",
    "undo",
];

#[derive(Clone)]
pub struct Site {
    pub dashboard: Dashboard,
    pub port: u16,
}

impl Site {
    /// All ports of a host share their cookies, and another home may have a dashboard too.
    fn cookie_name(&self) -> String {
        format!("handoff-{}", self.port)
    }

    /// Returns every cookie of our name, because a page on another port can add one too.
    fn cookies<'a>(&self, headers: &'a HeaderMap) -> impl Iterator<Item = &'a str> {
        let name = self.cookie_name();
        let pairs = headers.get_all(header::COOKIE).into_iter();
        let pairs = pairs.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
        pairs.filter_map(move |pair| {
            str::from_utf8(pair)
                .ok()?
                .trim()
                .strip_prefix(&name)?
                .strip_prefix('=')
        })
    }

    pub fn admits(&self, headers: &HeaderMap) -> bool {
        let (key, passes) = (
            text(headers, KEY).unwrap_or_default(),
            self.dashboard.passes(),
        );
        self.cookies(headers)
            .any(|cookie| passes.admits(cookie, key, Timestamp::now()))
    }
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

fn unauthorized(cause: &str) -> Failure {
    Failure(Error::new(
        ErrorCode::Unauthorized,
        format!("{cause} Run `handoff dashboard` for a new link."),
    ))
}

fn not_let_in() -> Failure {
    unauthorized("This browser is not signed in.")
}

pub async fn keep_to_origin(State(site): State<Site>, request: Request, next: Next) -> Response {
    let (headers, host) = (request.headers(), format!("127.0.0.1:{}", site.port));
    let is_own_page = match headers.get(header::ORIGIN) {
        Some(origin) => *origin == format!("http://{host}"),
        None => request.method() == Method::GET,
    };
    // The desktop tools recognise this window by its title, which only the page at `/` has.
    let is_stray = headers
        .get("sec-fetch-dest")
        .is_some_and(|kind| kind == "document")
        && request.uri().path() != "/";
    let mut response = if is_own_page && text(headers, header::HOST) == Some(&host) {
        match is_stray {
            true => axum::response::Redirect::to("/").into_response(),
            false => next.run(request).await,
        }
    } else {
        let refusal = format!("The dashboard serves only its own page, at http://{host}/.");
        (
            StatusCode::FORBIDDEN,
            Json(Error::new(ErrorCode::Unauthorized, refusal)),
        )
            .into_response()
    };
    for (name, value) in REPLY_HEADERS {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

pub async fn admit(State(site): State<Site>, request: Request, next: Next) -> Response {
    match site.admits(request.headers()) {
        true => next.run(request).await,
        false => not_let_in().into_response(),
    }
}

/// Makes an admitted call look to the local API like one from the terminal.
pub async fn forward(State(site): State<Site>, mut request: Request, next: Next) -> Response {
    let part = request.uri().path().split('/').nth(2).unwrap_or_default();
    let bearer = HeaderValue::try_from(format!("Bearer {}", site.dashboard.0.deps.token));
    let (true, Ok(bearer)) = (FORWARDED.contains(&part), bearer) else {
        return Failure(Error::new(
            ErrorCode::NotFound,
            "The dashboard has no such route.",
        ))
        .into_response();
    };
    request.headers_mut().remove(header::ORIGIN);
    request.headers_mut().insert(header::AUTHORIZATION, bearer);
    // The local API must see its own path parameters only.
    request.extensions_mut().clear();
    next.run(request).await
}

/// The largest request that is read before the caller is authenticated.
pub const SIGN_IN_BYTES: usize = 4 * 1024;
const SIGN_IN_TIME: Duration = Duration::from_secs(10);

/// Puts a deadline on an unauthenticated request, so that it cannot hold a connection open.
pub async fn limit_time(request: Request, next: Next) -> Response {
    let answered = tokio::time::timeout(SIGN_IN_TIME, next.run(request)).await;
    answered.unwrap_or_else(|_| StatusCode::REQUEST_TIMEOUT.into_response())
}

pub async fn enter(
    State(site): State<Site>,
    Json(ticket): Json<String>,
) -> Result<impl IntoResponse, Failure> {
    let pass = site
        .dashboard
        .passes()
        .redeem(&ticket, site.port, Timestamp::now());
    let pass = pass.ok_or_else(|| unauthorized("This link has been used, or is too old."))?;
    let cookie = format!(
        "{}={}; Path=/; Max-Age={}; HttpOnly; SameSite=Strict",
        site.cookie_name(),
        pass.cookie,
        PASS_LIFE.as_secs()
    );
    Ok(([(header::SET_COOKIE, cookie)], Json(pass.key)))
}

pub async fn prove(
    State(site): State<Site>,
    headers: HeaderMap,
    Json(challenge): Json<String>,
) -> Result<Json<String>, Failure> {
    let passes = site.dashboard.passes();
    let proof = (site.cookies(&headers))
        .find_map(|cookie| passes.proof(cookie, &challenge, Timestamp::now()));
    proof.map(Json).ok_or_else(not_let_in)
}

/// Signs every browser out.
pub async fn leave(State(site): State<Site>) -> Json<()> {
    site.dashboard.passes().revoke_all();
    site.dashboard.0.sign_outs.send_replace(());
    Json(())
}
