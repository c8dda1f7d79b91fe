//! Reading the captured replies, sidebar and classic pages.

use std::fs;

use handoff_protocol::backend::{ChatQuery, Speaker};
use handoff_stand_in::{Question, Seed};

use super::{captures, folder, scene};
use crate::support::assert_has;

#[tokio::test]
async fn each_reply_comes_back_as_its_markdown() {
    let Some(scene) = scene(|_| {}).await else {
        return;
    };
    scene.set("chat.reply", "page");
    // The page shows the capture that an answer names.
    scene.chatgpt.answer_with(|question: &Question| {
        let name = question.prompt().split_whitespace().last();
        name.unwrap().into()
    });
    let (mut read, mut expected) = (Vec::new(), Vec::new());
    for name in captures().into_keys() {
        if let Ok(markdown) = fs::read_to_string(folder().join(format!("{name}.md"))) {
            let answer = scene.answer(&scene.create(&name).await).await;
            read.push((name.clone(), answer.trim().to_owned()));
            expected.push((name, markdown.trim().to_owned()));
        }
    }
    assert!(!read.is_empty());
    assert_eq!(read, expected);
}

#[tokio::test]
async fn a_classic_page_is_found_in_the_sidebar_and_read() {
    let Some(scene) = scene(|_| {}).await else {
        return;
    };
    scene.set("chat.reply", "page");
    for title in ["pages/classic-thought", "Another chat"] {
        scene.chatgpt.seed(Seed {
            title: Some(title.into()),
            ..Seed::with_turns(1)
        });
    }
    let query = ChatQuery {
        backend: None,
        chat: "classic-thought".into(),
    };
    let read = scene.connect().await.read_chat(&query).await.unwrap();
    let messages = read.transcript.messages;
    let speakers: Vec<_> = messages.iter().map(|message| message.speaker).collect();
    assert_eq!(speakers, [Speaker::User, Speaker::Assistant]);
    assert_has(&messages[0].text, "picnic");
    // One comes before the "Thought" button, and one after it.
    assert_has(&messages[1].text, "checklist");
    assert_has(&messages[1].text, "blanket");
}
