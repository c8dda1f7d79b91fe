//! Creates every backend that `base/protocol/src/settings/backends.rs` lists. None does anything
//! until a task goes to it.

use std::sync::Arc;

use handoff_protocol::{PrivatePorts, backend::Backend, with_backends};
use handoff_secrets::KeyStore;
use handoff_settings::{Home, LiveSettings};

/// What a backend can be created from.
#[derive(Clone)]
pub struct Shared {
    pub home: Home,
    pub settings: LiveSettings,
    pub keys: Arc<KeyStore>,
    /// A backend that opens a port must add it here, so that commands cannot reach it.
    pub ports: PrivatePorts,
}

impl Shared {
    fn create<Created: Backend>(&self, new: fn(Self) -> Created) -> Arc<dyn Backend> {
        Arc::new(new(self.clone()))
    }

    pub fn create_all(&self) -> Vec<Arc<dyn Backend>> {
        macro_rules! create {
            ($($Kind:ident { new: $new:expr, $($rest:tt)* })+) => {
                vec![$(self.create($new)),+]
            };
        }
        with_backends!(create)
    }
}
