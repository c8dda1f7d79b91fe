//! Finding chats again, listing and reading them, and taking turns at the one window.

use handoff_protocol::backend::Speaker;

use super::*;

#[tokio::test(start_paused = true)]
async fn a_follow_up_finds_its_chat_among_namesakes_and_after_a_rename() {
    for kind in BOTH {
        let mut bench = Bench::new(kind);
        let (first, _) = bench.ask(None, "one").await;
        let (second, _) = bench.ask(None, "two").await;
        let quoted = format!("What does this mean: {}", bench.app.chats()[1][0]);
        bench
            .app
            .add_chat("A question from an editor", &[&quoted, "No idea."]);
        bench.restart();
        assert_eq!(bench.ask(Some(&first), "one again").await.0, first);
        bench.app.rename(2, "Renamed");
        bench.ask(Some(&second), "two again").await;

        let questions = |chat: &Vec<String>| -> Vec<String> {
            chat.iter()
                .step_by(2)
                .map(|text| text.lines().last().unwrap().into())
                .collect()
        };
        let asked: Vec<_> = bench.app.chats().iter().map(questions).collect();
        assert_eq!(
            asked,
            [
                vec!["two", "two again"],
                vec!["one", "one again"],
                vec!["one"]
            ]
        );

        bench.app.delete(1);
        assert_eq!(
            bench.open(Some(&first)).await.err().unwrap().reason,
            Reason::ChatUnavailable
        );
        let place = ChatPlace {
            url: Some(first),
            handle: None,
        };
        assert!(bench.backend.reattach(&place).await.unwrap().is_none());
    }
}

#[tokio::test(start_paused = true)]
async fn a_chat_is_found_behind_show_more_with_its_first_turns_out_of_the_tree() {
    let bench = Bench::new(AppKind::Current);
    let (url, _) = bench.ask(None, "one").await;
    bench.ask(Some(&url), "two").await;
    (0..30).for_each(|number| bench.app.add_chat(&format!("Newer {number}"), &["a", "b"]));
    bench.app.switch_to(0);
    bench
        .app
        .alter(|app| (app.rows, app.viewport) = (Some(5), Some(2)));
    assert!(bench.backend.list_chats().await.unwrap().partial);
    bench.ask(Some(&url), "three").await;
    assert_eq!(bench.app.chats()[0].len(), 6);
}

#[tokio::test(start_paused = true)]
async fn a_long_reply_may_push_our_message_out_of_classics_tree() {
    let (bench, reply) = (Bench::new(AppKind::Classic), "Long. ".repeat(300));
    bench.app.reply_with(&reply);
    bench.app.hold();
    let chat = bench.sent(&question("?")).await;
    bench.app.alter(|app| app.viewport = Some(1));
    bench.app.release();
    let url = ended(&chat).await.place.url.unwrap();
    assert_eq!(chat.read_reply().await.unwrap(), reply.trim());
    chat.close().await;
    bench.app.add_chat("Newer", &["a", "b"]);
    bench.app.switch_to(0);
    assert_eq!(
        bench.backend.read_chat(&url).await.unwrap().messages[0].text,
        reply.trim()
    );
}

#[tokio::test(start_paused = true)]
async fn listed_chats_can_be_read_and_continued() {
    for kind in BOTH {
        let bench = Bench::new(kind);
        bench.app.add_chat("Soup", &["A recipe?", "Boil it."]);
        bench.app.add_chat("Tax", &["When?", "April."]);
        bench.app.pin(0);
        let chats = bench.backend.list_chats().await.unwrap().chats;
        assert_eq!(
            chats.iter().map(|chat| &*chat.title).collect::<Vec<_>>(),
            ["Tax", "Soup"]
        );
        let read = bench.backend.read_chat(&chats[0].url).await.unwrap();
        let said: Vec<_> = read
            .messages
            .iter()
            .map(|message| (message.speaker, &*message.text))
            .collect();
        assert_eq!(
            said,
            [(Speaker::User, "When?"), (Speaker::Assistant, "April.")]
        );
        assert_eq!(read.partial, kind == AppKind::Classic);

        // Once Handoff has written in a chat, the address stays with it, and the title is free for
        // another.
        let soup = &chats[1].url;
        assert_eq!(&bench.ask(Some(soup), "Salt?").await.0, soup);
        bench.app.rename(0, "Broth");
        bench.app.add_chat("Soup", &["Cold?", "Gazpacho."]);
        let chats = bench.backend.list_chats().await.unwrap().chats;
        let newer = &chats.iter().find(|chat| chat.title == "Soup").unwrap().url;
        for (url, first) in [(newer, "Cold?"), (soup, "A recipe?")] {
            assert_eq!(
                bench.backend.read_chat(url).await.unwrap().messages[0].text,
                first
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn two_chats_of_one_title_and_foreign_addresses_are_refused() {
    for kind in BOTH {
        let bench = Bench::new(kind);
        bench.app.add_chat("Twin", &["a", "b"]);
        bench.app.add_chat("Twin", &["c", "d"]);
        let chats = bench.backend.list_chats().await.unwrap().chats;
        assert_eq!(chats.len(), 2);
        assert!(
            bench
                .backend
                .read_chat(&chats[1].url)
                .await
                .unwrap_err()
                .detail
                .contains("several chats")
        );
        for url in [
            "https://chatgpt.com/c/1",
            "chatgpt-app://",
            "chatgpt-app://current/sent/zz",
        ] {
            assert_eq!(
                bench.open(Some(url)).await.err().unwrap().reason,
                Reason::ChatUnavailable
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn callers_take_turns_and_none_disturbs_a_chat_at_work() {
    let bench = Bench::new(AppKind::Current);
    bench.app.add_chat("Soup", &["A recipe?", "Boil it."]);
    bench.app.hold();
    let chat = bench.sent(&question("?")).await;
    let chats = bench.backend.list_chats().await.unwrap().chats;
    assert!(
        bench
            .backend
            .read_chat(&chats[0].url)
            .await
            .unwrap()
            .partial
    );
    assert_eq!(bench.backend.diagnose().await.layout.unwrap(), "current");
    let (read, opened) = tokio::join!(bench.backend.read_chat(&chats[1].url), bench.open(None));
    for problem in [read.unwrap_err(), opened.err().unwrap()] {
        assert!(problem.detail.contains("one chat at a time"), "{problem}");
    }

    let finish = async {
        bench.app.release();
        ended(&chat).await;
        chat.close().await;
    };
    let (read, ..) = tokio::join!(
        bench.backend.read_chat(&chats[1].url),
        bench.ask(None, "a"),
        bench.ask(None, "b"),
        finish
    );
    assert_eq!(read.unwrap().messages[1].text, "Boil it.");
    assert_eq!(
        bench.app.chats().iter().map(Vec::len).collect::<Vec<_>>(),
        [2; 4]
    );
}

#[tokio::test(start_paused = true)]
async fn another_chats_answer_is_never_taken_for_ours() {
    for kind in BOTH {
        let bench = Bench::new(kind);
        bench.app.add_chat("Soup", &["A recipe?", "Boil it."]);
        bench.app.hold();
        let chat = bench.sent(&question("?")).await;
        bench.app.switch_to(1);
        bench.app.release();
        blocked(&chat, Reason::WindowNotVisible).await;
        stays_open(&chat).await;
        chat.refresh().await;
        ended(&chat).await;
        assert_eq!(chat.read_reply().await.unwrap(), "A simulated reply.");
    }
}
