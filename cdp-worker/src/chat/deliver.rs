//! The click, and finding out what became of it. "Not sent" is said only with proof.

use std::{sync::Arc, time::Duration};

use handoff_protocol::{
    Problem, Reason,
    backend::{Delivery, Intent, Observation, Readiness, TurnState},
};
use serde::Deserialize;
use serde_json::json;

use super::ChatTab;
use crate::tabs::Tabs;

pub(super) const PAGE_LOAD: Duration = Duration::from_secs(60);

/// What the page's guard reports of an attempt. Once it has reported, the attempt can send nothing.
#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum GuardReport {
    /// No click, key or submit has reached the page since the message was written.
    Untouched,
    /// Our mouse button went down on Send and never came up, so there was no click.
    Pressed,
    Touched,
    /// The page has been reloaded, so its guard knows nothing of the attempt.
    Forgotten,
}

/// Opens a spare tab for the next task when it is dropped. A tool call can end `commit` at any
/// await.
struct OpenSpareOnDrop<'a>(&'a Arc<Tabs>);

impl Drop for OpenSpareOnDrop<'_> {
    fn drop(&mut self) {
        self.0.keep_spare_ready();
    }
}

impl ChatTab {
    /// Clicks Send once. The caller has stored the intent (the fence).
    pub(super) async fn commit(&self, intent: &Intent) -> Delivery {
        let _picker = self.chat_state().picker_lock.take();
        let earlier = self.chat_state().followed.clone();
        self.follow(Some(intent)).await;
        self.chat_state().writing = false;

        let point = match self.tab().call("aimAtSend", json!([intent.token])).await {
            Ok(point) => point,
            // We have not clicked, but a person may have.
            Err(_) if self.withdraw(intent).await == Some(GuardReport::Touched) => {
                return self.await_receipt().await;
            }
            Err(problem) => return self.not_sent(earlier.as_ref(), problem).await,
        };
        let _next_chat = OpenSpareOnDrop(&self.lease.tabs);
        // An error here proves nothing. Only the guard knows whether the click reached the page.
        let _ = self.tab().click(point).await;
        if self.withdraw(intent).await != Some(GuardReport::Untouched) {
            return self.await_receipt().await;
        }
        let problem = self.obstacle_or("the click did not reach Send").await;
        self.not_sent(earlier.as_ref(), problem).await
    }

    /// Looks for a receipt, or for a proof that the message was not sent. Never sends.
    pub(super) async fn verify(&self, intent: &Intent) -> Delivery {
        let timeouts = self.lease.tabs.settings().timeouts;
        self.wait(PAGE_LOAD, |seen| seen.readiness != Readiness::Loading)
            .await;
        if self.withdraw(intent).await == Some(GuardReport::Untouched) {
            return self
                .not_sent(
                    None,
                    Problem::with_note(Reason::PageLoading, "the send was interrupted"),
                )
                .await;
        }
        // The site may save a message late, and only after that time is its absence a proof.
        if self.wait(timeouts.save, |seen| seen.receipt).await.receipt {
            return Delivery::Sent;
        }
        let cause = self.obstacle_or("the click had no effect").await;
        // A page could send on the press alone, so `Pressed` counts as a proof only after that
        // wait.
        if self.seen().turn == TurnState::Unseen
            && self.withdraw(intent).await == Some(GuardReport::Pressed)
        {
            return self.not_sent(None, cause).await;
        }
        let Some(last_turn) = intent.earlier_turns.last().filter(|_| intent.url.is_some()) else {
            return Delivery::Unknown;
        };
        if !self.reload().await {
            return Delivery::Unknown;
        }
        self.wait(PAGE_LOAD, |seen| seen.readiness != Readiness::Loading)
            .await;
        // The page may paint what it has cached before it asks the site.
        if self
            .wait(timeouts.turn_end, |seen| seen.receipt)
            .await
            .receipt
        {
            return Delivery::Sent;
        }
        let Ok(page) = self.snapshot().await else {
            return Delivery::Unknown;
        };
        let shows_whole_chat = match self.readiness(&self.chat_state(), &page) {
            Readiness::Ready => true,
            Readiness::Blocked(problem) => {
                matches!(problem.reason, Reason::ChatFull | Reason::DraftInComposer)
            }
            Readiness::Loading | Readiness::Gone => false,
        };
        if shows_whole_chat && page.last_turn.as_ref() == Some(last_turn) && page.turn.is_none() {
            return self.not_sent(None, cause).await;
        }
        Delivery::Unknown
    }

    async fn not_sent(&self, follow_instead: Option<&Intent>, problem: Problem) -> Delivery {
        self.follow(follow_instead).await;
        self.chat_state().writing = true;
        self.clear_draft().await;
        Delivery::NotSent(problem)
    }

    /// Makes the guard block this attempt from now on, and asks what it has let through.
    async fn withdraw(&self, intent: &Intent) -> Option<GuardReport> {
        self.tab()
            .call("withdraw", json!([intent.token]))
            .await
            .ok()
    }

    /// What blocks the page now, or else `SEND_FAILED` with `note`.
    async fn obstacle_or(&self, note: &str) -> Problem {
        let page = match self.seen().readiness {
            // The page script cannot answer while a message box of the browser is open.
            Readiness::Blocked(problem) if self.tab().state().has_dialog => return problem,
            _ => self.snapshot().await,
        };
        match page.map(|page| self.readiness(&self.chat_state(), &page)) {
            Ok(Readiness::Blocked(problem)) => problem,
            _ => Problem::with_note(Reason::SendFailed, note),
        }
    }

    async fn await_receipt(&self) -> Delivery {
        let max_wait = self.lease.tabs.settings().timeouts.receipt;
        // A throttle ends the wait at once, so that the lane pauses the account before another chat
        // sends.
        let over = |seen: &Observation| {
            seen.receipt
                || matches!(
                    seen.blocked_by(),
                    Some(Reason::RateLimited | Reason::AccountWarning | Reason::ApprovalNeeded)
                )
        };
        if self.wait(max_wait, over).await.receipt {
            Delivery::Sent
        } else {
            Delivery::Unknown
        }
    }

    /// Waits until `enough` is true, the chat is gone or the time is up. Gives what the chat then
    /// shows.
    pub(super) async fn wait(
        &self,
        max_wait: Duration,
        enough: impl Fn(&Observation) -> bool,
    ) -> Observation {
        let mut observations = self.observation.subscribe();
        let _ = tokio::time::timeout(
            max_wait,
            observations.wait_for(|seen| enough(seen) || seen.readiness == Readiness::Gone),
        )
        .await;
        self.seen()
    }
}
