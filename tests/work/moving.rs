//! Compact & Resume.

use serde_json::json;

use super::{answer, record, rig, take};
use crate::support::{Chat, Rig, assert_has, word_after};

/// Reads until it is told to write a brief, and gives the id for that.
async fn fill(rig: &Rig, chat: &Chat) -> String {
    rig.write("big.txt", "a line of text\n".repeat(2_000));
    for _ in 0..5 {
        if let Err(refusal) = chat.read("big.txt").await {
            assert_has(&refusal, "COMPACTION_IN_PROGRESS");
            return word_after(&refusal, "with taskId ");
        }
    }
    panic!("the chat was never paused");
}

#[tokio::test]
async fn w9_w10_a_chat_that_never_pauses_is_moved_and_the_fresh_one_answers_its_task() {
    let rig = rig();
    rig.set("work.compact_at", 10_000);
    let (old, task) = rig.bound_chat("Find the bug.").await;
    let brief = "The bug is in the parser. ".repeat(10);
    old.submit(fill(&rig, &old).await, &brief).await;
    assert_has(&old.read(".").await.unwrap_err(), "End your turn");

    let fresh = rig.chat("fresh").await;
    let (resume, prompt) = take(&rig, &fresh, "Resume").await;
    assert!(
        prompt.contains(&brief) && prompt.contains("Find the bug."),
        "{prompt}"
    );
    fresh.read(".").await.unwrap();
    assert_has(&old.read(".").await.unwrap_err(), "CHAT_MOVED");
    let sessions = rig.json(&["sessions", "list"]).await;
    assert!(
        sessions.as_array().unwrap().len() == 1 && sessions[0]["tokens"].as_u64() < Some(1_000),
        "{sessions}"
    );
    assert_has(
        &rig.run(&["sessions", "show", &task]).await.ok().stdout,
        "at least ",
    );
    fresh.submit(resume, "Found it.").await;
    assert_eq!(rig.run(&["wait", &task]).await.ok().stdout, "Found it.");
}

#[tokio::test]
async fn a_chat_begun_by_hand_moves_with_the_records_brief_and_a_cancelled_move_changes_nothing() {
    let rig = rig();
    rig.set("workbench.unbound", "allow");
    let old = rig.chat("old").await;
    old.add_file("notes.txt", "x").await.unwrap();
    assert_has(
        &old.call("session_finish", json!({ "summary": "Wrote the notes." }))
            .await
            .unwrap(),
        "RELEASED",
    );
    rig.run(&["sessions", "compact", "last"]).await.ok();
    rig.run(&["sessions", "compact", "last"])
        .await
        .fails(1, "already");
    old.submit(fill(&rig, &old).await, "ok").await;
    let withdrawn = rig.queued("Resume").await.task_id;
    rig.run(&["sessions", "compact", "last", "--cancel"])
        .await
        .ok();
    let late = rig.chat("late").await;
    assert_has(
        &late
            .call("handoff_get_task", json!({ "taskId": withdrawn }))
            .await
            .unwrap_err(),
        "CANCELLED",
    );
    assert_has(&late.read(".").await.unwrap_err(), "CHAT_MOVED");
    old.read(".").await.unwrap();

    rig.run(&["sessions", "compact", "last"]).await.ok();
    rig.run(&["sessions", "say", "last", "Mind the tests."])
        .await
        .ok();
    old.submit(fill(&rig, &old).await, "ok").await;
    let fresh = rig.chat("fresh").await;
    let (_, prompt) = take(&rig, &fresh, "Resume").await;
    assert!(
        prompt.contains("Wrote the notes.") && prompt.contains("- apply_patch notes.txt"),
        "{prompt}"
    );
    assert_has(
        &fresh.read("notes.txt").await.unwrap(),
        "from the user:\nMind the tests.",
    );
    assert_eq!(
        rig.json(&["sessions", "list"])
            .await
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[tokio::test]
async fn a_pro_model_is_never_moved_unasked_and_a_missed_deadline_leaves_the_session_in_place() {
    let rig = rig();
    rig.set("work.compact_at", 10_000);
    rig.set("work.move_time", "2ms");
    rig.write("big.txt", "a line of text\n".repeat(2_000));
    let job = super::start_job(&rig, &["--effort", "pro"]).await;
    let chat = rig.chat("pro").await;
    take(&rig, &chat, "Turn 1").await;
    for _ in 0..4 {
        chat.read("big.txt").await.unwrap();
    }
    rig.run(&["sessions", "compact", &job]).await.ok();
    crate::support::eventually("the deadline", async || {
        record(&rig, &job)
            .await
            .contains("its deadline has passed")
            .then_some(())
    })
    .await;
    chat.read("big.txt").await.unwrap();
    // Its turn was interrupted if the fresh chat was being opened by then.
    match rig.api().session(&job).await.unwrap().job.unwrap().turns {
        1 => {
            chat.submit(
                rig.api().session(&job).await.unwrap().task.unwrap(),
                "Done.",
            )
            .await
        }
        _ => drop(answer(&rig, &chat, "Turn 2", "Done.").await),
    }
    assert_eq!(rig.run(&["wait", &job]).await.ok().stdout, "Done.");
}

#[tokio::test]
async fn the_files_that_any_of_its_chats_fetched_count_for_a_moved_task() {
    let rig = rig();
    rig.set("work.compact_at", 10_000);
    rig.write("AGENTS.md", "Use tabs.");
    rig.write("src/a.rs", "let value = 1;\n".repeat(2_000));
    rig.write("src/b.rs", "old");
    rig.write("src/c.rs", "fresh");
    rig.write("src/d.rs", "nobody");
    let asked = rig
        .run(&["ask", "--detach", "Why?", "-f", "src"])
        .await
        .ok();
    let (task, old) = (asked.stdout.trim(), rig.chat("old").await);
    old.fetch(task).await;
    let read = json!({ "taskId": task, "path": "src/b.rs" });
    old.call("handoff_read_file", read).await.unwrap();
    old.submit(fill(&rig, &old).await, &"It is the parser. ".repeat(20))
        .await;

    let (fresh, resume) = (rig.chat("fresh").await, rig.queued("Resume").await.task_id);
    assert_eq!(
        fresh.fetch(&resume).await["projectInstructions"]["text"],
        "Use tabs."
    );
    let read = json!({ "taskId": resume, "path": "src/c.rs" });
    fresh.call("handoff_read_file", read).await.unwrap();
    fresh.submit(resume, "Found it.").await;
    let coverage = rig.json(&["wait", task]).await["coverage"].take();
    assert_eq!(coverage["fetched"], json!(["src/b.rs", "src/c.rs"]));
    assert_eq!(coverage["notFetched"], json!(["src/d.rs"]));
}
