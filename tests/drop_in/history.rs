//! Importing the old database.

use std::fs;

use serde_json::{Value, json};

use super::old_database::{CREATED, OldDatabase, contents};
use crate::support::{Rig, assert_has, awkward_text};

async fn ids(rig: &Rig) -> Vec<String> {
    let tasks = rig.json(&["list", "--all", "--limit", "1000"]).await;
    let id = |task: &Value| task["taskId"].as_str().unwrap().to_owned();
    tasks.as_array().unwrap().iter().map(id).collect()
}

#[tokio::test]
async fn a_live_database_is_read_with_its_log_and_left_as_it_is() {
    let rig = Rig::new();
    let folder = rig.folder("old");
    let mut old = OldDatabase::latest(&folder).await;
    let result = awkward_text(5_000) + "\0 sk-proj-abcdefghijklmnopqrstuvwxyz0123";
    let metadata = json!({ "summary": "Hà Nội", "confidence": "high" });
    old.add("ho_A", "QUEUED").await;
    old.answer("ho_A", &result).await;
    old.set("ho_A", "result_metadata_json", &metadata.to_string())
        .await;
    old.set("ho_A", "context_json", r#"{"constraints":["small"]}"#)
        .await;
    old.set("ho_A", "cursor_followup_at", "2026-01-02T03:09:01Z")
        .await;
    old.run("INSERT INTO worker_chat_dispatch VALUES ('w', 'ho_A', 'http://127.0.0.1/c/1', '')")
        .await;
    let before = contents(&folder);
    assert!(before[&old.path].len() <= 4096, "the rows are in the log");

    let dry = rig.json(&["import", old.arg(), "--dry-run"]).await;
    assert_eq!(dry["added"], 1);
    assert!(!rig.home.database().exists());

    let ours = rig.ask("Asked before the import").await;
    assert_eq!(rig.json(&["import", old.arg()]).await["added"], 1);
    assert!(contents(&folder) == before);
    assert_eq!(ids(&rig).await, [ours.as_str(), "ho_A"]);
    let task = rig.json(&["show", "ho_A"]).await;
    for (field, expected) in [
        ("result", json!(result)),
        ("metadata", metadata),
        ("context", json!({ "constraints": ["small"] })),
        ("createdAt", json!(CREATED)),
        ("finishedAt", json!("2026-01-02T03:09:00.001Z")),
        ("chatUrl", json!("http://127.0.0.1/c/1")),
        ("fetched", json!(true)),
    ] {
        assert_eq!(task[field], expected, "{field}");
    }
}

#[tokio::test]
async fn open_tasks_end_unsent_and_wake_nobody_until_they_move_again() {
    let rig = Rig::new();
    rig.use_missing_browser();
    let mut old = OldDatabase::earliest(&rig.folder("old")).await;
    let cases = [
        ("ho_1", "QUEUED", "TIMED_OUT"),
        ("ho_2", "DISPATCHING", "TIMED_OUT"),
        ("ho_3", "PROCESSING", "TIMED_OUT"),
        ("ho_4", "WAITING_APPROVAL", "TIMED_OUT"),
        ("ho_5", "FAILED", "FAILED"),
    ];
    for (id, status, _) in cases {
        old.add(id, status).await;
    }
    rig.run(&["import", old.arg()]).await.ok();
    for (id, _, expected) in cases {
        let task = rig.json(&["show", id]).await;
        assert_eq!([&task["status"], &task["reason"]], [expected, "IMPORTED"]);
    }
    assert_eq!(contents(&rig.home.pending_markers()).len(), 0);
    assert_eq!(rig.stop_hook("of-ho_1").await, None);
    let status = rig.json(&["status"]).await;
    assert_eq!([&status["queued"], &status["running"]], [0, 0]);

    let late = rig.connector().await.submit("ho_3", "Late").await.unwrap();
    assert_eq!(late["lateSubmit"], true);
    assert_has(&rig.stop_hook("of-ho_3").await.unwrap(), "ho_3");

    let again = rig.json(&["retry", "ho_1"]).await;
    assert_eq!([&again["status"], &again["retryOf"]], ["QUEUED", "ho_1"]);
    assert_eq!(again["queuePosition"], 1);
    assert_eq!(ids(&rig).await[0], again["taskId"]);
}

#[tokio::test]
async fn a_later_import_brings_what_is_new_and_changes_no_answer() {
    let rig = Rig::new();
    let mut old = OldDatabase::latest(&rig.folder("old")).await;
    for id in ["ho_1", "ho_2", "ho_3", "ho_4", "ho_5"] {
        old.add(id, "QUEUED").await;
    }
    assert_eq!(rig.json(&["import", old.arg()]).await["added"], 5);
    assert_eq!(rig.json(&["import", old.arg()]).await["unchanged"], 5);

    rig.connector().await.answer("ho_2", "Ours").await;
    rig.run(&["cancel", "ho_3"]).await.ok();
    for id in ["ho_1", "ho_2", "ho_3"] {
        old.answer(id, "Theirs").await;
    }
    old.set("ho_4", "status", "PROCESSING").await;
    old.add("ho_6", "QUEUED").await;
    let report = rig.json(&["import", old.arg()]).await;
    assert_eq!(report["answered"], json!(["ho_1"]));
    assert_eq!(report["conflicts"], json!(["ho_2", "ho_3"]));
    assert_eq!(
        [&report["added"], &report["updated"], &report["unchanged"]],
        [1, 1, 1]
    );
    assert_eq!(rig.json(&["show", "ho_1"]).await["result"], "Theirs");
    assert_eq!(rig.json(&["show", "ho_2"]).await["result"], "Ours");
    assert_has(&rig.run(&["show", "ho_4"]).await.stdout, "had been sent");
    assert_eq!(rig.stop_hook("of-ho_1").await, None);
}

#[tokio::test]
async fn files_come_back_only_unchanged_and_allowed() {
    let rig = Rig::new();
    rig.set("chat.deny", vec!["payroll"]);
    let mut old = OldDatabase::latest(&rig.folder("old")).await;
    old.add("ho_A", "QUEUED").await;
    old.set("ho_A", "workspace_root", rig.workspace.to_str().unwrap())
        .await;
    let leaky = "password = \"Tr0ub4dor-and-3\"\n";
    for (file, path, then, now) in [
        ("f_1", "app/[id].rs", leaky, Some(leaky)),
        ("f_2", "edited.rs", "one", Some("two")),
        ("f_3", "gone.rs", "back", None),
        ("f_4", "prod.env", "A=1", Some("A=1")),
        ("f_5", "../outside.rs", "x", Some("x")),
        ("f_6", "payroll/a.rs", "x", Some("x")),
    ] {
        old.attach("ho_A", file, path, then).await;
        now.inspect(|now| rig.write(path, now));
    }
    let report = rig.json(&["import", old.arg()]).await;
    let missing = report["missingFiles"].as_array().unwrap();
    assert_eq!(missing.len(), 5);
    for (file, why) in missing.iter().zip([
        "changed",
        "no longer",
        "environment",
        "outside",
        "chat.deny",
    ]) {
        assert_has(file["why"].as_str().unwrap(), why);
    }
    let read = json!({ "taskId": "ho_A", "fileId": "f_1" });
    let file = rig.connector().await.call("handoff_read_file", read).await;
    assert_eq!(file.unwrap()["content"], "password = \"[REDACTED]\"\n");

    rig.write("gone.rs", "back");
    rig.write("app/[id].rs", "edited since");
    assert_eq!(rig.json(&["import", old.arg()]).await["updated"], 1);
    let task = rig.json(&["show", "ho_A"]).await;
    assert_eq!(
        [&task["files"][0]["fileId"], &task["files"][1]["fileId"]],
        ["f_1", "f_3"]
    );
    assert_has(
        task["detail"].as_str().unwrap(),
        "without edited.rs, prod.env,",
    );
}

#[tokio::test]
async fn a_long_history_is_whole_although_the_old_tool_keeps_writing() {
    let rig = Rig::new();
    let mut old = OldDatabase::latest(&rig.folder("old")).await;
    for number in 0..250 {
        old.add(&format!("ho_{number}"), "FAILED").await;
    }
    let path = old.arg().to_owned();
    let writing = async {
        for round in 0.. {
            old.set("ho_0", "error", &round.to_string()).await;
            if round % 200 == 0 {
                old.run("PRAGMA wal_checkpoint(TRUNCATE)").await;
            }
        }
    };
    let arguments = ["import", &path];
    tokio::select! {
        report = rig.json(&arguments) => assert_eq!(report["added"], 250),
        () = writing => unreachable!(),
    }
    let newest_first: Vec<_> = (0..250)
        .rev()
        .map(|number| format!("ho_{number}"))
        .collect();
    assert_eq!(ids(&rig).await, newest_first);
}

#[tokio::test]
async fn bad_files_and_rows_are_named_and_cost_nothing_else() {
    let rig = Rig::new();
    let mut old = OldDatabase::latest(&rig.folder("old")).await;
    rig.run(&["import"]).await.fails(1, "Found nothing");
    rig.run(&["import", "absent"])
        .await
        .fails(1, "Cannot import absent");
    rig.run(&["import", "."]).await.fails(1, "has no .env");
    rig.write("notes.txt", "SQLite, it says");
    rig.run(&["import", "notes.txt"])
        .await
        .fails(1, "not an SQLite database");

    for id in ["ho_GOOD", "ho_TIME", "not an id"] {
        old.add(id, "QUEUED").await;
    }
    old.answer("ho_GOOD", "Kept").await;
    old.set("ho_GOOD", "context_json", "{broken").await;
    old.set("ho_TIME", "created_at", "yesterday").await;
    let run = rig
        .run(&["import", old.arg()])
        .await
        .fails(1, "could not be read");
    for part in [
        "ho_TIME: its created_at",
        "not a task id",
        "ho_GOOD goes without its context_json",
    ] {
        assert_has(&run.stdout, part);
    }
    assert_eq!(ids(&rig).await, ["ho_GOOD"]);

    let ours = rig.home.database();
    rig.run(&["import", ours.to_str().unwrap()])
        .await
        .fails(1, "no table `handoff_tasks`");
    old.run("PRAGMA wal_checkpoint(TRUNCATE)").await;
    rig.write("cut.sqlite", &fs::read(&old.path).unwrap()[..6_000]);
    rig.run(&["import", "cut.sqlite"])
        .await
        .fails(1, "it is damaged");
}
