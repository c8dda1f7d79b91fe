//! Attachments come back exactly, however they are stored.

use handoff_protocol::{Attachment, TaskId};

use super::rig::{Rig, question};
use crate::store::files::{self, PIECE_BYTES};

/// Characters of every width, so that pieces end at uneven places, and no two stretches alike.
fn text(bytes: usize) -> String {
    let mut text: String = (0..bytes / 8).map(|line| format!("{line}é€😀\0")).collect();
    text.truncate(text.floor_char_boundary(bytes));
    text
}

async fn attach(rig: &Rig, contents: &[String]) -> TaskId {
    let mut task = question("Read these.");
    task.files = (contents.iter().enumerate())
        .map(|(number, content)| Attachment {
            relative_path: format!("{number}.txt"),
            size: content.len() as u64,
            sha256: "0".repeat(64),
            content: content.clone(),
        })
        .collect();
    rig.create(task).await
}

async fn assert_reads_back(rig: &Rig, id: &TaskId, contents: &[String]) {
    let whole = rig.queue.as_asked(id).await.unwrap().files;
    assert!(whole.iter().map(|file| &file.content).eq(contents));

    let mut db = rig.queue.store.read().await.unwrap();
    let listed = files::list(&mut db, id).await.unwrap();
    for (file, content) in listed.iter().zip(contents) {
        let edges = [0, PIECE_BYTES, 2 * PIECE_BYTES, content.len()];
        let offsets = edges.map(|edge| edge.saturating_sub(5)..edge + 2);
        for offset in offsets.into_iter().flatten() {
            for length in [1, 6, 2 * PIECE_BYTES + 1] {
                let part = files::part(&mut db, id, &file.file_id, offset as u32, length as u32);
                let part = part.await.unwrap().unwrap();
                let expected = content.bytes().skip(offset).take(length);
                assert!(part.bytes.into_iter().eq(expected), "{offset}+{length}");
                assert_eq!(part.total, content.len() as u64);
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn every_part_of_a_file_reads_back_across_its_pieces_and_goes_with_its_task() {
    let rig = Rig::new().await;
    let contents = [
        text(3 * PIECE_BYTES + 100),
        String::new(),
        "x".repeat(PIECE_BYTES),
        text(PIECE_BYTES + 9),
    ];
    let id = attach(&rig, &contents).await;
    assert_reads_back(&rig, &id, &contents).await;

    let count = async || {
        let pieces = sqlx::query_scalar::<_, u32>("SELECT count(*) FROM file_pieces");
        let mut db = rig.queue.store.read().await.unwrap();
        pieces.fetch_one(&mut *db).await.unwrap()
    };
    assert_eq!(count().await, 4);
    rig.queue.cancel(&id).await.unwrap();
    rig.queue.remove(&id).await.unwrap();
    assert_eq!(count().await, 0);
}

#[tokio::test(start_paused = true)]
async fn a_long_file_that_format_4_stored_in_one_value_reads_the_same() {
    let rig = Rig::new().await;
    let id = attach(&rig, &["short".into()]).await;
    let long = text(3 * PIECE_BYTES);
    let mut db = rig.queue.store.begin().await.unwrap();
    let as_stored_then =
        sqlx::query("UPDATE files SET content = ?, stored_bytes = NULL").bind(&long);
    as_stored_then.execute(&mut *db).await.unwrap();
    db.commit().await.unwrap();
    assert_reads_back(&rig, &id, &[long]).await;
}

#[tokio::test(start_paused = true)]
async fn a_file_that_has_lost_a_piece_is_refused_and_not_given_short() {
    for lost in [PIECE_BYTES, 2 * PIECE_BYTES] {
        let rig = Rig::new().await;
        let id = attach(&rig, &["x".repeat(3 * PIECE_BYTES)]).await;
        let mut db = rig.queue.store.begin().await.unwrap();
        let loss = sqlx::query("DELETE FROM file_pieces WHERE start = ?").bind(lost as u32);
        loss.execute(&mut *db).await.unwrap();
        db.commit().await.unwrap();

        let file = &rig.queue.question(&id).await.unwrap().files[0].file_id;
        let part = rig.queue.read_file(&id, file, lost as u64 - 100, 200).await;
        for error in [part.err(), rig.queue.as_asked(&id).await.err()] {
            assert!(error.unwrap().to_string().contains("lost part of a file"));
        }
    }
}
