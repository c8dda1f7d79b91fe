//! The terminal commands that look at tasks, change them, or look at the daemon.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Rig, Running, assert_has};

fn ids(list: &Value) -> Vec<&str> {
    let tasks = list.as_array().unwrap().iter();
    tasks.map(|task| task["taskId"].as_str().unwrap()).collect()
}

fn setting<'a>(report: &'a Value, key: &str) -> [&'a Value; 2] {
    let mut settings = report["settings"].as_array().unwrap().iter();
    let found = settings.find(|setting| setting["key"] == key).unwrap();
    [&found["value"], &found["source"]]
}

#[tokio::test]
async fn list_and_last_keep_to_the_repository_and_its_worktrees() {
    let rig = Rig::new();
    rig.git(&["init", "-q"]).await;
    rig.git(&["commit", "-qm", "Start", "--allow-empty"]).await;
    let (worktree, elsewhere) = (rig.folder("worktree"), rig.folder("elsewhere"));
    rig.git(&["worktree", "add", "-q", worktree.to_str().unwrap()])
        .await;
    rig.run(&["show", "last"])
        .await
        .fails(1, "No task has been asked");
    assert_eq!(rig.run(&["list"]).await.ok().stdout, "");

    let mut asked = Vec::new();
    for folder in [&rig.workspace, &worktree, &elsewhere] {
        let mut ask = rig.command(&["ask", "--detach", "First line\nsecond line"]);
        ask.stdin(std::process::Stdio::null());
        let finished = Running::start(ask.current_dir(folder)).finish().await;
        asked.push(finished.ok().stdout.trim().to_owned());
    }
    assert_eq!(ids(&rig.json(&["list"]).await), [&asked[1], &asked[0]]);
    assert_eq!(
        ids(&rig.json(&["list", "--all", "--limit", "2"]).await),
        [&asked[2], &asked[1]]
    );
    assert_eq!(rig.json(&["cancel", "last"]).await["taskId"], asked[1]);
    assert_eq!(
        ids(&rig.json(&["list", "--status", "queued"]).await),
        [&asked[0]]
    );

    let table = rig.run(&["list", "--all"]).await.ok().stdout;
    assert_eq!(table.lines().count(), 4, "{table}");
    for part in [
        "QUEUED (AWAITING_PASTE)",
        "CANCELLED",
        "First line",
        elsewhere.to_str().unwrap(),
    ] {
        assert_has(&table, part);
    }
}

#[tokio::test]
async fn show_names_the_files_that_changed_since_asking() {
    let rig = Rig::new();
    for file in ["edited.rs", "gone.rs", "same.rs"] {
        rig.write(file, "before");
    }
    rig.run(&["ask", "Look", "--detach", "-f", "*.rs"])
        .await
        .ok();
    rig.write("edited.rs", "after");
    fs::remove_file(rig.workspace.join("gone.rs")).unwrap();
    rig.run_with_stdin(&["answer", "last"], "Looked.")
        .await
        .ok();

    let shown = rig.run(&["show", "last"]).await.ok().stdout;
    for part in [
        "COMPLETED",
        "edited.rs (modified)",
        "gone.rs (missing)",
        "pasted",
        "Answer\n\nLooked.\n",
    ] {
        assert_has(&shown, part);
    }
    let task = rig.json(&["show", "last"]).await;
    assert_eq!(task["changedFiles"].as_array().unwrap().len(), 2);
    assert_eq!(
        (&task["result"], &task["fetched"]),
        (&json!("Looked."), &json!(false))
    );
}

#[tokio::test]
async fn a_handoff_by_hand_needs_no_connector() {
    let rig = Rig::new();
    rig.write("notes.txt", "the file's own words");
    let mut asking = rig.spawn(&["ask", "By hand?", "-f", "notes.txt"]);
    let id = asking.task_id().await;
    let line = rig.run(&["paste", &id]).await.ok().stdout;
    assert!(line.starts_with(&format!("TASK_ID={id} ")) && !line.contains('\n'));
    let whole = rig.run(&["paste", "last", "--whole"]).await.ok().stdout;
    assert!(whole.contains("By hand?") && whole.contains("the file's own words"));

    rig.run(&["answer", &id, "-"]).await.fails(1, "empty");
    rig.run(&["answer", &id, "reply.md"])
        .await
        .fails(1, "reply.md");
    rig.run(&["recover", &id]).await.fails(1, &id);
    rig.write("reply.md", "By hand.\r\n");
    assert_eq!(
        rig.json(&["answer", &id, "reply.md"]).await["via"],
        "pasted"
    );
    assert_eq!(asking.finish().await.ok().stdout, "By hand.\r\n");
    let second = rig.run_with_stdin(&["answer", &id], "Another").await;
    assert_has(&second.ok().stderr, "kept as an addendum");
}

#[tokio::test]
async fn retry_makes_a_new_task_linked_to_the_old() {
    let rig = Rig::new();
    let first = rig.ask("Again?").await;
    rig.run(&["retry", &first]).await.fails(1, "handoff cancel");
    assert_has(&rig.run(&["cancel", &first]).await.ok().stdout, "CANCELLED");
    let second = rig.run(&["retry", &first]).await.ok().stdout;
    assert_eq!(rig.json(&["cancel", second.trim()]).await["retryOf"], first);

    let manual = rig.json(&["retry", "last", "--manual"]).await;
    let third = manual["taskId"].as_str().unwrap();
    assert_has(
        manual["paste"].as_str().unwrap(),
        &format!("TASK_ID={third}"),
    );
    rig.run(&["cancel", third]).await.ok();
    let whole = rig
        .run(&["retry", "last", "--manual", "--whole"])
        .await
        .ok();
    assert_has(&whole.stdout, "Again?");
    assert_has(&whole.stderr, "handoff answer");
}

#[tokio::test]
async fn rm_deletes_a_task_that_has_ended() {
    let rig = Rig::new();
    let id = rig.ask("Forget me").await;
    rig.run(&["rm", &id]).await.fails(1, "handoff cancel");
    rig.run(&["cancel", &id]).await.ok();
    assert_eq!(
        rig.json(&["rm", "last"]).await,
        json!({ "taskId": id, "removed": true })
    );
    for command in [
        "show", "wait", "cancel", "retry", "rm", "paste", "answer", "recover",
    ] {
        let failed = rig.run(&[command, &id]).await;
        assert_eq!(failed.fails(1, &format!("Task not found: {id}")).stdout, "");
    }
}

#[tokio::test]
async fn status_and_config_give_sources_and_start_nothing() {
    let mut rig = Rig::new();
    rig.env.insert("HANDOFF_MAX_TASKS_PER_CHAT", "7".into());
    assert_has(&rig.run(&["status"]).await.ok().stdout, "not running");
    let config = rig.run(&["config"]).await.ok().stdout;
    assert_has(&config, rig.home.config().to_str().unwrap());
    let mut reports = vec![rig.json(&["status"]).await, rig.json(&["config"]).await];
    assert!(!rig.home.run().exists());

    rig.ask("Count me").await;
    assert_has(
        &rig.run(&["status"]).await.ok().stdout,
        "1 queued, 0 running",
    );
    reports.push(rig.json(&["status"]).await);
    for report in &reports {
        assert_eq!(setting(report, "chat.backend"), ["manual", "config.toml"]);
        assert_eq!(setting(report, "chat.workers"), ["2", "default"]);
        assert_eq!(
            setting(report, "chat.max_tasks_per_chat"),
            ["7", "HANDOFF_MAX_TASKS_PER_CHAT"]
        );
    }
    rig.set("chat.workers", 99);
    rig.run(&["config"]).await.fails(1, "chat.workers");
}

#[tokio::test]
async fn the_home_flag_works_before_and_after_the_command() {
    let (rig, other) = (Rig::new(), Rig::new());
    let home = other.home.root().to_str().unwrap();
    rig.run(&["--home", home, "ask", "--detach", "Where?"])
        .await
        .ok();
    assert_eq!(rig.json(&["status", "--home", home]).await["queued"], 1);
    assert_eq!(rig.daemon(), None);
}

#[tokio::test]
async fn the_connector_url_stays_the_same_and_prefers_the_tunnel() {
    let rig = Rig::new();
    let local = rig.run(&["connector-url"]).await.ok().stdout;
    let origin = format!("http://127.0.0.1:{}", rig.connector_port.number);
    let path = local.strip_prefix(&origin).unwrap();
    assert!(path.ends_with("/mcp\n"));
    rig.run(&["resume"]).await.ok();
    rig.run(&["stop"]).await.ok();

    let tunnel = origin.replace("127.0.0.1", "localhost");
    rig.set("connector.public_url", &*tunnel);
    assert_eq!(rig.run(&["connector-url"]).await.ok().stdout, tunnel + path);
}

#[tokio::test]
async fn doctor_fails_with_the_reason_when_there_is_no_browser() {
    let rig = Rig::new();
    rig.use_missing_browser();
    let plain = rig.run(&["doctor"]).await.fails(1, "");
    assert_has(&plain.stdout, "BROWSER_UNREACHABLE");
    let page = rig.run(&["doctor", "--page", "--json"]).await.fails(1, "");
    assert_eq!(page.json()["problem"]["reason"], "BROWSER_UNREACHABLE");
}

#[tokio::test]
async fn the_question_is_not_taken_for_its_own_answer() {
    let rig = Rig::new();
    let id = rig.ask("Why?").await;
    for paste in [&["paste", &id][..], &["paste", &id, "--whole"]] {
        let clipboard = rig.run(paste).await.ok().stdout;
        rig.run_with_stdin(&["answer", &id], clipboard)
            .await
            .fails(1, "That is the question");
    }
    assert_eq!(rig.json(&["show", &id]).await["status"], "QUEUED");
}
