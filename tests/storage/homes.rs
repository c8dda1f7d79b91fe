//! A home that goes while its daemon runs, a log that cannot be written, and a frozen daemon.

use std::fs;

use serde_json::json;

use crate::support::{Era, Rig, assert_has, eventually, signal};

async fn has_ended(pid: u32) {
    // Nothing may reap it here, so a zombie counts.
    let is_over = || {
        let state = fs::read_to_string(format!("/proc/{pid}/stat"));
        !signal(pid as i32, 0) || state.is_ok_and(|state| state.contains(") Z "))
    };
    eventually("the daemon to end", async || is_over().then_some(())).await;
}

#[tokio::test]
async fn an_answer_is_never_acknowledged_into_a_deleted_file() {
    for lost in ["data/broker.sqlite", "data/broker.sqlite-wal", "data"] {
        let rig = Rig::new();
        let (chatgpt, id) = (rig.connector().await, rig.ask("question").await);
        let (pid, path) = (rig.daemon().unwrap().pid, rig.home.root().join(lost));
        fs::rename(path, rig.folder("trash").join("lost")).unwrap();
        // A daemon that has noticed already gives no reply at all.
        let submitted = tokio::spawn(async move { chatgpt.submit(&id, "answer").await });
        if let Ok(reply) = submitted.await {
            assert_has(&reply.unwrap_err(), "was deleted or moved");
        }
        has_ended(pid).await;
    }
}

#[tokio::test]
async fn a_daemon_whose_home_or_lock_is_gone_ends_and_frees_its_port() {
    for lost in ["", "run"] {
        let rig = Rig::new();
        rig.ask("question").await;
        let (pid, config) = (
            rig.daemon().unwrap().pid,
            fs::read(rig.home.config()).unwrap(),
        );
        fs::rename(rig.home.root().join(lost), rig.folder("trash").join("lost")).unwrap();
        has_ended(pid).await;
        assert_eq!(rig.home.root().exists(), lost == "run");
        rig.home.create().unwrap();
        fs::write(rig.home.config(), config).unwrap();
        let id = rig.ask("again").await;
        rig.connector().await.answer(&id, "answer").await;
    }
}

#[tokio::test]
async fn a_log_folder_that_cannot_be_written_does_not_keep_the_daemon_from_starting() {
    let mut rig = Rig::new();
    rig.write("file", "");
    rig.env
        .insert("LOG_DIR", rig.workspace.join("file/logs").into());
    let id = rig.ask("question").await;
    assert_has(&rig.run(&["status"]).await.ok().stderr, "LOG_DIR");
    rig.run(&["stop"]).await.ok();
    let log = rig.home.logs().join("handoff.log");
    assert_has(&fs::read_to_string(&log).unwrap(), &id);

    rig.env.remove("LOG_DIR");
    fs::remove_file(&log).unwrap();
    fs::create_dir(&log).unwrap();
    rig.ask("with no log at all").await;
    assert_has(&rig.run(&["status"]).await.ok().stderr, "nothing is logged");
}

#[tokio::test]
async fn a_frozen_daemon_is_named_and_is_left_nothing_to_do_when_it_thaws() {
    let rig = Rig::new();
    let (pid, ide) = (rig.start_daemon().await.pid, rig.mcp(Era::Discover).await);
    signal(pid as i32, libc::SIGSTOP);
    let create = json!({ "type": "research", "prompt": "question" });
    let (asked, status, stopped, switched, tool) = tokio::join!(
        rig.run(&["ask", "question"]),
        rig.run(&["status"]),
        rig.run(&["stop"]),
        rig.run(&["read-only", "on"]),
        ide.call("handoff_create_task", create),
    );
    signal(pid as i32, libc::SIGCONT);
    assert!(!switched.stderr.contains("not saved"), "{switched:?}");
    let terminal = [asked, status, stopped, switched].map(|run| run.fails(1, "").stderr);
    for said in terminal.into_iter().chain([tool.unwrap_err()]) {
        assert_has(&said, "has not responded");
        assert_has(&said, &format!("process {pid}"));
    }
    assert_eq!(rig.json(&["list"]).await, json!([]));
    assert_eq!(rig.daemon().unwrap().pid, pid);
}
