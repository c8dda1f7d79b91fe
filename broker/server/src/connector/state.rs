//! The connector's state. It starts the endpoint and then its tunnel. While the endpoint cannot
//! start, the rest of the daemon runs and reports why.

mod notices;

use std::{net::Ipv4Addr, sync::Arc, time::Duration};

use handoff_protocol::{
    Error, PrivatePorts, Problem, Reason,
    api::{ConnectorStatus, ConnectorUrls, ConnectorWait},
    tools::ToolHost,
};
use handoff_secrets::{self as secrets, KeyStore};
use handoff_settings::{Home, LiveSettings};
use handoff_tunnel::{Link, Supervisor, Target};
use tokio::{
    net::TcpListener,
    sync::Mutex,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::connector::{self, ChatGptTools};

#[derive(Clone)]
pub struct Connector {
    home: Home,
    settings: LiveSettings,
    keys: Arc<KeyStore>,
    ports: PrivatePorts,
    link: Link,
    /// Held while the stored secret is read or replaced.
    vault: Arc<Mutex<()>>,
    closed: CancellationToken,
}

impl Connector {
    pub fn new(
        home: Home,
        settings: LiveSettings,
        keys: Arc<KeyStore>,
        ports: PrivatePorts,
        link: Link,
    ) -> Self {
        Self {
            home,
            settings,
            keys,
            ports,
            link,
            vault: Arc::default(),
            closed: CancellationToken::new(),
        }
    }

    /// Tries to listen once. The returned future serves, and first retries if that attempt failed.
    pub async fn start(
        &self,
        tools: ChatGptTools,
        supervisor: Supervisor,
        stop: CancellationToken,
    ) -> impl Future<Output = ()> + use<> {
        let this = self.clone();
        this.link.set_tools(&tools.tools());
        let saving = this.link.save_visits(this.closed.clone());
        let first_try = this.listen().await;
        async move {
            let serving = async {
                let _closing = this.closed.clone().drop_guard();
                if let Some(listener) = stop
                    .run_until_cancelled(this.retry_listening(first_try))
                    .await
                {
                    this.serve(listener, tools.clone(), supervisor, &stop).await;
                }
            };
            let notices = stop.run_until_cancelled(this.announce_changes());
            let listing = stop.run_until_cancelled(async {
                let mut settings = this.settings.clone();
                while settings.changed().await.is_ok() {
                    this.link.set_tools(&tools.tools());
                }
            });
            tokio::join!(serving, saving, notices, listing);
        }
    }

    /// Serves the endpoint and runs the tunnel. The tunnel starts only once we hold the port, so it
    /// never leads to another program.
    async fn serve(
        &self,
        listener: TcpListener,
        tools: ChatGptTools,
        supervisor: Supervisor,
        stop: &CancellationToken,
    ) {
        let target = Target {
            port: self.status().port,
            pass: secrets::generate(),
            home: self.home.clone(),
            ports: self.ports.clone(),
        };
        self.keys.secrets.add(&target.pass);
        let keys = connector::Credentials {
            secret: self.link.secret.subscribe(),
            bearer: self.keys.clone(),
            pass: target.pass.clone(),
        };
        let link = self.link.clone();
        let router = connector::router(tools.into(), keys, move |visit| link.record(visit));
        tokio::join!(
            crate::serve(listener, router, stop.clone()),
            supervisor.run(target, stop.cancelled()),
        );
    }

    async fn retry_listening(&self, mut tried: Result<TcpListener, Reason>) -> TcpListener {
        let mut secret = self.link.secret.subscribe();
        loop {
            match tried {
                Ok(listener) => return listener,
                Err(Reason::PortBusy) => sleep(Duration::from_secs(1)).await,
                // A locked keyring may put up a prompt each time it is asked.
                Err(_) => {
                    let rotated = secret.wait_for(|secret| !secret.is_empty());
                    let _ = timeout(Duration::from_secs(60), rotated).await;
                }
            }
            tried = self.listen().await;
        }
    }

    async fn listen(&self) -> Result<TcpListener, Reason> {
        let outcome = self.bind().await;
        let listening = match &outcome {
            Ok((_, port)) => Ok(*port),
            Err(problem) => Err(problem.clone()),
        };
        if self.link.listening() != listening {
            if let Err(problem) = &listening {
                tracing::error!(reason = %problem.reason, detail = problem.detail, "the connector is not listening");
            }
            self.link.set_listening(listening);
        }
        (outcome.map(|(listener, _)| listener)).map_err(|problem| problem.reason)
    }

    /// Returns the listener and its port.
    async fn bind(&self) -> Result<(TcpListener, u16), Problem> {
        if self.link.secret.borrow().is_empty() {
            let read = self.take_secret(secrets::connector_secret).await;
            read.map_err(|error| {
                Problem::with_note(Reason::SecretUnavailable, format!("{error:#}"))
            })?;
        }
        let port = self.status().port;
        let busy =
            |error| Problem::with_note(Reason::PortBusy, format!("127.0.0.1:{port}: {error}"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .await
            .map_err(busy)?;
        let bound = listener.local_addr().map_err(busy)?.port();
        self.ports.add(bound);
        Ok((listener, bound))
    }

    /// Reads or replaces the secret in a separate task, so that a caller's disconnect cannot leave
    /// the stored secret different from the one in use.
    async fn take_secret(
        &self,
        source: fn(&Home, bool) -> anyhow::Result<String>,
    ) -> anyhow::Result<()> {
        let (this, keyring) = (self.clone(), self.settings.borrow().daemon.keyring);
        let take = move || {
            let _alone = this.vault.blocking_lock();
            let secret = source(&this.home, keyring)?;
            this.keys.secrets.add(&secret);
            this.link.secret.send_replace(secret);
            Ok(())
        };
        tokio::task::spawn_blocking(take).await?
    }

    pub fn status(&self) -> ConnectorStatus {
        self.link.status()
    }

    /// Does not wait for a tunnel that has yet to learn its address.
    pub fn urls(&self) -> Result<ConnectorUrls, Error> {
        let listening = self.link.listening();
        let port = listening.map_err(|problem| Error::unavailable(problem.to_string()))?;
        let path = format!("/{}/mcp", *self.link.secret.borrow());
        let tunnel = self.status().tunnel;
        Ok(ConnectorUrls {
            local: format!("http://127.0.0.1:{port}{path}"),
            public: tunnel.origin.map(|origin| origin + &path),
            tunnel_id: tunnel.id,
        })
    }

    pub async fn check(&self) -> ConnectorStatus {
        if self.link.listening().is_ok() {
            self.link.tunnel.look().await;
        }
        self.status()
    }

    pub async fn wait(&self, wait: ConnectorWait) -> Result<ConnectorStatus, Error> {
        let mut changes = self.link.changes();
        let changed = async {
            while self.status() == wait.seen {
                changes.next().await;
            }
        };
        let waited = timeout(Duration::from_millis(wait.wait_ms), changed);
        match self.closed.run_until_cancelled(waited).await {
            Some(_) => Ok(self.status()),
            None => Err(Error::unavailable("The daemon is stopping.")),
        }
    }

    pub async fn rotate(&self) -> Result<(), Error> {
        let rotated = self.take_secret(secrets::new_connector_secret).await;
        rotated.map_err(|error| Error::conflict(format!("The secret is unchanged: {error:#}")))?;
        tracing::info!("the connector's secret was replaced");
        // If the endpoint was down only for lack of its secret, wait until it is up.
        let lacks_secret = |problem: Problem| problem.reason == Reason::SecretUnavailable;
        let mut changes = self.link.changes();
        let mended = async {
            while self.link.listening().is_err_and(lacks_secret) {
                changes.next().await;
            }
        };
        self.closed.run_until_cancelled(mended).await;
        Ok(())
    }
}
