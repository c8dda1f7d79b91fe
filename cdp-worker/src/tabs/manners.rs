//! When a tab may be reloaded or closed: never from under a person.

use std::time::Duration;

use handoff_protocol::Reason;

use crate::{
    snapshot::{Expected, Whereabouts},
    tab::Tab,
};

/// A tab that a person has used this recently is theirs: it is neither reloaded nor closed.
pub const PERSON_STAYS: Duration = Duration::from_secs(10 * 60);

/// What blocked an idle tab may be long over, so it is loaded again before it is believed.
pub async fn revive(tab: &Tab, url: &str) {
    tab.wake();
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
        .is_some_and(|at| at.elapsed() < PERSON_STAYS)
}

/// A person may have used an idle tab for a chat of their own.
pub fn has_strayed(tab: &Tab, expected: Expected) -> bool {
    tab.state()
        .snapshot()
        .is_some_and(|snapshot| snapshot.whereabouts(expected) == Whereabouts::OtherChat)
}

pub fn may_close(tab: &Tab) -> bool {
    !has_person(tab) && (tab.state().gone || obstacle(tab) != Some(Reason::ApprovalNeeded))
}
