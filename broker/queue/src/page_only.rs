//! Shows and clears the marks on models whose answers came only by the page.

use std::time::Duration;

use handoff_protocol::api::PageOnlyModel;
use handoff_settings::ReplyMode;

use crate::{Queue, Result, store::account};

/// Plans and models change, so the connector is tried again after this.
pub const PAGE_ONLY_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// A key is the name that the picker showed, or the model and effort that were asked for, as JSON.
fn name_of(key: String) -> String {
    match serde_json::from_str::<Vec<Option<String>>>(&key) {
        Ok(choice) => choice.into_iter().flatten().collect::<Vec<_>>().join(" "),
        Err(_) if key.is_empty() => "the default model".into(),
        Err(_) => key,
    }
}

impl Queue {
    pub(crate) async fn page_only_models(&self) -> Result<Vec<PageOnlyModel>> {
        if self.settings().chat.reply != ReplyMode::Auto {
            return Ok(Vec::new());
        }
        let marks = account::page_only_models(&mut *self.store.read().await?).await?;
        let in_force = (marks.into_iter())
            .filter(|(_, since)| self.now().is_within(PAGE_ONLY_FOR, *since))
            .map(|(key, since)| PageOnlyModel {
                model: name_of(key),
                until: since.after(PAGE_ONLY_FOR),
            });
        Ok(in_force.collect())
    }

    pub async fn forget_page_only(&self) -> Result<()> {
        self.write(|write| Box::pin(account::forget_page_only(&mut write.db)))
            .await
    }
}
