//! Opening a home as an earlier run left it.

use std::fs;

use super::rig::{Machine, question};

#[tokio::test(start_paused = true)]
async fn a_database_from_a_newer_version_is_refused_untouched() {
    let machine = Machine::new(|_| {});
    let queue = machine.open().await.unwrap();
    let created = queue.create(question("kept"), None).await.unwrap();
    queue.bind("chat", &created.task.task_id).await.unwrap();
    let newer = "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time) \
                 VALUES (9999, 'newer', TRUE, x'00', 0)";
    let mut db = queue.store.begin().await.unwrap();
    sqlx::query(newer).execute(&mut *db).await.unwrap();
    db.commit().await.unwrap();
    queue.close().await;
    let path = machine.home.database();
    let before = fs::read(&path).unwrap();

    let refusal = machine.open().await.err().unwrap();
    let expected = "was written by a newer Handoff, and is left as it is. Upgrade Handoff.";
    assert_eq!(refusal.message, format!("{} {expected}", path.display()));
    assert!(fs::read(&path).unwrap() == before);
    let log = fs::read(path.with_extension("sqlite-wal")).unwrap_or_default();
    assert_eq!(log.len(), 0);
    assert!(machine.home.pending_marker("chat").exists());
}

#[tokio::test(start_paused = true)]
async fn a_file_that_is_no_database_is_refused_untouched() {
    let machine = Machine::new(|_| {});
    let text = "not a database\n".repeat(100);
    fs::write(machine.home.database(), &text).unwrap();
    let refusal = machine.open().await.err().unwrap();
    assert!(refusal.message.contains("move it aside"), "{refusal}");
    assert_eq!(fs::read_to_string(machine.home.database()).unwrap(), text);
}

#[tokio::test(start_paused = true)]
async fn opening_puts_the_pending_markers_right() {
    let machine = Machine::new(|_| {});
    let queue = machine.open().await.unwrap();
    let created = queue.create(question("open"), None).await.unwrap();
    queue.bind("waiting", &created.task.task_id).await.unwrap();
    drop(queue);
    let [waiting, stale] = ["waiting", "stale"].map(|name| machine.home.pending_marker(name));
    fs::rename(&waiting, &stale).unwrap();
    machine.open().await.unwrap();
    assert_eq!((waiting.exists(), stale.exists()), (true, false));
}
