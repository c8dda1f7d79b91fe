//! Shows a person one of our tabs.

use std::sync::Arc;

use chromiumoxide::cdp::browser_protocol::target::ActivateTargetParams;
use handoff_protocol::backend::ChatPlace;

use super::Tabs;
use crate::tab::Tab;

impl Tabs {
    pub async fn bring_forward(&self, place: &ChatPlace) -> bool {
        let Some(tab) = self.tab_of(place) else {
            return false;
        };
        let activate = ActivateTargetParams::new(tab.target.clone());
        tab.socket.call_browser(activate).await.is_ok()
    }

    /// Finds the chat's tab. A task that is blocked before its send has no stored tab yet, so any
    /// blocked tab is taken for it.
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
