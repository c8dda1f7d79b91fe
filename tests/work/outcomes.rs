//! What `last` means, late reports, and tasks for a chat that is busy or blocked.

use handoff_protocol::{Reason, Status};
use serde_json::json;

use super::{answer, lapsed_job, rig, start_job, take};
use crate::support::{Api, ApiReply, Era, Scene, assert_has};

#[tokio::test]
async fn last_is_the_job_and_never_its_turn_or_its_judge() {
    let rig = rig();
    let chat = rig.chat("one").await;
    let job = start_job(&rig, &["--check", "false", "--turns", "1"]).await;
    answer(&rig, &chat, "Turn 1", "Trust me.").await;
    rig.run(&["wait", "last"]).await.fails(1, "BUDGET_SPENT");
    assert_eq!(rig.json(&["show", "last"]).await["taskId"], job);

    let retried = rig.json(&["retry", "last"]).await;
    assert_eq!(retried["retryOf"], job);
    rig.queued("Turn 1").await;
    let ide = rig.mcp(Era::Discover).await;
    let follow_up = json!({ "type": "research", "prompt": "And?", "followUpTo": "last" });
    let refusal = ide
        .call("handoff_create_task", follow_up)
        .await
        .unwrap_err();
    assert_has(&refusal, "is a job that is still at work");
    let cancelled = rig.json(&["cancel", "last"]).await;
    assert_eq!(cancelled["taskId"], retried["taskId"]);

    // What is pasted and answered by hand is the task that the job waits for.
    let job = start_job(&rig, &["--goal"]).await;
    let pasted = rig.run(&["paste", "last", "--whole"]).await.ok().stdout;
    assert_has(&pasted, "Make it work.");
    rig.run_with_stdin(&["answer", "last"], "Made.").await.ok();
    rig.queued("Judge").await;
    let shown = rig.json(&["show", "last"]).await;
    assert_eq!([&shown["taskId"], &shown["status"]], [&job, "PROCESSING"]);
    let verdict = r#"{"action": "stop"}"#;
    rig.run_with_stdin(&["answer", "last"], verdict).await.ok();
    assert_eq!(rig.run(&["wait", "last"]).await.ok().stdout, "Made.");
}

#[tokio::test]
async fn a_job_that_waits_for_its_checkout_takes_no_answer_and_lends_last_to_no_other() {
    let rig = rig();
    start_job(&rig, &[]).await;
    rig.queued("Turn 1").await;
    let waiting = start_job(&rig, &["--check", "false"]).await;
    let answered = rig.run_with_stdin(&["answer", "last"], "Done.").await;
    answered.fails(1, "no turn open");
    let stopped = rig.run(&["sessions", "stop", "last"]).await;
    stopped.fails(1, &format!("{waiting}, is waiting for its checkout"));
    assert_eq!(rig.json(&["show", "last"]).await["reason"], "CHECKOUT_BUSY");
}

#[tokio::test]
async fn a_late_report_reaches_the_job_and_its_agent_also_after_a_restart() {
    let rig = rig();
    let chat = rig.chat("one").await;
    let (job, turn) = lapsed_job(&rig, &chat, &[]).await;
    rig.bind("conversation", &job).await;
    rig.kill_daemon().await;
    rig.start_daemon().await;
    chat.submit(turn, "Here it is.").await;
    let resumed = rig.stop_hook("conversation").await.unwrap();
    assert_has(&resumed, &format!("{job} completed"));
    let report = rig.run(&["wait", &job]).await.ok().stdout;
    assert_has(&report, "Here it is.\n\nThe last report came after");
}

#[tokio::test]
async fn a_late_report_is_checked_and_no_turn_follows_it() {
    let rig = rig();
    let chat = rig.chat("passes").await;
    let (job, turn) = lapsed_job(&rig, &chat, &["--check", "true"]).await;
    chat.submit(turn, "Done.").await;
    let report = rig.run(&["wait", &job]).await.ok().stdout;
    assert_has(&report, "Done.\n\nThe check passed");

    let chat = rig.chat("fails").await;
    let (job, turn) = lapsed_job(&rig, &chat, &["--check", "false"]).await;
    chat.submit(&turn, "Done.").await;
    let failed = rig.run(&["wait", &job]).await;
    let failed = failed.fails(1, "its last check failed");
    assert_has(&failed.stderr, &format!("report is the answer to {turn}"));
    assert_eq!(rig.json(&["list", "--status", "queued"]).await, json!([]));

    let chat = rig.chat("cancelled").await;
    let (job, turn) = lapsed_job(&rig, &chat, &[]).await;
    rig.run(&["cancel", &job]).await.ok();
    chat.submit(turn, "Done.").await;
    rig.run(&["wait", &job]).await.fails(1, "CANCELLED");
    assert_eq!(
        rig.json(&["show", &job]).await["addenda"][0]["result"],
        "Done."
    );
}

#[tokio::test]
async fn a_late_report_to_a_job_that_has_completed_is_its_addendum() {
    let rig = rig();
    let chat = rig.chat("one").await;
    let job = start_job(&rig, &[]).await;
    rig.bind("conversation", &job).await;
    rig.set("timeouts.answer", "3s");
    let (turn, _) = take(&rig, &chat, "Turn 1").await;
    let finished = chat.call("session_finish", json!({ "summary": "Run X." }));
    finished.await.unwrap();
    assert_eq!(rig.run(&["wait", &job]).await.ok().stdout, "Run X.");
    chat.submit(turn, "Do not run X.").await;
    assert_has(&rig.stop_hook("conversation").await.unwrap(), "addendum");
    assert_has(&rig.run(&["wait", &job]).await.ok().stderr, "Do not run X.");
}

#[tokio::test]
async fn a_late_reports_check_waits_for_the_job_that_has_begun_since() {
    let rig = rig();
    let (late, next) = (rig.chat("late").await, rig.chat("next").await);
    let (job, turn) = lapsed_job(&rig, &late, &["--check", "test -e whole"]).await;
    start_job(&rig, &[]).await;
    let (next_turn, _) = take(&rig, &next, "Turn 1").await;
    late.submit(turn, "Done.").await;
    assert_eq!(rig.json(&["show", &job]).await["reason"], "CHECKOUT_BUSY");
    next.add_file("whole", "x").await.unwrap();
    next.submit(next_turn, "Added.").await;
    let report = rig.run(&["wait", &job]).await.ok().stdout;
    assert_has(&report, "The check passed");
}

#[tokio::test]
async fn a_late_verdict_decides_its_job() {
    let rig = rig();
    let job = start_job(&rig, &["--goal"]).await;
    answer(&rig, &rig.chat("one").await, "Turn 1", "Made.").await;
    rig.set("timeouts.answer", "300ms");
    let judge = rig.chat("judge").await;
    let (task, _) = take(&rig, &judge, "Judge").await;
    rig.run(&["wait", &job]).await.fails(1, "JUDGE_FAILED");
    judge.submit(task, r#"{"action": "stop"}"#).await;
    assert_eq!(rig.run(&["wait", &job]).await.ok().stdout, "Made.");
}

#[tokio::test]
async fn a_turn_that_outlasts_its_jobs_time_can_still_report() {
    let rig = rig();
    let chat = rig.chat("one").await;
    let job = start_job(&rig, &["--time", "2s"]).await;
    // A pause stops the job's clock.
    rig.queued("Turn 1").await;
    rig.run(&["sessions", "pause", &job]).await.ok();
    let (turn, _) = take(&rig, &chat, "Turn 1").await;
    rig.run(&["sessions", "say", &job, "Hurry."]).await.ok();
    rig.run(&["sessions", "resume", &job]).await.ok();
    let spent = rig.run(&["wait", &job]).await.fails(1, "its time is up");
    assert_has(&spent.stderr, "Your latest message never reached its chat.");
    assert_has(&chat.add_file("a", "x").await.unwrap_err(), "NO_OPEN_TASK");
    chat.submit(turn, "Finished.").await;
    assert_has(&rig.run(&["wait", &job]).await.ok().stdout, "Finished.");
}

#[tokio::test]
async fn a_question_for_a_chat_waits_for_that_chats_first_task() {
    let rig = rig();
    let api = Api::start(&rig).await;
    rig.set("chat.backend", "api");
    api.hold();
    rig.ask("A").await;
    api.request(1).await;
    let chats = rig.json(&["chats", "list"]).await;
    let address = chats["chats"][0]["url"].as_str().unwrap();
    let second = ["ask", "B", "--chat", address, "--detach"];
    let second = rig.json(&second).await["taskId"].take();
    // It would have gone before a later task, which has a worker to itself.
    rig.ask("C").await;
    assert_has(&api.request(2).await.said_by("user")[0], "C");
    (0..3).for_each(|_| api.script(ApiReply::text("An answer.")));
    api.release();
    rig.run(&["wait", second.as_str().unwrap()]).await.ok();
    assert_eq!(api.request(3).await.said_by("assistant"), ["An answer."]);
}

#[tokio::test]
async fn no_task_is_sent_to_a_blocked_chat() {
    let rig = rig();
    let api = Api::start(&rig).await;
    rig.set("chat.backend", "api");
    api.script(ApiReply::tool("read", json!({ "paths": ["."] })));
    api.script(ApiReply::text("One."));
    let first = rig.json(&["ask", "First"]).await;
    let [id, address] = ["taskId", "chatUrl"].map(|name| first[name].as_str().unwrap());
    api.hold();
    let follow_up = async |prompt| {
        let asked = rig
            .run(&["ask", prompt, "--follow-up", id, "--detach"])
            .await;
        asked.ok().stdout.trim().to_owned()
    };
    let running = follow_up("Second").await;
    api.request(3).await;
    let waiting = follow_up("Third").await;

    rig.run(&["chats", "block", id]).await.ok();
    rig.run(&["wait", &waiting]).await.fails(1, "CHAT_BLOCKED");
    for refused in [
        &["ask", "More", "--follow-up", id][..],
        &["ask", "More", "--follow-up", &running],
        &["ask", "More", "--chat", address],
        &["retry", &waiting],
    ] {
        let refusal = rig.run(refused).await.fails(1, "CHAT_BLOCKED");
        assert_has(&refusal.stderr, "handoff chats admit s_");
    }
    assert_eq!(api.requests().len(), 3);
    rig.run(&["chats", "admit", id]).await.ok();
    follow_up("Fourth").await;
}

#[tokio::test]
async fn a_blocked_chat_is_not_reused_and_fails_a_task_that_reaches_it_all_the_same() {
    let scene = Scene::start(|_| {}).await;
    scene.set("chat.reuse", "workspace");
    let first = scene.hand_off("first").await;
    let address = scene.chat_url(&first).await;
    scene.run(&["chats", "block", first.as_str()]).await.ok();
    let second = scene.hand_off("second").await;
    assert_ne!(scene.chat_url(&second).await, address);

    // With its only task gone, nothing ties the address to the block.
    scene.run(&["rm", first.as_str()]).await.ok();
    let third = scene.create_with("third", |task| task.chat = Some(address));
    let third = third.await;
    scene
        .reports(&third, Status::Failed, Reason::ChatBlocked)
        .await;
}
