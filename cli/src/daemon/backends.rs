//! The backends that the daemon offers. None does anything until a task goes to it.

use std::sync::Arc;

use handoff_cdp_worker::BrowserBackend;
use handoff_protocol::{Home, backend::Backend, settings::LiveSettings};

pub fn all(home: &Home, settings: &LiveSettings) -> Vec<Arc<dyn Backend>> {
    vec![Arc::new(BrowserBackend::new(
        home.clone(),
        settings.clone(),
    ))]
}
