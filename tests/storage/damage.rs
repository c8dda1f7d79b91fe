//! A file that cannot be used is named with the fix, and stays byte for byte as it is.

use std::{fs, path::Path};

use serde_json::json;
use sqlx::Connection;

use super::{
    CONVERSATION, assert_all_say, connect, databases, doctor_says, execute, stop, used_home,
};
use crate::support::{Era, Rig, assert_has, eventually, stop_payload};

const MOVE_IT: &str = "move it aside";

async fn assert_refused(rig: &Rig, path: &Path, cause: &str, fix: &str) {
    let before = fs::read(path).unwrap();
    assert_all_say(rig, &[&format!("{} {cause}", path.display()), fix]).await;
    assert!(fs::read(path).unwrap() == before, "it was changed");
}

#[tokio::test]
async fn garbage_and_a_file_cut_short_are_refused() {
    let (rig, task) = used_home().await;
    for path in databases(&rig) {
        let whole = fs::read(&path).unwrap();
        let half = whole.len() / 8192 * 4096;
        for bytes in [&[b'x'; 8192], &whole[..half], &whole[..whole.len() - 100]] {
            fs::write(&path, bytes).unwrap();
            assert_refused(&rig, &path, "is damaged", MOVE_IT).await;
        }
        fs::write(&path, whole).unwrap();
    }
    assert_eq!(
        rig.stop_hook(CONVERSATION)
            .await
            .map(|said| said.contains(&task)),
        Some(true)
    );
}

#[tokio::test]
async fn a_newer_database_and_another_programs_are_refused() {
    let (rig, _) = used_home().await;
    for path in databases(&rig).into_iter().rev() {
        let newer = "INSERT INTO _sqlx_migrations VALUES (9999, '', 0, TRUE, x'00', 0)";
        execute(&path, newer).await;
        assert_refused(&rig, &path, "was written by a newer Handoff", "Upgrade").await;

        execute(
            &path,
            "DROP TABLE _sqlx_migrations; PRAGMA journal_mode = DELETE",
        )
        .await;
        assert_refused(&rig, &path, "is another program's", "Move it aside").await;
    }
}

#[tokio::test]
async fn the_log_of_a_lost_file_is_kept_and_the_fix_works() {
    let rig = Rig::new();
    rig.ask("only in the log").await;
    rig.kill_daemon().await;
    let (path, aside) = (rig.home.database(), rig.folder("aside"));
    let log = fs::read(path.with_extension("sqlite-wal")).unwrap();
    fs::write(&path, "").unwrap();
    rig.run(&["list"]).await.fails(1, MOVE_IT);
    assert!(fs::read(path.with_extension("sqlite-wal")).unwrap() == log);

    for ending in ["sqlite", "sqlite-wal", "sqlite-shm"] {
        fs::rename(path.with_extension(ending), aside.join(ending)).unwrap();
    }
    let task = rig.ask("afresh").await;
    assert_has(&rig.run(&["list"]).await.ok().stdout, &task);
}

/// Overwrites the first page of a table or an index, and gives a way to see that it stays so.
async fn spoil(path: &Path, name: &str) -> impl Fn() -> bool + use<> {
    let mut db = connect(path).await;
    let sql =
        "SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size WHERE name = ?";
    let start = sqlx::query_scalar::<_, i64>(sql).bind(name);
    let start = start.fetch_one(&mut db).await.unwrap() as usize;
    db.close().await.unwrap();
    let mut bytes = fs::read(path).unwrap();
    bytes[start..][..512].fill(0xaa);
    fs::write(path, bytes).unwrap();
    let path = path.to_owned();
    move || fs::read(&path).unwrap()[start..][..512] == [0xaa; 512]
}

#[tokio::test]
async fn a_bad_page_fails_only_what_needs_it_and_doctor_finds_it() {
    let (rig, task) = used_home().await;
    let [queue, sessions] = databases(&rig);
    let record_stays = spoil(&sessions, "entries").await;
    rig.run(&["sessions", "export", &task])
        .await
        .fails(1, "is damaged")
        .fails(1, "handoff doctor");
    assert_has(
        &doctor_says(&rig).await,
        &format!("{} is damaged", sessions.display()),
    );
    let (chat, next) = rig.bound_chat("the record must not cost an answer").await;
    chat.submit(&next, "kept").await;
    assert_has(&rig.run(&["show", &next]).await.ok().stdout, "kept");
    stop(&rig).await;

    let answers_stay = spoil(&queue, "answers").await;
    rig.run(&["show", &task]).await.fails(1, "is damaged");
    let mcp = rig.mcp(Era::Discover).await;
    let result = mcp
        .call("handoff_get_result", json!({ "taskId": task }))
        .await;
    assert_has(&result.unwrap_err(), "is damaged");
    let said = doctor_says(&rig).await;
    assert_has(&said, &format!("{} is damaged", queue.display()));
    assert_has(&said, MOVE_IT);
    stop(&rig).await;
    assert!(record_stays() && answers_stay());
}

#[tokio::test]
async fn a_bad_page_in_the_way_of_sending_is_the_reason_of_a_queued_task() {
    let (rig, _) = used_home().await;
    let stays = spoil(&rig.home.database(), "messages").await;
    rig.use_missing_browser();
    let task = rig.ask("never sent").await;
    let id = task.parse().unwrap();
    let client = rig.api();
    let problem = eventually("a reason", async || client.task(&id).await.unwrap().problem).await;
    assert_eq!(problem.reason, handoff_protocol::Reason::StorageFailed);
    assert_has(&problem.action, "is damaged");
    stop(&rig).await;
    assert!(stays());
}

#[tokio::test]
async fn a_bad_page_ends_the_wait_of_a_hook() {
    let (rig, task) = used_home().await;
    let stays = spoil(&rig.home.database(), "tasks").await;
    assert_eq!(rig.bind("another", &task).await, json!({}));
    assert_all_say(&rig, &["is damaged"]).await;
    assert!(stays());
}

#[tokio::test]
async fn a_hook_outlasts_another_programs_lock() {
    let rig = Rig::new();
    let (chatgpt, id) = (rig.connector().await, rig.ask("question").await);
    rig.bind(CONVERSATION, &id).await;
    let mut other = connect(&rig.home.database()).await;
    let lock = other.begin_with("BEGIN IMMEDIATE").await.unwrap();
    let hook = rig.start_hook("stop", &stop_payload(CONVERSATION)).await;
    let log = || fs::read_to_string(rig.home.logs().join("handoff.log")).unwrap();
    let refused = async || log().contains("database is locked").then_some(());
    eventually("the hook's write to be refused", refused).await;
    lock.rollback().await.unwrap();
    chatgpt.answer(&id, "the answer").await;
    assert_has(&hook.followup().await.unwrap(), &format!("{id} completed"));
}

#[tokio::test]
async fn an_answer_that_a_repair_lost_is_not_passed_off_as_an_empty_one() {
    let (rig, task) = used_home().await;
    execute(&rig.home.database(), "DELETE FROM answers").await;
    let waited = rig.run(&["wait", &task]).await;
    waited.fails(1, "no longer holds the answer");
}

#[tokio::test]
async fn a_damaged_task_is_announced_listed_shown_and_removed() {
    let rig = Rig::new();
    let (damaged, sound) = (rig.ask("damaged").await, rig.ask("sound").await);
    rig.bind(CONVERSATION, &damaged).await;
    let damage = "UPDATE tasks SET status = 'SLEEPING' WHERE title = 'damaged'; \
                  UPDATE questions SET context = '{' WHERE prompt = 'damaged'";
    execute(&rig.home.database(), damage).await;
    assert_has(&rig.stop_hook(CONVERSATION).await.unwrap(), "TASK_DAMAGED");
    let list = rig.run(&["list"]).await.ok().stdout;
    assert!(
        list.contains("FAILED (TASK_DAMAGED)") && list.contains(&sound),
        "{list}"
    );
    assert_has(
        &rig.run(&["show", &damaged]).await.ok().stdout,
        &format!("handoff rm {damaged}"),
    );
    rig.run(&["retry", &damaged]).await.fails(1, "TASK_DAMAGED");
    rig.run(&["rm", &damaged]).await.ok();
    assert_eq!(rig.json(&["list"]).await.as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_job_whose_session_is_damaged_fails_alone() {
    let rig = Rig::new();
    rig.approve(&["read", "write"]);
    let damaged = rig.run(&["work", "damaged", "--detach"]).await.ok().stdout;
    rig.queued("Turn 1: damaged").await;
    stop(&rig).await;
    execute(
        &rig.home.sessions_database(),
        "UPDATE sessions SET run = '{'",
    )
    .await;
    rig.run(&["work", "sound", "--detach"]).await.ok();
    rig.queued("Turn 1: sound").await;
    rig.run(&["wait", damaged.trim()]).await.fails(1, "FAILED");
    rig.run(&["sessions", "list"]).await.ok();
    rig.run(&["rm", damaged.trim()]).await.ok();
    assert!(!rig.run(&["list"]).await.ok().stdout.contains("damaged"));
}
