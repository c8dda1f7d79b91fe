//! What setup does not do, and how it says so.

use std::fs;

use super::config;
use crate::support::{Rig, assert_has};

fn newcomer() -> Rig {
    let rig = Rig::new();
    rig.use_missing_browser();
    rig.unset("chat.backend");
    fs::create_dir(rig.user_home().join(".cursor")).unwrap();
    rig
}

#[track_caller]
fn assert_untouched(rig: &Rig, before: &toml::Table) {
    assert_eq!(&config(rig), before);
    assert_eq!(fs::read_dir(rig.home.root()).unwrap().count(), 1);
    assert_eq!(
        fs::read_dir(rig.user_home().join(".cursor"))
            .unwrap()
            .count(),
        0
    );
}

#[tokio::test]
async fn a_call_that_cannot_work_changes_nothing() {
    let rig = newcomer();
    let before = config(&rig);
    for (flags, code, complaint) in [
        ("", 2, "pass --yes"),
        ("--yes", 2, "pass --tunnel KIND"),
        ("--yes --tunnel openai", 2, "needs --tunnel-id"),
        ("--yes --backend api", 2, "needs --model"),
        ("--yes --backend codex --effort pro", 2, "has no Pro"),
        ("--yes --public-url https://example.test/mcp", 1, "no path"),
        ("--yes --hosts-only --reply page", 2, "cannot be used with"),
        ("--yes --remote http://127.0.0.1:1", 2, "add --hosts-only"),
    ] {
        let arguments: Vec<_> = ["setup"]
            .into_iter()
            .chain(flags.split_whitespace())
            .collect();
        rig.run(&arguments).await.fails(code, complaint);
        assert_untouched(&rig, &before);
    }
}

#[tokio::test]
async fn a_dry_run_shows_the_diff_and_starts_nothing() {
    let rig = newcomer();
    let before = config(&rig);
    let said = rig
        .run(&["setup", "--dry-run", "--tunnel", "ngrok"])
        .await
        .ok()
        .stdout;
    for part in [
        "+kind = \"ngrok\"",
        "~/.cursor/hooks.json",
        "send one test message",
    ] {
        assert_has(&said, part);
    }
    assert_untouched(&rig, &before);
}

#[tokio::test]
async fn a_missing_browser_stops_it_with_the_choices_kept() {
    let rig = newcomer();
    let failed = rig.run(&["setup", "--yes", "--reply", "page"]).await;
    let failed = failed.fails(1, "BROWSER_UNREACHABLE");
    assert_has(&failed.stderr, "run `handoff setup` again");
    assert_eq!(config(&rig)["chat"]["reply"], "page".into());
}

#[tokio::test]
async fn an_app_that_is_never_added_ends_the_wait() {
    let rig = Rig::new();
    let tunnel = format!("http://127.0.0.1:{}", rig.connector_port.number);
    let failed = rig
        .run(&[
            "setup",
            "--yes",
            "--public-url",
            &tunnel,
            "--patience",
            "1ms",
        ])
        .await;
    let failed = failed.fails(1, "ChatGPT has not reached the connector");
    assert_has(&failed.stdout, &rig.connector().await.url);
}

#[tokio::test]
async fn an_address_replaces_a_tunnel_that_has_no_use_for_one() {
    let rig = Rig::new();
    rig.set("tunnel.kind", "cloudflared-quick");
    let dry = rig
        .run(&["setup", "--dry-run", "--public-url", "http://127.0.0.1:1"])
        .await;
    assert_has(&dry.ok().stdout, "+kind = \"none\"");
}
