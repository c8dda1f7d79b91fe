//! The key goes to the configured server and nowhere else.

use std::{fs, path::Path};

use super::{assert_failed, on_api, outcome};
use crate::support::{Api, ApiReply, Rig, assert_has};

const KEY: &str = "sk-synthetic-5f0c1d2e3a4b";

fn assert_nowhere_under(folder: &Path, secret: &str) {
    for path in fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        if path.is_dir() {
            assert_nowhere_under(&path, secret);
        } else if let Ok(bytes) = fs::read(&path) {
            assert!(
                !String::from_utf8_lossy(&bytes).contains(secret),
                "{}",
                path.display()
            );
        }
    }
}

#[tokio::test]
async fn the_key_is_sent_but_never_echoed_stored_or_redirected() {
    let (mut rig, api) = on_api().await;
    rig.env.insert("HANDOFF_API_KEY", KEY.into());
    let elsewhere = Api::listen(0).await;
    let location = format!("{}/chat/completions", elsewhere.base_url);
    for (reply, reason, words) in [
        (
            ApiReply::error(401, "Wrong key sk-s***3a4b"),
            "API_NOT_CONFIGURED",
            "(HTTP 401; the key was not accepted)",
        ),
        (
            ApiReply::error(400, &format!("Bad header: Bearer {KEY}")),
            "API_REFUSED",
            "Bearer [key]",
        ),
        (
            ApiReply::error(307, "Moved").header("location", &location),
            "API_REFUSED",
            "follows no redirect",
        ),
    ] {
        api.script(reply);
        assert_failed(&outcome(&rig, &["Why?"]).await, reason, words);
    }
    assert_eq!(
        api.request(1).await.authorization,
        Some(format!("Bearer {KEY}"))
    );
    assert_eq!((api.requests().len(), elsewhere.requests().len()), (3, 0));
    rig.run(&["stop"]).await.ok();
    assert_nowhere_under(rig.home.root(), KEY);
}

#[tokio::test]
async fn a_key_alone_does_not_choose_the_backend() {
    let mut rig = Rig::new();
    rig.use_missing_browser();
    rig.env.insert("HANDOFF_API_KEY", KEY.into());
    let api = Api::start(&rig).await;
    rig.spawn(&["ask", "For ChatGPT"])
        .says("BROWSER_UNREACHABLE")
        .await;
    let named = outcome(&rig, &["For the API", "--backend", "api"]).await;
    assert_has(named["result"].as_str().unwrap(), "For the API");
    assert_eq!(api.requests().len(), 1);
}

#[tokio::test]
async fn a_task_waits_until_a_model_is_set() {
    let rig = Rig::new();
    let api = Api::listen(0).await;
    rig.set("chat.backend", "api");
    rig.set("api.base_url", api.base_url.as_str());
    let mut asking = rig.spawn(&["ask", "Why?"]);
    assert_has(&asking.says("Set `api.model`").await, "API_NOT_CONFIGURED");
    assert!(api.requests().is_empty());
    rig.set("api.model", Api::MODEL);
    assert_has(&asking.finish().await.ok().stdout, "Why?");
}

#[tokio::test]
async fn a_proxy_is_used_but_never_for_loopback() {
    let (mut rig, api) = on_api().await;
    // Any HTTP server that takes a whole URL as a request's target can play a proxy.
    let proxy = Api::listen(0).await;
    let address = proxy.base_url.trim_end_matches("/v1");
    rig.env.insert("HTTP_PROXY", address.into());
    for host in ["127.0.0.1", "localhost"] {
        rig.set("api.base_url", api.base_url.replace("127.0.0.1", host));
        assert_eq!(outcome(&rig, &["Direct?"]).await["status"], "COMPLETED");
    }
    rig.set("api.base_url", "http://models.invalid/v1");
    assert_eq!(outcome(&rig, &["Proxied?"]).await["status"], "COMPLETED");
    assert_eq!((api.requests().len(), proxy.requests().len()), (2, 1));
}
