//! The endpoint on its machine: its port, and what it leaves for others to read.

use std::{
    fs,
    net::{Ipv4Addr, TcpListener},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use serde_json::json;

use super::{exchange, list_tools, post};
use crate::support::{Rig, Running, assert_has, eventually, http};

#[tokio::test]
async fn a_busy_port_is_reported_and_taken_once_it_is_free() {
    let rig = Rig::new();
    let port = rig.connector_port.number;
    let taken = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).unwrap();
    let id = rig.ask("question").await;
    let daemon = rig.daemon();
    let status = rig.run(&["status"]).await.ok().stdout;
    for part in [
        "PORT_BUSY",
        &format!("127.0.0.1:{port}"),
        "HANDOFF_REMOTE_MCP_PORT",
    ] {
        assert_has(&status, part);
    }
    rig.run(&["connector-url"]).await.fails(1, "PORT_BUSY");

    drop(taken);
    let api = rig.api();
    eventually("the port to be taken", async || api.connector().await.ok()).await;
    rig.connector().await.answer(&id, "answer").await;
    assert_eq!(
        rig.json(&["status"]).await["connector"].get("problem"),
        None
    );
    assert_eq!(rig.daemon(), daemon);
}

#[tokio::test]
async fn no_secret_or_content_shows_in_the_log_or_the_arguments() {
    let mut rig = Rig::new();
    rig.env
        .insert("HANDOFF_REMOTE_MCP_TOKEN", "private-bearer".into());
    rig.env.insert("RUST_LOG", "trace".into());
    let id = rig.ask("private-prompt").await;
    let chatgpt = rig.connector().await;
    let (origin, secret) = chatgpt
        .url
        .trim_end_matches("/mcp")
        .rsplit_once('/')
        .unwrap();
    let (_, token) = rig.api_address();

    let meta = json!({ "openai/userLocation": { "city": "private-city" } });
    let fetch = json!({ "name": "handoff_get_task", "arguments": { "taskId": id }, "_meta": meta });
    chatgpt.request("tools/call", fetch).await;
    chatgpt.submit(&id, "private-answer").await.unwrap();
    chatgpt.submit(&id, "private-other").await.unwrap();
    chatgpt.submit("private-id", "answer").await.unwrap_err();
    for request in [
        http().get(format!(
            "{origin}/.well-known/openid-configuration/{secret}"
        )),
        list_tools(&format!("{origin}/mcp")).bearer_auth("private-bearer"),
        post(&chatgpt.url).body("private-garbage"),
    ] {
        exchange(request).await;
    }

    let pid = rig.daemon().unwrap().pid.to_string();
    let mut ps = rig.program(Path::new("ps"));
    let ps = Running::start(ps.args(["-ww", "-o", "args=", "-p", &pid]));
    let arguments = ps.finish().await.ok().stdout;
    assert_has(&arguments, "serve");
    let status = rig.json(&["status"]).await.to_string();
    rig.run(&["stop"]).await.ok();
    let log = fs::read_to_string(rig.home.logs().join("handoff.log")).unwrap();
    assert_has(&log, &id);
    assert_has(&log, "daemon stopped");
    for text in [arguments, status, log] {
        for private in [secret, &token, "private-"] {
            assert!(!text.contains(private), "{private} is in:\n{text}");
        }
    }
}

fn everything_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| [everything_in(&path), vec![path]].concat())
        .collect()
}

#[tokio::test]
async fn whatever_holds_anything_is_for_its_owner_alone() {
    let rig = Rig::new();
    let id = rig.ask("question").await;
    rig.connector().await.answer(&id, "answer").await;
    let paths = everything_in(rig.home.root());
    for name in ["token", "connector-secret", "data/broker.sqlite-wal"] {
        assert!(paths.contains(&rig.home.root().join(name)), "{name}");
    }
    for path in paths {
        let metadata = fs::metadata(&path).unwrap();
        let mode = metadata.permissions().mode() & 0o777;
        if metadata.is_dir() {
            assert_eq!(mode, 0o700, "{path:?}");
        } else if metadata.len() > 0 {
            assert_eq!(mode, 0o600, "{path:?}");
        }
    }
}
