//! From nothing to a first answer, against the stand-in.

use std::fs;

use handoff_stand_in::{Access, Behaviour, ChipNeeded, Settings, Stage};

use super::config;
use crate::{
    support::{Api, Pty, Rig, Scene, assert_has},
    tunnels::SyntheticTunnel,
};

/// Of a user who has Cursor, and has never run setup.
async fn newcomer(change: impl FnOnce(&mut Settings)) -> Scene {
    let scene = Scene::start(change).await;
    scene.unset("chat.backend");
    scene.unset("chat.app");
    fs::create_dir(scene.user_home().join(".cursor")).unwrap();
    scene
}

/// As if they had a tunnel of their own, and had added the app.
async fn add_the_app(scene: &Scene) {
    let port = scene.connector_port.number;
    scene.set("connector.public_url", format!("http://127.0.0.1:{port}"));
    scene
        .chatgpt
        .add_app(&scene.connector().await.url)
        .await
        .unwrap();
}

#[tokio::test]
async fn the_questions_lead_to_a_first_answer_and_a_second_run_asks_none_of_them() {
    let mut scene = newcomer(|page| {
        (page.access, page.chip_needed) = (Access::Guest, ChipNeeded::EveryMessage);
        page.apps.retain(|app| *app != page.connector_app);
    })
    .await;
    let tunnel = SyntheticTunnel::install(&scene, "openai");
    scene.rig.put_on_path(tunnel.program.parent().unwrap());
    let mut command = scene.command(&["setup", "--host", "cursor", "--no-service"]);
    command.env("CONTROL_PLANE_API_KEY", SyntheticTunnel::KEY);
    let mut setup = Pty::start(command);

    // These settings name a browser, so that is the usual choice.
    setup.answers("Choose [2]:", "7").await;
    setup.answers("Type a number from 1 to 6.", "").await;
    setup
        .answers("How should ChatGPT reach this machine?", "1")
        .await;
    setup
        .answers("Its id (tunnel_…):", SyntheticTunnel::ID)
        .await;
    setup
        .answers("must never be sent", "payroll, ~/clients")
        .await;
    setup.answers("The Project's address", "").await;
    setup.answers("Set up Cursor?", "").await;
    setup.shows("ChatGPT is logged out").await;
    scene
        .chatgpt
        .configure(|page| page.access = Access::SignedIn);
    scene.chatgpt.sync().await.unwrap();
    setup.answers("Press Enter when that is done.", "").await;

    let waiting = setup.shows("Waiting for ChatGPT.").await;
    assert_has(&waiting, &format!("Tunnel: {}", SyntheticTunnel::ID));
    for part in [
        "brew install openai/tools/tunnel-client",
        "associated with your ChatGPT workspace",
        "401",
        "Create as a plugin",
    ] {
        assert_has(&waiting, part);
    }
    assert!(
        !waiting.contains("✓ ChatGPT"),
        "the tunnel's probe was taken for ChatGPT"
    );
    let url = tunnel.chatgpt(&scene).await.url;
    scene.chatgpt.add_app(&url).await.unwrap();
    setup.answers("Send one test message", "y").await;
    setup.answers("Which model should answer", "").await;
    let screen = setup.shows("Handoff works.").await;
    assert_eq!(setup.exits().await, Some(0));
    for part in [
        "✓ ChatGPT reached the connector",
        "✓ ChatGPT has Handoff's tools",
        "Allow all tools",
        "Training:",
        "Memory:",
        "handed it in through the connector",
    ] {
        assert_has(&screen, part);
    }
    assert!(!screen.contains(SyntheticTunnel::KEY));
    assert_eq!(scene.chatgpt.record().messages.len(), 1);
    assert_eq!(
        config(&scene)["chat"]["deny"],
        vec!["payroll", "~/clients"].into()
    );
    assert!(scene.user_home().join(".cursor/hooks.json").exists());

    // This daemon has only the stored key.
    scene.run(&["stop"]).await.ok();
    let before = config(&scene);
    let mut again =
        Pty::start(scene.command(&["setup", "--host", "cursor", "--no-test", "--no-service"]));
    again.answers("Add another route?", "").await;
    assert_has(
        &again.shows("Handoff is set up").await,
        "✓ ChatGPT has the app",
    );
    assert_eq!((again.exits().await, config(&scene)), (Some(0), before));
    assert_has(
        &scene.run(&["check"]).await.ok().stdout,
        "Nothing is broken.",
    );
}

#[tokio::test]
async fn a_plan_that_cannot_write_is_explained_and_the_page_then_works() {
    let scene = newcomer(|page| page.behaviour = Behaviour::NeverSubmit).await;
    add_the_app(&scene).await;
    let failed = scene.run(&["setup", "--yes"]).await;
    let failed = failed.fails(1, "may read a task but not hand in an answer on your plan");
    for choice in [
        "--model NAME",
        "--reply auto",
        "--backend api",
        "--backend manual",
    ] {
        assert_has(&failed.stderr, choice);
    }

    let said = scene
        .run(&["setup", "--yes", "--reply", "page"])
        .await
        .ok()
        .stdout;
    for part in [
        "terms forbid extracting output",
        "read off the page",
        "Handoff works.",
    ] {
        assert_has(&said, part);
    }
    assert!(!said.contains("The tunnel"), "{said}");
}

#[tokio::test]
async fn an_app_that_was_added_but_not_installed_is_explained_and_tried_again() {
    let scene = newcomer(|_| {}).await;
    scene.set("timeouts.app_list", "1s");
    add_the_app(&scene).await;
    scene
        .chatgpt
        .configure(|page| page.uninstalled_apps = std::mem::take(&mut page.apps));
    let flags = ["setup", "--yes", "--model", "o3"];
    scene.run(&flags).await.fails(1, "not installed");

    let mut setup = Pty::start(scene.command(&["setup", "--no-service", "--reply", "mcp"]));
    setup.answers("Send one test message", "").await;
    setup.shows("and install it.").await;
    scene
        .chatgpt
        .configure(|page| page.apps = std::mem::take(&mut page.uninstalled_apps));
    setup.answers("Try again now?", "").await;
    setup.shows("Handoff works.").await;
    let record = scene.chatgpt.record();
    assert_eq!((record.messages.len(), record.wrong_inputs), (1, vec![]));
}

#[tokio::test]
async fn an_interrupted_run_is_resumed_without_a_second_message() {
    let scene = newcomer(|_| {}).await;
    add_the_app(&scene).await;
    scene.chatgpt.script([Behaviour::Hold(Stage::BeforeSubmit)]);
    let interrupted = scene.spawn(&["setup", "--yes"]);
    scene.sees(|record| !record.paused.is_empty()).await;
    drop(interrupted);

    let mut resumed = Pty::start(scene.command(&["setup", "--yes"]));
    resumed.shows("still open; waiting for that one").await;
    scene.release().await;
    resumed.shows("Handoff works.").await;
    assert_eq!(scene.chatgpt.record().messages.len(), 1);
}

#[tokio::test]
async fn an_api_is_set_up_by_flags_with_no_browser_or_tunnel() {
    let (mut rig, api) = (Rig::new(), Api::listen(0).await);
    rig.env.insert("HANDOFF_API_KEY", "private-key".into());
    let flags = [
        "--backend",
        "api",
        "--api-url",
        &api.base_url,
        "--model",
        Api::MODEL,
    ];
    let said = rig
        .run(&[&["setup", "--yes"], &flags[..]].concat())
        .await
        .ok()
        .stdout;
    assert_has(&said, "An answer came from synthetic/model-1");

    rig.run(&["stop"]).await.ok();
    rig.env.remove("HANDOFF_API_KEY");
    rig.run(&["ask", "And now?"]).await.ok();
    assert_eq!(
        api.request(2).await.authorization.unwrap(),
        "Bearer private-key"
    );
}

#[tokio::test]
async fn a_model_is_kept_only_once_it_has_answered() {
    let scene = newcomer(|_| {}).await;
    scene
        .run(&["setup", "--yes", "--reply", "page", "--no-test"])
        .await
        .ok();
    let offered = Settings::default().models[0].label.clone();
    let mut setup = Pty::start(scene.command(&["setup", "--no-service"]));
    setup.answers("Add another route?", "").await;
    setup.answers("Send one test message", "").await;
    setup.answers("Which model should answer", "Mistyped").await;
    setup.shows(&offered).await;
    assert_eq!(config(&scene)["chat"].get("model"), None);
    setup.answers(&offered, &offered).await;
    setup.shows("Handoff works.").await;
    assert_eq!(config(&scene)["chat"]["model"], offered.into());
}

#[tokio::test]
async fn a_test_notification_is_sent_and_what_may_drop_it_is_said() {
    for (status, words) in [
        (0, "If you did not see it"),
        (1, "no notification can be shown"),
    ] {
        let mut rig = Rig::new();
        rig.set("daemon.notifications", true);
        for program in ["notify-send", "osascript"] {
            rig.install_script(
                program,
                &format!("echo \"$*\" > \"$HOME/shown\"; exit {status}"),
            );
        }
        assert_has(&rig.run(&["setup", "--yes"]).await.ok().stdout, words);
        let shown = fs::read_to_string(rig.user_home().join("shown")).unwrap();
        assert_has(&shown, "Handoff's test");
    }
}

#[tokio::test]
async fn a_project_is_offered_for_the_browser_alone() {
    let rig = Rig::new();
    rig.use_missing_browser();
    let project = "http://127.0.0.1:9/g/g-p-1-handoff/project";
    let flags = ["setup", "--dry-run", "--reply", "page", "--backend"];
    let mut setup = Pty::start(rig.command(&[&flags[..], &["browser"]].concat()));
    setup
        .answers("The Project's address", "http://127.0.0.1:9/c/1")
        .await;
    setup
        .answers(
            "one chat's address",
            &format!("{project}{}", "\n".repeat(12)),
        )
        .await;
    setup.shows(&format!("url = \"{project}\"")).await;

    let mut setup = Pty::start(rig.command(&[&flags[..], &["macos"]].concat()));
    assert!(!setup.shows("Your coding agents").await.contains("Project"));
}
