//! Brings the connector endpoint up, and then its tunnel. While it cannot, the rest of the daemon
//! serves and says why.

mod notices;
mod visits;

use std::{net::Ipv4Addr, sync::Arc, time::Duration};

use async_trait::async_trait;
use handoff_protocol::{
    Error, Problem, Reason,
    api::{ConnectorStatus, ConnectorUrls, ConnectorWait, TunnelStatus},
    backend::Link,
    keys::Keys,
    tools::ToolHost,
};
use handoff_secrets::{self as secrets, masking};
use handoff_settings::{Home, LiveSettings};
use handoff_tunnel::{Supervisor, Target, Tunnel};
use tokio::{
    net::TcpListener,
    sync::{Mutex, watch},
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use self::visits::{Address, Visits};
use crate::connector::{self, ChatGptTools, Control, Visit};

#[derive(Clone)]
pub struct Connector {
    home: Home,
    settings: LiveSettings,
    keys: Arc<dyn Keys>,
    tunnel: Tunnel,
    facts: watch::Sender<Facts>,
    /// Empty until it has been read.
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
    app_added_at: Option<Instant>,
    /// The digest of the tools on offer.
    tools: String,
}

/// All that the status is made of.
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
    pub fn new(home: Home, settings: LiveSettings, keys: Arc<dyn Keys>) -> (Self, Supervisor) {
        let (tunnel, supervisor) = Tunnel::new(settings.clone(), keys.clone());
        let facts = Facts {
            port: settings.borrow().connector.port,
            problem: None,
            visits: Visits::load(&home),
            app_added_at: None,
            tools: String::new(),
        };
        let connector = Self {
            home,
            settings,
            keys,
            tunnel,
            facts: watch::Sender::new(facts),
            secret: watch::Sender::default(),
            vault: Arc::default(),
            closed: CancellationToken::new(),
        };
        (connector, supervisor)
    }

    /// Tries once, then gives the work of serving, and of trying again if need be.
    pub async fn start(
        &self,
        tools: ChatGptTools,
        supervisor: Supervisor,
        stop: CancellationToken,
    ) -> impl Future<Output = ()> + use<> {
        let this = self.clone();
        this.note_tools(&tools);
        let saved = this.facts.borrow().visits.clone();
        let first_try = this.listen().await;
        async move {
            let serving = async {
                let _closing = this.closed.clone().drop_guard();
                if let Some(listener) = stop
                    .run_until_cancelled(this.listen_at_last(first_try))
                    .await
                {
                    this.serve(listener, tools.clone(), supervisor, &stop).await;
                }
            };
            let notices = stop.run_until_cancelled(this.announce_changes());
            let listing = stop.run_until_cancelled(async {
                let mut settings = this.settings.clone();
                while settings.changed().await.is_ok() {
                    this.note_tools(&tools);
                }
            });
            tokio::join!(serving, this.keep_visits(saved), notices, listing);
        }
    }

    /// The first root adds the local tools to the list.
    fn note_tools(&self, tools: &ChatGptTools) {
        let digest = visits::tools_digest(&tools.tools());
        (self.facts)
            .send_if_modified(|facts| std::mem::replace(&mut facts.tools, digest) != facts.tools);
    }

    /// The tunnel starts only now, as it must never lead to another program's port.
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
        };
        masking::remember(&target.pass);
        let keys = connector::Keys {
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

    async fn listen_at_last(&self, mut tried: Result<TcpListener, Reason>) -> TcpListener {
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
        handoff_protocol::ports::keep_private(bound);
        self.facts.send_modify(|facts| facts.port = bound);
        Ok(listener)
    }

    /// In a task of its own, so that a caller who hangs up cannot part the stored secret from the
    /// one in use.
    async fn take_secret(
        &self,
        source: fn(&Home, bool) -> anyhow::Result<String>,
    ) -> anyhow::Result<()> {
        let (this, keyring) = (self.clone(), self.settings.borrow().daemon.keyring);
        let take = move || {
            let _alone = this.vault.blocking_lock();
            let secret = source(&this.home, keyring)?;
            masking::remember(&secret);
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
                    facts.app_added_at = Some(Instant::now());
                }
                facts.visits.record(visit, address, &facts.tools);
            });
        }
    }

    fn listening(&self) -> Result<(), Problem> {
        self.facts.borrow().problem.clone().map_or(Ok(()), Err)
    }
}

#[async_trait]
impl Control for Connector {
    fn status(&self) -> ConnectorStatus {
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
    fn urls(&self) -> Result<ConnectorUrls, Error> {
        (self.listening()).map_err(|problem| Error::unavailable(problem.to_string()))?;
        let path = format!("/{}/mcp", *self.secret.borrow());
        let tunnel = self.tunnel_status();
        Ok(ConnectorUrls {
            local: format!("http://127.0.0.1:{}{path}", self.facts.borrow().port),
            public: tunnel.origin.map(|origin| origin + &path),
            tunnel_id: tunnel.id,
        })
    }

    async fn look(&self) -> ConnectorStatus {
        if self.listening().is_ok() {
            self.tunnel.look().await;
        }
        self.status()
    }

    async fn wait(&self, wait: ConnectorWait) -> Result<ConnectorStatus, Error> {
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

    async fn rotate(&self) -> Result<(), Error> {
        let rotated = self.take_secret(secrets::new_connector_secret).await;
        rotated.map_err(|error| Error::conflict(format!("The secret is unchanged: {error:#}")))?;
        tracing::info!("the connector's secret was replaced");
        // An endpoint that lacked only its secret comes up now.
        let lacks_secret = |problem: &Problem| problem.reason == Reason::SecretUnavailable;
        let mut facts = self.facts.subscribe();
        let mended = facts.wait_for(|facts| !facts.problem.as_ref().is_some_and(lacks_secret));
        self.closed.run_until_cancelled(mended).await;
        Ok(())
    }
}

#[async_trait]
impl Link for Connector {
    /// A task that is sent while ChatGPT has an old address could never be fetched.
    async fn check(&self, fresh: bool) -> Result<(), Problem> {
        self.listening()?;
        self.tunnel.settle(fresh).await;
        self.status().obstacle().map_or(Ok(()), Err)
    }

    fn app_added_at(&self) -> Option<Instant> {
        self.facts.borrow().app_added_at
    }
}
