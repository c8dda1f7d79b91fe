//! Tasks that may change files.

use handoff_protocol::{NewTask, Reason, Status, message::MessageKind};
use handoff_settings::ReplyMode;

use super::rig::{Rig, question};

fn writing(prompt: &str) -> NewTask {
    NewTask {
        write: true,
        ..question(prompt)
    }
}

#[tokio::test(start_paused = true)]
async fn a_question_that_may_write_never_goes_without_the_connector() {
    for reply in [ReplyMode::Page, ReplyMode::Auto] {
        let rig = Rig::with(|chat| chat.reply = reply).await;
        rig.machine.approve_a_root();
        let id = rig.create(writing("mend it")).await;
        rig.end_turn(&id).await;
        assert_eq!(rig.script.committed(&id), [MessageKind::Dispatch]);
        assert_eq!(
            rig.standing(&id).await,
            (Status::TimedOut, Some(Reason::NotFetched))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_late_fetch_does_not_take_the_checkout_from_the_next_writer() {
    let rig = Rig::new().await;
    let first = rig.create(writing("first")).await;
    rig.end_turn(&first).await;
    let second = rig.create(writing("second")).await;
    rig.fetch(&second).await;
    rig.fetch(&first).await;
    for id in [&first, &second] {
        assert_eq!(rig.standing(id).await, (Status::Processing, None));
    }
    assert!(rig.queue.writer_ahead_of(&second).await.unwrap().is_none());
}
