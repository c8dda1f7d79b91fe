//! What ChatGPT was given, and what it has seen: a new address, a new secret, new tools.

use std::{fs, os::unix::fs::symlink, time::Duration};

use handoff_protocol::{Reason, Status, api::ConnectorStatus};
use serde_json::{Value, json};

use super::{SyntheticTunnel, logged, ready, until};
use crate::support::{Era, Rig, Scene, answer_to, assert_has, eventually, http, signal};

/// In the older era, where only the body names the method.
async fn send(url: &str, agent: &str, method: &str, params: Value) -> u16 {
    let request = http().post(url).header("User-Agent", agent);
    let request = request.header("Accept", "application/json, text/event-stream");
    let request = request.json(&Era::Initialize.request(1, method, params));
    request.send().await.unwrap().status().as_u16()
}

async fn list_as_chatgpt(url: &str) -> u16 {
    send(url, "openai-mcp/1.0.0", "tools/list", json!({})).await
}

async fn now(rig: &Rig) -> ConnectorStatus {
    until(rig, |_| true).await
}

fn steps(status: &ConnectorStatus) -> [bool; 3] {
    [status.last_contact, status.last_listed, status.last_called].map(|time| time.is_some())
}

#[tokio::test]
async fn only_chatgpts_requests_count_and_they_outlast_a_restart() {
    let rig = Rig::new();
    let url = rig.connector().await.url;
    let call = |meta| json!({ "name": "handoff_get_task_status", "arguments": {}, "_meta": meta });
    assert_eq!(send(&url, "curl/8", "tools/list", json!({})).await, 200);
    assert_eq!(
        send(&url, "curl/8", "tools/call", call(json!({}))).await,
        200
    );
    let first = now(&rig).await;
    assert_eq!(steps(&first), [false; 3]);
    let api = rig.api();
    assert_eq!(
        api.await_connector(&first, Duration::ZERO).await.unwrap(),
        first
    );

    let client = json!({ "name": "openai-mcp", "version": "1.0.0" });
    let hello =
        json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client });
    let (woken, _) = tokio::join!(
        api.await_connector(&first, Duration::MAX),
        send(&url, "a-proxy", "initialize", hello),
    );
    assert_eq!(steps(&woken.unwrap()), [true, false, false]);
    list_as_chatgpt(&url).await;
    assert_eq!(steps(&now(&rig).await), [true, true, false]);
    send(
        &url,
        "a-proxy",
        "tools/call",
        call(json!({ "openai/session": "1" })),
    )
    .await;
    let before = now(&rig).await;
    assert_eq!(steps(&before), [true; 3]);

    rig.run(&["stop"]).await.ok();
    rig.start_daemon().await;
    assert_eq!(now(&rig).await, before);
}

#[tokio::test]
async fn after_an_upgrade_that_changes_the_tools_chatgpt_needs_refresh() {
    let rig = Rig::new();
    let url = rig.connector().await.url;
    list_as_chatgpt(&url).await;
    assert!(!now(&rig).await.needs_refresh);
    rig.run(&["stop"]).await.ok();
    let file = rig.home.root().join("data/chatgpt-visits.json");
    let mut visits: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    visits["tools"] = "those of an older version".into();
    fs::write(&file, visits.to_string()).unwrap();

    assert_has(&rig.run(&["tunnel"]).await.ok().stdout, "press Refresh");
    logged(&rig, "ChatGPT needs Refresh").await;
    send(&url, "an-inspector", "tools/list", json!({})).await;
    assert!(now(&rig).await.needs_refresh);
    list_as_chatgpt(&url).await;
    assert!(!now(&rig).await.needs_refresh);
}

#[tokio::test]
async fn a_new_public_address_is_announced_until_chatgpt_has_it() {
    let mut rig = Rig::new();
    let desktop = rig.folder("desktop");
    let recorder = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../tests/tunnels/synthetic/notifier.js"
    );
    for name in ["notify-send", "osascript"] {
        symlink(recorder, desktop.join(name)).unwrap();
    }
    let path = format!("{}:{}", desktop.display(), rig.env["PATH"].display());
    rig.env.insert("PATH", path.into());
    rig.set("daemon.notifications", true);
    let tunnel = SyntheticTunnel::working(&rig, "cloudflared-quick").await;
    rig.start_daemon().await;
    let first = ready(&rig).await.tunnel.origin;
    list_as_chatgpt(&tunnel.chatgpt(&rig).await.url).await;

    signal(tunnel.pid(), libc::SIGKILL);
    let moved = until(&rig, |status| status.url_changed).await;
    assert_ne!(moved.tunnel.origin, first);
    assert_eq!(steps(&moved), [false; 3]);
    let notice = "address has changed";
    let shown = || fs::read_to_string(desktop.join("shown")).ok();
    eventually("a notification", async || {
        shown().filter(|all| all.contains(notice))
    })
    .await;
    logged(&rig, notice).await;
    assert_has(&rig.run(&["tunnel"]).await.fails(1, "").stdout, notice);

    list_as_chatgpt(&tunnel.chatgpt(&rig).await.url).await;
    assert_eq!(now(&rig).await.obstacle(), None);
}

#[tokio::test]
async fn c11_the_secret_changes_only_when_it_is_rotated_and_then_at_once() {
    let rig = Rig::new();
    let old = rig.connector().await.url;
    let daemon = rig.daemon();
    list_as_chatgpt(&old).await;
    let new = rig.run(&["rotate-secret"]).await.ok().stdout;
    assert_eq!(list_as_chatgpt(&old).await, 404);
    assert!(now(&rig).await.url_changed);
    assert_eq!(list_as_chatgpt(new.trim()).await, 200);
    assert_eq!((now(&rig).await.url_changed, rig.daemon()), (false, daemon));
    rig.kill_daemon().await;
    assert_eq!(rig.connector().await.url, new.trim());

    rig.run(&["stop"]).await.ok();
    fs::write(rig.home.root().join("connector-secret"), "damaged").unwrap();
    rig.run(&["connector-url"])
        .await
        .fails(1, "handoff rotate-secret");
    let mended = rig.run(&["rotate-secret"]).await.ok().stdout;
    assert_eq!(list_as_chatgpt(mended.trim()).await, 200);
}

#[tokio::test]
async fn openais_tunnel_needs_no_secret_and_opens_nothing_to_others() {
    let rig = Rig::new();
    let tunnel = SyntheticTunnel::working(&rig, "openai").await;
    rig.start_daemon().await;
    assert_eq!(steps(&ready(&rig).await), [false; 3]);
    let url = tunnel.chatgpt(&rig).await.url;
    assert_eq!(
        send(&url, "oai-tunnel-client", "tools/list", json!({})).await,
        200
    );
    assert_has(
        &rig.run(&["rotate-secret"]).await.ok().stdout,
        "needs no change",
    );
    assert_eq!(steps(&now(&rig).await), [true, true, false]);
    assert_eq!(list_as_chatgpt(&url).await, 200);

    let plain = format!("http://127.0.0.1:{}/mcp", rig.connector_port.number);
    for pass in ["", "wrong"] {
        let refused = http()
            .post(&plain)
            .header("X-Handoff-Pass", pass)
            .send()
            .await;
        assert_eq!(refused.unwrap().status(), 401);
    }
}

#[tokio::test]
async fn a_task_waits_for_the_tunnel_and_for_chatgpt_to_have_its_address() {
    let scene = Scene::start(|_| {}).await;
    let tunnel = SyntheticTunnel::working(&scene, "ngrok").await;
    tunnel.set("slow", true);
    let id = scene.create("through").await;
    scene
        .reports(&id, Status::Queued, Reason::TunnelNotReady)
        .await;
    tunnel.set("offline", true);
    tunnel.set("slow", false);
    scene.reports(&id, Status::Queued, Reason::TunnelDown).await;

    list_as_chatgpt(&scene.connector().await.url).await;
    scene.api().rotate_secret().await.unwrap();
    tunnel.set("offline", false);
    eventually("the task to wait for the new address", async || {
        let problem = scene.api().task(&id).await.unwrap().problem?;
        problem.detail.contains("address has changed").then_some(())
    })
    .await;
    scene.assert_sent(&id, 0);

    let new = tunnel.chatgpt(&scene).await.url;
    scene.chatgpt.set_connector(&new);
    list_as_chatgpt(&new).await;
    assert_eq!(scene.answer(&id).await, answer_to("through"));
    scene.assert_sent(&id, 1);
}

#[tokio::test]
async fn a_tunnel_that_cannot_start_has_no_address_to_give() {
    let rig = Rig::new();
    rig.set("tunnel.program", "/no/such/ngrok");
    rig.set("tunnel.kind", "ngrok");
    assert_eq!(
        rig.run(&["connector-url"])
            .await
            .fails(1, "/no/such/ngrok")
            .stdout,
        ""
    );
}
