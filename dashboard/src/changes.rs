//! The changes that make an open page fetch again. Nothing here runs while no page is open.

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use handoff_protocol::api::{ConnectorStatus, ConnectorWait};
use handoff_server::connector::Connector;
use tokio::sync::watch;

use crate::Dependencies;

type Changes = BoxStream<'static, ()>;

const CONNECTOR_WAIT_MS: u64 = 24 * 60 * 60 * 1000;

pub fn all(
    Dependencies {
        queue,
        sessions,
        daemon,
        ..
    }: &Dependencies,
) -> Changes {
    let tasks = stream::unfold(queue.changes(), async |mut changes| {
        changes.next().await;
        Some(((), changes))
    });
    let sources = [
        tasks.boxed(),
        watched(sessions.changes()),
        watched(daemon.watcher.settings.clone()),
        connector(daemon.connector.clone()),
    ];
    stream::select_all(sources).boxed()
}

pub fn watched<T: Send + Sync + 'static>(mut receiver: watch::Receiver<T>) -> Changes {
    receiver.mark_unchanged();
    stream::unfold(receiver, |mut receiver| async move {
        receiver.changed().await.ok()?;
        Some(((), receiver))
    })
    .boxed()
}

fn connector(connector: Connector) -> Changes {
    let start = (connector, ConnectorStatus::default());
    stream::unfold(start, |(connector, seen)| async move {
        let wait = ConnectorWait {
            seen,
            wait_ms: CONNECTOR_WAIT_MS,
        };
        let now = connector.wait(wait).await.ok()?;
        Some(((), (connector, now)))
    })
    .boxed()
}
