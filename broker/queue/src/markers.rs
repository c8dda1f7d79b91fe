//! The files by which a hook knows, without a daemon, that its conversation has work pending.

use std::{collections::HashSet, fs, io::ErrorKind};

use handoff_settings::Home;

pub fn set(home: &Home, conversation: &str, pending: bool) {
    let path = home.pending_marker(conversation);
    let outcome = if pending {
        fs::File::create(path).map(drop)
    } else {
        fs::remove_file(path)
    };
    if let Err(error) = outcome
        && (pending || error.kind() != ErrorKind::NotFound)
    {
        tracing::warn!(%error, "cannot update a pending marker");
    }
}

/// Makes the markers match `conversations`. A marker that stays is never removed in between, as a
/// hook may be reading it.
pub fn reset(home: &Home, conversations: &[String]) {
    conversations
        .iter()
        .for_each(|conversation| set(home, conversation, true));
    let wanted: HashSet<_> = conversations
        .iter()
        .map(|conversation| home.pending_marker(conversation))
        .collect();
    for entry in fs::read_dir(home.pending_markers())
        .into_iter()
        .flatten()
        .flatten()
    {
        if !wanted.contains(&entry.path()) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
