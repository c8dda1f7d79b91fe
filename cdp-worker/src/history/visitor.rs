//! Reads a page, and checks after each step that the tab is still on it.

use std::time::Duration;

use handoff_protocol::{Problem, Reason, backend::Readiness};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{
    cdp::CALL_DEADLINE,
    snapshot::{Expected, Location, Snapshot},
    tab::Tab,
};

const LOAD: Duration = Duration::from_secs(20);
/// After this, what has been found is given as partial. A read by title takes two visits, and
/// some hosts end a tool call at 60 s.
const SCROLLING: Duration = Duration::from_secs(12);

pub enum Onward {
    More,
    Stop { at_end: bool },
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Older {
    More,
    End,
    Stuck,
}

pub struct Visitor<'a> {
    pub tab: &'a Tab,
    expected: Expected<'a>,
    leave_at: Instant,
}

impl<'a> Visitor<'a> {
    pub async fn arrive(tab: &'a Tab, expected: Expected<'a>) -> Result<Self, Problem> {
        let mut states = tab.watch();
        let mut verdict = None;
        let decided = states.wait_for(|state| {
            verdict = state.snapshot().and_then(|page| readable(page, expected));
            verdict.is_some() || state.gone
        });
        let _ = tokio::time::timeout(LOAD, decided).await;
        verdict.unwrap_or_else(|| Err(Reason::PageLoading.into()))?;
        Ok(Self {
            tab,
            expected,
            leave_at: Instant::now() + SCROLLING,
        })
    }

    fn time_left(&self) -> Duration {
        self.leave_at.saturating_duration_since(Instant::now())
    }

    /// What a step found counts only if the tab is still in place after it, and not throttled.
    pub async fn look<Found: DeserializeOwned>(
        &self,
        step: &str,
        parameters: Value,
    ) -> Result<Found, Problem> {
        let deadline = CALL_DEADLINE + SCROLLING;
        let found = self.tab.call_within(step, parameters, deadline).await;
        let page = self.tab.call("snapshot", json!([])).await;
        let checked = page.and_then(|page| readable(&page, self.expected).unwrap_or(Ok(())));
        checked.and(found).map_err(|problem| match problem.reason {
            Reason::SendFailed => Problem::with_note(Reason::PageLoading, "it did not answer"),
            _ => problem,
        })
    }

    pub async fn await_sidebar(&self) -> Result<(), Problem> {
        let parameters = json!([self.time_left().as_millis()]);
        let shown = self.look("awaitSidebar", parameters).await;
        shown.map_err(|problem| match problem.reason {
            Reason::UnknownLayout => problem.with_action(
                "Open ChatGPT's sidebar in Handoff's browser and widen the window; if it is open, run `handoff doctor --page` and override the `sidebar_` selectors that fail.",
            ),
            _ => problem,
        })
    }

    pub async fn show_older(&self, list: &str, oldest: &str) -> Result<Onward, Problem> {
        if self.time_left().is_zero() {
            return Ok(Onward::Stop { at_end: false });
        }
        let parameters = json!([list, oldest, self.time_left().as_millis()]);
        Ok(match self.look("showOlder", parameters).await? {
            Older::More => Onward::More,
            Older::End => Onward::Stop { at_end: true },
            Older::Stuck => Onward::Stop { at_end: false },
        })
    }
}

/// Whether the page can be read, or `None` while it is loading. Many problems that block a send do
/// not block reading.
fn readable(page: &Snapshot, expected: Expected) -> Option<Result<(), Problem>> {
    let wants_turns = matches!(expected, Expected::Saved(_));
    let shows_turns = page.has_turns && page.location(expected) == Location::InPlace;
    match page.readiness(expected, false, None) {
        Readiness::Ready => Some(Ok(())),
        Readiness::Loading | Readiness::Gone => shows_turns.then_some(Ok(())),
        Readiness::Blocked(problem) => match problem.reason {
            Reason::UnknownLayout if shows_turns => Some(Ok(())),
            Reason::ApprovalNeeded
            | Reason::ChatBusy
            | Reason::ChatFull
            | Reason::ChoiceNeeded
            | Reason::DialogInTheWay
            | Reason::DraftInComposer
            | Reason::WorkMode => (shows_turns || !wants_turns).then_some(Ok(())),
            _ => Some(Err(problem)),
        },
    }
}
