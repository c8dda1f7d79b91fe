//! The routes for sessions. Each takes a session's id, or the id of one of its tasks.

use handoff_protocol::{Error, SessionId, TaskId, sessions::*};
use reqwest::Method;

use super::{Client, routes::SLOW_DEADLINE};

/// Builds a route's path, refusing anything that is not an id.
fn path(name: &str, rest: &str) -> Result<String, Error> {
    let id = match name.parse::<TaskId>() {
        Ok(task) => task.to_string(),
        Err(_) => name.parse::<SessionId>()?.to_string(),
    };
    Ok(format!("sessions/{id}{rest}"))
}

impl Client {
    pub async fn sessions(&self, query: &SessionQuery) -> Result<Vec<SessionView>, Error> {
        self.call(|daemon| daemon.get("sessions").query(query))
            .await
    }

    pub async fn session(&self, name: &str) -> Result<SessionDetail, Error> {
        let path = path(name, "")?;
        self.call(|daemon| daemon.get(&path)).await
    }

    pub async fn entries(&self, name: &str, query: &EntryQuery) -> Result<Vec<Entry>, Error> {
        let path = path(name, "/entries")?;
        self.call(|daemon| daemon.get(&path).query(query)).await
    }

    pub async fn brief(&self, name: &str) -> Result<String, Error> {
        let path = path(name, "/brief")?;
        self.call(|daemon| daemon.get(&path)).await
    }

    pub async fn remove_session(&self, name: &str) -> Result<(), Error> {
        let path = path(name, "")?;
        self.call(|daemon| daemon.request(Method::DELETE, &path).timeout(SLOW_DEADLINE))
            .await
    }

    /// Steers a session. Every attempt carries the same idempotency key, so a retry does not
    /// deliver a message twice.
    pub async fn steer(&self, name: &str, action: &Steer) -> Result<SessionDetail, Error> {
        if matches!(action, Steer::Say { .. } | Steer::Resume | Steer::Compact) {
            self.check_stays_read_only(name).await?;
        }
        let (path, key) = (path(name, "/steer")?, uuid::Uuid::new_v4().to_string());
        self.call(|daemon| {
            daemon
                .post(&path)
                .timeout(SLOW_DEADLINE)
                .header("Idempotency-Key", &key)
                .json(action)
        })
        .await
    }

    /// Waits for new entries. This starts no daemon and is not retried.
    pub async fn follow_entries(
        &self,
        name: &str,
        query: &EntryQuery,
    ) -> Result<Vec<Entry>, Error> {
        let path = path(name, "/entries")?;
        let wait = std::time::Duration::from_millis(query.wait_ms.unwrap_or(0).into());
        let once = self.attempt(super::local::Start::Never, |daemon| {
            daemon
                .get(&path)
                .query(query)
                .timeout(wait + super::endpoint::DEADLINE)
        });
        Ok(once.await?)
    }
}
