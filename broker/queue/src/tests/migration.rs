//! What format 5 stored is whole after the upgrade, with equal attachments stored once.

use handoff_protocol::TaskId;
use handoff_settings::Kept;

use super::{
    damage::tamper,
    files::{assert_reads_back, pieces, text},
    rig::{Machine, Rig},
};
use crate::store::{MIGRATIONS, Store, Transaction, files::PIECE_BYTES};

async fn format_5(machine: &Machine) -> Store {
    let backups = machine.home.path(Kept::Backups);
    let store = Store::open(&machine.home.database(), &backups, &MIGRATIONS[..5]).await;
    store.unwrap()
}

/// An ended task that was open from `start` to `end`.
async fn add_task(
    db: &mut Transaction,
    id: &str,
    title: &str,
    part: Option<&str>,
    (start, end): (i64, i64),
) {
    let sql = "INSERT INTO tasks (id, type, title, workspace, repository, requested, fingerprint, asker, manual, status, part, created_at, finished_at) \
               VALUES (?1, 'research', ?2, '{\"root\":\"/a\",\"repository\":\"/a\"}', '/a', '{}', '', '', 0, 'CANCELLED', ?3, ?4, ?5)";
    let task = sqlx::query(sql)
        .bind(id)
        .bind(title)
        .bind(part)
        .bind(start)
        .bind(end);
    task.execute(&mut **db).await.unwrap();
    let question = sqlx::query("INSERT INTO questions VALUES (?, 'Why?', '{}')").bind(id);
    question.execute(&mut **db).await.unwrap();
}

/// Format 4 stored a file in one value, and format 5 `in_pieces`.
async fn add_file(
    db: &mut Transaction,
    task: &str,
    position: usize,
    content: &str,
    in_pieces: bool,
) {
    let id = format!("f_{}{position}", &task[3..]);
    let end_of = |start| {
        content.floor_char_boundary(if in_pieces {
            start + PIECE_BYTES
        } else {
            usize::MAX
        })
    };
    let mut start = end_of(0);
    let file = sqlx::query("INSERT INTO files VALUES (?, ?, ?, 'a', 1, 'one hash', ?, ?)");
    let file = file
        .bind(&id)
        .bind(task)
        .bind(position as i64)
        .bind(&content[..start]);
    let file = file.bind(in_pieces.then_some(content.len() as i64));
    file.execute(&mut **db).await.unwrap();
    while start < content.len() {
        let piece = sqlx::query("INSERT INTO file_pieces VALUES (?, ?, ?)").bind(&id);
        let piece = piece
            .bind(start as i64)
            .bind(&content[start..end_of(start)]);
        piece.execute(&mut **db).await.unwrap();
        start = end_of(start);
    }
}

fn id(text: &str) -> TaskId {
    text.parse().unwrap()
}

#[tokio::test(start_paused = true)]
async fn attachments_of_both_earlier_forms_read_back_and_damage_stays_with_its_task() {
    let machine = Machine::new(|_| {});
    let long = text(2 * PIECE_BYTES + 100);
    // The second differs from the first in its last piece alone.
    let contents = [long.clone() + "a", long + "b", String::new()];
    let store = format_5(&machine).await;
    let mut db = store.begin().await.unwrap();
    for task in ["ho_lost", "ho_cut", "ho_old", "ho_new", "ho_retry"] {
        add_task(&mut db, task, task, None, (1, 2)).await;
        for (position, content) in contents.iter().enumerate() {
            add_file(&mut db, task, position, content, task != "ho_old").await;
        }
    }
    db.commit().await.unwrap();
    store.close().await;
    let damage =
        "DELETE FROM tasks WHERE id = 'ho_lost'; DELETE FROM file_pieces WHERE file = 'f_cut0'";
    tamper(&machine.home, damage).await;

    let rig = Rig::start(machine).await;
    for task in ["ho_old", "ho_new", "ho_retry"] {
        assert_reads_back(&rig, &id(task), &contents).await;
    }
    assert!(rig.queue.as_asked(&id("ho_cut")).await.is_err());
    // Two files of three pieces, the two of format 4, and the start of the one that was cut.
    assert_eq!(pieces(&rig).await, 9);
    let removed = rig.queue.remove(&id("ho_lost")).await.unwrap();
    assert_eq!(removed.backups, [""; 0]);
    let removed = rig.queue.remove(&id("ho_new")).await.unwrap();
    assert!(removed.backups[0].ends_with("broker-5.sqlite"));
    assert_reads_back(&rig, &id("ho_retry"), &contents).await;
}

#[tokio::test(start_paused = true)]
async fn an_earlier_turn_belongs_to_its_job_unless_that_is_in_doubt() {
    let machine = Machine::new(|_| {});
    let store = format_5(&machine).await;
    let mut db = store.begin().await.unwrap();
    for (task, title, part, open) in [
        ("ho_job", "Fix it", None, (10, 20)),
        ("ho_other", "Test it", None, (10, 20)),
        ("ho_turn", "Turn 1: Fix it", Some("step"), (11, 12)),
        ("ho_worker", "Worker 1: Fix it", Some("worker"), (13, 14)),
        ("ho_twin", "Fix it", None, (15, 20)),
        ("ho_unclear", "Turn 2: Fix it", Some("step"), (16, 17)),
        ("ho_later", "Message: Fix it", Some("step"), (21, 22)),
    ] {
        add_task(&mut db, task, title, part, open).await;
    }
    db.commit().await.unwrap();
    store.close().await;

    let queue = machine.open().await.unwrap();
    let removed = queue.remove(&id("ho_job")).await.unwrap();
    assert_eq!(removed.parts, ["ho_turn", "ho_worker"].map(id));
    assert_eq!(
        queue.task(&id("ho_later")).await.unwrap().title,
        "Message: A removed task"
    );
}

#[tokio::test(start_paused = true)]
async fn of_the_old_failures_only_a_recent_unknown_delivery_needs_the_user() {
    use handoff_protocol::{Problem, Reason};

    let machine = Machine::new(|_| {});
    let store = format_5(&machine).await;
    let mut db = store.begin().await.unwrap();
    let now = handoff_protocol::Timestamp::now().0;
    for (task, reason, time) in [
        ("ho_failed", Reason::NotFetched, now),
        ("ho_ancient", Reason::DeliveryUnknown, 10),
        ("ho_recent", Reason::DeliveryUnknown, now),
    ] {
        add_task(&mut db, task, task, None, (time, time)).await;
        let problem = serde_json::to_string(&Problem::from(reason)).unwrap();
        let sql = "UPDATE tasks SET status = 'TIMED_OUT', problem = ? WHERE id = ?";
        let query = sqlx::query(sql).bind(problem).bind(task);
        query.execute(&mut *db).await.unwrap();
    }
    db.commit().await.unwrap();
    store.close().await;

    let activity = machine.open().await.unwrap().activity().await.unwrap();
    assert_eq!(activity.failures, 1);
    assert_eq!(activity.need_user[0].task_id, id("ho_recent"));
}
