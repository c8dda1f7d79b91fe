//! Accepts connections, and stops idle ones from using up the daemon's sockets.

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

use axum::{Router, body::Body, body::HttpBody, response::Response, serve::Listener};
use futures::StreamExt;
use hyper::{
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::{self, AsyncRead, AsyncWrite, AsyncWriteExt},
    net::TcpListener,
    sync::watch,
    time::timeout,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    crowd::{Crowd, Place},
    open_files,
};

const MAX_IDLE: u64 = 512;
/// Longer than tunnels and clients keep a spare connection, so that none is closed as it is reused.
const LONGEST_SILENCE: Duration = Duration::from_secs(120);
const LONGEST_HEAD: usize = 64 * 1024;
/// Closing on unread bytes resets the connection, and the caller may then never see its refusal.
const LINGER: Duration = Duration::from_secs(2);

/// Serves until `stop`, and then until the requests under way are answered.
pub async fn serve(mut listener: TcpListener, router: Router, stop: CancellationToken) {
    // There are three listeners, and most file descriptors must stay free for real work.
    let room = (open_files::limit() / 8).clamp(1, MAX_IDLE);
    let (idle, connections) = (Arc::new(Crowd::new(room as usize)), TaskTracker::new());
    let accepting = async {
        loop {
            let (stream, _) = Listener::accept(&mut listener).await;
            // Small replies are not held back.
            let _ = stream.set_nodelay(true);
            let (place, router, stop) = (idle.join().await, router.clone(), stop.clone());
            connections.spawn(attend(stream, router, idle.clone(), place, stop));
        }
    };
    let _: Option<Infallible> = stop.run_until_cancelled(accepting).await;
    drop(listener);
    connections.close();
    connections.wait().await;
}

async fn attend(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    router: Router,
    idle: Arc<Crowd>,
    place: Place,
    stop: CancellationToken,
) {
    let (busy, activity) = watch::channel(false);
    tokio::select! {
        biased;
        () = answer(stream, router, busy, &stop) => {}
        () = crowded_out(&idle, place, activity) => {}
    }
}

/// Returns when this connection is evicted. It counts as idle whenever no request on it is being
/// answered.
async fn crowded_out(idle: &Crowd, mut place: Place, mut busy: watch::Receiver<bool>) {
    loop {
        tokio::select! {
            biased;
            Ok(()) = busy.changed() => drop(place),
            () = place.lost() => return,
        }
        let _ = busy.wait_for(|busy| !busy).await;
        place = idle.join().await;
    }
}

struct Busy(watch::Sender<bool>);

impl Busy {
    fn begin(busy: &watch::Sender<bool>) -> Self {
        busy.send_replace(true);
        Self(busy.clone())
    }

    /// Keeps the connection marked as busy for as long as a streamed response lasts.
    fn until_end_of(self, response: Response) -> Response {
        if response.body().size_hint().exact().is_some() {
            return response;
        }
        response.map(|body| {
            Body::from_stream(body.into_data_stream().inspect(move |_| {
                let _held = &self;
            }))
        })
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.send_replace(false);
    }
}

async fn answer(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    router: Router,
    busy: watch::Sender<bool>,
    stop: &CancellationToken,
) {
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |request| {
        let (busy, reply) = (Busy::begin(&busy), router.call(request));
        async move { reply.await.map(|response| busy.until_end_of(response)) }
    });
    {
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(LONGEST_SILENCE)
                .max_buf_size(LONGEST_HEAD)
                .serve_connection(TokioIo::new(&mut stream), service)
        );
        // Connection errors are not logged: the caller caused them, and they may quote a path with
        // the secret.
        if stop.run_until_cancelled(&mut connection).await.is_none() {
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
            return;
        }
    }
    let lingering = timeout(LINGER, async {
        stream.shutdown().await?;
        io::copy(&mut stream, &mut io::sink()).await
    });
    stop.run_until_cancelled(lingering).await;
}

#[cfg(test)]
mod tests {
    use axum::routing::get;
    use tokio::{io::AsyncReadExt, time::sleep};

    use super::*;

    /// All that is said to a caller that sends this much and stays, until it is hung up on.
    async fn heard_after(request: &str) -> String {
        let slow = async || sleep(10 * LONGEST_SILENCE).await;
        let router = Router::new().route("/", get(slow));
        let (idle, (mut caller, ours)) = (Arc::new(Crowd::new(1)), io::duplex(1024));
        let place = idle.join().await;
        tokio::spawn(attend(ours, router, idle, place, CancellationToken::new()));
        caller.write_all(request.as_bytes()).await.unwrap();
        let mut heard = String::new();
        let hung_up = timeout(20 * LONGEST_SILENCE, caller.read_to_string(&mut heard));
        hung_up.await.unwrap().unwrap();
        heard
    }

    #[tokio::test(start_paused = true)]
    async fn silence_ends_a_connection_but_a_long_wait_for_its_reply_does_not() {
        assert_eq!(heard_after("").await, "");
        assert_eq!(heard_after("GET / HTTP/1.1\r\nHo").await, "");
        let reply = heard_after("GET / HTTP/1.1\r\n\r\n").await;
        assert!(reply.starts_with("HTTP/1.1 200"), "{reply}");
    }
}
