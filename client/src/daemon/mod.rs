//! The client of the daemon: finds or starts it, and retries a call whose reply is lost.

mod changes;
mod chats;
mod detach;
mod endpoint;
mod failure;
mod local;
mod locks;
mod program;
mod remote;
mod routes;
mod saved;
mod sessions;
mod spawn;
mod variables;
mod waits;

use std::{env, time::Duration};

use handoff_protocol::{Error, api::DaemonInfo};
use handoff_settings::Home;
use reqwest::RequestBuilder;
use serde::de::DeserializeOwned;
use tokio::time::Instant;

#[cfg(windows)]
pub use detach::stop_handle_inheritance;
use endpoint::Endpoint;
use failure::{Backoff, Failure};
use local::{Local, Start};
pub use program::installed_program;
use remote::Remote;
pub use saved::RemoteAddress;
pub use waits::WaitEvent;

/// How long to retry a local daemon. It is enough for one daemon to shut down and the next to
/// start.
const LOCAL_PATIENCE: Duration = Duration::from_secs(20);
const REMOTE_PATIENCE: Duration = Duration::from_secs(1);
/// How long to retry a daemon that says it is unavailable. One that is shutting down soon stops
/// answering, and a full disk is not worth waiting for.
const UNAVAILABLE_PATIENCE: Duration = Duration::from_secs(1);

/// A client of the daemon. It makes no connection and starts nothing until its first call.
pub struct Client(Target);

enum Target {
    Local(Local),
    Remote(Remote),
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

impl Client {
    /// A client of the daemon at `HANDOFF_URL` if that is set, else of the remote daemon saved in
    /// `home`, else of the home's own.
    pub fn from_env(home: Home) -> Result<Self, Error> {
        match (variable("HANDOFF_URL"), variable("HANDOFF_TOKEN")) {
            (Some(url), Some(token)) => Self::remote(&url, &token),
            (Some(_), None) => Err(Error::invalid(
                "HANDOFF_URL is set without HANDOFF_TOKEN; set it to the contents of the file `token` in the daemon's home",
            )),
            (None, _) => match RemoteAddress::load(&home)? {
                Some(saved) => Self::remote(&saved.url, &saved.token),
                None => Self::local(home),
            },
        }
    }

    /// Whether [`Client::from_env`] would use a remote daemon.
    pub fn is_remote(home: &Home) -> bool {
        variable("HANDOFF_URL").is_some() || RemoteAddress::path(home).exists()
    }

    /// A client of the home's own daemon. It starts this binary as the daemon if none is running.
    pub fn local(home: Home) -> Result<Self, Error> {
        Local::new(home).map(|local| Self(Target::Local(local)))
    }

    /// A client of a remote daemon. It never starts or replaces one.
    pub fn remote(url: &str, token: &str) -> Result<Self, Error> {
        Remote::new(url, token).map(|remote| Self(Target::Remote(remote)))
    }

    /// The daemon's home, or `None` for a remote daemon.
    pub fn home(&self) -> Option<&Home> {
        match &self.0 {
            Target::Local(local) => Some(local.home()),
            Target::Remote(_) => None,
        }
    }

    /// Stops the daemon and waits for it to exit. Returns its details, or `None` if none was
    /// running.
    pub async fn stop(&self) -> Result<Option<DaemonInfo>, Error> {
        match &self.0 {
            Target::Local(local) => local.stop().await,
            Target::Remote(remote) => remote.stop().await.map(Some),
        }
        .map_err(Error::from)
    }

    async fn attempt<Reply: DeserializeOwned>(
        &self,
        start: Start,
        request: impl Fn(&Endpoint) -> RequestBuilder,
    ) -> Result<Reply, Failure> {
        let endpoint = match &self.0 {
            Target::Local(local) => local.endpoint(start).await?,
            Target::Remote(remote) => remote.endpoint().await?,
        };
        endpoint.send(request(&endpoint)).await
    }

    /// Retries a request across a restart of the daemon, so `request` must be safe to repeat.
    async fn call_with_retries<Reply: DeserializeOwned>(
        &self,
        start: Start,
        request: impl Fn(&Endpoint) -> RequestBuilder,
    ) -> Result<Reply, Failure> {
        let began = Instant::now();
        let mut first_loss = None;
        let mut backoff = Backoff::default();
        loop {
            let failure = match self.attempt(start, &request).await {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            let patient = match failure {
                Failure::Unavailable(_) => began.elapsed() < UNAVAILABLE_PATIENCE,
                Failure::Lost(_) => {
                    let patience = self.home().map_or(REMOTE_PATIENCE, |_| LOCAL_PATIENCE);
                    first_loss.get_or_insert_with(Instant::now).elapsed() < patience
                }
                Failure::Final(_) | Failure::Silent(_) | Failure::NotRunning => false,
            };
            if !patient {
                return Err(failure);
            }
            backoff.pause().await;
        }
    }

    async fn call<Reply: DeserializeOwned>(
        &self,
        request: impl Fn(&Endpoint) -> RequestBuilder,
    ) -> Result<Reply, Error> {
        Ok(self.call_with_retries(Start::Always, request).await?)
    }
}
