//! When a tab may be reloaded or closed. Neither happens while a person is using it.

use std::time::Duration;

use handoff_protocol::Reason;

use crate::{
    snapshot::{Expected, Location},
    tab::Tab,
};

/// A tab that a person has used this recently is theirs: it is neither reloaded nor closed.
pub const RESERVED_FOR_PERSON: Duration = Duration::from_secs(10 * 60);

/// Wakes an idle tab. If it shows a problem it is reloaded, as the problem may have cleared since.
pub async fn wake_and_refresh(tab: &Tab, url: &str) {
    tab.wake().await;
    let failed_to_load = tab
        .state()
        .snapshot()
        .is_some_and(|snapshot| snapshot.url.starts_with("chrome-error:"));
    if (failed_to_load || obstacle(tab).is_some_and(|reason| reason != Reason::ChatBusy))
        && may_reload(tab)
    {
        let _ = tab.navigate(url).await;
    }
}

/// A reload would answer an approval card, drop one of two answers, restart a challenge or lose a person's typing.
pub fn may_reload(tab: &Tab) -> bool {
    !matches!(
        obstacle(tab),
        Some(Reason::ApprovalNeeded | Reason::ChoiceNeeded | Reason::Challenge)
    ) && !has_person(tab)
}

fn obstacle(tab: &Tab) -> Option<Reason> {
    Some(tab.state().snapshot()?.obstacle.as_ref()?.reason)
}

pub fn has_person(tab: &Tab) -> bool {
    tab.state()
        .person_at
        .is_some_and(|at| at.elapsed() < RESERVED_FOR_PERSON)
}

/// Whether the tab is in another chat, as when a person has used it for a chat of their own.
pub fn is_in_other_chat(tab: &Tab, expected: Expected) -> bool {
    tab.state()
        .snapshot()
        .is_some_and(|snapshot| snapshot.location(expected) == Location::OtherChat)
}

pub fn may_close(tab: &Tab) -> bool {
    !has_person(tab) && (tab.state().gone || obstacle(tab) != Some(Reason::ApprovalNeeded))
}
