//! Shows the user a tab in which ChatGPT waits for their approval, as our tabs open in the background.

use std::sync::Arc;

use handoff_protocol::{Reason, backend::Observation};

use super::ChatTab;

fn is_asking(seen: &Observation) -> bool {
    seen.blocked_by() == Some(Reason::ApprovalNeeded)
}

impl ChatTab {
    pub(super) async fn show_approvals(self: Arc<Self>) {
        let mut observations = self.observation.subscribe();
        while observations.wait_for(is_asking).await.is_ok() {
            let show = async {
                // One at a time, so that a card is never swapped for another under the user's pointer.
                let _in_front = self.lease.tabs.approval_in_front.lock().await;
                self.lease.tabs.bring_forward(&self.seen().place).await;
                std::future::pending::<()>().await;
            };
            tokio::select! {
                () = show => {}
                _ = observations.wait_for(|seen| !is_asking(seen)) => {}
            }
        }
    }
}
