//! What the program that runs the agent allows one tool call.

use std::time::Duration;

use handoff_protocol::{Error, paging, tools::Caller};
use semver::Version;
use tokio::time::Instant;

/// Each leaves room under the host's own limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Allowance {
    pub seconds: u16,
    /// A longer result would lose its middle, or be moved to a file.
    pub page_budget: usize,
}

/// A host that allows more than [`Allowance::ANY_HOST`].
pub struct KnownHost {
    /// The name that it gives an MCP server.
    pub name: &'static str,
    /// Its first release with this allowance. `None`: every release.
    pub since: Option<Version>,
    pub allowance: Allowance,
}

impl Allowance {
    /// Some hosts end a tool call at 60 s, and the strictest cuts a result at 12 KB.
    pub const ANY_HOST: Self = Self {
        seconds: 50,
        page_budget: 10_000,
    };

    pub fn of(caller: &Caller, hosts: &[KnownHost]) -> Self {
        let version = Version::parse(&caller.version).ok();
        let host = hosts
            .iter()
            .find(|host| host.name == caller.name && version >= host.since);
        host.map_or(Self::ANY_HOST, |host| host.allowance)
    }

    pub fn time(self) -> Duration {
        Duration::from_secs(self.seconds.into())
    }

    /// For work that sends nothing, and so can be dropped.
    pub async fn limit<Found>(
        self,
        began: Instant,
        work: impl Future<Output = Result<Found, Error>>,
    ) -> Result<Found, Error> {
        let outcome = tokio::time::timeout_at(began + self.time(), work).await;
        outcome.map_err(|_| {
            Error::unavailable(format!(
                "The chats could not be read within the {} s that this call may take, and nothing was sent. Call again, or run `handoff chats list` in a terminal, which waits longer.",
                self.seconds
            ))
        })?
    }

    /// One page of `text`, and whether it is the last. Any other ends by naming the `call` for the next.
    pub fn page(self, text: &str, number: usize, call: &str) -> Result<(String, bool), Error> {
        let pages = paging::split(text, self.page_budget);
        let count = pages.len();
        let page = number.checked_sub(1).and_then(|index| pages.get(index));
        let page = page.ok_or_else(|| no_such_page(number, count))?;
        if number == count {
            return Ok(((*page).into(), true));
        }
        let next = number + 1;
        let note = format!("[Page {number} of {count}. For the rest, call {call} page {next}.]");
        Ok((format!("{page}\n\n{note}"), false))
    }
}

pub fn no_such_page(number: usize, count: usize) -> Error {
    Error::invalid(format!(
        "There is no page {number}; pass a page from 1 to {count}"
    ))
}
