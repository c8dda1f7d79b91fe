//! Shows a person one of our tabs.

use std::sync::Arc;

use handoff_protocol::backend::ChatPlace;
use serde_json::json;

use super::Tabs;
use crate::tab::Tab;

impl Tabs {
    pub async fn bring_forward(&self, place: &ChatPlace) -> bool {
        let Some(tab) = self.tab_of(place) else {
            return false;
        };
        let target = json!({ "targetId": tab.target });
        (tab.socket
            .call_browser("Target.activateTarget", target)
            .await)
            .is_ok()
    }

    /// A task that is held up before its send may have no tab of its own: it waits on a blocked one.
    fn tab_of(&self, place: &ChatPlace) -> Option<Arc<Tab>> {
        let state = self.state();
        let idle = state.idle.iter().map(|idle| &idle.tab);
        let mut tabs = state.in_use.values().chain(idle);
        let is_blocked = |tab: &&Arc<Tab>| {
            (tab.state().snapshot()).is_some_and(|snapshot| snapshot.obstacle.is_some())
        };
        match &place.handle {
            Some(handle) => tabs.find(|tab| tab.target == *handle),
            None => tabs.find(is_blocked),
        }
        .cloned()
    }
}
