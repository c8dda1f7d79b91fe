//! The backends that the daemon offers. None does anything until a task goes to it.

use std::sync::Arc;

use handoff_cdp_worker::BrowserBackend;
use handoff_macos_ax::MacosBackend;
use handoff_protocol::{PrivatePorts, backend::Backend};
use handoff_secrets::KeyStore;
use handoff_settings::{Home, LiveSettings};

pub fn all(
    home: &Home,
    settings: &LiveSettings,
    ports: &PrivatePorts,
    keys: Arc<KeyStore>,
) -> Vec<Arc<dyn Backend>> {
    vec![
        Arc::new(BrowserBackend::new(
            home.clone(),
            settings.clone(),
            ports.clone(),
        )),
        Arc::new(MacosBackend::new(home.clone(), settings.clone())),
        Arc::new(handoff_api_worker::backend(home, settings.clone(), keys)),
        Arc::new(handoff_codex_worker::backend(home, settings.clone())),
    ]
}
