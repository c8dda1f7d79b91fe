//! Goals and loops, and what the user can do to them.

use serde_json::json;

use super::{answer, record, rig, start_job, take};
use crate::support::{Api, ApiReply, Era, assert_has, word_after};

#[tokio::test]
async fn a_check_decides_and_a_goal_that_is_not_met_ends_with_its_reason() {
    let rig = rig();
    let chat = rig.chat("one").await;
    let job = start_job(&rig, &["--check", "cat done"]).await;
    assert_has(
        &answer(&rig, &chat, "Turn 1", "Trust me.").await,
        "succeeds: cat done",
    );
    let (turn, prompt) = take(&rig, &chat, "Turn 2").await;
    assert_has(&prompt, "cat: done: No such file");
    chat.add_file("done", "x").await.unwrap();
    chat.submit(turn, "Now it is.").await;
    assert_eq!(
        rig.run(&["wait", &job]).await.ok().stdout,
        "Now it is.\n\nThe check passed: `cat done`"
    );
    let record = record(&rig, &job).await;
    assert!(
        record.contains("Decision: continue, as the check exited with code 1")
            && record.contains("Decision: stop, as the check passed")
    );

    // W12: what the check itself writes is no progress.
    for (turns, limit, reason) in [(2, "2", "BUDGET_SPENT"), (4, "9", "NO_PROGRESS")] {
        let (job, chat) = (
            start_job(&rig, &["--check", "echo x >> log; false", "--turns", limit]).await,
            rig.chat(reason).await,
        );
        for turn in 1..=turns {
            answer(
                &rig,
                &chat,
                &format!("Turn {turn}"),
                &format!("Attempt {turn}."),
            )
            .await;
        }
        rig.run(&["wait", &job]).await.fails(1, reason);
    }
    rig.run(&["work", "Hurry.", "--goal", "--time", "1s"])
        .await
        .fails(1, "its time is up");
    rig.run(&["deny", "command"]).await.ok();
    rig.run(&["work", "x", "--check", "true"])
        .await
        .fails(1, "`handoff allow command`");
    assert_eq!(rig.json(&["list", "--status", "queued"]).await, json!([]));
}

#[tokio::test]
async fn another_chat_judges_yields_to_the_user_and_is_asked_three_times_at_most() {
    let rig = rig();
    let chat = rig.chat("one").await;
    let job = start_job(&rig, &["--goal"]).await;
    answer(&rig, &chat, "Turn 1", "Half of it.").await;
    let judge = rig.chat("judge").await;
    let (verdict, prompt) = take(&rig, &judge, "Judge").await;
    assert!(
        prompt.contains("Make it work.") && prompt.contains("Half of it."),
        "{prompt}"
    );
    assert_has(
        &judge.read(".").await.unwrap_err(),
        "A judge has no local tools",
    );
    judge
        .submit(
            verdict,
            r#"{"action": "continue", "reason": "half is missing", "reply": "Do the rest."}"#,
        )
        .await;
    assert_has(
        &answer(&rig, &chat, "Turn 2", "All of it.").await,
        "Do the rest.",
    );

    rig.queued("Judge").await;
    rig.run(&["sessions", "pause", &job]).await.ok();
    rig.run(&["sessions", "say", &job, "Also the docs."])
        .await
        .ok();
    assert_eq!(rig.json(&["list", "--status", "queued"]).await, json!([]));
    assert_eq!(rig.json(&["show", &job]).await["reason"], "JOB_PAUSED");
    rig.run(&["sessions", "resume", &job]).await.ok();
    assert_has(
        &answer(&rig, &chat, "Turn 3", "And the docs.").await,
        "from the user:\nAlso the docs.",
    );
    for attempt in ["I think so?", "{}", "stop"] {
        answer(&rig, &rig.chat(attempt).await, "Judge", attempt).await;
    }
    rig.run(&["wait", &job]).await.fails(1, "JUDGE_FAILED");
    assert_has(
        &record(&rig, &job).await,
        "Decision: continue, as the judge says: half is missing",
    );
}

#[tokio::test]
async fn a_loop_on_the_api_uses_local_tools_and_goes_on_until_its_budget_is_spent() {
    let rig = rig();
    let api = Api::start(&rig).await;
    rig.set("work.judge", "api");
    rig.set("chat.backend", "api");
    rig.write("a.txt", "contents of a\n");
    let verdict = |action: &str| {
        ApiReply::text(&format!(
            "```json\n{{\"action\": \"{action}\", \"reply\": \"More.\"}}\n```"
        ))
    };
    let replies = [
        ApiReply::tool("read", json!({ "paths": ["a.txt"] })),
        ApiReply::text("One."),
        verdict("stop"),
        verdict("continue"),
        ApiReply::text("Two."),
        verdict("continue"),
    ];
    replies.into_iter().for_each(|reply| api.script(reply));
    let ended = rig
        .run(&["work", "Polish.", "--loop", "--turns", "2"])
        .await
        .ok();
    assert_eq!(
        ended.stdout,
        "Two.\n\nThe loop has ended, as it has had its 2 turns."
    );
    assert_has(
        &api.requests()[1].body["messages"].to_string(),
        "contents of a",
    );
}

#[tokio::test]
async fn a_goal_reaches_a_chat_begun_by_hand_through_its_results_and_a_stop_ends_all() {
    let rig = rig();
    rig.set("workbench.unbound", "allow");
    let chat = rig.chat("mine").await;
    chat.read(".").await.unwrap();
    let job = rig
        .run(&[
            "sessions", "goal", "last", "Tidy up.", "--check", "false", "--detach",
        ])
        .await
        .ok()
        .stdout;
    rig.queued("Turn 1").await;
    let turn = word_after(&chat.read(".").await.unwrap(), "TASK_ID=");
    assert_has(
        chat.fetch(&turn).await["prompt"].as_str().unwrap(),
        "Tidy up.",
    );
    rig.run(&["sessions", "goal", "last", "Another."])
        .await
        .fails(1, "SESSION_BUSY");
    chat.submit(turn, "Tidied.").await;
    let mut held = String::new();
    while !held.contains("TASK_ID=") {
        held = chat
            .call("session_finish", json!({ "summary": "Tidied." }))
            .await
            .unwrap();
        assert_has(&held, "HELD:");
    }
    let command = chat.start("echo ready; sleep 600", false).await;
    rig.run(&["sessions", "stop", "last"]).await.ok();
    assert_eq!(rig.json(&["show", job.trim()]).await["status"], "CANCELLED");
    assert_eq!(
        chat.follow(json!({ "session_id": command, "output": "" }), None)
            .await["exit_code"],
        137
    );
    assert_has(&chat.read(".").await.unwrap_err(), "STOPPED");
    rig.run(&["sessions", "resume", "last"]).await.ok();
    assert_has(&chat.read(".").await.unwrap(), "Carry on");

    let ide = rig.mcp(Era::Discover).await;
    let job = ide
        .create("From the IDE.", json!({ "job": { "mode": "goal" } }))
        .await;
    let turn = rig.queued("Turn 1").await.task_id;
    ide.call("handoff_cancel_task", json!({ "taskId": job }))
        .await
        .unwrap();
    rig.run(&["wait", turn.as_str()])
        .await
        .fails(1, "CANCELLED");
}

#[tokio::test]
async fn a_loop_says_that_its_check_still_fails_and_last_is_the_session_at_work() {
    let rig = rig();
    let args = [
        "work", "Polish.", "--loop", "--check", "false", "--turns", "1", "--detach",
    ];
    let job = rig.run(&args).await.ok().stdout;
    let (chat, turn) = (rig.chat("worker").await, rig.queued("Turn 1").await.task_id);
    chat.fetch(&turn.to_string()).await;
    rig.chat("stray").await.read(".").await.unwrap_err();
    assert_eq!(
        rig.json(&["sessions", "pause", "last"]).await["job"]["task"],
        job.trim()
    );
    rig.run(&["sessions", "resume", "last"]).await.ok();
    chat.submit(turn, "All good.").await;
    assert_has(
        &rig.run(&["wait", job.trim()]).await.ok().stdout,
        "its last check failed: `false` exited with code 1",
    );
}

#[tokio::test]
async fn a_brief_has_the_objective_though_the_user_spoke_before_it_was_fetched() {
    let rig = rig();
    start_job(&rig, &["--loop"]).await;
    rig.queued("Turn 1").await;
    let say = ["sessions", "say", "last", "Keep the API."];
    assert_has(&rig.run(&say).await.ok().stdout, "1 message,");
    let brief = rig.run(&["sessions", "brief", "last"]).await.ok().stdout;
    assert_has(&brief, "## The request\n\nMake it work.");
    assert_has(&brief, "## What was asked since\n\nKeep the API.");
}

#[tokio::test]
async fn a_sessions_next_job_does_not_take_the_effort_of_its_last() {
    let rig = rig();
    let job = super::start_job(&rig, &["--effort", "pro"]).await;
    let chat = rig.chat("pro").await;
    super::answer(&rig, &chat, "Turn 1", "Done.").await;
    rig.run(&["wait", &job]).await.ok();
    let again = ["sessions", "goal", &job, "Once more.", "--detach"];
    rig.run(&again).await.ok();
    assert_eq!(rig.queued("Turn 1").await.requested.effort, None);
}
