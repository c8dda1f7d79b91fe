//! Attachments come back exactly, however they are stored.

use handoff_protocol::{Attachment, TaskId};

use super::rig::{Rig, question};
use crate::store::files::{self, PIECE_BYTES};

/// Characters of every width, so that pieces end at uneven places, and no two stretches alike.
pub fn text(bytes: usize) -> String {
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
            ..Attachment::default()
        })
        .collect();
    rig.create(task).await
}

pub async fn pieces(rig: &Rig) -> u32 {
    let count = sqlx::query_scalar("SELECT count(*) FROM file_pieces");
    let mut db = rig.queue.store.read().await.unwrap();
    count.fetch_one(&mut *db).await.unwrap()
}

pub async fn assert_reads_back(rig: &Rig, id: &TaskId, contents: &[String]) {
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

    assert_eq!(pieces(&rig).await, 7);
    rig.queue.cancel(&id).await.unwrap();
    rig.queue.remove(&id).await.unwrap();
    assert_eq!(pieces(&rig).await, 0);
}

#[tokio::test(start_paused = true)]
async fn equal_texts_are_stored_once_and_stay_until_their_last_task_goes() {
    let rig = Rig::new().await;
    // All three claim one hash, and have one length.
    let contents = ["same", "same", "diff"].map(|word| word.repeat(PIECE_BYTES / 2));
    let first = attach(&rig, &contents).await;
    rig.queue.cancel(&first).await.unwrap();
    let retry = rig
        .queue
        .retry(&first, Default::default(), None)
        .await
        .unwrap()
        .task
        .task_id;
    assert_eq!(pieces(&rig).await, 4);
    rig.queue.remove(&first).await.unwrap();
    assert_reads_back(&rig, &retry, &contents).await;
    rig.queue.cancel(&retry).await.unwrap();
    rig.queue.remove(&retry).await.unwrap();
    assert_eq!(pieces(&rig).await, 0);
}

#[tokio::test(start_paused = true)]
async fn a_file_that_has_lost_a_piece_is_refused_and_can_be_attached_again() {
    for lost in [0, PIECE_BYTES, 2 * PIECE_BYTES] {
        let rig = Rig::new().await;
        let contents = ["x".repeat(3 * PIECE_BYTES)];
        let id = attach(&rig, &contents).await;
        let mut db = rig.queue.store.begin().await.unwrap();
        let loss = sqlx::query("DELETE FROM file_pieces WHERE start = ?").bind(lost as u32);
        loss.execute(&mut *db).await.unwrap();
        db.commit().await.unwrap();

        let file = &rig.queue.question(&id).await.unwrap().files[0].file_id;
        let offset = lost.saturating_sub(100) as u64;
        let part = rig.queue.read_file(&id, file, offset, 200).await;
        for error in [part.err(), rig.queue.as_asked(&id).await.err()] {
            assert!(error.unwrap().to_string().contains("lost part of a file"));
        }
        let again = attach(&rig, &contents).await;
        assert_eq!(
            rig.queue.as_asked(&again).await.unwrap().files[0].content,
            contents[0]
        );
    }
}
