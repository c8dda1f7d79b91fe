//! One daemon's address and token, and one HTTP exchange with it.

use std::{error::Error as _, time::Duration};

use handoff_protocol::{
    Error, ErrorCode,
    api::{API_VERSION, DaemonInfo, Stop, VERSION},
};
use reqwest::{Method, RequestBuilder, redirect};
use serde::de::DeserializeOwned;

use super::failure::Failure;

/// The deadline for a call that does not wait for anything.
pub const DEADLINE: Duration = Duration::from_secs(30);
/// How long a daemon has to show that it responds, before it is sent a request.
pub const RESPONDS_WITHIN: Duration = Duration::from_secs(8);
/// How often the daemon is pinged during a slow request. It gets longer to respond then, as it may
/// be busy.
const ASK_EVERY: Duration = Duration::from_secs(10);
const BUSY_RESPONDS_WITHIN: Duration = Duration::from_secs(20);
const CONNECT_DEADLINE: Duration = Duration::from_secs(5);

/// Builds the HTTP client. Without `tls` it skips the certificate store, which takes longer to read
/// than a whole hook run.
pub fn http_client(tls: bool) -> Result<reqwest::Client, Error> {
    let builder = reqwest::Client::builder()
        .no_proxy()
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_DEADLINE);
    let builder = if tls {
        builder
    } else {
        builder.tls_certs_only([])
    };
    builder.build().map_err(|error| {
        let message = format!("Cannot set up an HTTP client: {}", root_cause(&error));
        Error::new(ErrorCode::Internal, message)
    })
}

fn root_cause(error: &reqwest::Error) -> String {
    std::iter::successors(error.source(), |cause| (*cause).source())
        .last()
        .map_or_else(|| error.to_string(), ToString::to_string)
}

pub fn check_api(daemon: &DaemonInfo) -> Result<(), Failure> {
    if daemon.api == API_VERSION {
        return Ok(());
    }
    let fix = if daemon.api > API_VERSION {
        "upgrade this copy of Handoff and restart the coding agent that uses it"
    } else {
        "upgrade the daemon's copy of Handoff"
    };
    Err(Failure::Final(Error::conflict(format!(
        "The daemon is Handoff {} (API {}), which this Handoff {VERSION} (API {API_VERSION}) cannot work with; {fix}",
        daemon.version, daemon.api
    ))))
}

#[derive(Clone)]
pub struct Endpoint {
    pub http: reqwest::Client,
    /// The base URL, without a trailing slash.
    pub url: String,
    pub token: String,
    /// What to tell the user if the daemon does not answer.
    pub advice: &'static str,
    /// The daemon's process id, if it is on this machine.
    pub pid: Option<u32>,
}

impl Endpoint {
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http
            .request(method, format!("{}/v1/{path}", self.url))
            .bearer_auth(&self.token)
            .timeout(DEADLINE)
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.request(Method::GET, path)
    }

    pub fn post(&self, path: &str) -> RequestBuilder {
        self.request(Method::POST, path)
    }

    /// Pings the daemon before a request. The system accepts connections for a suspended daemon,
    /// which would execute the request on resuming, long after the client gave up.
    pub async fn check_responds(&self) -> Result<(), Failure> {
        match self.responds(RESPONDS_WITHIN).await {
            true => Ok(()),
            false => Err(self.frozen(RESPONDS_WITHIN, "so it was sent nothing")),
        }
    }

    /// Whether a ping ends within the time. Only a timeout counts: the request itself reports any
    /// other failure.
    async fn responds(&self, within: Duration) -> bool {
        let exchange = async { self.get("daemon").send().await?.bytes().await };
        tokio::time::timeout(within, exchange).await.is_ok()
    }

    fn frozen(&self, silence: Duration, consequence: &str) -> Failure {
        let fix = match self.pid {
            Some(pid) => format!(
                "If process {pid} is suspended, resume it; if it is stuck, end it. Stored tasks carry on with the next daemon"
            ),
            None => format!("To find out why, {}", self.advice),
        };
        Failure::silent(format!(
            "The daemon at {} has not responded for {} s, {consequence}. {fix}",
            self.url,
            silence.as_secs()
        ))
    }

    pub async fn send<Reply: DeserializeOwned>(
        &self,
        request: RequestBuilder,
    ) -> Result<Reply, Failure> {
        let freezing = async {
            tokio::time::sleep(ASK_EVERY).await;
            while self.responds(BUSY_RESPONDS_WITHIN).await {
                tokio::time::sleep(ASK_EVERY).await;
            }
        };
        tokio::select! {
            biased;
            reply = self.exchange(request) => reply,
            () = freezing => Err(self.frozen(BUSY_RESPONDS_WITHIN, "and may yet carry out the request")),
        }
    }

    async fn exchange<Reply: DeserializeOwned>(
        &self,
        request: RequestBuilder,
    ) -> Result<Reply, Failure> {
        let response = request
            .send()
            .await
            .map_err(|error| self.transport_failure(&error))?;
        let status = response.status();
        let body = response.bytes().await;
        let body = body.map_err(|error| self.transport_failure(&error))?;
        let foreign = || {
            format!(
                "The reply from {} (HTTP {status}) is not one that Handoff {VERSION} understands; {}",
                self.url, self.advice
            )
        };
        if status.is_success() {
            return serde_json::from_slice(&body).map_err(|_| Failure::fatal(foreign()));
        }
        Err(match serde_json::from_slice(&body) {
            Ok(error) => Failure::from_daemon(error),
            // A port forwarder may answer with a 5xx while the daemon restarts.
            Err(_) if status.is_server_error() => Failure::lost(foreign()),
            Err(_) => Failure::fatal(foreign()),
        })
    }

    /// Asks the daemon to stop. A lost reply counts as success, because it may already be exiting.
    pub async fn ask_to_stop(&self, stop: Stop) -> Result<(), Failure> {
        self.check_responds().await?;
        match self.send(self.post("daemon/stop").json(&stop)).await {
            Err(Failure::Lost(_) | Failure::Unavailable(_)) => Ok(()),
            outcome => outcome,
        }
    }

    fn transport_failure(&self, error: &reqwest::Error) -> Failure {
        let message = format!(
            "Cannot reach the daemon at {} ({}); {}",
            self.url,
            root_cause(error),
            self.advice
        );
        if error.is_builder() {
            Failure::fatal(message)
        } else if error.is_timeout() {
            Failure::silent(message)
        } else {
            Failure::lost(message)
        }
    }
}
