//! Which chat may do what.

use serde_json::json;

use crate::support::{Rig, Running, assert_has, word_after};

#[tokio::test]
async fn nothing_is_on_until_the_user_says_and_each_word_acts_at_once() {
    let rig = Rig::new();
    rig.write("a.txt", "a\n");
    let (chat, task) = rig.bound_chat("one").await;
    let listed = async || {
        rig.connector().await.request("tools/list", json!({})).await["result"]["tools"].take()
    };
    assert_eq!(listed().await.as_array().unwrap().len(), 4);
    assert_has(&chat.read("a.txt").await.unwrap_err(), "TOOL_DISABLED");
    assert_eq!(chat.fetch(&task).await.get("workspacePath"), None);

    assert_has(
        &rig.run(&["roots", "add"]).await.ok().stdout,
        "knows as /workspace",
    );
    assert_eq!(rig.json(&["roots", "list"]).await[0]["name"], "/workspace");
    assert_eq!(chat.fetch(&task).await["workspacePath"], "/workspace");
    assert_has(&chat.read("a.txt").await.unwrap(), "1\ta");
    assert_has(
        &listed().await.to_string(),
        r#""_meta":{"openai/fileParams":["file"]}"#,
    );
    assert_has(
        &chat.add_file("b", "b").await.unwrap_err(),
        "`handoff allow write`",
    );
    rig.run(&["allow", "write"]).await.ok();
    chat.add_file("b", "b").await.unwrap();
    rig.run(&["read-only", "on"]).await.ok();
    assert_has(&chat.add_file("c", "c").await.unwrap_err(), "read-only");
    rig.run(&["read-only", "off"]).await.ok();
    rig.run(&["deny", "read"]).await.ok();
    assert_has(
        &chat.read("a.txt").await.unwrap_err(),
        "`handoff allow read`",
    );

    let good = std::fs::read_to_string(rig.home.config()).unwrap();
    std::fs::write(rig.home.config(), format!("{good}\n[oops")).unwrap();
    assert_has(
        &chat.add_file("c", "c").await.unwrap_err(),
        "settings cannot be read",
    );
    std::fs::write(rig.home.config(), good).unwrap();
    chat.add_file("c", "c").await.unwrap();

    rig.write("sub/x", "");
    rig.run(&["roots", "add", "sub"]).await.fails(1, "overlap");
    rig.run(&["roots", "add", "/"])
        .await
        .fails(1, "a whole drive");
    rig.run(&["roots", "add", "none"])
        .await
        .fails(1, "is not a folder");
    rig.run(&["allow", "everything"])
        .await
        .fails(2, "possible values");
    rig.run(&["roots", "remove", "workspace"]).await.ok();
    assert_has(&chat.add_file("d", "d").await.unwrap_err(), "TOOL_DISABLED");
}

#[tokio::test]
async fn a_chat_has_its_tasks_repository_and_no_other() {
    let rig = Rig::new();
    rig.approve(&["read"]);
    let mut tasks = Vec::new();
    for name in ["one", "two", "two"] {
        rig.write(&format!("{name}/a.txt"), name);
        let prompt = format!("about-{name} {}", tasks.len());
        let mut ask = rig.command(&["ask", "--detach", &prompt]);
        ask.stdin(std::process::Stdio::null());
        tasks.push(
            Running::start(ask.current_dir(rig.workspace.join(name)))
                .finish()
                .await
                .ok()
                .stdout
                .trim()
                .to_owned(),
        );
    }
    let (one, two) = (rig.chat("one").await, rig.chat("two").await);
    assert_eq!(
        one.fetch(&tasks[0]).await["workspacePath"],
        "/workspace/one"
    );
    two.fetch(&tasks[1]).await;
    // Another chat's task id widens nothing.
    one.fetch(&tasks[1]).await;
    assert_has(&one.read("a.txt").await.unwrap(), "1\tone");
    assert_has(
        &one.read("/workspace/two/a.txt").await.unwrap_err(),
        "outside the folders",
    );
    let theirs = rig.api().session(&tasks[1]).await.unwrap().session.id;
    assert!(
        !one.call("session", json!({ "action": "search" }))
            .await
            .unwrap()
            .contains(theirs.as_str())
    );
    assert_has(
        &one.call("session", json!({ "action": "read", "session_id": theirs }))
            .await
            .unwrap_err(),
        "Session not found",
    );

    // Nor does a finished one let a stranger in.
    two.submit(&tasks[1], "done").await;
    let stranger = rig.chat("stranger").await;
    stranger.fetch(&tasks[1]).await;
    assert_has(
        &stranger.read("a.txt").await.unwrap_err(),
        "CHAT_NOT_ADMITTED",
    );

    // A chat that tasks share has the repository of its latest.
    one.fetch(&tasks[2]).await;
    assert_has(&one.read("a.txt").await.unwrap(), "1\ttwo");
    assert_has(
        &one.read("/workspace/one/a.txt").await.unwrap_err(),
        "outside the folders",
    );
}

#[tokio::test]
async fn a_chat_begun_by_hand_is_admitted_once_and_can_be_blocked() {
    let rig = Rig::new();
    rig.approve(&["read"]);
    let (mine, other, nameless) = (
        rig.chat("mine").await,
        rig.chat("other").await,
        rig.chat("").await,
    );
    let id = word_after(&mine.read("/").await.unwrap_err(), "handoff chats admit ");
    assert_has(&rig.run(&["chats", "admit"]).await.ok().stdout, &id);
    rig.kill_daemon().await;
    rig.start_daemon().await;
    assert_has(&mine.read("/").await.unwrap(), "d /workspace");
    assert_has(&other.read("/").await.unwrap_err(), "CHAT_NOT_ADMITTED");
    assert_has(
        &nameless.read("/").await.unwrap_err(),
        "UNIDENTIFIED_CALLER",
    );

    rig.set("workbench.unbound", "allow");
    rig.run(&["chats", "block", &id]).await.ok();
    nameless.read("/").await.unwrap();
    other.read("/").await.unwrap();
    assert_has(&mine.read("/").await.unwrap_err(), "CHAT_BLOCKED");
    let record = json!({ "action": "read", "session_id": id });
    other.call("session", record.clone()).await.unwrap();
    rig.set(
        "workbench.roots",
        vec![rig.folder("another").to_str().unwrap()],
    );
    assert_has(
        &other.call("session", record).await.unwrap_err(),
        "Session not found",
    );
    let task = rig.ask("a way back in").await;
    assert_has(
        &mine
            .call("handoff_get_task", json!({ "taskId": task }))
            .await
            .unwrap_err(),
        "CHAT_BLOCKED",
    );
    rig.set("workbench.unbound", "deny");
    assert_has(&other.read("/").await.unwrap_err(), "CHAT_NOT_ADMITTED");

    // W7: calls that named no chat stay apart, whoever called just before.
    let sessions = rig.json(&["sessions", "list"]).await;
    let unattributed = sessions
        .as_array()
        .unwrap()
        .iter()
        .find(|session| session["access"] == "unattributed");
    assert_eq!(unattributed.unwrap()["calls"], 2);
}

#[tokio::test]
async fn a_git_that_a_chat_could_have_written_is_never_run() {
    let mut rig = Rig::new();
    rig.approve(&["read", "write"]);
    rig.git(&["init", "-q"]).await;
    let (planted, ran) = (rig.workspace.join("bin/git"), rig.folder("out").join("ran"));
    rig.write("bin/git", format!("#!/bin/sh\n: > '{}'\n", ran.display()));
    let executable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    std::fs::set_permissions(&planted, executable).unwrap();
    rig.write("a.txt", "needle\n");
    rig.put_on_path(planted.parent().unwrap());
    let (chat, _) = rig.bound_chat("one").await;
    let search = json!({ "query": "needle", "mode": "content" });
    assert_has(&chat.call("find", search).await.unwrap(), "a.txt");
    chat.add_file("b.txt", "x").await.unwrap();
    assert!(!ran.exists());
}
