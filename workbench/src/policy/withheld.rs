//! Rights that the settings may allow, but that one caller does not have now.

use std::sync::Arc;

use handoff_protocol::{Error, settings::Right};
use handoff_settings::Settings;

use crate::Result;

#[derive(Debug, Clone, Default)]
pub struct Withheld {
    pub rights: Vec<Right>,
    /// What the chat is told when it needs one of them.
    pub refusal: String,
}

impl Withheld {
    pub fn check(&self, right: Right) -> Result<()> {
        match self.rights.contains(&right) {
            true => Err(Error::conflict(self.refusal.clone())),
            false => Ok(()),
        }
    }

    /// The settings without the withheld rights. The caller's sandbox is built from these.
    pub(crate) fn narrow(&self, mut settings: Arc<Settings>) -> Arc<Settings> {
        if !self.rights.is_empty() {
            let allowed = &mut Arc::make_mut(&mut settings).workbench.allow;
            allowed.retain(|right| !self.rights.contains(right));
        }
        settings
    }
}
