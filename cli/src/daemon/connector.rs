//! Brings the connector endpoint up. While it cannot, the rest of the daemon serves and says why.

use std::{
    net::Ipv4Addr,
    sync::{Arc, OnceLock},
    time::Duration,
};

use handoff_protocol::{
    Error, Home, Problem, Reason, Timestamp,
    api::{ConnectorStatus, ConnectorUrls},
    settings::LiveSettings,
};
use handoff_queue::Queue;
use handoff_server::connector::{self, Keys};
use tokio::{net::TcpListener, sync::watch};
use tokio_util::sync::CancellationToken;

use crate::secrets;

#[derive(Clone)]
pub struct Connector {
    home: Home,
    settings: LiveSettings,
    secret: Arc<OnceLock<String>>,
    port: Arc<OnceLock<u16>>,
    problem: watch::Sender<Option<Problem>>,
    last_contact: watch::Sender<Option<Timestamp>>,
}

impl Connector {
    pub fn new(home: Home, settings: LiveSettings) -> Self {
        Self {
            home,
            settings,
            secret: Arc::default(),
            port: Arc::default(),
            problem: watch::Sender::default(),
            last_contact: watch::Sender::default(),
        }
    }

    pub fn problem(&self) -> watch::Receiver<Option<Problem>> {
        self.problem.subscribe()
    }

    pub fn status(&self) -> ConnectorStatus {
        ConnectorStatus {
            port: self.port(),
            problem: self.problem.borrow().clone(),
            last_contact: *self.last_contact.borrow(),
            ..ConnectorStatus::default()
        }
    }

    pub fn urls(&self) -> Result<ConnectorUrls, Error> {
        if let Some(problem) = self.problem.borrow().as_ref() {
            return Err(Error::unavailable(problem.to_string()));
        }
        let path = format!("/{}/mcp", self.secret.get().map_or("", String::as_str));
        let public = self
            .settings
            .borrow()
            .connector
            .public_url
            .as_ref()
            .map(|origin| format!("{origin}{path}"));
        Ok(ConnectorUrls {
            local: format!("http://127.0.0.1:{}{path}", self.port()),
            public,
            tunnel_id: None,
        })
    }

    fn port(&self) -> u16 {
        self.port
            .get()
            .copied()
            .unwrap_or_else(|| self.settings.borrow().connector.port)
    }

    /// Tries once, then gives the work of serving, and of trying again if need be.
    pub async fn start(
        &self,
        queue: Queue,
        stop: CancellationToken,
    ) -> impl Future<Output = ()> + use<> {
        let this = self.clone();
        let mut listening = this.listen().await;
        async move {
            let (listener, secret) = loop {
                // A locked keyring may put up a prompt each time it is asked.
                let wait = match listening {
                    Ok(listening) => break listening,
                    Err(Reason::PortBusy) => Duration::from_secs(1),
                    Err(_) => Duration::from_secs(60),
                };
                if stop
                    .run_until_cancelled(tokio::time::sleep(wait))
                    .await
                    .is_none()
                {
                    return;
                }
                listening = this.listen().await;
            };
            let bearer = std::env::var("HANDOFF_REMOTE_MCP_TOKEN")
                .ok()
                .map(|token| token.trim().to_owned())
                .filter(|token| !token.is_empty());
            handoff_server::serve(
                listener,
                connector::router(queue, Keys { secret, bearer }, this.last_contact),
                stop,
            )
            .await;
        }
    }

    async fn listen(&self) -> Result<(TcpListener, String), Reason> {
        let outcome = self.bind().await;
        let problem = outcome.as_ref().err().cloned();
        if let Some(problem) = problem
            .as_ref()
            .filter(|_| *self.problem.borrow() != problem)
        {
            tracing::error!(reason = %problem.reason, detail = problem.detail, "the connector is not listening");
        }
        self.problem.send_replace(problem);
        outcome.map_err(|problem| problem.reason)
    }

    async fn bind(&self) -> Result<(TcpListener, String), Problem> {
        let secret = self
            .secret()
            .await
            .map_err(|error| Problem::with_note(Reason::SecretUnavailable, format!("{error:#}")))?;
        let port = self.port();
        let busy =
            |error| Problem::with_note(Reason::PortBusy, format!("127.0.0.1:{port}: {error}"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .await
            .map_err(busy)?;
        let bound = listener.local_addr().map_err(busy)?.port();
        self.port.get_or_init(|| bound);
        Ok((listener, secret))
    }

    async fn secret(&self) -> anyhow::Result<String> {
        if let Some(secret) = self.secret.get() {
            return Ok(secret.clone());
        }
        let (home, keyring) = (self.home.clone(), self.settings.borrow().daemon.keyring);
        let secret = tokio::task::spawn_blocking(move || secrets::connector_secret(&home, keyring))
            .await??;
        Ok(self.secret.get_or_init(|| secret).clone())
    }
}
