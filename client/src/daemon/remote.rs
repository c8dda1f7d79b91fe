//! A daemon reached by URL and token, as through a forwarded port.

use std::time::Duration;

use handoff_protocol::{
    Error, ErrorCode,
    api::{DaemonInfo, Stop},
};
use reqwest::Url;
use tokio::{sync::OnceCell, time::Instant};

use super::{
    endpoint::{self, Endpoint, check_api},
    failure::{Backoff, Failure},
};

const STOP_DEADLINE: Duration = Duration::from_secs(30);

pub struct Remote {
    endpoint: Endpoint,
    api_checked: OnceCell<()>,
}

impl Remote {
    pub fn new(url: &str, token: &str) -> Result<Self, Error> {
        let url = Url::parse(url.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .filter(|url| url.username().is_empty() && url.password().is_none())
            .ok_or_else(|| {
                Error::invalid("HANDOFF_URL is not an address such as http://127.0.0.1:8791")
            })?;
        Ok(Self {
            endpoint: Endpoint {
                http: endpoint::http_client(url.scheme() == "https")?,
                url: url.as_str().trim_end_matches('/').into(),
                token: token.trim().into(),
                advice: "check HANDOFF_URL, that the port is forwarded, and that the daemon is running there",
                pid: None,
            },
            api_checked: OnceCell::new(),
        })
    }

    pub async fn endpoint(&self) -> Result<Endpoint, Failure> {
        self.api_checked
            .get_or_try_init(|| async { check_api(&self.info().await?) })
            .await?;
        Ok(self.endpoint.clone())
    }

    pub async fn stop(&self) -> Result<DaemonInfo, Failure> {
        let daemon = self.info().await?;
        self.endpoint.ask_to_stop(Stop { replace: false }).await?;
        let (began, mut backoff) = (Instant::now(), Backoff::default());
        while began.elapsed() < STOP_DEADLINE {
            match self.info().await {
                Err(Failure::Lost(_)) => return Ok(daemon),
                Ok(successor) if successor != daemon => return Ok(daemon),
                _ => backoff.pause().await,
            }
        }
        Err(Failure::fatal(format!(
            "The daemon did not stop; end process {} on its machine",
            daemon.pid
        )))
    }

    async fn info(&self) -> Result<DaemonInfo, Failure> {
        let request = self
            .endpoint
            .get("daemon")
            .timeout(endpoint::RESPONDS_WITHIN);
        match self.endpoint.send(request).await {
            Err(Failure::Final(error)) if error.code == ErrorCode::Unauthorized => {
                let message = format!(
                    "The daemon at {} refused this client; check HANDOFF_URL and HANDOFF_TOKEN. It said: {error}",
                    self.endpoint.url
                );
                Err(Failure::Final(Error::new(error.code, message)))
            }
            outcome => outcome,
        }
    }
}
