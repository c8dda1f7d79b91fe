//! The backends that the daemon offers. None does anything until a task goes to it.

use std::sync::Arc;

use handoff_api_worker::ApiBackend;
use handoff_cdp_worker::BrowserBackend;
use handoff_protocol::{Home, backend::Backend, settings::LiveSettings};

use crate::secrets::Store;

pub fn all(home: &Home, settings: &LiveSettings) -> Vec<Arc<dyn Backend>> {
    let keys = Arc::new(Store::new(home.clone(), settings.borrow().daemon.keyring));
    vec![
        Arc::new(BrowserBackend::new(home.clone(), settings.clone())),
        Arc::new(ApiBackend::new(home.clone(), settings.clone(), keys)),
    ]
}
