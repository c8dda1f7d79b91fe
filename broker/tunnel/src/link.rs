//! Whether ChatGPT can reach the connector: the endpoint listens, the tunnel works, and ChatGPT has
//! the present address. The connector records these facts, and the queue checks them before a send.

use handoff_protocol::{
    Problem,
    api::{ConnectorStatus, TunnelStatus},
    tools::ToolSpec,
};
use handoff_settings::Home;
use tokio::{sync::watch, time::Instant};
use tokio_util::sync::CancellationToken;

use crate::{
    Tunnel,
    visits::{self, Address, Visit, Visits},
};

#[derive(Clone)]
pub struct Link {
    home: Home,
    pub tunnel: Tunnel,
    /// The secret in the connector's URL. It is empty until it has been read.
    pub secret: watch::Sender<String>,
    facts: watch::Sender<Facts>,
}

struct Facts {
    port: u16,
    /// Why the endpoint is not listening.
    problem: Option<Problem>,
    visits: Visits,
    /// The digest of the tools on offer.
    tools: String,
    app_added_at: Option<Instant>,
}

/// Receivers for everything that the status depends on.
pub struct Changes(
    watch::Receiver<Facts>,
    watch::Receiver<String>,
    watch::Receiver<TunnelStatus>,
);

impl Changes {
    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.0.changed() => {}
            _ = self.1.changed() => {}
            Ok(()) = self.2.changed() => {}
        }
    }
}

impl Link {
    /// `port` is the one that the endpoint is to listen on.
    pub fn new(home: Home, tunnel: Tunnel, port: u16) -> Self {
        let facts = Facts {
            port,
            problem: None,
            visits: Visits::load(&home),
            tools: String::new(),
            app_added_at: None,
        };
        Self {
            home,
            tunnel,
            secret: watch::Sender::default(),
            facts: watch::Sender::new(facts),
        }
    }

    /// Fails if ChatGPT could not fetch a task that is sent now. A recent check of the tunnel is
    /// enough unless `fresh` is set.
    pub async fn check(&self, fresh: bool) -> Result<(), Problem> {
        self.listening()?;
        self.tunnel.settle(fresh).await;
        self.status().obstacle().map_or(Ok(()), Err)
    }

    /// The endpoint's port, or why it is not listening.
    pub fn listening(&self) -> Result<u16, Problem> {
        let facts = self.facts.borrow();
        facts.problem.clone().map_or(Ok(facts.port), Err)
    }

    /// When ChatGPT first listed the tools at the present address, if this daemon saw that.
    pub fn app_added_at(&self) -> Option<Instant> {
        self.facts.borrow().app_added_at
    }

    pub fn status(&self) -> ConnectorStatus {
        let tunnel = self.tunnel.status().borrow().clone();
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

    pub fn changes(&self) -> Changes {
        Changes(
            self.facts.subscribe(),
            self.secret.subscribe(),
            self.tunnel.status(),
        )
    }

    /// `None` while there is no secret.
    pub fn address(&self, tunnel: &TunnelStatus) -> Option<Address> {
        let secret = self.secret.borrow();
        (!secret.is_empty()).then(|| Address::new(tunnel, &secret))
    }

    /// Records the port that the endpoint has taken, or why it has none.
    pub fn set_listening(&self, outcome: Result<u16, Problem>) {
        self.facts.send_modify(|facts| {
            facts.port = *outcome.as_ref().unwrap_or(&facts.port);
            facts.problem = outcome.err();
        });
    }

    /// Records the tools on offer, which change when the first approved folder adds the local ones.
    pub fn set_tools(&self, tools: &[ToolSpec]) {
        let digest = visits::tools_digest(tools);
        (self.facts)
            .send_if_modified(|facts| std::mem::replace(&mut facts.tools, digest) != facts.tools);
    }

    pub fn record(&self, visit: Visit) {
        let tunnel = self.tunnel.status().borrow().clone();
        if let Some(address) = self.address(&tunnel) {
            self.facts.send_modify(|facts| {
                let is_new = facts.visits.listed.is_none() || facts.visits.were_elsewhere(&address);
                if is_new && visit == Visit::List {
                    facts.app_added_at = Some(Instant::now());
                }
                facts.visits.record(visit, address, &facts.tools);
            });
        }
    }

    /// The returned future saves the visits that come after this call, so that requests need not
    /// wait for the disk. It saves once more when `closed` is cancelled, and then ends.
    pub fn save_visits(&self, closed: CancellationToken) -> impl Future<Output = ()> + use<> {
        let (home, mut facts) = (self.home.clone(), self.facts.subscribe());
        let mut saved = facts.borrow().visits.clone();
        async move {
            loop {
                let is_last = closed.is_cancelled();
                let visits = facts.borrow_and_update().visits.clone();
                if visits != saved && (is_last || visits.is_news_beside(&saved)) {
                    saved = visits.clone();
                    let home = home.clone();
                    if let Ok(Err(error)) =
                        tokio::task::spawn_blocking(move || visits.save(&home)).await
                    {
                        tracing::warn!(%error, "cannot record ChatGPT's visit");
                    }
                }
                if is_last {
                    return;
                }
                closed.run_until_cancelled(facts.changed()).await;
            }
        }
    }
}
