//! The files by which a hook knows, without a daemon, that its conversation has work pending.

use std::{collections::HashSet, fs, io::ErrorKind};

use handoff_protocol::Home;

pub fn set(home: &Home, conversation: &str, pending: bool) {
    let path = home.pending_marker(conversation);
    // Writing it again would give the next flush more to do.
    if pending && path.exists() {
        return;
    }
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

/// Never removes a marker that should stay, even for a moment: a hook may be looking.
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
