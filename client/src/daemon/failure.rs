//! The ways in which one attempt at a call can fail, which decide whether it is retried.

use std::time::Duration;

use handoff_protocol::{Error, ErrorCode};

#[derive(Debug)]
pub enum Failure {
    /// A retry would fail in the same way.
    Final(Error),
    /// The daemon replied that it is temporarily unable.
    Unavailable(Error),
    /// The connection was refused or dropped; the request may have been carried out.
    Lost(Error),
    /// The deadline passed.
    Silent(Error),
    /// There is no daemon, and this call may not start one.
    NotRunning,
}

impl Failure {
    pub fn fatal(message: String) -> Self {
        Self::Final(Error::unavailable(message))
    }

    pub fn lost(message: String) -> Self {
        Self::Lost(Error::unavailable(message))
    }

    pub fn silent(message: String) -> Self {
        Self::Silent(Error::unavailable(message))
    }

    pub fn from_daemon(error: Error) -> Self {
        match error.code {
            ErrorCode::Unavailable => Self::Unavailable(error),
            _ => Self::Final(error),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Final(error)
            | Failure::Unavailable(error)
            | Failure::Lost(error)
            | Failure::Silent(error) => error,
            Failure::NotRunning => Self::unavailable(
                "The daemon was stopped with `handoff stop`; any command that needs it, such as `handoff list`, starts it again",
            ),
        }
    }
}

/// Growing pauses between attempts to reach the daemon. This polls, because an absent daemon sends
/// no event.
pub struct Backoff(Duration);

impl Default for Backoff {
    fn default() -> Self {
        Self(Duration::from_millis(5))
    }
}

impl Backoff {
    const LONGEST: Duration = Duration::from_millis(500);

    pub async fn pause(&mut self) {
        tokio::time::sleep(self.0).await;
        self.0 = (self.0 * 2).min(Self::LONGEST);
    }
}
