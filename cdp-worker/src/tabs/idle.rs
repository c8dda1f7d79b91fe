//! Tabs that no chat is using.

use std::{collections::VecDeque, sync::Arc};

use handoff_settings::Settings;
use tokio::time::Instant;

use crate::tab::Tab;

pub struct Idle {
    pub tab: Arc<Tab>,
    /// The start page of a new chat, or a saved chat's address.
    pub url: Option<String>,
    pub is_spare: bool,
    pub since: Instant,
}

/// Takes out the idle tabs that should close, and says when the next one should.
pub fn expire(tabs: &mut VecDeque<Idle>, settings: &Settings) -> (Vec<Arc<Tab>>, Option<Instant>) {
    let keeps_spare = settings.chat.worker_url.is_none();
    // The tab that the next task will use never expires.
    let kept = tabs.iter().rposition(|idle| idle.is_spare == keeps_spare);
    let mut surplus = tabs
        .iter()
        .filter(|idle| !idle.is_spare)
        .count()
        .saturating_sub(settings.chat.workers);
    let (mut expired, mut next_expiry) = (Vec::new(), None);
    for (index, idle) in std::mem::take(tabs).into_iter().enumerate() {
        let expiry = (Some(index) != kept).then(|| idle.since + settings.timeouts.idle_tab);
        let crowded = !idle.is_spare && surplus > 0;
        if crowded || idle.tab.state().gone || expiry.is_some_and(|expiry| expiry <= Instant::now())
        {
            surplus -= usize::from(crowded);
            expired.push(idle.tab);
        } else {
            next_expiry = next_expiry.or(expiry);
            tabs.push_back(idle);
        }
    }
    (expired, next_expiry)
}
