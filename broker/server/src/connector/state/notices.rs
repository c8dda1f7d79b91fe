//! Notifies the user when ChatGPT needs a new address or Refresh.

use handoff_notifications as notifications;
use handoff_protocol::api::{ConnectorStatus, TunnelState};

use super::Connector;

impl Connector {
    /// Notifies the user once for each new address, and once if ChatGPT needs Refresh.
    pub(super) async fn announce_changes(&self) {
        let (mut announced, mut asked_to_refresh) = (None, false);
        let mut changes = self.link.changes();
        loop {
            let status = self.status();
            let address = self.link.address(&status.tunnel);
            // Until the tunnel works, there may be no new address to give.
            let works = matches!(status.tunnel.state, TunnelState::Off | TunnelState::Ready);
            if status.url_changed && works && announced != address {
                announced = address;
                let action = ConnectorStatus::stale_url().action;
                let body = format!("Tasks wait until ChatGPT has the new one. {action}");
                self.announce("The connector's address has changed", &body)
                    .await;
            }
            if status.needs_refresh && !std::mem::replace(&mut asked_to_refresh, true) {
                self.announce("ChatGPT needs Refresh", ConnectorStatus::REFRESH)
                    .await;
            }
            changes.next().await;
        }
    }

    async fn announce(&self, title: &str, body: &str) {
        tracing::warn!(action = body, "{title}");
        if self.settings.borrow().daemon.notifications {
            notifications::show(title, body).await;
        }
    }
}
