//! The connector's state. It starts the endpoint and then its tunnel. While the endpoint cannot
//! start, the rest of the daemon runs and reports why.

mod notices;
mod visits;

use std::{net::Ipv4Addr, sync::Arc, time::Duration};

use handoff_protocol::{
    Error, PrivatePorts, Problem, Reason,
    api::{ConnectorStatus, ConnectorUrls, ConnectorWait, TunnelStatus},
    tools::ToolHost,
};
use handoff_queue::{LinkCheck, LinkRequests};
use handoff_secrets::{self as secrets, KeyStore};
use handoff_settings::{Home, LiveSettings};
use handoff_tunnel::{Supervisor, Target, Tunnel};
use tokio::{
    net::TcpListener,
    sync::{Mutex, mpsc, watch},
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use self::visits::{Address, Visits};
use crate::connector::{self, ChatGptTools, Visit};

#[derive(Clone)]
pub struct Connector {
    home: Home,
    settings: LiveSettings,
    keys: Arc<KeyStore>,
    ports: PrivatePorts,
    app_added_at: watch::Sender<Option<Instant>>,
    tunnel: Tunnel,
    facts: watch::Sender<Facts>,
    /// The secret in the connector's URL. It is empty until it has been read.
    secret: watch::Sender<String>,
    /// Held while the stored secret is read or replaced.
    vault: Arc<Mutex<()>>,
    closed: CancellationToken,
}

struct Facts {
    port: u16,
    /// Why the endpoint is not listening.
    problem: Option<Problem>,
    visits: Visits,
    /// The digest of the tools on offer.
    tools: String,
}

/// Receivers for everything that the status depends on.
struct Changes(
    watch::Receiver<Facts>,
    watch::Receiver<String>,
    watch::Receiver<TunnelStatus>,
);

impl Changes {
    async fn next(&mut self) {
        tokio::select! {
            _ = self.0.changed() => {}
            _ = self.1.changed() => {}
            Ok(()) = self.2.changed() => {}
        }
    }
}

impl Connector {
    pub fn new(
        home: Home,
        settings: LiveSettings,
        keys: Arc<KeyStore>,
        ports: PrivatePorts,
        link: LinkRequests,
    ) -> (Self, Supervisor) {
        let (tunnel, supervisor) = Tunnel::new(settings.clone(), keys.clone());
        let facts = Facts {
            port: settings.borrow().connector.port,
            problem: None,
            visits: Visits::load(&home),
            tools: String::new(),
        };
        let connector = Self {
            home,
            settings,
            keys,
            ports,
            app_added_at: link.app_added_at,
            tunnel,
            facts: watch::Sender::new(facts),
            secret: watch::Sender::default(),
            vault: Arc::default(),
            closed: CancellationToken::new(),
        };
        tokio::spawn(connector.clone().answer_link_checks(link.checks));
        (connector, supervisor)
    }

    /// Tries to listen once. The returned future serves, and first retries if that attempt failed.
    pub async fn start(
        &self,
        tools: ChatGptTools,
        supervisor: Supervisor,
        stop: CancellationToken,
    ) -> impl Future<Output = ()> + use<> {
        let this = self.clone();
        this.record_tools(&tools);
        let saved = this.facts.borrow().visits.clone();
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
                    this.record_tools(&tools);
                }
            });
            tokio::join!(serving, this.save_visits(saved), notices, listing);
        }
    }

    /// Records the digest of the tools, which changes when the first approved folder adds the local
    /// tools.
    fn record_tools(&self, tools: &ChatGptTools) {
        let digest = visits::tools_digest(&tools.tools());
        (self.facts)
            .send_if_modified(|facts| std::mem::replace(&mut facts.tools, digest) != facts.tools);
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
            port: self.facts.borrow().port,
            pass: secrets::generate(),
            home: self.home.clone(),
            ports: self.ports.clone(),
        };
        self.keys.secrets.add(&target.pass);
        let keys = connector::Credentials {
            secret: self.secret.subscribe(),
            bearer: self.keys.clone(),
            pass: target.pass.clone(),
        };
        let this = self.clone();
        let router = connector::router(tools.into(), keys, move |visit| this.record(visit));
        tokio::join!(
            crate::serve(listener, router, stop.clone()),
            supervisor.run(target, stop.cancelled()),
        );
    }

    async fn retry_listening(&self, mut tried: Result<TcpListener, Reason>) -> TcpListener {
        let mut secret = self.secret.subscribe();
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
        let problem = outcome.as_ref().err().cloned();
        if self.facts.borrow().problem != problem {
            if let Some(problem) = &problem {
                tracing::error!(reason = %problem.reason, detail = problem.detail, "the connector is not listening");
            }
            self.facts.send_modify(|facts| facts.problem = problem);
        }
        outcome.map_err(|problem| problem.reason)
    }

    async fn bind(&self) -> Result<TcpListener, Problem> {
        if self.secret.borrow().is_empty() {
            let read = self.take_secret(secrets::connector_secret).await;
            read.map_err(|error| {
                Problem::with_note(Reason::SecretUnavailable, format!("{error:#}"))
            })?;
        }
        let port = self.facts.borrow().port;
        let busy =
            |error| Problem::with_note(Reason::PortBusy, format!("127.0.0.1:{port}: {error}"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .await
            .map_err(busy)?;
        let bound = listener.local_addr().map_err(busy)?.port();
        self.ports.add(bound);
        self.facts.send_modify(|facts| facts.port = bound);
        Ok(listener)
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
            this.secret.send_replace(secret);
            Ok(())
        };
        tokio::task::spawn_blocking(take).await?
    }

    fn changes(&self) -> Changes {
        Changes(
            self.facts.subscribe(),
            self.secret.subscribe(),
            self.tunnel.status(),
        )
    }

    /// `None` while there is no secret.
    fn address(&self, tunnel: &TunnelStatus) -> Option<Address> {
        let secret = self.secret.borrow();
        (!secret.is_empty()).then(|| Address::new(tunnel, &secret))
    }

    fn tunnel_status(&self) -> TunnelStatus {
        self.tunnel.status().borrow().clone()
    }

    fn record(&self, visit: Visit) {
        if let Some(address) = self.address(&self.tunnel_status()) {
            self.facts.send_modify(|facts| {
                let is_new = facts.visits.listed.is_none() || facts.visits.were_elsewhere(&address);
                if is_new && matches!(visit, Visit::List) {
                    self.app_added_at.send_replace(Some(Instant::now()));
                }
                facts.visits.record(visit, address, &facts.tools);
            });
        }
    }

    fn listening(&self) -> Result<(), Problem> {
        self.facts.borrow().problem.clone().map_or(Ok(()), Err)
    }

    pub fn status(&self) -> ConnectorStatus {
        let tunnel = self.tunnel_status();
        let address = self.address(&tunnel);
        let facts = self.facts.borrow();
        let url_changed = address.is_some_and(|now| facts.visits.were_elsewhere(&now));
        let visits = match url_changed {
            true => &Visits::default(),
            false => &facts.visits,
        };
        ConnectorStatus {
            port: facts.port,
            problem: facts.problem.clone(),
            tunnel,
            last_contact: visits.contact,
            last_listed: visits.listed,
            last_called: visits.called,
            needs_refresh: (visits.tools.as_ref()).is_some_and(|listed| *listed != facts.tools),
            url_changed,
        }
    }

    /// Does not wait for a tunnel that has yet to learn its address.
    pub fn urls(&self) -> Result<ConnectorUrls, Error> {
        (self.listening()).map_err(|problem| Error::unavailable(problem.to_string()))?;
        let path = format!("/{}/mcp", *self.secret.borrow());
        let tunnel = self.tunnel_status();
        Ok(ConnectorUrls {
            local: format!("http://127.0.0.1:{}{path}", self.facts.borrow().port),
            public: tunnel.origin.map(|origin| origin + &path),
            tunnel_id: tunnel.id,
        })
    }

    pub async fn check(&self) -> ConnectorStatus {
        if self.listening().is_ok() {
            self.tunnel.look().await;
        }
        self.status()
    }

    pub async fn wait(&self, wait: ConnectorWait) -> Result<ConnectorStatus, Error> {
        let mut changes = self.changes();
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
        let lacks_secret = |problem: &Problem| problem.reason == Reason::SecretUnavailable;
        let mut facts = self.facts.subscribe();
        let mended = facts.wait_for(|facts| !facts.problem.as_ref().is_some_and(lacks_secret));
        self.closed.run_until_cancelled(mended).await;
        Ok(())
    }

    /// A task that is sent while ChatGPT has an old address could never be fetched.
    async fn check_link(self, fresh: bool) -> Result<(), Problem> {
        self.listening()?;
        self.tunnel.settle(fresh).await;
        self.status().obstacle().map_or(Ok(()), Err)
    }

    async fn answer_link_checks(self, mut checks: mpsc::UnboundedReceiver<LinkCheck>) {
        while let Some(check) = checks.recv().await {
            let fresh = check.fresh;
            check.answer(self.clone().check_link(fresh));
        }
    }
}
