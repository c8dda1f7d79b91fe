//! A model mends a real project.

use handoff_stand_in::Hands;
use serde_json::json;

use super::{ALL, lend_toolchains};
use crate::support::{Scene, assert_has, word_after};

const BROKEN: &str = "pub fn add(a: u8, b: u8) -> u8 {\r\n    a - b\r\n}\r\n#[test]\r\nfn adds() { assert_eq!(add(2, 1), 3); }";

async fn test(hands: &Hands) -> String {
    let mut all = hands
        .call(
            "exec_command",
            json!({ "cmd": "cargo test -q", "yield_time_ms": 30_000 }),
        )
        .await
        .unwrap();
    while !all.contains("Process exited") {
        let id: u32 = word_after(&all, "session ID ").parse().unwrap();
        all += &hands
            .call("write_stdin", json!({ "session_id": id }))
            .await
            .unwrap();
    }
    all
}

#[tokio::test]
async fn the_model_finds_a_failing_test_mends_it_and_undo_restores_the_tree() {
    let mut scene = Scene::start(|_| {}).await;
    lend_toolchains(&mut scene.rig);
    scene.approve(&ALL);
    scene.write(
        "Cargo.toml",
        "[package]\nname = \"sample\"\nedition = \"2021\"\n[lib]\ndoctest = false\n",
    );
    scene.write("src/lib.rs", BROKEN);
    scene.chatgpt.work_with(async |_, hands| {
        let failing = word_after(&test(&hands).await, "\n---- ");
        let found = hands
            .call(
                "find",
                json!({ "query": format!("fn {failing}"), "mode": "content" }),
            )
            .await
            .unwrap();
        let path = found.lines().nth(1)?.split(':').next()?;
        hands
            .call("read", json!({ "paths": [path] }))
            .await
            .unwrap();
        let patch = format!(
            "*** Begin Patch\n*** Update File: {path}\n@@\n-    a - b\n+    a + b\n*** End Patch"
        );
        hands
            .call("apply_patch", json!({ "patch": patch }))
            .await
            .unwrap();
        Some(test(&hands).await)
    });
    let task = scene
        .create_with("Mend the failing test.", |task| task.write = true)
        .await;
    assert_has(&scene.answer(&task).await, "1 passed");
    let source = || std::fs::read_to_string(scene.workspace.join("src/lib.rs")).unwrap();
    assert_eq!(source(), BROKEN.replace("a - b", "a + b"));

    scene.sees(|record| !record.ended_turns.is_empty()).await;
    let entries = scene
        .api()
        .entries(task.as_str(), &Default::default())
        .await
        .unwrap();
    let tools: Vec<_> = entries
        .iter()
        .filter_map(|entry| entry.tool.as_deref())
        .filter(|tool| *tool != "write_stdin")
        .collect();
    assert_eq!(
        tools.join(" "),
        "handoff_get_task exec_command find read apply_patch exec_command handoff_submit_result"
    );
    assert!(entries.iter().any(|entry| entry.text.contains("1 failed")));
    assert_has(&scene.run(&["undo"]).await.ok().stdout, "src/lib.rs");
    assert_eq!(source(), BROKEN);
    assert_has(
        &scene.run(&["sessions", "show", "last"]).await.ok().stdout,
        ", undone]",
    );
    scene.run(&["undo"]).await.fails(1, "left to undo");
}
