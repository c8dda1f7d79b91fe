//! Both databases when they are damaged, too new, out of room or read-only, and across releases.

mod damage;
mod disks;
mod full_disk;
mod homes;
mod releases;
mod removal;
mod upgrades;

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};
use sqlx::{Connection, SqliteConnection, sqlite::SqliteConnectOptions};

use crate::support::{Era, Rig, assert_has, stop_payload};

const CONVERSATION: &str = "conversation";

/// A home with an answered task, its record and a conversation that waits for it. No daemon runs.
async fn used_home() -> (Rig, String) {
    let rig = Rig::new();
    let (chat, task) = rig.bound_chat("question").await;
    rig.bind(CONVERSATION, &task).await;
    chat.submit(&task, "answer").await;
    stop(&rig).await;
    (rig, task)
}

/// As after a restart of the machine, when a hook may start the daemon.
async fn stop(rig: &Rig) {
    rig.run(&["stop"]).await.ok();
    fs::remove_file(rig.home.stopped_marker()).unwrap();
}

fn databases(rig: &Rig) -> [PathBuf; 2] {
    [rig.home.database(), rig.home.sessions_database()]
}

async fn connect(path: &Path) -> SqliteConnection {
    let options = SqliteConnectOptions::new()
        .filename(path)
        .create_if_missing(true);
    SqliteConnection::connect_with(&options).await.unwrap()
}

async fn execute(path: &Path, sql: &'static str) {
    let mut db = connect(path).await;
    sqlx::raw_sql(sql).execute(&mut db).await.unwrap();
    db.close().await.unwrap();
}

/// The detail and the fix of doctor's first failure.
#[track_caller]
fn first_failure(report: &Value) -> String {
    let mut checks = report["checks"].as_array().unwrap().iter();
    let failure = checks.find(|check| check["verdict"] == "fail");
    let failure = failure.unwrap_or_else(|| panic!("nothing failed: {report:#}"));
    format!("{} {}", failure["detail"], failure["fix"])
}

async fn doctor_says(rig: &Rig) -> String {
    first_failure(&rig.run(&["doctor", "--json"]).await.json())
}

/// The terminal, the coding agent's tools, doctor and the stop hook all say these words, and the coding agent goes on.
async fn assert_all_say(rig: &Rig, words: &[&str]) {
    let terminal = rig.run(&["list"]).await.fails(1, "").stderr;
    let mcp = rig.mcp(Era::Discover).await;
    let tool = mcp.call("handoff_list_tasks", json!({})).await.unwrap_err();
    let hook = rig.start_hook("stop", &stop_payload(CONVERSATION)).await;
    let hook = hook.finish().await.ok();
    assert_eq!(hook.json(), json!({}));
    for said in [terminal, tool, hook.stderr, doctor_says(rig).await] {
        words.iter().for_each(|words| assert_has(&said, words));
    }
}
