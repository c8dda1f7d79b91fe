//! Damage to one task fails that task alone, and it can be listed and removed.

use handoff_protocol::{
    Attachment, NewTask, Reason, Status, TaskId, TaskView,
    api::{ListQuery, TaskSearch, WaitQuery},
    settings::BackendKind,
};
use handoff_settings::Home;
use sqlx::{Connection, SqliteConnection, sqlite::SqliteConnectOptions};

use super::{
    files::text,
    rig::{Machine, Rig, question, submit},
};
use crate::store::files::PIECE_BYTES;

/// As another program would, with no regard for foreign keys.
pub async fn tamper(home: &Home, sql: &'static str) {
    let options = SqliteConnectOptions::new().filename(home.database());
    let mut db = SqliteConnection::connect_with(&options.foreign_keys(false))
        .await
        .unwrap();
    let done = sqlx::raw_sql(sql).execute(&mut db).await.unwrap();
    assert!(done.rows_affected() > 0, "{sql}");
    db.close().await.unwrap();
}

fn with_file() -> NewTask {
    let content = text(2 * PIECE_BYTES + 50);
    NewTask {
        conversation: Some("agent".into()),
        files: vec![Attachment {
            relative_path: "a.txt".into(),
            size: content.len() as u64,
            sha256: "0".repeat(64),
            content,
            ..Attachment::default()
        }],
        ..question("damaged")
    }
}

/// Every way of listing works. Gives the tasks besides `sound`.
async fn others(rig: &Rig, sound: &TaskId) -> Vec<TaskView> {
    rig.queue.activity().await.unwrap();
    rig.queue.search(&TaskSearch::default()).await.unwrap();
    let mut tasks = rig.queue.list(&ListQuery::default()).await.unwrap();
    tasks.retain(|task| task.task_id != *sound);
    tasks
}

#[track_caller]
fn assert_damaged(task: &TaskView, status: Status, sql: &str) {
    let reason = task.problem.as_ref().map(|problem| problem.reason);
    assert_eq!(
        (task.status, reason),
        (status, Some(Reason::TaskDamaged)),
        "{sql}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_damaged_task_in_the_queue_fails_alone() {
    for sql in [
        "DELETE FROM file_pieces WHERE start > 0",
        "DELETE FROM files",
        "DELETE FROM questions",
        "DELETE FROM tasks",
        "UPDATE file_pieces SET text = CAST(x'ff' AS TEXT) || substr(CAST(text AS BLOB), 2) WHERE start = 0",
        "UPDATE files SET relative_path = CAST(x'ff' AS TEXT)",
        "UPDATE files SET size = -1",
        "UPDATE questions SET prompt = CAST(x'c328' AS TEXT)",
        "UPDATE questions SET context = '{'",
        "UPDATE tasks SET id = 'no id'",
        "UPDATE tasks SET status = 'SLEEPING'",
        "UPDATE tasks SET status = 'FAILED'",
        "UPDATE tasks SET fenced = 1",
        "UPDATE tasks SET finished_at = 1",
        "UPDATE tasks SET workspace = '{'",
        "UPDATE tasks SET status = 'TIMED_OUT', finished_at = 1, problem = '{'",
        "UPDATE tasks SET title = CAST(x'ff' AS TEXT)",
        "UPDATE tasks SET route = 'pigeon'",
        "UPDATE tasks SET outcome = -1",
        "UPDATE tasks SET chat = 7",
        "UPDATE tasks SET job = '7'; UPDATE bindings SET conversation = CAST(x'ff' AS TEXT)",
    ] {
        let machine = Machine::new(|chat| (chat.backend, chat.workers) = (BackendKind::Api, 1));
        let queue = machine.open().await.unwrap();
        queue.create(with_file(), None).await.unwrap();
        tamper(&machine.home, sql).await;
        let sound = queue
            .create(question("sound"), None)
            .await
            .unwrap()
            .task
            .task_id;
        queue.close().await;

        let rig = Rig::start(machine).await;
        assert_eq!(
            rig.machine.api.order(),
            std::slice::from_ref(&sound),
            "{sql}"
        );
        let damaged = others(&rig, &sound).await;
        assert!(!damaged.is_empty(), "{sql}");
        for task in damaged {
            assert_damaged(&task, Status::Failed, sql);
            rig.queue.remove(&task.task_id).await.unwrap();
        }
        assert_eq!(others(&rig, &sound).await, [], "{sql}");
        assert!(!rig.machine.home.pending_marker("agent").exists(), "{sql}");
        let status = rig.queue.status().await.unwrap();
        assert_eq!(
            (status.queued, status.running, status.blocked),
            (0, 1, None),
            "{sql}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_damaged_task_in_a_chat_fails_alone_is_not_sent_again_and_takes_its_answer() {
    for sql in [
        "DELETE FROM chats",
        "UPDATE chats SET backend = 'pigeon'",
        "UPDATE chats SET handle = CAST(x'ff' AS TEXT)",
        "UPDATE messages SET intent = '{'",
        "UPDATE messages SET kind = 'song'",
        "UPDATE tasks SET answered_by = '['",
        "UPDATE tasks SET status = 'DISPATCHING'; DELETE FROM messages",
    ] {
        let rig = Rig::new().await;
        let damaged = rig.create(with_file()).await;
        tamper(&rig.machine.home, sql).await;
        let rig = rig.crash().await;
        let sound = rig.ask("sound").await;
        assert_eq!(
            rig.script.order(),
            [damaged.clone(), sound.clone()],
            "{sql}"
        );
        assert_damaged(&others(&rig, &sound).await[0], Status::Failed, sql);
        submit(&rig.queue, &damaged, "kept").await.unwrap();
        assert_eq!(rig.queue.answer(&damaged).await.unwrap().unwrap(), "kept");
        rig.queue.remove(&damaged).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn an_answer_outlives_damage_to_the_rest_of_its_task() {
    for sql in [
        "DELETE FROM tasks",
        "DELETE FROM questions",
        "UPDATE tasks SET status = 'DONE'",
        "UPDATE tasks SET status = 'QUEUED', finished_at = NULL, fenced = 0",
        "UPDATE tasks SET requested = ''",
    ] {
        let rig = Rig::new().await;
        let id = rig.ask("question").await;
        rig.answer(&id).await;
        tamper(&rig.machine.home, sql).await;
        let with_answer = WaitQuery {
            answer: true,
            ..WaitQuery::default()
        };
        let progress = rig.queue.wait(&id, &with_answer).await.unwrap();
        assert_damaged(&progress.task, Status::Completed, sql);
        assert_eq!(progress.answer.unwrap().result, "answer");
        rig.queue.remove(&id).await.unwrap();
        assert!(rig.queue.task(&id).await.is_err(), "{sql}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_same_question_is_not_joined_to_a_damaged_task() {
    let rig = Rig::with(|chat| chat.backend = BackendKind::Manual).await;
    let damaged = rig.ask("question").await;
    tamper(&rig.machine.home, "UPDATE tasks SET status = 'SLEEPING'").await;
    assert_ne!(rig.ask("question").await, damaged);
}
