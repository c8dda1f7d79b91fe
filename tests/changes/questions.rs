//! A question only reads, and a job that lacks a right does not start.

use serde_json::json;

use super::{commit_all, rig, start_job, take, text, tree};
use crate::support::{Api, ApiReply, Era, Rig, assert_has};

#[tokio::test]
async fn a_review_changes_nothing_before_or_after_its_answer() {
    if !crate::support::has_sandbox() {
        return;
    }
    let rig = rig();
    rig.write("a.txt", "one\n");
    let before = tree(&rig.workspace);
    let asked = rig
        .run(&["ask", "Review only", "--type", "code_review", "--detach"])
        .await;
    let (task, chat) = (
        asked.ok().stdout.trim().to_owned(),
        rig.chat("review").await,
    );
    let note = chat.fetch(&task).await["workspaceNote"].to_string();
    assert_has(
        &note,
        "Your rights: read, command, agents. You cannot change files",
    );
    assert_has(
        &chat.add_file("b.txt", "x").await.unwrap_err(),
        "handoff ask --write",
    );
    let in_shell =
        "apply_patch <<'EOF'\n*** Begin Patch\n*** Delete File: a.txt\n*** End Patch\nEOF";
    assert_has(
        &chat
            .call("exec_command", json!({ "cmd": in_shell }))
            .await
            .unwrap_err(),
        "READ_ONLY_TASK",
    );
    assert_ne!(chat.run("echo x > a.txt").await.0, 0);
    assert_eq!(
        chat.run("cp a.txt $TMPDIR/a && cat $TMPDIR/a").await,
        (0, "one\n".into())
    );

    // Nor does it gain the right by fetching a task that has it.
    let other = rig
        .run(&["ask", "Mend it", "--write", "--detach"])
        .await
        .ok()
        .stdout;
    chat.fetch(other.trim()).await;
    chat.add_file("b.txt", "x").await.unwrap_err();
    chat.submit(&task, "Fine.").await;
    chat.add_file("b.txt", "x").await.unwrap_err();
    assert_eq!(tree(&rig.workspace), before);
    assert_eq!(rig.json(&["wait", &task]).await.get("changes"), None);
    rig.run(&["diff", &task]).await.fails(1, "can only read");
}

#[tokio::test]
async fn with_no_sandbox_a_question_runs_no_command() {
    let rig = rig();
    rig.set("workbench.sandbox", false);
    let (chat, _) = rig.reading_chat("question").await;
    let refused = chat.call("exec_command", json!({ "cmd": "true" })).await;
    assert_has(&refused.unwrap_err(), "READ_ONLY_TASK");
}

#[tokio::test]
async fn the_right_is_asked_for_by_each_task_kept_by_a_retry_and_capped_by_the_settings() {
    let rig = rig();
    let (mcp, chat) = (rig.mcp(Era::Discover).await, rig.chat("one").await);
    let first = mcp.create("Mend it", json!({ "write": true })).await;
    rig.run(&["cancel", &first]).await.ok();
    let again = rig
        .run(&["retry", &first])
        .await
        .ok()
        .stdout
        .trim()
        .to_owned();
    chat.fetch(&again).await;
    chat.add_file("a.txt", "x").await.unwrap();
    chat.submit(&again, "Done.").await;
    assert_eq!(text(&rig, "a.txt"), "x\n");

    chat.fetch(rig.ask("And why?").await).await;
    assert_has(
        &chat.add_file("b.txt", "x").await.unwrap_err(),
        "READ_ONLY_TASK",
    );

    rig.approve(&["read"]);
    let capped = rig
        .run(&["ask", "Mend more", "--write", "--detach"])
        .await
        .ok();
    assert_has(
        &capped.stderr,
        "no file until you run `handoff allow write`",
    );
    let chat = rig.chat("two").await;
    chat.fetch(capped.stdout.trim()).await;
    assert_has(
        &chat.add_file("b.txt", "x").await.unwrap_err(),
        "TOOL_DISABLED",
    );
}

#[tokio::test]
async fn a_job_that_lacks_a_right_is_refused_with_the_command_that_gives_it() {
    let rig = Rig::new();
    let refused = rig.run(&["work", "Mend it", "--check", "true"]).await;
    refused.fails(1, "run `handoff roots add && handoff allow write command`");
    rig.approve(&["read", "command"]);
    rig.run(&["work", "Mend it"])
        .await
        .fails(1, "run `handoff allow write`");
    rig.approve(&["read", "write"]);
    rig.set("api.tools", false);
    let refused = rig.run(&["work", "Mend it", "--backend", "api"]).await;
    refused.fails(1, "`handoff config set api.tools true`");
    assert_eq!(rig.json(&["list"]).await, json!([]));

    start_job(&rig, "Only look", &["--read-only"]).await;
    let (_, prompt) = take(&rig, &rig.chat("one").await, "Turn 1").await;
    assert_has(&prompt, "Your rights: read. You cannot change files");
}

#[tokio::test]
async fn a_first_turn_is_told_of_its_rights_uncommitted_work_and_git() {
    let rig = rig();
    rig.write("a.txt", "one\n");
    commit_all(&rig).await;
    for is_dirty in [false, true] {
        let job = start_job(&rig, "Mend it", &[]).await;
        let (_, prompt) = take(&rig, &rig.chat(&job).await, "Turn 1").await;
        assert_has(&prompt, "Your rights: read, write, command, agents.");
        assert_has(&prompt, "`.git` is read-only");
        assert_eq!(prompt.contains("uncommitted work"), is_dirty, "{prompt}");
        rig.run(&["cancel", &job]).await.ok();
        rig.write("a.txt", "two\n");
    }
}

#[tokio::test]
async fn a_model_that_is_given_its_task_whole_is_told_what_it_may_do() {
    let rig = rig();
    let api = Api::start(&rig).await;
    rig.set("chat.backend", "api");
    let asks: [(&[&str], _); 3] = [
        (&["ask", "Review it"], "You cannot change files"),
        (&["ask", "Mend it", "--write"], "Your rights: read, write"),
        (&["work", "Mend it all"], "Your rights: read, write"),
    ];
    for (number, (words, rights)) in (1..).zip(asks) {
        api.script(ApiReply::text("Done."));
        rig.run(words).await.ok();
        let said = api.request(number).await.said_by("user").pop().unwrap();
        assert_has(&said, "Your folder is /workspace.");
        assert_has(&said, rights);
        assert_eq!(said.contains("You cannot change"), number == 1, "{said}");
    }
}
