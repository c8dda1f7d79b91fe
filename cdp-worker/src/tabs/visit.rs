//! A tab that is opened only to be read.

use std::sync::Arc;

use handoff_protocol::Problem;

use super::{AfterUse, Lease, Tabs, tab_policy::has_person};

impl Tabs {
    /// Whether a tab could be opened without starting a browser.
    pub async fn has_browser(&self) -> bool {
        self.socket(false).await.is_ok()
    }

    /// Opens a new tab on `url`. An idle tab is not used: it may be out of date, and the next task
    /// needs it.
    pub async fn visit(self: &Arc<Self>, url: &str) -> Result<Lease, Problem> {
        let selectors = self.selectors()?;
        let tab = self.open(self.socket(true).await?, url, selectors).await?;
        Ok(self.lease(tab, self.settings().chat.url.clone()))
    }
}

impl Lease {
    /// Closes the tab even if it shows an approval card, which belongs to the tab that sent the message.
    pub async fn end_visit(&self) {
        let Self { tabs, tab, .. } = self;
        if has_person(tab) {
            self.give_back(AfterUse::Discard).await;
        } else if tabs.state().in_use.remove(&tab.target).is_some() {
            tabs.close_target(&tab.socket, &tab.target);
        }
    }
}
