//! Tasks that may change files.

use handoff_protocol::{NewTask, Reason, Status, message::MessageKind, settings::ReplyMode};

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
