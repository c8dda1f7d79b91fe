//! The click, and finding out what became of it. "Not sent" is said only with proof.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use handoff_protocol::{
    Problem, Reason,
    backend::{Delivery, Intent, Observation, Readiness, TurnState},
};
use serde::Deserialize;
use serde_json::json;

use super::Shared;
use crate::{snapshot::Snapshot, tabs::Tabs};

pub(super) const PAGE_LOAD: Duration = Duration::from_secs(60);

/// What the page's guard says of an attempt, which can send nothing afterwards.
#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Testimony {
    /// No click, key or submit has reached the page since the message was written.
    Untouched,
    /// Our button went down on Send and never came up, so there was no click.
    Pressed,
    Touched,
    /// The page has been loaded again.
    Forgotten,
}

/// Opens the next chat once the send is over, however it ends. Any sooner, the load would slow it.
struct WarmAfterwards<'a>(&'a Arc<Tabs>);

impl Drop for WarmAfterwards<'_> {
    fn drop(&mut self) {
        self.0.warm();
    }
}

impl Shared {
    pub(super) async fn commit(&self, intent: &Intent) -> Delivery {
        let _picker = self.memory().picker_hold.take();
        let earlier = self.memory().followed.clone();
        self.set_followed(Some(intent));
        self.memory().writing = false;
        let context = self.tab().state().live_context();
        let early = self.memory().aim.spend(&intent.token, context);
        let aimed = match early {
            Some(point) => Ok(point),
            None => self.tab().call("aimAtSend", json!([intent])).await,
        };
        let problem = match aimed {
            // We have not clicked, but a person may have.
            Err(_) if self.withdraw(intent).await == Some(Testimony::Touched) => {
                return self.await_receipt().await;
            }
            Err(problem) => problem,
            Ok(point) => {
                let _next_chat = WarmAfterwards(&self.lease.tabs);
                let _ = self.tab().click(point).await;
                let testimony = self.withdraw(intent).await;
                if matches!(testimony, Some(Testimony::Untouched | Testimony::Pressed)) {
                    self.lease.tabs.click_has_missed.store(true, Relaxed);
                }
                if testimony != Some(Testimony::Untouched) {
                    return self.await_receipt().await;
                }
                self.obstacle().unwrap_or_else(|| {
                    Problem::with_note(Reason::SendFailed, "the click did not reach Send")
                })
            }
        };
        self.not_sent(earlier.as_ref(), problem).await
    }

    pub(super) async fn verify(&self, intent: &Intent) -> Delivery {
        let timeouts = self.lease.tabs.settings().timeouts;
        self.wait(PAGE_LOAD, |seen| seen.readiness != Readiness::Loading)
            .await;
        if self.withdraw(intent).await == Some(Testimony::Untouched) {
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
        let cause = self
            .obstacle()
            .unwrap_or_else(|| Problem::with_note(Reason::SendFailed, "the click had no effect"));
        // A page could act on the press alone, which is why this is believed only now.
        if self.seen().turn == TurnState::Unseen
            && self.withdraw(intent).await == Some(Testimony::Pressed)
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
        let Ok(page) = self.tab().call::<Snapshot>("snapshot", json!([])).await else {
            return Delivery::Unknown;
        };
        let shows_whole_chat = match self.readiness(&self.memory(), &page) {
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
        self.memory().writing = true;
        self.clear_up().await;
        Delivery::NotSent(problem)
    }

    async fn withdraw(&self, intent: &Intent) -> Option<Testimony> {
        self.tab().call("withdraw", json!([intent])).await.ok()
    }

    fn obstacle(&self) -> Option<Problem> {
        match self.seen().readiness {
            Readiness::Blocked(problem) => Some(problem),
            _ => None,
        }
    }

    async fn await_receipt(&self) -> Delivery {
        let patience = self.lease.tabs.settings().timeouts.receipt;
        // The watcher must hear of a throttle now, before another chat sends.
        let over = |seen: &Observation| {
            seen.receipt
                || matches!(
                    seen.blocked_by(),
                    Some(Reason::RateLimited | Reason::AccountWarning | Reason::ApprovalNeeded)
                )
        };
        if self.wait(patience, over).await.receipt {
            Delivery::Sent
        } else {
            Delivery::Unknown
        }
    }

    /// What the chat shows once `enough`, or once it is gone or time is up.
    pub(super) async fn wait(
        &self,
        patience: Duration,
        enough: impl Fn(&Observation) -> bool,
    ) -> Observation {
        let mut observations = self.observation.subscribe();
        let _ = tokio::time::timeout(
            patience,
            observations.wait_for(|seen| enough(seen) || seen.readiness == Readiness::Gone),
        )
        .await;
        self.seen()
    }
}
