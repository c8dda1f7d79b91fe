//! Whether a call may go on. A right can be withdrawn in the middle of a batch of actions.

use std::sync::Arc;

use handoff_protocol::{Error, settings::Right};
use handoff_workbench::{Caller, Workbench, allows, switched_on};
use tokio_util::sync::CancellationToken;

use crate::Result;

/// A right that a call depends on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Screen,
    Control,
    ReadClipboard,
    WriteClipboard,
}

#[derive(Clone)]
pub struct Permit {
    pub workbench: Arc<Workbench>,
    pub caller: Caller,
    /// Once this is cancelled nothing is permitted, so a batch fails and releases the buttons and
    /// keys that it holds.
    pub stop: CancellationToken,
}

impl Permit {
    pub(crate) fn check(&self, need: Need) -> Result<()> {
        if self.stop.is_cancelled() {
            return Err(Error::unavailable("Handoff is stopping."));
        }
        let settings = &self.workbench.settings().workbench;
        switched_on(settings, need == Need::WriteClipboard)?;
        if matches!(need, Need::Control | Need::WriteClipboard) {
            self.workbench.check_caller(&self.caller, Right::Control)?;
        }
        let right = match need {
            Need::Screen => Right::Screen,
            Need::Control => Right::Control,
            Need::ReadClipboard | Need::WriteClipboard => Right::Clipboard,
        };
        allows(settings, right)
    }
}
