//! Read-only mode from a variable holds for the work that it was set for.

use serde_json::json;

use super::{rig, take};
use crate::support::{Api, ApiReply, Chat, Finished, Rig, Running, assert_has};

async fn read_only(rig: &Rig, args: &[&str]) -> Finished {
    Running::start(rig.command(args).env("HANDOFF_READ_ONLY", "1"))
        .finish()
        .await
}

async fn assert_only_reads(chat: &Chat) {
    chat.read(".").await.unwrap();
    let patched = chat.add_file("new", "x").await;
    let ran = chat.call("exec_command", json!({ "cmd": "true" })).await;
    for refusal in [patched, ran] {
        assert_has(&refusal.unwrap_err(), "read-only");
    }
}

#[tokio::test]
async fn a_clients_variable_holds_for_its_job_its_workers_and_its_retry() {
    let rig = rig();
    rig.start_daemon().await;
    read_only(&rig, &["work", "Only look", "--detach"])
        .await
        .ok();
    let (prime, worker) = (rig.chat("prime").await, rig.chat("worker").await);
    take(&rig, &prime, "Turn 1").await;
    let spawn = json!({ "action": "spawn", "workers": [{ "task": "Look." }] });
    prime.call("agents", spawn).await.unwrap();
    rig.run(&["stop"]).await.ok();
    rig.start_daemon().await;
    take(&rig, &worker, "worker-1").await;
    assert_only_reads(&prime).await;
    assert_only_reads(&worker).await;

    rig.run(&["cancel", "last"]).await.ok();
    assert_eq!(rig.json(&["retry", "last"]).await["readOnly"], true);
    let again = rig.chat("again").await;
    take(&rig, &again, "Turn 1").await;
    assert_only_reads(&again).await;

    let checked = read_only(&rig, &["work", "Mend", "--check", "touch new"]).await;
    checked.fails(1, "read-only work runs no command");
    let (other, task) = rig.bound_chat("other").await;
    let said = read_only(&rig, &["sessions", "say", &task, "Go on."]).await;
    said.fails(1, "may change things, so nothing was sent");
    read_only(&rig, &["sessions", "say", "last", "Go on."])
        .await
        .ok();
    other.add_file("other", "x").await.unwrap();
}

#[tokio::test]
async fn a_read_only_question_joins_no_other_and_its_chat_cannot_trade_it_for_one() {
    let rig = rig();
    let same = ["ask", "Same", "--write", "--detach"];
    let writing = rig.run(&same).await.ok().stdout.trim().to_owned();
    let asked = read_only(&rig, &same).await.ok();
    assert_ne!(asked.stdout.trim(), writing);
    let chat = rig.chat("one").await;
    chat.fetch(asked.stdout.trim()).await;
    chat.fetch(&writing).await;
    assert_only_reads(&chat).await;

    rig.run(&["cancel", &writing]).await.ok();
    let retried = read_only(&rig, &["retry", &writing, "--json"]).await.ok();
    assert_eq!(retried.json()["readOnly"], true);
}

#[tokio::test]
async fn a_daemons_variable_holds_for_its_tasks_and_their_follow_ups_after_it_is_gone() {
    let rig = rig();
    let api = Api::start(&rig).await;
    rig.set("chat.backend", "api");
    read_only(&rig, &["list"]).await.ok();
    api.script(ApiReply::text("Looked."));
    rig.run(&["ask", "Look"]).await.ok();
    rig.run(&["stop"]).await.ok();

    let patch = "*** Begin Patch\n*** Add File: new\n+x\n*** End Patch";
    for (args, writes) in [
        (
            &["ask", "Mend", "--write", "--follow-up", "last"][..],
            false,
        ),
        (&["ask", "Mend", "--write"], true),
    ] {
        api.script(ApiReply::tool("apply_patch", json!({ "patch": patch })));
        api.script(ApiReply::text("Tried."));
        let told = rig.run(args).await.ok().stderr;
        assert_eq!(rig.workspace.join("new").exists(), writes);
        assert_eq!(told.contains("Read-only mode holds"), !writes, "{told}");
    }
}

#[tokio::test]
async fn a_goal_in_a_read_only_session_says_that_it_only_reads() {
    let rig = rig();
    let job = super::start_job(&rig, &["--read-only"]).await;
    super::answer(&rig, &rig.chat("one").await, "Turn 1", "Looked.").await;
    rig.run(&["wait", &job]).await.ok();
    let goal = ["sessions", "goal", &job, "Mend it.", "--detach"];
    assert_has(&rig.run(&goal).await.ok().stderr, "Read-only mode holds");
    assert_eq!(rig.json(&["show", "last"]).await["readOnly"], true);
}

#[tokio::test]
async fn a_daemons_variables_outlast_a_crash_but_not_a_stop() {
    let rig = rig();
    rig.set("workbench.unbound", "allow");
    let waiting = rig.ask("Wait").await;
    rig.bind("conversation", &waiting).await;
    rig.run(&["stop"]).await.ok();
    read_only(&rig, &["list"]).await.ok();
    let (chat, _hook) = (
        rig.chat("mine").await,
        rig.waiting_stop_hook("conversation").await,
    );
    rig.kill_daemon().await;
    rig.daemon_started().await;
    assert_only_reads(&chat).await;
    assert_has(&rig.run(&["read-only"]).await.ok().stdout, "is on");

    rig.run(&["stop"]).await.ok();
    rig.start_daemon().await;
    assert_has(&read_only(&rig, &["read-only"]).await.ok().stdout, "is off");
    chat.add_file("new", "x").await.unwrap();
}

#[tokio::test]
async fn a_variable_that_the_running_daemon_does_not_go_by_is_named() {
    let mut rig = rig();
    rig.start_daemon().await;
    for (name, value) in [
        ("CHATGPT_URL", "http://127.0.0.1:9/g/project"),
        ("HANDOFF_API_KEY", "made-up-key"),
        ("HANDOFF_READ_ONLY", "yes"),
        ("HANDOFF_WAIT_TIMEOUT", "5"),
        // The daemon has this value anyway.
        ("HANDOFF_MAX_TASKS_PER_CHAT", "20"),
    ] {
        rig.env.insert(name, value.into());
    }
    let named = |text: &str| -> Vec<String> {
        let parts = text.split(" is not used");
        let word = |part: &str| part.rsplit([' ', '"']).next().unwrap().to_owned();
        let mut names: Vec<_> = parts.map(word).collect();
        names.pop();
        names
    };
    let asked = rig.run(&["ask", "One", "--detach"]).await.ok();
    assert_eq!(named(&asked.stderr), ["CHATGPT_URL", "HANDOFF_API_KEY"]);
    let status = rig.run(&["status"]).await.ok();
    assert_has(&status.stderr, "HANDOFF_READ_ONLY is not used");

    let ide = rig.mcp(crate::support::Era::Discover).await;
    let question = json!({ "type": "research", "prompt": "Two" });
    let created = ide.call("handoff_create_task", question).await.unwrap();
    assert_eq!(
        named(&created.to_string()),
        ["CHATGPT_URL", "HANDOFF_API_KEY"]
    );
    assert_eq!(rig.json(&["show", "last"]).await["readOnly"], true);

    rig.run(&["stop"]).await.ok();
    rig.start_daemon().await;
    let asked = rig.run(&["ask", "Three", "--detach"]).await.ok();
    assert!(!asked.stderr.contains("is not used"), "{asked:?}");
}
