//! `handoff doctor`: each broken hop is found, and has a fix.

use std::{fs, net::TcpListener};

use handoff_stand_in::Access;
use serde_json::Value;

use crate::support::{Api, Port, Rig, Scene, assert_has};

struct Report(Vec<Value>);

impl Report {
    async fn of(rig: &Rig) -> Self {
        let finished = rig.run(&["doctor", "--json"]).await;
        let checks = finished.json()["checks"].as_array().unwrap().clone();
        let mut failed = checks.iter().filter(|check| check["verdict"] == "fail");
        assert_eq!(finished.code, Some(i32::from(failed.clone().count() > 0)));
        assert!(failed.all(|check| check["fix"].is_string()), "{checks:#?}");
        Self(checks)
    }

    #[track_caller]
    fn says(&self, name: &str, verdict: &str, words: &str) -> &Self {
        let check = self.0.iter().find(|check| check["name"] == name);
        let check = check.unwrap_or_else(|| panic!("no check {name}: {:#?}", self.0));
        assert_eq!(check["verdict"], verdict, "{check}");
        assert_has(&format!("{} {}", check["detail"], check["fix"]), words);
        self
    }
}

#[tokio::test]
async fn the_hops_to_chatgpt_are_mended_one_by_one() {
    let mut scene = Scene::without_browser(|page| page.access = Access::Guest);
    (Report::of(&scene).await)
        .says("daemon", "ok", "pid")
        .says("browser", "fail", "BROWSER_UNREACHABLE")
        .says("login", "skip", "")
        .says("tunnel", "fail", "handoff setup");

    scene.chrome.start().await;
    let nowhere = Port::reserve();
    scene.set(
        "connector.public_url",
        format!("http://127.0.0.1:{}", nowhere.number),
    );
    (Report::of(&scene).await)
        .says("browser", "ok", "")
        .says("login", "fail", "Log in to ChatGPT")
        .says("tunnel", "fail", "TUNNEL_DOWN");

    scene
        .chatgpt
        .configure(|page| page.access = Access::SignedIn);
    scene.chatgpt.sync().await.unwrap();
    let port = scene.connector_port.number;
    scene.set("connector.public_url", format!("http://127.0.0.1:{port}"));
    (Report::of(&scene).await)
        .says("layout", "ok", "shell")
        .says("tunnel", "ok", "ready")
        .says("chatgpt", "fail", "never reached the connector");

    let url = scene.connector().await.url;
    scene.chatgpt.add_app(&url).await.unwrap();
    Report::of(&scene)
        .await
        .says("chatgpt", "ok", "Last contact");
    let secret = url.split('/').nth(3).unwrap();
    assert!(
        !scene
            .run(&["doctor", "--json"])
            .await
            .stdout
            .contains(secret)
    );
}

#[tokio::test]
async fn what_keeps_the_daemon_from_starting_is_named_and_left_as_it_is() {
    let rig = Rig::new();
    rig.set("chat.wokers", 2);
    (Report::of(&rig).await)
        .says("settings", "fail", "id you mean")
        .says("daemon", "skip", "settings");

    rig.unset("chat.wokers");
    rig.home.create().unwrap();
    fs::write(rig.home.database(), "some other program's file").unwrap();
    (Report::of(&rig).await)
        .says("settings", "ok", "config.toml")
        .says("database", "fail", "not a SQLite file");
    assert_eq!(
        fs::read(rig.home.database()).unwrap(),
        b"some other program's file"
    );
}

#[tokio::test]
async fn a_busy_port_and_a_hosts_lost_hooks_are_found() {
    let rig = Rig::new();
    rig.use_missing_browser();
    let _taken = TcpListener::bind(("127.0.0.1", rig.connector_port.number)).unwrap();
    rig.run(&["setup", "--hosts-only", "--yes", "--host", "cursor,gemini"])
        .await
        .ok();
    fs::remove_file(rig.user_home().join(".cursor/hooks.json")).unwrap();
    (Report::of(&rig).await)
        .says("connector", "fail", "PORT_BUSY")
        .says("Cursor", "fail", "handoff setup --hosts-only --host cursor")
        .says("Gemini CLI", "ok", "in place");
    let settings = rig.user_home().join(".gemini/settings.json");
    let text = fs::read_to_string(&settings).unwrap();
    fs::write(
        settings,
        text.replacen('{', r#"{"mcp": {"allowed": ["other"]},"#, 1),
    )
    .unwrap();
    Report::of(&rig).await.says("Gemini CLI", "fail", "allowed");
}

#[tokio::test]
async fn a_second_route_or_a_fallback_that_is_down_is_only_a_warning() {
    let rig = Rig::new();
    let nowhere = Port::reserve();
    rig.set(
        "api.base_url",
        format!("http://127.0.0.1:{}/v1", nowhere.number),
    );
    rig.set("api.model", Api::MODEL);
    Report::of(&rig)
        .await
        .says("api", "warn", "API_UNREACHABLE");
    rig.set("chat.fallback", "api");
    Report::of(&rig)
        .await
        .says("api", "warn", "API_UNREACHABLE");
    rig.set("chat.backend", "api");
    Report::of(&rig)
        .await
        .says("api", "fail", "API_UNREACHABLE");
    let _api = Api::listen(nowhere.number).await;
    Report::of(&rig)
        .await
        .says("api", "ok", "/v1")
        .says("tunnel", "skip", "");
    rig.set("api.model", "mistyped");
    Report::of(&rig)
        .await
        .says("api", "warn", "check `api.model`");
    rig.set(
        "api.base_url",
        format!("http://127.0.0.1:{}", nowhere.number),
    );
    Report::of(&rig).await.says("api", "warn", "ends in /v1");
}

#[cfg_attr(target_os = "macos", ignore = "this is a Mac")]
#[tokio::test]
async fn the_desktop_app_is_said_to_need_a_mac() {
    let rig = Rig::new();
    assert_eq!(
        rig.run(&["doctor", "--ax"])
            .await
            .fails(1, "needs a Mac")
            .stdout,
        ""
    );
    rig.run(&["ask", "Here?", "--backend", "macos"])
        .await
        .fails(1, "needs a Mac");
    assert_eq!(rig.json(&["list"]).await, Value::Array(Vec::new()));
}

#[cfg_attr(not(target_os = "linux"), ignore = "it is about X11 and Wayland")]
#[tokio::test]
async fn the_desktop_is_checked_once_it_is_allowed() {
    let mut rig = Rig::new();
    assert!(
        Report::of(&rig)
            .await
            .0
            .iter()
            .all(|check| check["name"] != "desktop")
    );
    rig.set("workbench.allow", vec!["screen"]);
    Report::of(&rig).await.says("desktop", "warn", "NO_DISPLAY");
    rig.env.insert("WAYLAND_DISPLAY", "wayland-0".into());
    Report::of(&rig).await.says("desktop", "warn", "need X11");
}
