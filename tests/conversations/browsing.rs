//! Listing and reading chats in real Chromium.

use std::time::Duration;

use handoff_protocol::{
    Reason, Status,
    backend::{ChatQuery, Speaker, Transcript},
};
use handoff_stand_in::{
    Access, Approval, Behaviour, CodeBlocks, Exchange, Language, Layout, Question, Record, Seed,
    Seeded, Settings, Stage,
};
use serde_json::json;

use super::{ASK, LIST, READ, call, join_pages};
use crate::{
    on_both_layouts,
    support::{Era, Scene, answer_to, assert_has},
};

const NEVER: Duration = Duration::from_secs(3_600);

async fn opted_in(change: impl FnOnce(&mut Settings)) -> Scene {
    let scene = Scene::start(change).await;
    scene.set("chat.reply", "auto");
    scene
}

fn seed(scene: &Scene, title: &str, turns: usize) -> Seeded {
    scene.chatgpt.seed(Seed {
        title: Some(title.into()),
        ..Seed::with_turns(turns)
    })
}

async fn read(scene: &Scene, chat: &str) -> Result<Transcript, String> {
    let query = ChatQuery {
        backend: None,
        chat: chat.into(),
    };
    let read = scene.connect().await.read_chat(&query).await;
    read.map(|read| read.transcript)
        .map_err(|error| error.message)
}

on_both_layouts!(
    a_chat_is_listed_read_and_asked_in_by_its_title,
    a_long_sidebar_and_a_long_chat_are_read_whole,
    what_does_not_load_is_called_partial,
    two_answers_are_never_joined_and_the_user_is_asked_to_choose,
);

async fn a_chat_is_listed_read_and_asked_in_by_its_title(layout: Layout) {
    let scene = opted_in(|page| {
        (page.layout, page.language, page.hidden_copies) = (layout, Language::Arabic, 1);
        (page.code_blocks, page.component_replies) = (CodeBlocks::WindowedEditor, false);
    })
    .await;
    let code: String = (0..900)
        .map(|line| format!("let line_{line} = {line};\n"))
        .collect();
    let answer = format!("Press **Regenerate**:\n\n```rust\n{code}```");
    let plan = scene.chatgpt.seed(Seed {
        title: Some("Plan".into()),
        turns: vec![Exchange {
            prompt: "Two\n  lines <b>".into(),
            answer: answer.clone(),
        }],
        ..Seed::default()
    });
    let later = seed(&scene, "Plan B: <i>Too many requests</i> 🙂", 1);
    scene.connect().await;
    let ide = scene.mcp(Era::Discover).await;

    let titles = "1. Plan B: <i>Too many requests</i> 🙂\n2. Plan";
    assert_eq!(call(&ide, LIST, json!({})).await.as_deref(), Ok(titles));
    let doubt = call(&ide, READ, json!({ "conversation": "pla" })).await;
    assert_has(
        &doubt.unwrap_err(),
        &format!("({})\n- Plan ({})", later.url, plan.url),
    );

    let arguments = json!({ "conversation": "plan" });
    let first = call(&ide, READ, arguments.clone()).await.unwrap();
    let loads = scene.chatgpt.record().page_loads;
    let whole = format!("=== Plan ===\n\nUser:\nTwo\n  lines <b>\n\nAssistant:\n{answer}");
    assert_eq!(join_pages(&ide, first, READ, arguments).await, (whole, 2));
    let record = scene.chatgpt.record();
    assert_eq!((record.page_loads, record.messages.len()), (loads, 0));

    let asked = call(
        &ide,
        ASK,
        json!({ "prompt": "And?", "conversation": "plan b" }),
    )
    .await;
    assert_eq!(asked, Ok(answer_to("And?")));
    let record = scene.chatgpt.record();
    assert_eq!(record.messages[0].conversation_id, later.id);
    assert_eq!((record.messages.len(), record.wrong_inputs), (1, vec![]));
}

async fn a_long_sidebar_and_a_long_chat_are_read_whole(layout: Layout) {
    let scene = opted_in(|page| {
        (page.layout, page.sidebar_rows_unlinked) = (layout, true);
        (page.sidebar_window, page.sidebar_delay) = (Some(30), Duration::from_millis(700));
        (page.turn_window, page.turn_window_scrolls) = (4, true);
        page.scroll_delay = Duration::from_millis(30);
    })
    .await;
    let chats: Vec<_> = (0..90)
        .map(|number| {
            seed(
                &scene,
                &format!("Chat {number}"),
                if number == 0 { 15 } else { 1 },
            )
        })
        .collect();
    let newest_first = chats.iter().enumerate().rev();
    let listed: Vec<_> = newest_first
        .map(|(number, chat)| json!({ "title": format!("Chat {number}"), "url": chat.url }))
        .collect();
    let list = scene.json(&["chats", "list"]).await;
    assert_eq!(list, json!({ "chats": listed, "partial": false }));

    let printed = scene.run(&["chats", "read", &chats[0].url]).await.ok();
    let turns: String = (1..=15)
        .map(|number| {
            format!("\nUser:\nEarlier question {number}\n\nAssistant:\nEarlier answer {number}.\n")
        })
        .collect();
    assert_eq!(printed.stdout, format!("=== {} ===\n{turns}", chats[0].url));
    assert_eq!(printed.stderr, "");
}

async fn what_does_not_load_is_called_partial(layout: Layout) {
    let scene = opted_in(|page| {
        (page.layout, page.turn_window) = (layout, 4);
        // The shell leaves room for the turns that it has not mounted; classic numbers them.
        (page.turn_window_scrolls, page.scroll_delay) = (layout == Layout::Shell, NEVER);
    })
    .await;
    let chat = seed(&scene, "Long", 9);
    let transcript = read(&scene, &chat.url).await.unwrap();
    assert_eq!(transcript.messages[0].text, "Earlier question 6");
    assert_eq!((transcript.messages.len(), transcript.partial), (8, true));
}

#[tokio::test]
async fn a_list_is_followed_past_its_loading_row_or_called_partial() {
    // Longer than a list with no such row is given.
    let scene = opted_in(|page| page.sidebar_page_delay = Duration::from_secs(2)).await;
    for number in 0..56 {
        seed(&scene, &format!("Chat {number}"), 0);
    }
    for (count, partial) in [(56, false), (28, true)] {
        let list = scene.json(&["chats", "list"]).await;
        assert_eq!(
            (list["chats"].as_array().unwrap().len(), &list["partial"]),
            (count, &json!(partial))
        );
        scene
            .chatgpt
            .configure(|page| page.sidebar_page_delay = NEVER);
    }
}

#[tokio::test]
async fn a_thread_that_jumps_back_or_has_a_hole_is_called_partial() {
    let scene = opted_in(|page| {
        (page.turn_window, page.turn_window_scrolls) = (3, true);
        page.thread_ignores_wheel = true;
    })
    .await;
    let chat = seed(&scene, "Five", 5);
    let outcome = async || {
        let transcript = read(&scene, &chat.url).await.unwrap();
        (transcript.messages.len() / 2, transcript.partial)
    };
    assert_eq!(outcome().await, (3, true));
    scene
        .chatgpt
        .configure(|page| page.thread_ignores_wheel = false);
    assert_eq!(outcome().await, (5, false));
    scene.chatgpt.configure(|page| {
        (
            page.turn_window,
            page.turn_window_scrolls,
            page.undrawn_turn,
        ) = (5, false, Some(2));
    });
    assert_eq!(outcome().await, (2, true));
}

#[tokio::test]
async fn nothing_in_a_question_or_a_reply_is_dropped_unsaid() {
    let scene = opted_in(|page| page.rendered_questions = true).await;
    let texts = async |answer: &str| {
        let chat = scene.chatgpt.seed(Seed {
            turns: vec![Exchange {
                prompt: "Two things:\n\nRead both.".into(),
                answer: answer.into(),
            }],
            ..Seed::default()
        });
        let Transcript { messages, partial } = read(&scene, &chat.url).await.unwrap();
        assert_eq!(messages[0].text, "Two things:\n\nRead both.");
        (messages[1].text.clone(), partial)
    };
    let written = "So.[Example](https://example.org/a \"citation\")\n\n---\n\n```writing\n# Plan\n\nAll of it\n```";
    let read = "So. ([Example](https://example.org))\n\n---\n\n# Plan\n\nAll of it";
    assert_eq!(texts(written).await, (read.into(), false));
    let drawn = "See:\n\n```mermaid\ngraph TD; A[Load] --> B[Save]\n```";
    let read = "See:\n\n[Left out: a diagram. Its labels: Load; Save]";
    assert_eq!(texts(drawn).await, (read.into(), true));
}

#[tokio::test]
async fn a_chat_with_an_attachment_names_it_and_is_partial() {
    let scene = Scene::start(|_| {}).await;
    scene.set("chat.reply", "page");
    scene.chatgpt.answer_with(|_: &Question| "Read.".into());
    let id = scene.create(&"A long question. ".repeat(500)).await;
    scene.answer(&id).await;
    let transcript = read(&scene, &scene.chat_url(&id).await).await.unwrap();
    assert_has(&transcript.messages[0].text, "[Attached: ");
    assert!(transcript.partial);
}

async fn two_answers_are_never_joined_and_the_user_is_asked_to_choose(layout: Layout) {
    let scene = Scene::start(|page| {
        (page.layout, page.compares_answers) = (layout, true);
        // Only the answers' places tell in this language.
        if layout == Layout::Classic {
            page.language = Language::German;
        }
    })
    .await;
    scene.set("chat.reply", "page");
    scene
        .chatgpt
        .answer_with(|_: &Question| "The first answer.".into());
    let id = scene.create("which?").await;
    scene
        .reports(&id, Status::Dispatched, Reason::ChoiceNeeded)
        .await;

    let transcript = read(&scene, &scene.chat_url(&id).await).await.unwrap();
    assert!(transcript.partial);
    assert_has(
        &transcript.messages[1].text,
        "[Left out: ChatGPT shows two answers",
    );

    scene
        .chatgpt
        .configure(|page| page.compares_answers = false);
    assert_eq!(scene.answer(&id).await, "The first answer.");
    scene.assert_sent(&id, 1);
}

#[tokio::test]
async fn a_very_long_list_is_cut_and_says_so() {
    let scene = opted_in(|page| page.sidebar_window = Some(120)).await;
    for number in 0..260 {
        seed(&scene, &format!("Chat {number}"), 0);
    }
    let listed = scene.run(&["chats", "list"]).await.ok();
    assert!(
        listed.stdout.ends_with("\n200. Chat 60\n"),
        "{}",
        listed.stdout
    );
    assert_has(&listed.stderr, "partial");
}

#[tokio::test]
async fn reading_a_chat_at_work_leaves_its_task_alone() {
    let scene = opted_in(|_| {}).await;
    let chat = seed(&scene, "Busy", 1);
    scene
        .chatgpt
        .script([Behaviour::AskApproval(Stage::BeforeFetch)]);
    scene.connect().await;
    let mut asking = scene.spawn(&["ask", "Go on", "--chat", "busy"]);
    asking.says("APPROVAL_NEEDED").await;

    let transcript = read(&scene, &chat.url).await.unwrap();
    assert!(transcript.partial);
    assert_eq!(transcript.messages[2].speaker, Speaker::User);
    let showing = |record: &Record| {
        let pages = record.open_pages.values();
        pages.filter(|page| page.conversation_id.is_some()).count()
    };
    scene.sees(|record| showing(record) == 1).await;
    scene.chatgpt.answer_approval(Approval::AlwaysAllow);
    assert_eq!(asking.finish().await.ok().stdout, answer_to("Go on"));
    let record = scene.chatgpt.record();
    assert_eq!(record.messages[0].conversation_id, chat.id);
    assert_eq!(
        (
            record.messages.len(),
            record.stops.len(),
            record.wrong_inputs
        ),
        (1, 0, vec![])
    );
}

#[tokio::test]
async fn what_is_in_the_way_is_named_and_a_throttle_is_kept() {
    let scene = opted_in(|_| {}).await;
    let list = async || scene.run(&["chats", "list"]).await;
    assert_eq!(
        list().await.ok().stdout,
        "No conversations found in sidebar.\n"
    );
    let chat = seed(&scene, "Any", 1);
    let deleted = format!(
        "{}/c/0a1b2c3d-0000-4000-8000-00000000abcd",
        scene.chatgpt.url()
    );
    assert_has(
        &read(&scene, &deleted).await.unwrap_err(),
        "CHAT_UNAVAILABLE",
    );

    scene
        .chatgpt
        .configure(|page| page.sidebar_collapsed = true);
    list().await.fails(1, "the sidebar may be collapsed");
    scene.chatgpt.configure(|page| page.access = Access::Guest);
    list().await.fails(1, "SESSION_NOT_READY");
    scene
        .chatgpt
        .configure(|page| (page.access, page.throttled) = (Access::SignedIn, true));
    assert_has(&read(&scene, &chat.url).await.unwrap_err(), "RATE_LIMITED");

    scene.chatgpt.configure(|page| page.throttled = false);
    let loads = scene.chatgpt.record().page_loads;
    list().await.fails(1, "RATE_LIMITED");
    let record = scene.chatgpt.record();
    assert_eq!((record.page_loads, record.wrong_inputs), (loads, vec![]));
}
