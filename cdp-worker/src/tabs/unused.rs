//! Closes the browser that Handoff started once neither a task nor a person is using it. While it
//! is open it takes memory, and macOS may open the user's links in it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use chromiumoxide::cdp::browser_protocol::target::GetTargetsParams;
use futures::future::join_all;
use handoff_settings::BrowserEndpoint;
use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::Tabs;
use crate::{cdp::Socket, tab::evaluation};

/// A person's own tabs send us no events, so they are checked this many times in each
/// `timeouts.idle_browser`.
const CHECKS: u32 = 15;
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
/// A frozen tab does not answer.
const ANSWER_DEADLINE: Duration = Duration::from_secs(2);
const ACTIVITY: &str = include_str!("../../page/snippets/activity.js");

/// For each tab, numbers that change when a person uses it.
type Activity = BTreeMap<String, Value>;

impl Tabs {
    pub(super) fn note_use(&self) {
        self.state().used_at = Instant::now();
    }

    pub(super) async fn close_unused_browser(self: Arc<Self>) {
        let (mut changes, mut last_seen) = (self.changes(), Activity::new());
        loop {
            self.chrome.own_is_open().await;
            let pause = SHORTEST_PAUSE.max(self.settings().timeouts.idle_browser / CHECKS);
            if let Ok(Err(_)) = timeout(pause, changes.changed()).await {
                return;
            }
            let settings = self.settings();
            if settings.browser.endpoint != BrowserEndpoint::Launch {
                continue;
            }
            if let Ok(socket) = self.socket(false).await {
                let seen = self.activity_in_other_tabs(&socket).await;
                if seen != last_seen {
                    last_seen = seen;
                    self.note_use();
                }
            }
            let _no_new_spare = self.opening_spare.lock().await;
            let is_free = || self.forget_tabs_if_unused(settings.timeouts.idle_browser);
            self.chrome.close_own(&settings.browser, is_free).await;
        }
    }

    /// Says whether the browser has been unused for that long. If so, its tabs are about to go.
    fn forget_tabs_if_unused(&self, idle_time: Duration) -> bool {
        let mut state = self.state();
        let people = (state.idle.iter()).filter_map(|idle| idle.tab.state().person_at);
        let used_at = people.fold(state.used_at, Instant::max);
        if used_at.elapsed() < idle_time || !state.in_use.is_empty() || !state.awaited.is_empty() {
            return false;
        }
        tracing::info!("closing the unused browser");
        state.idle.clear();
        for target in state.ledger.targets().clone() {
            state.ledger.remove(&target);
        }
        true
    }

    async fn activity_in_other_tabs(&self, socket: &Socket) -> Activity {
        let listed = socket.call_browser(GetTargetsParams::default()).await;
        let targets = listed.map(|list| list.target_infos).unwrap_or_default();
        let ours = self.state().ledger.targets().clone();
        let others = (targets.iter())
            .filter(|target| target.r#type == "page" && target.url != "about:blank")
            .map(|target| target.target_id.inner().as_str())
            .filter(|target| !ours.contains(*target));
        let looks = others.map(|target| async move {
            let activity = activity_in(socket, target).await;
            (target.to_owned(), activity.unwrap_or_default())
        });
        join_all(looks).await.into_iter().collect()
    }
}

async fn activity_in(socket: &Socket, target: &str) -> Option<Value> {
    let session = socket.attach(target).await.ok()?;
    let count_inputs = evaluation(format!("({ACTIVITY})()"));
    let reply = socket
        .call(Some(&session), count_inputs, ANSWER_DEADLINE)
        .await;
    socket.detach(session).await;
    reply.ok()?.result.value
}
