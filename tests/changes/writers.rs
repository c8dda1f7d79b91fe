//! One writer in a checkout.

use serde_json::{Value, json};

use super::{commit_all, rig, start_job, take, text};
use crate::support::{Api, ApiReply, Running, assert_has, word_after};

#[tokio::test]
async fn two_jobs_take_turns_while_a_question_and_a_worker_go_ahead() {
    let rig = rig();
    let (first, chat) = (
        start_job(&rig, "Rename it", &[]).await,
        rig.chat("one").await,
    );
    let (turn, _) = take(&rig, &chat, "Turn 1: Rename").await;
    let second = start_job(&rig, "Test it", &["--check", "test -e renamed"]).await;
    rig.kill_daemon().await;
    let waiting = rig.json(&["show", &second]).await;
    assert_eq!(waiting["reason"], "CHECKOUT_BUSY");
    assert_has(
        waiting["detail"].as_str().unwrap(),
        &format!("{first}, \"Rename it\""),
    );
    assert_has(waiting["action"].as_str().unwrap(), "git worktree add");
    assert_eq!(rig.json(&["list", "--status", "queued"]).await, json!([]));

    assert_eq!(rig.reading_chat("question").await.0.run("true").await.0, 0);
    let (chat, worker) = (rig.chat("one").await, rig.chat("worker").await);
    let spawn = json!({ "action": "spawn", "workers": [{ "task": "Help.", "label": "Helper" }] });
    chat.call("agents", spawn).await.unwrap();
    let (part, _) = take(&rig, &worker, "").await;
    worker.add_file("renamed", "x").await.unwrap();
    worker.submit(part, "Helped.").await;
    chat.call("agents", json!({ "action": "status" }))
        .await
        .unwrap();
    chat.read("renamed").await.unwrap();
    chat.submit(turn, "Renamed.").await;
    assert_has(&rig.run(&["wait", &first]).await.ok().stderr, "renamed");

    let chat = rig.chat("two").await;
    let (turn, _) = take(&rig, &chat, "Turn 1: Test").await;
    chat.submit(turn, "It passes.").await;
    assert_has(
        &rig.run(&["wait", &second]).await.ok().stderr,
        "Changed no file.",
    );
}

#[tokio::test]
async fn a_second_writer_is_not_sent_and_a_chat_that_comes_anyway_is_refused() {
    let rig = rig();
    let api = Api::start(&rig).await;
    api.script(ApiReply::text("Second."));
    let (chat, first) = rig.bound_chat("first").await;
    let mut second = rig.spawn(&["ask", "Second", "--write", "--backend", "api"]);
    second.says("CHECKOUT_BUSY").await;
    let (pasted, _) = rig.bound_chat("third").await;
    assert_has(&pasted.add_file("a", "x").await.unwrap_err(), &first);
    let by_hand = rig.chat("by hand").await;
    let session = word_after(&by_hand.read(".").await.unwrap_err(), "chats admit ");
    rig.run(&["chats", "admit", &session]).await.ok();
    assert_has(
        &by_hand.add_file("a", "x").await.unwrap_err(),
        "CHECKOUT_BUSY",
    );

    chat.submit(first, "Done.").await;
    assert_eq!(second.finish().await.ok().stdout, "Second.");
    pasted.add_file("a", "x").await.unwrap();
}

#[tokio::test]
async fn a_worktree_inside_the_checkout_is_worked_on_side_by_side_and_undone_apart() {
    let rig = rig();
    rig.write("a.txt", "one\n");
    commit_all(&rig).await;
    rig.git(&["worktree", "add", "-q", "trees/side"]).await;
    let (outer, first) = rig.bound_chat("outer").await;
    outer
        .start("echo outer >> a.txt; echo ready; sleep 600", false)
        .await;
    let mut ask = rig.command(&["ask", "Inner", "--write", "--detach", "--json"]);
    ask.stdin(std::process::Stdio::null());
    let asked: Value = Running::start(ask.current_dir(rig.workspace.join("trees/side")))
        .finish()
        .await
        .json();
    let (second, inner) = (asked["taskId"].as_str().unwrap(), rig.chat("inner").await);
    inner.fetch(second).await;
    assert_eq!(inner.run("echo inner >> a.txt").await.0, 0);
    inner.read("/workspace/a.txt").await.unwrap();
    inner.add_file("/workspace/b.txt", "x").await.unwrap_err();
    inner.submit(second, "Done.").await;
    outer.submit(&first, "Done.").await;

    rig.run(&["undo", &first]).await.ok();
    assert_eq!(
        [text(&rig, "a.txt"), text(&rig, "trees/side/a.txt")],
        ["one\n", "one\ninner\n"]
    );
}
