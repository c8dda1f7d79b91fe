//! Opening a home as an earlier run left it.

use std::fs;

use handoff_protocol::api::TaskSearch;
use handoff_settings::Kept;

use super::rig::{Machine, question};
use crate::store::{Store, Trouble, examine};

const STEPS: [&str; 4] = [
    "CREATE TABLE notes (text); INSERT INTO notes VALUES ('first')",
    "CREATE TABLE two (x)",
    "CREATE TABLE three (x)",
    "CREATE TABLE four (x)",
];

async fn open_with(machine: &Machine, steps: &[&'static str]) -> crate::Result<Store> {
    let backups = machine.home.path(Kept::Backups);
    Store::open(&machine.home.database(), &backups, steps).await
}

fn backups(machine: &Machine) -> Vec<String> {
    let entries = fs::read_dir(machine.home.path(Kept::Backups))
        .into_iter()
        .flatten();
    let mut names: Vec<_> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[tokio::test]
async fn a_backup_has_what_the_log_held_and_two_are_kept() {
    let machine = Machine::new(|_| {});
    let crashed = open_with(&machine, &STEPS[..1]).await.unwrap();
    assert_eq!(backups(&machine), [""; 0]);
    open_with(&machine, &STEPS[..2])
        .await
        .unwrap()
        .close()
        .await;
    crashed.close().await;

    let folder = machine.home.path(Kept::Backups);
    let copy = folder.join("broker-1.sqlite");
    let copy = Store::open(&copy, &folder, &STEPS[..1]).await.unwrap();
    let mut db = copy.read().await.unwrap();
    let notes = sqlx::query_scalar::<_, String>("SELECT text FROM notes");
    assert_eq!(notes.fetch_all(&mut *db).await.unwrap(), ["first"]);
    drop(db);
    copy.close().await;

    for format in [3, 4, 4] {
        open_with(&machine, &STEPS[..format])
            .await
            .unwrap()
            .close()
            .await;
    }
    let mut kept = backups(&machine);
    kept.retain(|name| name.ends_with(".sqlite"));
    assert_eq!(kept, ["broker-2.sqlite", "broker-3.sqlite"]);
}

#[tokio::test]
async fn a_failed_upgrade_leaves_the_earlier_format_and_an_edited_migration_is_refused() {
    let machine = Machine::new(|_| {});
    open_with(&machine, &STEPS[..1])
        .await
        .unwrap()
        .close()
        .await;
    let failing = [STEPS[0], STEPS[1], "DROP TABLE absent"];
    let failed = open_with(&machine, &failing).await.err().unwrap();
    assert!(failed.message.contains("no such table"), "{failed}");
    open_with(&machine, &STEPS[..1])
        .await
        .unwrap()
        .close()
        .await;

    let edited = open_with(&machine, &STEPS[1..]).await.err().unwrap();
    assert!(edited.message.contains("migration 1 differs"), "{edited}");
}

#[tokio::test]
async fn a_first_start_that_was_cut_short_is_carried_on() {
    use sqlx::{Connection, SqliteConnection, sqlite::SqliteConnectOptions};
    let machine = Machine::new(|_| {});
    let source = machine.home.root().join("source");
    let options = SqliteConnectOptions::new()
        .filename(&source)
        .create_if_missing(true);
    let mut db = SqliteConnection::connect_with(&options).await.unwrap();
    // The small cache makes it write before the commit.
    let halfway = "PRAGMA cache_size = 1; BEGIN; CREATE TABLE t AS SELECT zeroblob(200000)";
    sqlx::raw_sql(halfway).execute(&mut db).await.unwrap();
    let path = machine.home.database();
    fs::copy(&source, &path).unwrap();
    let journal = path.with_extension("sqlite-journal");
    fs::copy(source.with_file_name("source-journal"), journal).unwrap();
    assert!(fs::metadata(&path).unwrap().len() > 0);

    assert_eq!(examine::quick_check(&path).await, Ok(None));
    open_with(&machine, &STEPS).await.unwrap().close().await;
    assert_eq!(examine::read_through(&path).await, Ok::<_, Trouble>(()));
}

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

#[tokio::test(start_paused = true)]
async fn a_search_uses_every_word_or_is_refused() {
    let machine = Machine::new(|_| {});
    let queue = machine.open().await.unwrap();
    queue.create(question("word"), None).await.unwrap();
    let search = |repeats| TaskSearch {
        words: "word ".repeat(repeats) + "absent",
        ..TaskSearch::default()
    };
    assert_eq!(queue.search(&search(15)).await, Ok(Vec::new()));
    assert!(queue.search(&search(16)).await.is_err());
}
