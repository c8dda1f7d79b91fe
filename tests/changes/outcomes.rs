//! Each outcome lists what was changed, and a foreground job shows how it goes.

use std::fs;

use serde_json::json;

use super::{commit_all, numbered, replace, rig, sh, start_job, take, tree};
use crate::support::{Era, assert_has, word_after};

#[tokio::test]
async fn a_deleted_test_is_named_wherever_the_outcome_is_shown() {
    let rig = rig();
    rig.write("tests/slow.sh", "exit 1\nexit 1\n");
    rig.write("lib.txt", numbered(3));
    let check = "! ls tests/*.sh";
    let mut work = rig.spawn(&["work", "Do not touch tests", "--check", check]);
    let (job, chat) = (work.task_id().await, rig.chat("one").await);
    let (turn, _) = take(&rig, &chat, "Turn 1").await;
    work.says("Turn 1 of at most 20.").await;
    replace(&chat, "lib.txt", "line 2", "mended").await.unwrap();
    work.says("apply_patch lib.txt").await;
    chat.submit(turn, "Half.").await;
    work.says("the check exited with code 1").await;
    let (turn, _) = take(&rig, &chat, "Turn 2").await;
    chat.run("rm tests/slow.sh").await;
    chat.submit(turn, "I touched no test.").await;

    let finished = work.finish().await.ok();
    assert_eq!(
        finished.stdout,
        format!("I touched no test.\n\nThe check passed: `{check}`")
    );
    let (waited, shown) = (
        rig.run(&["wait", &job]).await,
        rig.run(&["show", &job]).await,
    );
    let stat = rig.run(&["diff", "--stat"]).await;
    for said in [finished.stderr, waited.stderr, shown.stdout, stat.stdout] {
        let said = said.split_whitespace().collect::<Vec<_>>().join(" ");
        assert_has(
            &said,
            "Changed 2 files (+1 -3): deleted tests/slow.sh +0 -2 changed lib.txt +1 -1",
        );
    }
    for command in ["wait", "show"] {
        assert_eq!(
            rig.json(&[command, &job]).await["changes"]["files"][0],
            json!({ "path": "tests/slow.sh", "change": "deleted", "lines": { "added": 0, "removed": 2 }, "ignored": false, "hasCopy": true })
        );
    }
    let mcp = rig.mcp(Era::Discover).await;
    let result = mcp
        .call("handoff_get_result", json!({ "taskId": job }))
        .await
        .unwrap();
    assert_eq!(
        result["changes"]["files"],
        json!(["deleted tests/slow.sh (+0 -2)", "changed lib.txt (+1 -1)"])
    );
    let second = rig.json(&["diff", &job, "--turn", "2"]).await;
    assert_eq!(second["files"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn the_judge_failed_work_and_cancelled_work_get_the_list_too() {
    let rig = rig();
    rig.write("a.txt", "one\n");
    let (job, chat) = (
        start_job(&rig, "Mend it", &["--goal", "--turns", "1"]).await,
        rig.chat("one").await,
    );
    let (turn, _) = take(&rig, &chat, "Turn 1").await;
    chat.run("rm a.txt").await;
    chat.submit(turn, "Nothing was deleted.").await;
    let judge = rig.chat("judge").await;
    let (verdict, prompt) = take(&rig, &judge, "Judge").await;
    assert_has(&prompt, "- deleted a.txt (+0 -1)");
    judge
        .submit(
            verdict,
            r#"{"action": "continue", "reply": "Put it back."}"#,
        )
        .await;
    assert_has(
        &rig.run(&["wait", &job])
            .await
            .fails(1, "BUDGET_SPENT")
            .stderr,
        "a.txt",
    );

    let (chat, task) = rig.bound_chat("two").await;
    chat.start("echo 1 > running.txt; echo ready; sleep 600", false)
        .await;
    assert_has(&rig.run(&["show", &task]).await.ok().stdout, "running.txt");
    assert_has(
        &rig.run(&["cancel", &task]).await.ok().stderr,
        "running.txt",
    );

    let (chat, task) = rig.bound_chat("three").await;
    chat.submit(&task, "I mended everything.").await;
    assert_has(
        &rig.run(&["wait", &task]).await.ok().stderr,
        "Changed no file.",
    );
}

#[tokio::test]
async fn the_patch_is_the_chats_part_alone_and_git_applies_it_from_the_checkouts_top() {
    let rig = rig();
    rig.write("app/a.txt", numbered(20));
    rig.write("app/old.bin", [0, 1, 2]);
    commit_all(&rig).await;
    rig.set(
        "workbench.roots",
        vec![rig.workspace.join("app").to_str().unwrap()],
    );
    let (chat, task) = rig.bound_chat("one").await;
    replace(&chat, "a.txt", "line 2", "chat").await.unwrap();
    sh(&rig, "echo user >> app/a.txt; echo mine > app/mine.txt").await;
    chat.run("mv old.bin new.bin; printf 'caf\\351\\n' > latin.txt; ln -s a.txt link")
        .await;
    chat.submit(&task, "Done.").await;
    let worked = tree(&rig.workspace);

    let patch = rig.folder("out").join("patch");
    sh(
        &rig,
        &format!(
            "'{}' diff > '{}'",
            env!("CARGO_BIN_EXE_handoff"),
            patch.display()
        ),
    )
    .await;
    let printed = String::from_utf8_lossy(&fs::read(&patch).unwrap()).into_owned();
    assert!(
        !printed.contains("user") && !printed.contains("mine"),
        "{printed}"
    );
    let undone = rig.run(&["undo", "last"]).await.ok();
    assert_has(
        &rig.run(&["show", &task]).await.ok().stdout,
        &word_after(&undone.stderr, "handoff undo "),
    );
    rig.git(&["apply", patch.to_str().unwrap()]).await;
    assert_eq!(tree(&rig.workspace), worked);
}

#[tokio::test]
async fn an_admitted_chats_changes_go_by_its_session() {
    let rig = rig();
    rig.write("a.txt", "one\n");
    let chat = rig.chat("by hand").await;
    let session = word_after(&chat.read("a.txt").await.unwrap_err(), "chats admit ");
    rig.run(&["chats", "admit", &session]).await.ok();
    chat.run("echo two >> a.txt").await;
    assert_has(&rig.run(&["diff", &session]).await.ok().stdout, "+two\n");
    rig.run(&["undo", &session]).await.ok();
    assert_eq!(super::text(&rig, "a.txt"), "one\n");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_protected_file_that_was_taken_away_is_named_in_the_outcome() {
    let rig = rig();
    if !crate::support::has_sandbox() {
        return;
    }
    sh(&rig, "echo 1 > .mcp.json; chmod 640 .mcp.json").await;
    let original = tree(&rig.workspace);
    let (chat, task) = rig.bound_chat("one").await;
    let mut waiting = rig.spawn(&["wait", &task]);
    chat.start("echo ready; sleep 600", false).await;
    sh(&rig, "echo 2 > new; mv new .mcp.json").await;
    waiting.says("While a chat's command ran").await;
    chat.submit(&task, "Done.").await;
    waiting.finish().await.ok();
    assert_has(
        &rig.run(&["show", &task]).await.ok().stdout,
        ".mcp.json was replaced",
    );
    assert_eq!(tree(&rig.workspace), original);
}
