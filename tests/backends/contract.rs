//! One suite for every `Backend`.

use std::sync::Arc;

use handoff_protocol::{
    Effort, ModelChoice, Reason, TaskId,
    backend::{
        Backend, Chat, ChatPlace, Delivery, Document, Draft, Observation, Readiness, Speaker,
        TurnState,
    },
    message::MessageKind,
};

use super::worlds::World;
use crate::support::{assert_has, within};

macro_rules! on_every_backend {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            on_every_backend!($test on browser, macos_current, macos_classic, api, codex);
        }
    )+};
    ($test:ident on $($world:ident),+) => {$(
        #[tokio::test]
        async fn $world() {
            super::$test(super::World::$world().await).await;
        }
    )+};
}

on_every_backend!(
    a_chat_is_answered_continued_listed_and_read,
    a_chat_that_is_opened_before_the_start_is_kept,
    a_chat_that_is_found_again_before_the_start_is_kept,
    nothing_is_sent_but_by_a_commit,
    a_running_turn_can_be_stopped,
    the_next_daemon_learns_what_was_sent_without_sending,
);

fn question(text: &str) -> Draft {
    Draft {
        line: MessageKind::Whole.line(&TaskId::generate()),
        document: Some(Document {
            name: "question.md".into(),
            text: text.into(),
        }),
        ..Draft::default()
    }
}

async fn started(world: &World, in_use: &[&ChatPlace]) -> Arc<dyn Backend> {
    let backend = world.backend();
    backend
        .start(in_use.iter().copied().cloned().collect())
        .await;
    backend
}

async fn until(
    chat: &dyn Chat,
    what: &str,
    holds: impl FnMut(&Observation) -> bool,
) -> Observation {
    let mut observations = chat.observe();
    let seen = within(what, observations.wait_for(holds)).await;
    seen.unwrap().clone()
}

async fn ready(backend: &dyn Backend, url: Option<&str>) -> Arc<dyn Chat> {
    let place = ChatPlace {
        url: url.map(Into::into),
        handle: None,
    };
    let chat = backend.open(&place).await.unwrap();
    until(&*chat, "a ready chat", |seen| {
        seen.readiness == Readiness::Ready
    })
    .await;
    chat
}

async fn ended(chat: &dyn Chat) -> Observation {
    until(chat, "the turn's end and the chat's address", |seen| {
        matches!(seen.turn, TurnState::Ended { .. }) && seen.place.url.is_some()
    })
    .await
}

/// Returns the chat's address and the reply.
async fn ask(backend: &dyn Backend, url: Option<&str>, text: &str) -> (String, String) {
    let chat = ready(backend, url).await;
    let intent = chat.prepare(&question(text)).await.unwrap();
    assert_eq!(chat.commit(&intent).await, Delivery::Sent);
    let seen = ended(&*chat).await;
    assert!(seen.receipt);
    let reply = chat.read_reply().await.unwrap();
    chat.close().await;
    (seen.place.url.unwrap(), reply)
}

async fn a_chat_is_answered_continued_listed_and_read(world: World) {
    const REPLY: &str = "Grüße, שלום 🙂.";
    let backend = started(&world, &[]).await;
    assert_eq!(backend.diagnose().await.problem, None);
    world.reply_with(REPLY);
    let (url, reply) = ask(&*backend, None, "Greet me").await;
    assert_eq!(reply, REPLY);

    world.reply_with("Elsewhere.");
    let (other, _) = ask(&*backend, None, "Another matter").await;
    assert_ne!(other, url);

    world.reply_with("Hello again.");
    let followed = ask(&*backend, Some(&url), "Once more").await;
    assert_eq!(followed, (url.clone(), "Hello again.".into()));

    assert_eq!(backend.list_chats().await.unwrap().chats.len(), 2);
    let messages = backend.read_chat(&url).await.unwrap().messages;
    let expected = [
        (Speaker::User, "Greet me"),
        (Speaker::Assistant, REPLY),
        (Speaker::User, "Once more"),
        (Speaker::Assistant, "Hello again."),
    ];
    assert_eq!(messages.len(), expected.len(), "{messages:?}");
    for (message, (speaker, text)) in messages.iter().zip(expected) {
        assert_eq!(message.speaker, speaker);
        assert_has(&message.text, text);
    }
    assert_eq!(world.sends(), 3);
}

/// The daemon takes requests while the queue still reads what was left.
async fn a_chat_that_is_opened_before_the_start_is_kept(world: World) {
    let backend = world.backend();
    let chat = ready(&*backend, None).await;
    backend.start(Vec::new()).await;
    assert_eq!(backend.diagnose().await.problem, None);
    world.reply_with("Still here.");
    let intent = chat.prepare(&question("Early")).await.unwrap();
    assert_eq!(chat.commit(&intent).await, Delivery::Sent);
    ended(&*chat).await;
    assert_eq!(chat.read_reply().await.unwrap(), "Still here.");
}

/// As by `handoff recover`, for a task that is no longer open.
async fn a_chat_that_is_found_again_before_the_start_is_kept(world: World) {
    world.reply_with("Left.");
    let chat = ready(&*started(&world, &[]).await, None).await;
    let sent = chat.prepare(&question("Sent")).await.unwrap();
    assert_eq!(chat.commit(&sent).await, Delivery::Sent);
    let place = ended(&*chat).await.place;
    drop(chat);

    let backend = world.backend();
    let chat = backend.reattach(&place).await.unwrap().unwrap();
    backend.start(Vec::new()).await;
    assert_eq!(backend.diagnose().await.problem, None);
    chat.follow(&sent).await;
    ended(&*chat).await;
    assert_eq!(chat.read_reply().await.unwrap(), "Left.");
}

async fn nothing_is_sent_but_by_a_commit(world: World) {
    let backend = started(&world, &[]).await;
    let chat = ready(&*backend, None).await;
    chat.prepare(&question("Abandoned")).await.unwrap();
    chat.close().await;

    let chat = ready(&*backend, None).await;
    let choice = ModelChoice {
        model: Some("No such model".into()),
        effort: Some(Effort::Pro),
        ..ModelChoice::default()
    };
    let refused = chat
        .prepare(&Draft {
            choice,
            ..question("Refused")
        })
        .await;
    assert_eq!(refused.unwrap_err().reason, Reason::ModelUnavailable);
    chat.close().await;

    world.reply_with("Once.");
    let (chat, draft) = (ready(&*backend, None).await, question("Written twice"));
    chat.prepare(&draft).await.unwrap();
    let intent = chat.prepare(&draft).await.unwrap();
    assert_eq!(world.sends(), 0);
    assert_eq!(chat.commit(&intent).await, Delivery::Sent);
    let url = ended(&*chat).await.place.url.unwrap();
    chat.close().await;
    let messages = backend.read_chat(&url).await.unwrap().messages;
    assert_eq!(messages[0].text.matches("Written twice").count(), 1);
    assert_eq!((messages.len(), world.sends()), (2, 1));
}

async fn a_running_turn_can_be_stopped(world: World) {
    let backend = started(&world, &[]).await;
    world.hold();
    let chat = ready(&*backend, None).await;
    let intent = chat.prepare(&question("Go on for ever")).await.unwrap();
    assert_eq!(chat.commit(&intent).await, Delivery::Sent);
    world.has_received(1).await;
    until(&*chat, "a running turn", |seen| {
        seen.turn == TurnState::Running
    })
    .await;
    chat.stop().await;
    world.is_stopped().await;
    until(&*chat, "the turn to stop", |seen| {
        seen.turn != TurnState::Running
    })
    .await;
    assert_eq!(world.sends(), 1);
}

async fn the_next_daemon_learns_what_was_sent_without_sending(world: World) {
    world.reply_with("Kept.");
    let chat = ready(&*started(&world, &[]).await, None).await;
    let sent = chat.prepare(&question("Sent")).await.unwrap();
    assert_eq!(chat.commit(&sent).await, Delivery::Sent);
    let place = ended(&*chat).await.place;
    drop(chat);

    let backend = started(&world, &[&place]).await;
    let chat = backend.reattach(&place).await.unwrap().unwrap();
    chat.follow(&sent).await;
    assert_eq!(chat.verify(&sent).await, Delivery::Sent);
    ended(&*chat).await;
    assert_eq!(chat.read_reply().await.unwrap(), "Kept.");
    let unsent = chat.prepare(&question("Only written")).await.unwrap();
    drop(chat);

    let backend = started(&world, &[&place]).await;
    let chat = backend.reattach(&place).await.unwrap().unwrap();
    chat.follow(&unsent).await;
    let verdict = chat.verify(&unsent).await;
    assert!(matches!(verdict, Delivery::NotSent(_)), "{verdict:?}");
    assert_eq!(world.sends(), 1);
}
