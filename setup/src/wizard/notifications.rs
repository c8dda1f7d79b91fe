//! Shows a test notification, as only the user can tell whether their system lets one through.

use std::env::consts::OS;

use handoff_notifications as notifications;
use handoff_settings::Settings;

use super::Setup;

/// Handoff works without them, so a failure does not end the setup.
pub async fn try_one(setup: &Setup, settings: &Settings) -> anyhow::Result<()> {
    if !settings.daemon.notifications {
        return Ok(());
    }
    let (talk, remedy) = (&setup.talk, notifications::remedy(OS));
    talk.heading("Notifications")?;
    let body = "This is how Handoff tells you that a task needs you.";
    match notifications::try_to_show("Handoff's test", body).await {
        Ok(()) => talk.say(format_args!(
            "A notification tells you when a task needs you. A test one was just sent.\nIf you did not see it: {remedy}"
        )),
        Err(cause) => talk.say(format_args!(
            "warning: no notification can be shown ({cause}), so only `handoff status` will say when a task needs you. {remedy}"
        )),
    }
}
