//! The loopback ports that control this process, its browser or its tunnel. No command that a model
//! runs may reach them. Like its sockets, they belong to the process, not to one room.

use std::{collections::BTreeSet, sync::LazyLock};

use tokio::sync::watch;

static PRIVATE: LazyLock<watch::Sender<BTreeSet<u16>>> = LazyLock::new(watch::Sender::default);

pub fn keep_private(port: u16) {
    PRIVATE.send_if_modified(|ports| ports.insert(port));
}

pub fn private() -> watch::Receiver<BTreeSet<u16>> {
    PRIVATE.subscribe()
}
