//! The backends that the daemon offers. None does anything until a task goes to it.

use std::sync::Arc;

use handoff_api_worker::ApiBackend;
use handoff_cdp_worker::BrowserBackend;
use handoff_macos_ax::MacosBackend;
use handoff_protocol::backend::Backend;
use handoff_settings::{Home, LiveSettings};

pub fn all(home: &Home, settings: &LiveSettings, api: Arc<ApiBackend>) -> Vec<Arc<dyn Backend>> {
    vec![
        Arc::new(BrowserBackend::new(home.clone(), settings.clone())),
        Arc::new(MacosBackend::new(home.clone(), settings.clone())),
        api,
    ]
}
