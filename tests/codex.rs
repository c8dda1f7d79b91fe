//! The Codex backend and its setup, with a synthetic Codex. `tests/interop/codex.test.js` has the real one.

use std::fs;

use serde_json::json;

use crate::support::{ApiReply, Codex, Era, Pty, Rig, Scene, assert_has, eventually};

async fn with_codex() -> (Rig, Codex) {
    let rig = Rig::new();
    rig.set("chat.backend", "codex");
    let codex = Codex::install(&rig).await;
    (rig, codex)
}

async fn has_ended(codex: &Codex) {
    eventually("Codex to exit", async || {
        (!codex.is_running()).then_some(())
    })
    .await;
}

/// Nothing says how to reach a model. There is no browser either, should anything try it.
fn forget_the_backend(rig: &Rig) {
    rig.use_missing_browser();
    rig.unset("chat.backend");
    rig.unset("chat.url");
}

#[tokio::test]
async fn a_question_and_its_follow_up_get_only_our_tools() {
    let (rig, codex) = with_codex().await;
    let config = "model = \"gpt-5.5\"\n[mcp_servers.other]\ncommand = \"other\"\n";
    fs::write(codex.home.join("config.toml"), config).unwrap();
    fs::write(codex.home.join("AGENTS.md"), "Hand off.").unwrap();
    rig.set("codex.effort", "high");
    codex
        .api
        .script(ApiReply::tool("handoff_get_task_status", json!({})));
    codex.api.script(ApiReply::text("Blue."));
    let first = rig.json(&["ask", "What colour?"]).await;
    assert_eq!(first["result"], "Blue.");
    let by = &first["answeredBy"];
    assert_eq!(by["backend"], "codex");
    assert_eq!(
        by["usage"],
        json!({ "inputTokens": 22, "outputTokens": 14 })
    );
    let request = codex.api.request(1).await.body;
    assert_eq!(
        (&request["model"], &request["effort"]),
        (&json!("gpt-5.5"), &json!("high"))
    );
    let tools = request["tools"].as_array().unwrap();
    assert!(
        tools
            .iter()
            .all(|tool| tool.as_str().unwrap().starts_with("handoff_")),
        "{tools:?}"
    );

    let submission = json!({ "result": "Still blue." });
    codex
        .api
        .script(ApiReply::tool("handoff_submit_result", submission));
    let again = [
        "ask",
        "Sure?",
        "--follow-up",
        "last",
        "--model",
        "GPT-6.3 Astra",
    ];
    let second = rig.run(&again).await.ok();
    assert_eq!(second.stdout, "Still blue.");
    assert_has(&second.stderr, "11 in, 7 out");
    let request = codex.api.request(3).await;
    assert_eq!(request.body["model"], "gpt-6.3-astra");
    assert_has(&request.said_by("user")[0], "What colour?");
    assert_eq!(request.said_by("assistant"), ["Blue."]);
    has_ended(&codex).await;
    assert_eq!(codex.api.requests().len(), 3);
}

#[tokio::test]
async fn a_slow_start_is_not_blamed_on_a_page() {
    let (rig, codex) = with_codex().await;
    let script = fs::read_to_string(&codex.program).unwrap();
    let once = "\nmkdir \"$0.started\" 2>/dev/null && sleep 3\n";
    fs::write(&codex.program, script.replacen('\n', once, 1)).unwrap();
    codex.api.script(ApiReply::text("Blue."));
    let asked = rig.run(&["ask", "What colour?"]).await.ok();
    assert!(!asked.stderr.contains("PAGE_LOADING"), "{}", asked.stderr);
    assert_has(&asked.stdout, "Blue.");
    let shown = rig.run(&["show", "last"]).await.ok().stdout;
    assert!(!shown.contains("Answer via"), "{shown}");
}

#[tokio::test]
async fn a_job_changes_files_under_its_grant_and_a_question_cannot() {
    let (rig, codex) = with_codex().await;
    rig.approve(&["read", "write", "command"]);
    let patch = json!({ "patch": "*** Begin Patch\n*** Add File: done\n+x\n*** End Patch" });
    let play = || {
        codex
            .api
            .script(ApiReply::tool("handoff_apply_patch", patch.clone()));
        codex.api.script(ApiReply::text("Made it."));
    };
    play();
    rig.run(&["ask", "Make it."]).await.ok();
    assert!(!rig.workspace.join("done").exists());
    play();
    let job = rig
        .run(&["work", "Make it.", "--check", "cat done"])
        .await
        .ok();
    assert_has(&job.stdout, "The check passed");
}

#[tokio::test]
async fn a_cancel_or_a_killed_daemon_leaves_no_codex_and_nothing_is_sent_again() {
    let (rig, codex) = with_codex().await;
    codex.api.hold();
    let cancelled = rig.ask("First").await;
    codex.api.request(1).await;
    rig.run(&["cancel", &cancelled]).await.ok();
    has_ended(&codex).await;

    let lost = rig.ask("Second").await;
    codex.api.request(2).await;
    rig.kill_daemon().await;
    has_ended(&codex).await;
    rig.run(&["wait", &lost]).await.fails(1, "CODEX_FAILED");
    assert_eq!(codex.api.requests().len(), 2);
    let runs = rig.home.run().join("codex");
    let is_tidy = async || fs::read_dir(&runs).unwrap().next().is_none().then_some(());
    eventually("the private homes to be deleted", is_tidy).await;
    assert!(codex.home.join("auth.json").exists());
}

#[tokio::test]
async fn each_obstacle_has_a_reason_and_a_fix() {
    let (rig, codex) = with_codex().await;
    let doctor_says = async |words: &str| {
        let doctor = rig.run(&["doctor"]).await;
        assert_has(&doctor.stdout, words);
    };
    let away = codex.program.with_extension("away");
    fs::rename(&codex.program, &away).unwrap();
    doctor_says("npm install -g @openai/codex").await;
    fs::rename(&away, &codex.program).unwrap();
    codex.behave(json!({ "version": "0.98.0" }));
    doctor_says("it is 0.98.0").await;

    codex.behave(json!({ "newTool": "read_disk" }));
    let refused = rig.run(&["doctor"]).await.stdout;
    assert_has(&refused, "it offers read_disk");
    rig.run(&["ask", "Safe?"])
        .await
        .fails(1, "CODEX_NOT_ISOLATED");
    codex.behave(json!({}));
    for flags in [
        &["--effort", "pro"][..],
        &["--model", "GPT-6 Pro"],
        &["--deep-research"],
    ] {
        let asked = rig.run(&[&["ask", "Hard?"], flags].concat()).await;
        assert_has(&asked.fails(1, "MODEL_UNAVAILABLE").stderr, "browser");
    }
    assert!(codex.api.requests().is_empty());

    // No rule finds this secret, and the quote ends in the middle of it.
    let token = fs::read_to_string(rig.home.token()).unwrap();
    let words = format!("Try again at 10:40 AM. {}{token}", "so ".repeat(120));
    codex.api.script(ApiReply::error(429, &words));
    let limited = rig
        .run(&["ask", "More?"])
        .await
        .fails(1, "CODEX_LIMIT_REACHED");
    assert_has(&limited.stderr, "10:40 AM");
    assert!(!limited.stderr.contains(&token[..12]), "{}", limited.stderr);

    codex.log_out();
    let config = codex.home.join("config.toml");
    fs::write(&config, "cli_auth_credentials_store = 'keyring'").unwrap();
    doctor_says("codex-login\" codex login").await;
    fs::remove_file(config).unwrap();
    doctor_says("Run `codex login`").await;
    let mut waiting = rig.spawn(&["ask", "Later?"]);
    waiting.says("CODEX_LOGGED_OUT").await;
    codex.log_in();
    doctor_says("Ready, with gpt-6.3-astra").await;
    assert_has(&waiting.finish().await.ok().stdout, "Later?");
}

#[tokio::test]
async fn with_no_setup_a_question_is_refused_and_two_answers_set_codex_up() {
    let mut rig = Rig::new();
    let codex = Codex::install(&rig).await;
    forget_the_backend(&rig);
    rig.unset("codex.path");
    rig.put_on_path(codex.program.parent().unwrap());
    rig.run(&["ask", "Hello?"])
        .await
        .fails(1, "Run `handoff setup`");
    let question = json!({ "type": "research", "prompt": "Hello?" });
    let refusal = rig
        .mcp(Era::Initialize)
        .await
        .call("handoff_create_task", question)
        .await;
    assert_has(&refusal.unwrap_err(), "Run `handoff setup`");
    // Doctor starts no browser, whose profile would count as a choice.
    let doctor = rig.run(&["doctor"]).await.stdout;
    assert_has(&doctor, "No route to a model has been chosen");
    assert!(!doctor.contains("BROWSER_UNREACHABLE"), "{doctor}");

    let mut setup = Pty::start(rig.command(&["setup", "--host", "cursor,codex"]));
    setup.answers("Choose [1]:", "").await;
    setup
        .answers("Set up Cursor, Codex, each with files like these?", "")
        .await;
    let screen = setup.shows("Handoff works.").await;
    assert_eq!(setup.exits().await, Some(0));
    assert_has(&screen, "An answer came from gpt-6.3-astra");
    assert!(rig.user_home().join(".cursor/hooks.json").exists());
    assert_has(&rig.run(&["ask", "Hello?"]).await.ok().stdout, "Hello?");
}

#[cfg(not(target_os = "macos"))]
#[tokio::test]
async fn setup_refuses_the_mac_app_on_another_system() {
    let rig = Rig::new();
    rig.set("chat.backend", "codex");
    let mut setup = Pty::start(rig.command(&["setup", "--no-service", "--no-test"]));
    setup.answers("Add another route?", "5").await;
    setup.shows("needs a Mac; run `handoff setup` again").await;
    assert_eq!(setup.exits().await, Some(1));
}

#[tokio::test]
async fn a_second_setup_adds_the_browser_which_then_takes_pro() {
    let scene = Scene::start(|_| {}).await;
    let codex = Codex::install(&scene).await;
    scene.set("chat.backend", "codex");
    let refused = scene.run(&["ask", "Early?", "--effort", "pro"]).await;
    refused.fails(1, "add the browser");
    let mut setup =
        Pty::start(scene.command(&["setup", "--no-service", "--no-test", "--host", "codex"]));
    setup
        .answers("Questions go to Codex. Add another route?", "4")
        .await;
    setup.answers("Make it the default?", "").await;
    setup.answers("The Project's address", "").await;
    setup.answers("Set up Codex?", "n").await;
    setup
        .shows("those for Pro or deep research to ChatGPT in Chrome")
        .await;
    assert_eq!(setup.exits().await, Some(0));

    scene.run(&["retry", "last"]).await.ok();
    let retried = scene.json(&["wait", "last"]).await;
    assert_eq!(retried["answeredBy"]["backend"], "browser");
    let usual = scene.json(&["ask", "Easy?"]).await;
    let hard = scene.json(&["ask", "Hard?", "--effort", "pro"]).await;
    let backends = [&usual, &hard].map(|task| task["answeredBy"]["backend"].clone());
    assert_eq!(backends, ["codex", "browser"]);
    assert_eq!(codex.api.requests().len(), 1);
}

#[tokio::test]
async fn a_browser_that_was_used_without_setup_stays_when_codex_is_added() {
    let rig = Rig::new();
    let _codex = Codex::install(&rig).await;
    forget_the_backend(&rig);
    fs::create_dir_all(rig.home.browser_profile()).unwrap();
    let setup = ["setup", "--no-test", "--host", "cursor"];
    let adding = [&setup[..], &["--yes", "--backend", "codex", "--add"]].concat();
    let added = rig.run(&adding).await.ok();
    assert_has(
        &(added.stdout + &added.stderr),
        "Questions still go to ChatGPT in Chrome",
    );

    let mut terminal = Pty::start(rig.command(&setup));
    terminal.answers("Choose [2]:", "1").await;
    terminal.answers("Make it the default?", "y").await;
    terminal
        .shows("those for Pro or deep research to ChatGPT in Chrome")
        .await;
    assert_eq!(terminal.exits().await, Some(0));
}

#[tokio::test]
async fn an_image_goes_in_the_message_a_pdf_as_text_and_a_scan_is_refused() {
    use crate::support::samples::{pdf, png};

    let (rig, codex) = with_codex().await;
    rig.write("shot.png", png(4, 3));
    rig.write("spec.pdf", pdf("Five attempts"));
    rig.write("scan.pdf", pdf(""));
    let refused = rig.run(&["ask", "Why?", "-f", "scan.pdf"]).await;
    refused.fails(1, "scan.pdf is a PDF with no text");
    rig.json(&["ask", "Why?", "-f", "shot.png", "-f", "spec.pdf"])
        .await;
    let request = codex.api.request(1).await.body.to_string();
    assert_has(&request, "data:image/png;base64,");
    assert_has(&request, "Five attempts");
}
