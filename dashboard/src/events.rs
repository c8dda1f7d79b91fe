//! Server-sent events that tell a page to fetch again. They carry no data, so a missed one loses
//! nothing.

use std::convert::Infallible;

use axum::{
    extract::State,
    http::HeaderMap,
    response::sse::{Event, Sse},
};
use futures::{Stream, StreamExt, stream};

use crate::{changes, guard::Site};

/// The first event follows the subscription, so a page that loads on it misses no change.
pub async fn stream(
    State(site): State<Site>,
    headers: HeaderMap,
) -> Sse<impl Stream<Item = Result<Event, Infallible>>> {
    let deps = &site.dashboard.0.deps;
    let sign_outs = changes::watched(site.dashboard.0.sign_outs.subscribe());
    let changes = stream::select(changes::all(deps), sign_outs);
    let stop = deps.daemon.stop.clone();
    let events = stream::iter([()])
        .chain(changes)
        .ready_chunks(256)
        .take_while(move |_| std::future::ready(site.admits(&headers)))
        .map(|_| Ok(Event::default().data("changed")));
    Sse::new(events.take_until(stop.cancelled_owned()))
}
