//! The API server and its key. All of this crate's HTTP is here.

use std::{
    convert::Infallible,
    error::Error,
    pin::Pin,
    task::{Context, Poll},
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use handoff_protocol::{Problem, Reason, keys::KeyName};
use handoff_secrets::KeyStore;
use handoff_settings::ApiSettings;
use http_body::{Frame, SizeHint};
use reqwest::{
    Client, RequestBuilder, Response,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, RETRY_AFTER},
};
use serde_json::Value;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::{
    events::{Events, TooLarge},
    failure::{Complaint, Failure},
    proxy::{self, is_loopback},
    reply::Reply,
};

const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
/// The deadline for a response that no model has to generate.
const SHORT_DEADLINE: Duration = Duration::from_secs(15);
/// How long a finished reply waits for its token count.
const USAGE_GRACE: Duration = Duration::from_millis(900);
/// The most bytes in one stream. A stream wraps each token in a few hundred bytes.
const LARGEST_STREAM: usize = 96_000_000;
const LARGEST_ERROR: usize = 64_000;
const LARGEST_MODEL_LIST: usize = 8_000_000;

pub struct Endpoint {
    client: Client,
    base: Url,
    key: Option<String>,
    stall: Duration,
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| (*error).source());
    causes.last().unwrap_or(error).to_string()
}

impl Endpoint {
    pub async fn new(settings: &ApiSettings, keys: &KeyStore) -> Result<Self, Problem> {
        let unusable = |note: &str, action| {
            Problem::with_note(Reason::ApiNotConfigured, note).with_action(action)
        };
        let base = Url::parse(&settings.base_url)
            .map_err(|_| unusable("`api.base_url` is no address", "Correct `api.base_url`."))?;
        let key = match keys.key(KeyName::Api).await {
            // Carry on without a key. A local server seldom needs one, and says so if it does.
            Err(_) if is_loopback(&base) => None,
            key => key?
                .map(|key| key.trim().to_owned())
                .filter(|key| !key.is_empty()),
        };
        let mut headers = HeaderMap::new();
        match &key {
            Some(key) => {
                let mut bearer = HeaderValue::from_str(&format!("Bearer {key}")).map_err(|_| {
                    unusable(
                        "the key holds a line break or a control character",
                        "Give the key again with `handoff key set api`.",
                    )
                })?;
                bearer.set_sensitive(true);
                headers.insert(AUTHORIZATION, bearer);
            }
            // OpenRouter always refuses a request without a key, so do not send it the user's code.
            None if settings.base_url == ApiSettings::default().base_url => {
                return Err(unusable(
                    "OpenRouter needs a key, and none is set",
                    "Give the key with `handoff key set api`, or point `api.base_url` at your own server.",
                ));
            }
            None => {}
        }
        let mut builder = Client::builder()
            .user_agent(concat!("handoff/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers)
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_DEADLINE)
            // Never reuse a connection. If a reused one has died, nobody can tell whether the
            // request arrived.
            .pool_max_idle_per_host(0);
        if proxy::is_bypassed(&base, |name| std::env::var_os(name).is_some()) {
            builder = builder.no_proxy();
        }
        if base.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
        let client = builder
            .build()
            .map_err(|error| Problem::with_note(Reason::ApiUnreachable, root_cause(&error)))?;
        Ok(Self {
            client,
            base,
            key,
            stall: settings.stall,
        })
    }

    /// The API key, exposed only so that messages can redact it.
    pub fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    pub fn origin(&self) -> String {
        self.base.origin().ascii_serialization()
    }

    fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!(
            "{}/{path}",
            self.base.path().trim_end_matches('/')
        ));
        url
    }

    async fn send(&self, request: RequestBuilder, patience: Duration) -> Result<Response, Failure> {
        let response = match timeout(patience, request.send()).await {
            Ok(Ok(response)) => response,
            Ok(Err(error)) if error.is_connect() => {
                let cause = root_cause(&error.without_url());
                return Err(Failure::Unreachable(format!("{}: {cause}", self.origin())));
            }
            Ok(Err(_)) => return Err(Failure::Broken),
            Err(_) => return Err(Failure::Stalled(patience)),
        };
        if response.status().is_success() {
            return Ok(response);
        }
        let status = response.status().as_u16();
        let retry_after = response.headers().get(RETRY_AFTER).cloned();
        let retry_after = retry_after.as_ref().and_then(|value| value.to_str().ok());
        let body = start_of(response, LARGEST_ERROR).await;
        Err(Failure::Complaint(Complaint::from_response(
            status,
            retry_after,
            &body,
            SystemTime::now(),
        )))
    }

    /// The names of the server's models, if it lists them in the usual form. This costs no tokens.
    pub async fn models(&self) -> Result<Option<Vec<String>>, Failure> {
        let response = self
            .send(self.client.get(self.url("models")), SHORT_DEADLINE)
            .await?;
        let list: Value =
            serde_json::from_str(&start_of(response, LARGEST_MODEL_LIST).await).unwrap_or_default();
        let name = |model: &Value| model["id"].as_str().map(String::from);
        Ok(list["data"]
            .as_array()
            .map(|models| models.iter().filter_map(name).collect()))
    }

    /// Makes one completion request. `reply` holds whatever arrived, even after a failure.
    /// `leaving` is cancelled when the request starts to be sent.
    pub async fn complete(
        &self,
        body: Bytes,
        leaving: CancellationToken,
        reply: &mut Reply,
    ) -> Result<(), Failure> {
        let request = self
            .client
            .post(self.url("chat/completions"))
            .header(CONTENT_TYPE, "application/json")
            .body(reqwest::Body::wrap(Announced { body, leaving }));
        let mut response = self.send(request, self.stall).await?;
        let (mut events, mut received) = (Events::default(), 0);
        while !reply.done {
            let patience = if reply.has_finished() {
                USAGE_GRACE
            } else {
                self.stall
            };
            let bytes = match timeout(patience, response.chunk()).await {
                Ok(Ok(Some(bytes))) => bytes,
                Ok(Ok(None)) => {
                    events
                        .finish()
                        .map_or(Ok(()), |event| reply.take_in(&event))?;
                    break;
                }
                _ if reply.has_finished() => break,
                Ok(Err(_)) => return Err(Failure::Broken),
                Err(_) => return Err(Failure::Stalled(self.stall)),
            };
            received += bytes.len();
            if received > LARGEST_STREAM {
                return Err(Failure::TooLarge);
            }
            for event in events.feed(&bytes).map_err(|TooLarge| Failure::TooLarge)? {
                if !reply.done {
                    reply.take_in(&event)?;
                }
            }
        }
        reply.check()
    }
}

/// Reads a body until about `limit` bytes or a short deadline.
async fn start_of(mut response: Response, limit: usize) -> String {
    let mut body = Vec::new();
    let reading = async {
        while body.len() < limit
            && let Ok(Some(bytes)) = response.chunk().await
        {
            body.extend_from_slice(&bytes);
        }
    };
    let _ = timeout(SHORT_DEADLINE, reading).await;
    String::from_utf8_lossy(&body).into_owned()
}

/// A request body that signals when it is first read, which happens once there is a connection.
/// Response headers would show that too, but a server may hold them back until its model has
/// loaded.
struct Announced {
    body: Bytes,
    leaving: CancellationToken,
}

impl http_body::Body for Announced {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        self.leaving.cancel();
        let body = std::mem::take(&mut self.body);
        Poll::Ready((!body.is_empty()).then(|| Ok(Frame::data(body))))
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.body.len() as u64)
    }
}
