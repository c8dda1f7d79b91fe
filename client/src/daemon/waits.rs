//! Waits that continue across a crash or restart of the daemon.

use std::time::Duration;

use handoff_protocol::{
    Error, TaskId, TaskView, Timestamp,
    api::{Announcement, ConnectorStatus, ConnectorWait, HookWait, Progress, WaitQuery},
};
use reqwest::RequestBuilder;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};

use super::{
    Client,
    endpoint::{DEADLINE, Endpoint},
    failure::{Backoff, Failure},
    local::Start,
};

/// Used for a wait with no limit. It is small enough to add to an `Instant`.
const FOREVER: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);
/// How long one request waits for a task.
const TASK_ROUND: Duration = Duration::from_secs(10 * 60);
/// How long after a wait's end its last reply may still arrive.
const GRACE: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Copy)]
pub enum WaitEvent<'a> {
    /// The task is still open. Sent at the start, on each change and after a reconnect.
    Open(&'a TaskView),
    Reconnecting,
    /// The daemon runs but does not respond, and the wait goes on.
    Unresponsive(&'a Error),
    /// `handoff stop` ended the daemon. The wait resumes when it is started again.
    Stopped,
}

fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

fn hook_wait(
    daemon: &Endpoint,
    conversation: &str,
    since: Timestamp,
    wait: Duration,
) -> RequestBuilder {
    let body = HookWait {
        conversation: conversation.into(),
        wait_ms: millis(wait),
        since,
    };
    let request = daemon.post("hooks/wait").json(&body);
    request.timeout(wait + DEADLINE)
}

impl Client {
    /// Returns the task's outcome and answer, or the open task when `limit` has passed.
    pub async fn wait(
        &self,
        id: &TaskId,
        limit: Option<Duration>,
        mut on_event: impl FnMut(WaitEvent<'_>),
    ) -> Result<Progress, Error> {
        let until = Instant::now() + limit.unwrap_or(FOREVER).min(FOREVER);
        let path = format!("tasks/{id}");
        let mut progress = self.progress(id).await?;
        while progress.task.status.is_open() {
            on_event(WaitEvent::Open(&progress.task));
            if Instant::now() >= until {
                break;
            }
            let round = |daemon: &Endpoint, left: Duration, interrupted: bool| {
                let wait = left.min(TASK_ROUND);
                let query = WaitQuery {
                    wait_ms: if interrupted { 0 } else { millis(wait) },
                    seen: Some(progress.task.progress()),
                    answer: true,
                };
                daemon.get(&path).query(&query).timeout(wait + DEADLINE)
            };
            match self.retry_until(until, round, &mut on_event).await? {
                Some(next) => progress = next,
                None => break,
            }
        }
        Ok(progress)
    }

    /// Waits up to `limit` for outcomes to announce to a conversation. `since` is when the hook began.
    pub async fn wait_for_outcomes(
        &self,
        conversation: &str,
        since: Timestamp,
        limit: Duration,
        on_event: impl FnMut(WaitEvent<'_>),
    ) -> Result<Announcement, Error> {
        let until = Instant::now() + limit.min(FOREVER);
        let round = |daemon: &Endpoint, wait: Duration, _interrupted: bool| {
            hook_wait(daemon, conversation, since, wait)
        };
        Ok(self
            .retry_until(until, round, on_event)
            .await?
            .unwrap_or_default())
    }

    /// Checks once for outcomes to announce, without waiting or starting a daemon.
    pub async fn outcomes_now(
        &self,
        conversation: &str,
        since: Timestamp,
    ) -> Result<Announcement, Error> {
        let look = |daemon: &Endpoint| hook_wait(daemon, conversation, since, Duration::ZERO);
        Ok(self.attempt(Start::Never, look).await?)
    }

    /// Returns the connector's status once it differs from `seen`, or as it is when `limit` has passed.
    pub async fn await_connector(
        &self,
        seen: &ConnectorStatus,
        limit: Duration,
    ) -> Result<ConnectorStatus, Error> {
        let until = Instant::now() + limit.min(FOREVER);
        let round = |daemon: &Endpoint, wait: Duration, _interrupted: bool| {
            let body = ConnectorWait {
                seen: seen.clone(),
                wait_ms: millis(wait),
            };
            let request = daemon.post("connector/wait").json(&body);
            request.timeout(wait + DEADLINE)
        };
        let status = self.retry_until(until, round, |_| {}).await?;
        Ok(status.unwrap_or_else(|| seen.clone()))
    }

    /// Has the daemon check the tunnel again. It does not wait for a tunnel that is still starting.
    pub async fn check_connector(&self) -> Result<ConnectorStatus, Error> {
        self.call(|daemon| daemon.post("connector/check").timeout(TASK_ROUND))
            .await
    }

    pub async fn rotate_secret(&self) -> Result<(), Error> {
        self.call(|daemon| daemon.post("connector/rotate").timeout(TASK_ROUND))
            .await
    }

    /// Repeats `request` until a daemon replies, or returns `None` at `until`. `request` is given
    /// the time left and whether an attempt has failed.
    async fn retry_until<Reply: DeserializeOwned>(
        &self,
        until: Instant,
        request: impl Fn(&Endpoint, Duration, bool) -> RequestBuilder,
        mut on_event: impl FnMut(WaitEvent<'_>),
    ) -> Result<Option<Reply>, Error> {
        let left = || until.saturating_duration_since(Instant::now());
        let mut backoff = Backoff::default();
        let mut interrupted = false;
        loop {
            let attempt = self.attempt(Start::UnlessStopped, |daemon| {
                request(daemon, left(), interrupted)
            });
            match timeout_at(until + GRACE, attempt).await {
                Ok(Ok(reply)) => return Ok(Some(reply)),
                Ok(Err(Failure::Final(error))) => return Err(error),
                Ok(Err(Failure::Silent(error))) => on_event(WaitEvent::Unresponsive(&error)),
                Ok(Err(_)) if self.is_stopped() => on_event(WaitEvent::Stopped),
                Ok(Err(_)) => on_event(WaitEvent::Reconnecting),
                Err(_) => return Ok(None),
            }
            if left().is_zero() {
                return Ok(None);
            }
            interrupted = true;
            backoff.pause().await;
        }
    }

    fn is_stopped(&self) -> bool {
        self.home()
            .is_some_and(|home| home.stopped_marker().exists())
    }
}
