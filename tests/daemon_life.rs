//! How clients find, start, share and replace the daemon.

use std::{
    fs::{self, File},
    net::TcpListener,
    path::Path,
    sync::{Arc, Mutex},
};

use axum::{Json, Router, routing};
use futures::future::join_all;
use handoff_protocol::{
    Timestamp,
    api::{API_VERSION, DaemonInfo, Stop},
};
use serde_json::json;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::support::{Era, Mcp, Rig, Running, assert_has, eventually, signal, within};

fn record(rig: &Rig, port: u16, version: &str, api: u32) {
    let info = DaemonInfo {
        pid: std::process::id(),
        port,
        version: version.into(),
        api,
        started_at: Timestamp::now(),
    };
    rig.home.create().unwrap();
    fs::write(rig.home.token(), "0".repeat(64)).unwrap();
    fs::write(rig.home.daemon_info(), json!(info).to_string()).unwrap();
}

/// A daemon of another version, which has no tasks and stops when asked.
struct OtherDaemon {
    stops: Arc<Mutex<Vec<bool>>>,
    server: JoinHandle<()>,
}

impl OtherDaemon {
    async fn start(rig: &Rig, version: &str, api: u32) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        record(rig, listener.local_addr().unwrap().port(), version, api);
        let lock = File::create(rig.home.daemon_lock()).unwrap();
        lock.lock().unwrap();
        let (stops, stopping) = (Arc::<Mutex<Vec<bool>>>::default(), CancellationToken::new());
        let (heard, stop) = (stops.clone(), stopping.clone());
        let stop = move |Json(request): Json<Stop>| async move {
            heard.lock().unwrap().push(request.replace);
            stop.cancel();
            Json(())
        };
        let routes = Router::new()
            .route("/v1/tasks", routing::get(async || Json(json!([]))))
            .route("/v1/daemon/stop", routing::post(stop));
        let server = tokio::spawn(async move {
            let serving = axum::serve(listener, routes);
            serving
                .with_graceful_shutdown(stopping.cancelled_owned())
                .await
                .unwrap();
            lock.unlock().unwrap();
        });
        Self { stops, server }
    }

    /// The `replace` of each request to stop that it got.
    async fn ended(self) -> Vec<bool> {
        within("the other daemon to end", self.server)
            .await
            .unwrap();
        self.stops.lock().unwrap().clone()
    }
}

#[tokio::test]
async fn twenty_clients_at_once_get_one_daemon() {
    let rig = Rig::new();
    let client = async |number: usize| {
        rig.ask(&format!("question {number}")).await;
        rig.json(&["status"]).await["daemon"]["pid"].clone()
    };
    let pids = join_all((0..20).map(client)).await;
    assert_eq!(pids, vec![json!(rig.daemon().unwrap().pid); 20]);
    assert_eq!(rig.json(&["status"]).await["queued"], 20);
}

#[tokio::test]
async fn the_daemon_outlives_the_process_group_that_started_it() {
    let rig = Rig::new();
    let ide = Mcp::start(rig.command(&["mcp"]).process_group(0), Era::Initialize).await;
    let id = ide.create("outlive me", json!({})).await;
    let daemon = rig.daemon().unwrap();
    signal(-ide.pid, libc::SIGKILL);
    assert_eq!(ide.close().await, None);
    assert_eq!(rig.json(&["show", &id]).await["status"], "QUEUED");
    assert_eq!(rig.daemon(), Some(daemon));
}

#[tokio::test]
async fn the_daemon_holds_none_of_its_starters_pipes() {
    let rig = Rig::new();
    let mut shell = rig.program(Path::new("sh"));
    shell.args([
        "-c",
        "exec \"$0\" list 7>&1 8>&2",
        env!("CARGO_BIN_EXE_handoff"),
    ]);
    // This returns only when the last copy of each pipe has closed.
    Running::start(&mut shell).finish().await.ok();
    assert!(rig.daemon().is_some());
}

#[tokio::test]
async fn a_dead_daemon_is_reaped_and_the_next_call_starts_another() {
    let rig = Rig::new();
    let ide = rig.mcp(Era::Discover).await;
    let id = ide.create("survive", json!({})).await;
    let dead = rig.kill_daemon().await;
    let reaped = async || (!signal(dead as i32, 0)).then_some(());
    eventually("the zombie to go", reaped).await;
    let status = ide
        .call("handoff_get_task_status", json!({ "taskId": id }))
        .await;
    assert_eq!(status.unwrap()["status"], "QUEUED");
}

#[tokio::test]
async fn a_stranger_on_a_dead_daemons_port_is_never_called() {
    let rig = Rig::new();
    let stranger = TcpListener::bind("127.0.0.1:0").unwrap();
    stranger.set_nonblocking(true).unwrap();
    for command in ["status", "stop", "list"] {
        record(
            &rig,
            stranger.local_addr().unwrap().port(),
            "0.0.1",
            API_VERSION,
        );
        File::create(rig.home.daemon_lock()).unwrap();
        rig.run(&[command]).await.ok();
    }
    assert!(stranger.accept().is_err());
}

#[tokio::test]
async fn an_older_daemon_is_replaced_once() {
    for api in [API_VERSION - 1, API_VERSION] {
        let rig = Rig::new();
        let older = OtherDaemon::start(&rig, "0.0.1", api).await;
        join_all(["a", "b", "c", "d"].map(|prompt| rig.ask(prompt))).await;
        assert_eq!(older.ended().await, [true]);
        let status = rig.json(&["status"]).await;
        assert_eq!(status["daemon"]["version"], handoff_protocol::api::VERSION);
        assert_eq!(status["queued"], 4);
    }
}

#[tokio::test]
async fn a_newer_daemon_with_the_same_api_is_used() {
    let rig = Rig::new();
    let newer = OtherDaemon::start(&rig, "99.0.0", API_VERSION).await;
    assert_eq!(rig.json(&["list"]).await, json!([]));
    assert_eq!(rig.daemon().unwrap().version, "99.0.0");
    rig.run(&["stop"]).await.ok();
    assert_eq!(newer.ended().await, [false]);
}

#[tokio::test]
async fn a_newer_daemon_with_another_api_is_left_alone() {
    let rig = Rig::new();
    let newer = OtherDaemon::start(&rig, "99.0.0", API_VERSION + 1).await;
    let refused = rig.run(&["list"]).await.fails(1, "upgrade this copy");
    assert_has(&refused.stderr, "99.0.0");
    rig.run(&["stop"]).await.ok();
    assert_eq!(newer.ended().await, [false]);
}

#[tokio::test]
async fn a_daemon_that_cannot_start_says_why() {
    let rig = Rig::new();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    rig.set("daemon.port", i64::from(port));
    let failed = rig.run(&["list"]).await.fails(1, "The daemon cannot start");
    assert_has(&failed.stderr, &port.to_string());
    rig.set("daemon.port", 0);
    rig.run(&["list"]).await.ok();
}

#[tokio::test]
async fn serve_runs_in_the_foreground_alone_until_stopped() {
    let rig = Rig::new();
    let serve = rig.spawn(&["serve"]);
    assert_eq!(rig.daemon_started().await.pid, serve.pid as u32);
    rig.run(&["serve"]).await.fails(1, "already");
    let stopped = rig.json(&["stop"]).await;
    assert_eq!(stopped["daemon"]["pid"], serve.pid);
    assert_eq!(rig.daemon(), None);
    serve.finish().await.ok();
    assert_eq!(rig.json(&["stop"]).await["stopped"], false);
}
