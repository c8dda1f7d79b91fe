//! Waiting on a daemon on another machine.
//!
//! A remote daemon cannot write a pending marker on this machine, so the hooks write their own.
//! With a marker, a stop hook waits through an outage. Without one, it returns at once if the
//! daemon is down.

use std::{fs, time::Duration};

use handoff_client::Client;
use handoff_protocol::{Error, Timestamp, api::Announcement};
use handoff_settings::Home;

/// If the marker cannot be written, the stop hook still works, but does not wait through an outage.
pub fn mark_pending(home: &Home, conversation: &str) {
    if home.create().is_ok() {
        let _ = fs::File::create(home.pending_marker(conversation));
    }
}

pub async fn wait_for_outcomes(
    client: &Client,
    home: &Home,
    conversation: &str,
    began: Timestamp,
    limit: Duration,
) -> Result<Announcement, Error> {
    let marker = home.pending_marker(conversation);
    let announcement = match client.outcomes_now(conversation, began).await {
        Ok(now) if !now.outcomes.is_empty() || now.open.is_empty() => now,
        Err(error) if !marker.exists() => return Err(error),
        _ => {
            let waited = client.wait_for_outcomes(conversation, began, limit, |_| {});
            match waited.await? {
                // The time ran out, or a newer hook took over.
                nothing if nothing.outcomes.is_empty() => return Ok(nothing),
                announcement => announcement,
            }
        }
    };
    if announcement.open.is_empty() {
        let _ = fs::remove_file(marker);
    }
    Ok(announcement)
}
