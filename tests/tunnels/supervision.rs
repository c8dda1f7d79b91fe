//! Starting each program, knowing whether it works, and ending it.

use std::{
    fs,
    net::{Ipv4Addr, TcpListener},
    path::Path,
};

use serde_json::json;

use super::{SyntheticTunnel, down, logged, ready, until};
use crate::support::{Port, Rig, Running, assert_has, eventually, http, signal};

/// One that nobody has reaped yet has ended too.
async fn ends(rig: &Rig, pid: i32) {
    eventually("the tunnel to end", async || {
        let mut ps = rig.program(Path::new("ps"));
        let ps = Running::start(ps.args(["-o", "stat=", "-p", &pid.to_string()]));
        let state = ps.finish().await.stdout;
        (state.trim().is_empty() || state.contains('Z')).then_some(())
    })
    .await;
}

/// The edge passes on its own `Host` (C10), and the user's config.yml would refuse all (C14).
#[tokio::test]
async fn c10_c11_c14_each_tunnel_carries_a_handoff_rides_out_an_outage_and_shows_no_secret() {
    for kind in SyntheticTunnel::KINDS {
        let mut rig = Rig::new();
        for variable in ["HANDOFF_API_KEY", "OPENAI_API_KEY"] {
            rig.env.insert(variable, "private-other".into());
        }
        let own_rules = rig.folder("user/.cloudflared").join("config.yml");
        fs::write(own_rules, "ingress:\n  - service: http_status:404\n").unwrap();
        let tunnel = SyntheticTunnel::working(&rig, kind).await;
        let shown = rig.run(&["tunnel"]).await.ok().stdout;
        assert_has(&shown, &format!("{kind}, ready"));
        assert_has(&shown, "has not connected");
        assert_eq!(shown.contains("trial only"), kind == "cloudflared-quick");

        let local = rig.connector().await.url;
        let secret = local.split('/').nth(3).unwrap();
        let urls = rig.json(&["connector-url"]).await;
        let origin = match kind {
            "openai" => None,
            "cloudflared" => Some(tunnel.edge()),
            "ngrok" => Some("https://synthetic.ngrok-free.app".into()),
            _ => Some(format!(
                "https://synthetic-words-{}.trycloudflare.com",
                tunnel.pid()
            )),
        };
        assert_eq!(
            urls["tunnelId"],
            json!(origin.is_none().then_some(SyntheticTunnel::ID))
        );
        assert_eq!(
            urls["public"],
            json!(origin.map(|origin| format!("{origin}/{secret}/mcp")))
        );

        let chatgpt = tunnel.chatgpt(&rig).await;
        tunnel.set("offline", true);
        down(&rig, "TUNNEL_DOWN").await;
        http().post(&chatgpt.url).send().await.unwrap();
        if kind.starts_with("cloudflared") {
            logged(&rig, "/[hidden]/mcp").await;
        }
        let outage = rig.run(&["tunnel"]).await.fails(1, "").stdout;
        tunnel.set("offline", false);
        ready(&rig).await;

        let id = rig.ask("question").await;
        chatgpt.answer(&id, kind).await;
        assert_eq!(rig.run(&["wait", &id]).await.ok().stdout, kind);
        assert_has(&rig.run(&["tunnel"]).await.ok().stdout, "called one");

        rig.run(&["stop"]).await.ok();
        assert!(!signal(tunnel.pid(), 0), "{kind} outlived the daemon");
        let [run] = &tunnel.runs()[..] else {
            panic!("{kind} was restarted");
        };
        assert!(!run["env"].to_string().contains("private-other"));
        let log = logged(&rig, "daemon stopped").await;
        for text in [run["args"].to_string(), log, outage] {
            assert!(
                !text.contains(secret) && !text.contains("private-"),
                "{text}"
            );
        }
    }
}

/// tunnel-client calls itself ready all the while (C12).
#[tokio::test]
async fn c12_a_missing_or_bad_key_is_named_and_a_good_one_takes_effect_at_once() {
    for (kind, name, missing, bad) in [
        ("openai", "openai-tunnel", "has no key", "401"),
        ("cloudflared", "cloudflared", "has no token", "not valid"),
        ("ngrok", "ngrok", "ERR_NGROK_4018", "ERR_NGROK_107"),
    ] {
        let rig = Rig::new();
        let tunnel = SyntheticTunnel::configured(&rig, kind);
        let daemon = rig.start_daemon().await;
        let fix = format!("`handoff key set {name}`");
        assert_has(&down(&rig, missing).await, &fix);
        tunnel.give_key(&rig, "private-wrong").await;
        let problem = down(&rig, bad).await;
        assert_has(&problem, &fix);
        tunnel.give_key(&rig, SyntheticTunnel::KEY).await;
        ready(&rig).await;
        let log = logged(&rig, "the tunnel is ready").await;
        assert!(!(log + &problem).contains("private-"));
        assert_eq!(rig.daemon(), Some(daemon));
    }
}

#[tokio::test]
async fn c13_an_address_that_is_printed_is_not_given_out_until_it_works() {
    let rig = Rig::new();
    let tunnel = SyntheticTunnel::configured(&rig, "cloudflared-quick");
    tunnel.set("offline", true);
    rig.start_daemon().await;
    down(&rig, "failed to request quick Tunnel").await;
    tunnel.set("no-udp", true);
    tunnel.set("offline", false);
    down(&rig, "set `tunnel.http2 = true`").await;
    assert_eq!(rig.api().connector().await.unwrap().public, None);
    rig.set("tunnel.http2", true);
    assert!(ready(&rig).await.tunnel.origin.is_some());
}

#[tokio::test]
async fn what_is_missing_is_named_with_its_fix() {
    let rig = Rig::new();
    let tunnel = SyntheticTunnel::install(&rig, "openai");
    let absent = rig.folder("bin").join("absent");
    rig.set("tunnel.program", absent.to_str().unwrap());
    rig.set("tunnel.kind", "openai");
    tunnel.give_key(&rig, SyntheticTunnel::KEY).await;
    rig.start_daemon().await;
    down(&rig, "`tunnel.id` is not set").await;
    rig.set("tunnel.id", SyntheticTunnel::ID);
    assert_has(
        &down(&rig, "absent was not found").await,
        "Install tunnel-client",
    );
    fs::write(&absent, "").unwrap();
    assert_has(
        &rig.run(&["tunnel"]).await.fails(1, "").stdout,
        "cannot be run",
    );

    rig.run_with_stdin(&["key", "set", "cloudflared"], "token")
        .await
        .ok();
    rig.set("tunnel.kind", "cloudflared");
    down(&rig, "`connector.public_url` is not set").await;
}

#[tokio::test]
async fn a_connected_tunnel_whose_address_leads_elsewhere_is_down() {
    let rig = Rig::new();
    let _tunnel = SyntheticTunnel::working(&rig, "cloudflared").await;
    let nowhere = Port::reserve();
    rig.set(
        "connector.public_url",
        format!("http://127.0.0.1:{}", nowhere.number),
    );
    rig.start_daemon().await;
    let port = rig.connector_port.number;
    down(&rig, &format!("to http://127.0.0.1:{port};")).await;

    rig.set("tunnel.kind", "none");
    down(&rig, "Start the tunnel").await;
    rig.set("connector.public_url", format!("http://localhost:{port}"));
    ready(&rig).await;
}

#[tokio::test]
async fn no_tunnel_leads_to_another_programs_port() {
    let rig = Rig::new();
    let taken = TcpListener::bind((Ipv4Addr::LOCALHOST, rig.connector_port.number)).unwrap();
    let tunnel = SyntheticTunnel::working(&rig, "ngrok").await;
    assert_has(&rig.run(&["tunnel"]).await.fails(1, "").stdout, "PORT_BUSY");
    rig.run(&["stop"]).await.ok();
    assert!(
        !logged(&rig, "daemon stopped")
            .await
            .contains("tunnel started")
    );
    rig.start_daemon().await;
    drop(taken);
    ready(&rig).await;
    assert_eq!(tunnel.runs().len(), 1);
}

#[tokio::test]
async fn a_program_is_restarted_when_it_dies_and_never_outlives_the_daemon() {
    let rig = Rig::new();
    let tunnel = SyntheticTunnel::working(&rig, "ngrok").await;
    tunnel.set("stubborn", true);
    rig.start_daemon().await;
    ready(&rig).await;
    tunnel
        .chatgpt(&rig)
        .await
        .request("tools/list", json!({}))
        .await;
    rig.set("chat.workers", 3);
    until(&rig, |status| status.last_listed.is_some()).await;
    logged(&rig, "settings reloaded").await;

    signal(tunnel.pid(), libc::SIGKILL);
    logged(&rig, "its program ended with signal: 9").await;
    assert!(!ready(&rig).await.url_changed);
    assert_eq!(tunnel.runs().len(), 2);

    rig.kill_daemon().await;
    ends(&rig, tunnel.pid()).await;
}

#[tokio::test]
async fn a_command_that_follows_a_change_speaks_of_the_new_tunnel() {
    let rig = Rig::new();
    assert_has(&rig.run(&["tunnel"]).await.ok().stdout, "taken on trust");
    let tunnel = SyntheticTunnel::configured(&rig, "openai");
    assert_has(
        &rig.run(&["tunnel"]).await.fails(1, "").stdout,
        "has no key",
    );
    tunnel.give_key(&rig, SyntheticTunnel::KEY).await;
    assert_has(&rig.run(&["tunnel"]).await.ok().stdout, "openai, ready");
}
