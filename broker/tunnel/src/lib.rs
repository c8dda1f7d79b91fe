//! Tells whether ChatGPT can reach the connector endpoint through the user's tunnel.

use std::time::Duration;

use async_trait::async_trait;
use handoff_protocol::{
    Problem, Reason, api::CONNECTOR_HEADER, backend::Link, settings::LiveSettings,
};
use tokio::{
    sync::{Mutex, watch},
    time::Instant,
};

const PROBE_DEADLINE: Duration = Duration::from_secs(4);
/// Spares a run of tasks the round trip, and a metered tunnel the requests.
const SUCCESS_LASTS: Duration = Duration::from_secs(60);

/// Asks for a page of our own at `connector.public_url`. Without that setting the tunnel is taken
/// on trust.
pub struct PublicUrl {
    settings: LiveSettings,
    /// Why the endpoint itself is not listening.
    endpoint: watch::Receiver<Option<Problem>>,
    last_success: Mutex<Option<(String, Instant)>>,
}

impl PublicUrl {
    pub fn new(settings: LiveSettings, endpoint: watch::Receiver<Option<Problem>>) -> Self {
        Self {
            settings,
            endpoint,
            last_success: Mutex::default(),
        }
    }
}

#[async_trait]
impl Link for PublicUrl {
    async fn check(&self, fresh: bool) -> Result<(), Problem> {
        if let Some(problem) = self.endpoint.borrow().clone() {
            return Err(problem);
        }
        let Some(url) = self.settings.borrow().connector.public_url.clone() else {
            return Ok(());
        };
        let mut last_success = self.last_success.lock().await;
        if !fresh
            && last_success
                .as_ref()
                .is_some_and(|(checked, at)| *checked == url && at.elapsed() < SUCCESS_LASTS)
        {
            return Ok(());
        }
        *last_success = None;
        probe(&url)
            .await
            .map_err(|note| Problem::with_note(Reason::TunnelDown, note))?;
        *last_success = Some((url, Instant::now()));
        Ok(())
    }
}

/// Sends no secret: the endpoint marks its 404.
async fn probe(origin: &str) -> Result<(), String> {
    let mut builder = reqwest::Client::builder()
        .timeout(PROBE_DEADLINE)
        .redirect(reqwest::redirect::Policy::none());
    if origin.starts_with("http://") {
        builder = builder.tls_certs_only([]).no_proxy();
    }
    let client = builder.build().map_err(|error| error.to_string())?;
    match client
        .get(format!("{origin}/.well-known/handoff"))
        .send()
        .await
    {
        Ok(response) if response.headers().contains_key(CONNECTOR_HEADER) => Ok(()),
        Ok(response) => Err(format!(
            "something else answered at its address, with HTTP {}",
            response.status().as_u16()
        )),
        Err(error) if error.is_timeout() => Err("its address did not answer in time".into()),
        Err(_) => Err("no connection could be made to its address".into()),
    }
}
