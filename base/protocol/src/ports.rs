//! The loopback ports that control the daemon, its browser or its tunnel. The sandbox closes them
//! to the commands that a model runs.

use std::collections::BTreeSet;

use tokio::sync::watch;

/// The daemon makes one set, and gives a clone to everything that opens such a port.
#[derive(Clone, Default)]
pub struct PrivatePorts(watch::Sender<BTreeSet<u16>>);

impl PrivatePorts {
    pub fn add(&self, port: u16) {
        self.0.send_if_modified(|ports| ports.insert(port));
    }

    pub fn watch(&self) -> watch::Receiver<BTreeSet<u16>> {
        self.0.subscribe()
    }
}
