//! Turns the tab's state into observations.

use std::{sync::Arc, time::Duration};

use handoff_protocol::{
    Problem, Reason,
    backend::{ChatPlace, Observation, Readiness, TurnState},
};
use serde_json::json;
use tokio::time::Instant;

use super::{ChatState, ChatTab};
use crate::{
    snapshot::{Expected, Location, Snapshot, Turn, conversation_id},
    tab::TabState,
};

/// A research report is in a frame of another site, which the page script cannot observe, so it is
/// polled.
const RESEARCH_POLL: Duration = Duration::from_secs(2);

/// Deep research goes on long after its turn has ended.
#[derive(Default)]
pub struct Research {
    turn_ended_at: Option<Instant>,
    pub report_html: Option<String>,
}

impl Research {
    fn state(&mut self, turn: &Turn, start_within: Duration) -> TurnState {
        match (&self.report_html, turn.state()) {
            (Some(report), _) => TurnState::Ended {
                size: report.len() as u64,
                notice: None,
            },
            (
                None,
                TurnState::Ended {
                    notice: Some(Reason::TurnFailed | Reason::ChatFull),
                    ..
                },
            ) => turn.state(),
            (None, TurnState::Ended { size, .. })
                if !turn.research_frame
                    && self
                        .turn_ended_at
                        .get_or_insert_with(Instant::now)
                        .elapsed()
                        >= start_within =>
            {
                TurnState::Ended {
                    size,
                    notice: Some(Reason::ResearchNotStarted),
                }
            }
            _ => TurnState::Running,
        }
    }
}

impl ChatState {
    pub fn expected<'a>(&'a self, start_url: &'a str) -> Expected<'a> {
        match (&self.url, &self.followed) {
            (Some(url), _) => Expected::Saved(url),
            (None, Some(_)) => Expected::Begun(start_url),
            (None, None) => Expected::Start(start_url),
        }
    }

    fn token(&self) -> Option<&String> {
        self.followed.as_ref().map(|intent| &intent.token)
    }

    fn wants_research(&self) -> bool {
        self.followed
            .as_ref()
            .is_some_and(|intent| intent.selected.deep_research)
    }
}

impl ChatTab {
    pub(super) async fn watch(self: Arc<Self>) {
        let mut states = self.tab().watch();
        let mut changes = self.lease.tabs.changes();
        changes.mark_unchanged();
        loop {
            let state = states.borrow_and_update().clone();
            self.publish();
            // A page that has loaded again has forgotten which message to follow.
            let untold = {
                let chat_state = self.chat_state();
                chat_state.followed.clone().filter(|intent| {
                    !intent.token.is_empty()
                        && state.snapshot().is_some_and(|page| {
                            page.followed.as_ref() != chat_state.token()
                                && chat_state.told.as_ref() != Some(&page.document)
                        })
                })
            };
            if let Some(intent) = untold {
                let _ = self.tab().call::<()>("follow", json!([intent])).await;
            }
            self.clear_sent_text(&state).await;
            self.store_override().await;
            let researching = {
                let chat_state = self.chat_state();
                chat_state.wants_research() && chat_state.research.report_html.is_none()
            };
            tokio::select! {
                _ = states.changed() => {}
                Ok(()) = changes.changed() => self.apply_new_selectors(),
                () = tokio::time::sleep(RESEARCH_POLL), if researching => {
                    let report = self.finished_report().await;
                    self.chat_state().research.report_html = report;
                }
            }
        }
    }

    /// The page can leave a sent message in the editor, where it brings Send back in place of Stop.
    async fn clear_sent_text(&self, state: &TabState) {
        let Some(Snapshot {
            editor: Some(editor),
            turn: Some(_),
            followed,
            ..
        }) = state.snapshot()
        else {
            return;
        };
        let is_sent = {
            let chat_state = self.chat_state();
            !chat_state.writing && followed.as_ref() == chat_state.token()
        };
        if is_sent && handoff_protocol::message::is_ours(&editor.draft) {
            let _ = self
                .tab()
                .call::<()>("clearEditor", json!([editor.draft]))
                .await;
        }
    }

    /// New selectors need a new page script, and so a new tab. A tab with a message under way is
    /// left to finish.
    fn apply_new_selectors(&self) {
        let changed = self
            .lease
            .tabs
            .selectors()
            .is_ok_and(|selectors| selectors != *self.tab().selectors);
        if changed && self.chat_state().followed.is_none() {
            self.tab().mark_gone();
        }
    }

    pub(super) fn publish(&self) {
        let mut chat_state = self.chat_state();
        let mut seen = Observation::default();
        match self.tab().state() {
            TabState { gone: true, .. } => seen.readiness = Readiness::Gone,
            TabState {
                has_dialog: true, ..
            } => {
                seen.readiness = Readiness::Blocked(Problem::with_note(
                    Reason::DialogInTheWay,
                    "a message box of the browser",
                ))
            }
            TabState {
                page: Some((_, snapshot)),
                ..
            } => seen = self.interpret(&mut chat_state, &snapshot),
            _ => {}
        }
        seen.place = ChatPlace {
            url: chat_state.url.clone(),
            handle: Some(self.tab().target.clone()),
        };
        self.observation
            .send_if_modified(|last| std::mem::replace(last, seen.clone()) != seen);
    }

    pub(super) fn readiness(&self, chat_state: &ChatState, snapshot: &Snapshot) -> Readiness {
        snapshot.readiness(
            chat_state.expected(&self.lease.start_url),
            chat_state.has_arrived,
            self.lease.tabs.settings().chat.app.as_deref(),
        )
    }

    fn interpret(&self, chat_state: &mut ChatState, snapshot: &Snapshot) -> Observation {
        let readiness = self.readiness(chat_state, snapshot);
        let in_place =
            snapshot.location(chat_state.expected(&self.lease.start_url)) == Location::InPlace;
        let mut seen = Observation {
            readiness,
            picked_model: snapshot.picked.as_ref().map(|picked| picked.label.clone()),
            ..Observation::default()
        };
        // A login ends on ChatGPT's home page wherever it began. Counting it as an arrival has the
        // lane open a new tab afterwards.
        chat_state.has_arrived |= seen.readiness == Readiness::Ready
            || in_place && snapshot.has_turns
            || seen.blocked_by() == Some(Reason::SessionNotReady);
        let Some(turn) = snapshot
            .turn
            .as_ref()
            .filter(|_| in_place && snapshot.followed.as_ref() == chat_state.token())
        else {
            return seen;
        };
        if chat_state.url.is_none() && conversation_id(&snapshot.url).is_some() {
            chat_state.url = snapshot.url.split(['?', '#']).next().map(str::to_owned);
        }
        seen.turn = if chat_state.wants_research() {
            chat_state
                .research
                .state(turn, self.lease.tabs.settings().timeouts.save)
        } else {
            turn.state()
        };
        Observation {
            receipt: turn.receipt,
            reply_model: turn.model.clone(),
            downgraded: snapshot.usage_limit,
            ..seen
        }
    }
}
