//! A new user's first quarter of an hour: setup, then a real coding agent's handoff.

use std::{fs, path::Path, time::Duration};

use handoff_stand_in::{Behaviour, ChipNeeded, Settings, Stage};

use crate::support::{Pty, Running, Scene, answer_to, assert_has, eventually};

const QUESTION: &str = "Does this page break any rule of that licence?";
const FILES: [(&str, &str); 2] = [
    ("LICENSE", include_str!("../../LICENSE")),
    ("src/page.js", include_str!("page.js")),
];

fn without_the_app(page: &mut Settings) {
    page.apps.retain(|app| *app != page.connector_app);
    page.apps_delay = Duration::from_secs(10);
    page.chip_needed = ChipNeeded::EveryMessage;
}

#[tokio::test]
#[ignore = "it needs Claude Code's CLI: run `scripts/interop first_use`"]
async fn setup_reaches_a_first_answer_and_then_a_real_agent_hands_off_and_is_resumed() {
    // Without the captures, the stand-in's own page plays ChatGPT.
    let scene = match super::scene(without_the_app).await {
        Some(scene) => scene,
        None => Scene::start(without_the_app).await,
    };
    scene.unset("chat.backend");
    scene.unset("chat.app");
    fs::create_dir(scene.user_home().join(".claude")).unwrap();
    scene.git(&["init"]).await;
    for (path, text) in FILES {
        scene.write(path, text);
    }
    run_setup(&scene).await;

    scene.chatgpt.script([Behaviour::Hold(Stage::BeforeSubmit)]);
    let driver = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/interop/first-use.js");
    let mut node = scene.program(Path::new("node"));
    node.env("HANDOFF_BIN", env!("CARGO_BIN_EXE_handoff"));
    node.arg(driver).arg(QUESTION);
    let mut agent = Running::start(node.args(FILES.map(|(path, _)| path)));
    let id = agent.task_id().await;
    let log = scene.home.logs().join("handoff.log");
    eventually("the agent's stop hook to wait", async || {
        let log = fs::read_to_string(&log).unwrap();
        log.contains("hook waiting").then_some(())
    })
    .await;
    scene.release().await;

    let conversation = agent.finish().await.ok().stdout;
    assert_has(&conversation, &format!("{id} completed"));
    assert_has(&conversation, &answer_to(QUESTION));
    let record = scene.chatgpt.record();
    let files = &record.task(&id).unwrap().files;
    let files = files
        .iter()
        .map(|file| (&*file.relative_path, &*file.content));
    assert!(
        files.eq(FILES),
        "ChatGPT did not read the files as they are"
    );
    assert_eq!((record.messages.len(), record.wrong_inputs), (2, vec![]));
}

/// The app is added after setup has loaded the page to check the login.
async fn run_setup(scene: &Scene) {
    let tunnel = format!("http://127.0.0.1:{}", scene.connector_port.number);
    let flags = ["setup", "--yes", "--no-service", "--public-url", &tunnel];
    let mut setup = Pty::start(scene.command(&flags));
    setup.shows("Waiting for ChatGPT.").await;
    assert_ne!(scene.chatgpt.record().page_loads, 0);
    let connector = scene.connector().await.url;
    scene.chatgpt.add_app(&connector).await.unwrap();
    let screen = setup.shows("Handoff works.").await;
    assert_eq!(setup.exits().await, Some(0));
    assert_has(&screen, "handed it in through the connector");
    assert!(!screen.contains("Thinking effort"), "{screen}");
    println!("{screen}");
}
