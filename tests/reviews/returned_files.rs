//! Files that come back with an answer.

use std::{convert::Infallible, fs, sync::Arc};

use axum::{Router, body::Body, routing::get};
use handoff_protocol::{
    Timestamp,
    tools::{ToolCall, ToolHost},
};
use handoff_queue::Queue;
use handoff_server::connector::ChatGptTools;
use handoff_sessions::Sessions;
use handoff_settings::{Settings, SettingsWatcher};
use handoff_workbench::Workbench;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch};

use crate::support::{Era, Rig, assert_has};

const TABLE: &str = "month,fees\nMarch,1234567\n";

/// Makes each submit on the rig's home from this process, as the binary downloads from OpenAI alone.
async fn submit_with_local_host(rig: &Rig, submits: Vec<Value>) -> Vec<Value> {
    rig.run(&["stop"]).await.ok();
    let mut settings = Settings::default();
    settings.workbench.download_mb = 1;
    let (_sender, settings) = watch::channel(Arc::new(settings));
    let queue = Queue::open(handoff_queue::Dependencies {
        home: rig.home.clone(),
        settings: settings.clone(),
        backends: Vec::new(),
        link: rig.link_without_tunnel(),
        clock: Arc::new(Timestamp::now),
    });
    let queue = queue.await.unwrap();
    let sessions = Sessions::open(handoff_sessions::Dependencies {
        home: rig.home.clone(),
        settings: settings.clone(),
        watcher: Arc::new(SettingsWatcher::unwatched(
            rig.home.clone(),
            settings.clone(),
        )),
        queue: queue.clone(),
        workbench: Workbench::open(handoff_workbench::Dependencies {
            home: rig.home.clone(),
            user_home: None,
            settings,
            ports: Default::default(),
            secrets: Default::default(),
            agents: Vec::new(),
            download_hosts: |url| url.host_str() == Some("127.0.0.1"),
        }),
        clock: Arc::new(Timestamp::now),
    });
    let sessions = sessions.await.unwrap();
    let (tools, mut replies) = (
        ChatGptTools::new(queue.clone(), sessions.clone()),
        Vec::new(),
    );
    for arguments in submits {
        let call = ToolCall {
            name: "handoff_submit_result".into(),
            arguments: arguments.as_object().unwrap().clone(),
            ..ToolCall::default()
        };
        replies.push(tools.call(call).await.unwrap().body);
    }
    sessions.close().await;
    queue.close().await;
    replies
}

/// Returns its address.
async fn file_host() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let endless = || futures::stream::repeat(Ok::<_, Infallible>(vec![0u8; 1 << 16]));
    let routes = Router::new()
        .route("/table", get(TABLE))
        .route("/plot", get(async || vec![0u8, 255]))
        .route(
            "/endless",
            get(move || async move { Body::from_stream(endless()) }),
        );
    tokio::spawn(axum::serve(listener, routes).into_future());
    address
}

fn home_holds(rig: &Rig, text: &str) -> bool {
    let databases = [rig.home.database(), rig.home.sessions_database()];
    let paths = databases
        .iter()
        .flat_map(|path| [path.clone(), format!("{}-wal", path.display()).into()]);
    let mut contents = paths.filter_map(|path| fs::read(path).ok());
    contents.any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
}

#[tokio::test]
async fn files_are_stored_named_saved_beside_the_users_own_and_removed() {
    let (rig, host) = (Rig::new(), file_host().await);
    let id = rig.ask("Tabulate the fees.").await;
    let file = |route: &str, name: &str| json!({ "download_url": format!("{host}/{route}?sig=opensesame"), "file_id": "file_1", "file_name": name });
    let submit = |files: Value| json!({ "taskId": id, "result": "Here.", "files": files });
    let first = submit(json!([
        file("endless", "huge.bin"),
        file("table", "../../fees.csv"),
        file("expired", "plot.png"),
        "/mnt/data/notes.txt",
    ]));
    let later = submit(json!(vec![file("plot", "plot.png"); 11]));
    let replies = submit_with_local_host(&rig, vec![first.clone(), first, later]).await;
    for part in [
        "huge.bin. The file is over 1 MiB",
        "HTTP 404",
        "Not received: notes.txt",
    ] {
        assert_has(replies[0]["failedFiles"].as_str().unwrap(), part);
    }
    assert_eq!(
        [&replies[1]["idempotent"], &replies[2]["addendum"]],
        [true, true]
    );
    assert_has(
        replies[2]["failedFiles"].as_str().unwrap(),
        "at most 10 files",
    );
    assert!(home_holds(&rig, TABLE) && !home_holds(&rig, "opensesame"));

    let waited = rig.run(&["wait", &id]).await.ok();
    assert_eq!(waited.stdout, "Here.");
    let named = format!(
        "`handoff show {id} --save DIR` writes out the files that came with the answer: fees.csv (25 bytes), plot.png (2 bytes)\n"
    );
    assert_has(&waited.stderr, &named);
    assert!(
        waited.stderr.contains("Not received: huge.bin") && !waited.stderr.contains("HTTP 404")
    );
    let ide = rig.mcp(Era::Discover).await;
    let result = ide
        .call("handoff_get_result", json!({ "taskId": id }))
        .await
        .unwrap();
    assert_has(result["returnedFiles"].as_str().unwrap(), &named);

    rig.write("out/fees.csv", "mine");
    let elsewhere = rig.folder("elsewhere").join("target");
    std::os::unix::fs::symlink(&elsewhere, rig.workspace.join("out/plot.png")).unwrap();
    for _ in 0..2 {
        let saved = rig.run(&["show", &id, "--save", "out"]).await.ok();
        assert_eq!(saved.stdout, "out/fees-2.csv\nout/plot-2.png\n");
    }
    let read = |name: &str| fs::read(rig.workspace.join("out").join(name)).unwrap();
    assert_eq!(
        ["fees.csv", "fees-2.csv", "plot-2.png"].map(read),
        [&b"mine"[..], TABLE.as_bytes(), &[0, 255][..]]
    );
    assert!(!elsewhere.exists());
    rig.run(&["show", &id, "--save", "out/fees.csv"])
        .await
        .fails(1, "Cannot save fees.csv");

    rig.run(&["rm", &id]).await.ok();
    assert!(!home_holds(&rig, TABLE));
}

#[tokio::test]
async fn the_daemon_fetches_from_no_other_host_and_keeps_the_answer() {
    let (rig, host) = (Rig::new(), file_host().await);
    let id = rig.ask("Tabulate the fees.").await;
    let file = json!({ "download_url": format!("{host}/table"), "file_id": "file_1" });
    let arguments = json!({ "taskId": id, "result": "Here.", "files": file });
    let reply = rig
        .connector()
        .await
        .call("handoff_submit_result", arguments)
        .await
        .unwrap();
    assert_has(
        reply["failedFiles"].as_str().unwrap(),
        "not one of ChatGPT's file hosts",
    );
    let task = rig.json(&["wait", &id]).await;
    assert_eq!(
        [&task["result"], &task["returnedFiles"][0]["name"]],
        ["Here.", "file_1"]
    );
    rig.run(&["show", &id, "--save", "out"])
        .await
        .fails(1, "has no returned files");
    assert!(!rig.workspace.join("out").exists());
}
