//! Everything that makes an open page look again. Nothing here runs while no page is open.

use std::time::Duration;

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use handoff_protocol::api::ConnectorStatus;
use handoff_queue::Queue;
use handoff_sessions::Sessions;
use handoff_settings::LiveSettings;
use tokio::sync::watch;

use super::Desk;

type Changes = BoxStream<'static, ()>;

const CONNECTOR_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

pub fn all(desk: &Desk, queue: &Queue, sessions: &Sessions, settings: &LiveSettings) -> Changes {
    let tasks = stream::unfold(queue.changes(), async |mut changes| {
        changes.next().await;
        Some(((), changes))
    });
    let sources = [
        tasks.boxed(),
        watched(sessions.changes()),
        watched(settings.clone()),
        connector(desk),
    ];
    stream::select_all(sources).boxed()
}

fn watched<T: Send + Sync + 'static>(mut receiver: watch::Receiver<T>) -> Changes {
    receiver.mark_unchanged();
    stream::unfold(receiver, |mut receiver| async move {
        receiver.changed().await.ok()?;
        Some(((), receiver))
    })
    .boxed()
}

fn connector(desk: &Desk) -> Changes {
    let start = (desk.client(), ConnectorStatus::default());
    stream::unfold(start, |(client, seen)| async move {
        let now = client
            .as_ref()
            .ok()?
            .await_connector(&seen, CONNECTOR_WAIT)
            .await
            .ok()?;
        Some(((), (client, now)))
    })
    .boxed()
}
