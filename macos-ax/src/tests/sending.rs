//! One message, from the composer to the end of its turn.

use handoff_protocol::{Effort, ModelChoice, backend::Readiness};

use super::*;
use crate::simulated::Language;

#[tokio::test(start_paused = true)]
async fn a_question_is_answered_in_both_apps_without_taking_focus() {
    for kind in BOTH {
        let bench = Bench::new(kind);
        bench.app.alter(|app| app.turn = seconds(6));
        bench.app.reply_with("Regenerate it.\n\nWorking is fine.");
        let (_, reply) = bench.ask(None, "Why?\r\nAnd how?").await;
        assert_eq!(reply, "Regenerate it.\n\nWorking is fine.");
        assert_eq!(bench.app.sends(), 1);
        assert!(bench.app.chats()[0][0].ends_with("this chat.\n\nWhy?\nAnd how?"));
        assert_eq!(bench.app.focus(), (EDITOR.into(), 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_finished_answer_is_noticed_within_a_second_and_a_closed_chat_is_not_polled() {
    for kind in BOTH {
        let bench = Bench::new(kind);
        bench.app.hold();
        let chat = bench.sent(&question("?")).await;
        stays_open(&chat).await;
        bench.app.release();
        assert!(
            within(Duration::from_millis(600), &chat, has_ended)
                .await
                .is_some()
        );
        chat.close().await;
        let reads = bench.app.reads();
        tokio::time::sleep(seconds(60)).await;
        assert_eq!(bench.app.reads(), reads);
    }
}

#[tokio::test(start_paused = true)]
async fn with_the_connector_nothing_of_the_window_is_stored() {
    let (bench, draft) = (Bench::new(AppKind::Current), dispatch());
    bench.app.reply_with(&"Nightingale. ".repeat(100));
    let chat = bench.sent(&draft).await;
    let seen = ended(&chat).await;
    assert_eq!(
        bench.app.chats()[0][0],
        format!("@My Handoff {}", draft.line)
    );
    let stored = std::fs::read_to_string(bench.home.root().join("data/macos-chats.json")).unwrap();
    for words in ["Nightingale", "A question", "TASK_ID"] {
        assert!(!format!("{stored}{seen:?}").contains(words), "{words}");
    }
}

#[tokio::test(start_paused = true)]
async fn other_languages_need_only_the_composers_label() {
    for (language, label) in [
        (Language::German, "Frag ChatGPT"),
        (Language::Japanese, "質問する"),
        (Language::Finnish, "KYSY jotain"),
    ] {
        let bench = Bench::new(AppKind::Current);
        bench
            .app
            .alter(|app| (app.language, app.turn) = (language, seconds(3)));
        assert!(
            bench
                .refusal(&dispatch())
                .await
                .detail
                .contains("`chat_composer`")
        );
        bench.labels(format!("chat_composer = '{label}'"));
        assert_eq!(bench.ask(None, "?").await.1, "A simulated reply.");

        bench.app.hold();
        bench.sent(&dispatch()).await.stop().await;
        assert_eq!((bench.app.sends(), bench.app.stops()), (2, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_persons_draft_is_left_alone_and_our_own_is_taken_out() {
    for kind in BOTH {
        let bench = Bench::new(kind);
        bench.app.type_draft("Dear Sam");
        let chat = bench.open(None).await.unwrap();
        blocked(&chat, Reason::DraftInComposer).await;
        assert_eq!(
            chat.prepare(&dispatch()).await.unwrap_err().reason,
            Reason::DraftInComposer
        );
        assert_eq!(bench.app.draft(), "Dear Sam");

        bench
            .app
            .type_draft(&format!("@My Handoff {}", dispatch().line));
        within(seconds(1), &chat, |seen| seen.readiness == Readiness::Ready)
            .await
            .unwrap();
        chat.prepare(&dispatch()).await.unwrap();
        chat.prepare(&question("again")).await.unwrap();
        assert!(bench.app.draft().ends_with("again"));
        chat.close().await;
        assert_eq!((bench.app.draft(), bench.app.sends()), (String::new(), 0));
    }
}

#[tokio::test(start_paused = true)]
async fn what_a_person_does_before_the_press_prevents_it() {
    let meddling: [fn(&SimulatedApp); 3] = [
        |app| app.switch_to(0),
        |app| app.type_draft(&format!("{} and my own words", app.draft())),
        SimulatedApp::quit,
    ];
    for (kind, meddle) in BOTH
        .into_iter()
        .flat_map(|kind| meddling.map(|meddle| (kind, meddle)))
    {
        let bench = Bench::new(kind);
        bench.app.add_chat("Private", &["Hello", "Hi"]);
        let (chat, intent) = bench.prepared(&question("?")).await;
        meddle(&bench.app);
        let theirs = bench.app.draft().ends_with("my own words");
        assert!(matches!(chat.commit(&intent).await, Delivery::NotSent(_)));
        chat.close().await;
        assert_eq!(
            (bench.app.sends(), !bench.app.draft().is_empty()),
            (0, theirs)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_past_the_limit_is_refused_unsent() {
    let problem = Bench::new(AppKind::Current)
        .refusal(&question(&"x".repeat(50_000)))
        .await;
    assert!(problem.detail.contains("at most 50000"), "{problem}");
}

#[tokio::test(start_paused = true)]
async fn a_model_is_selected_and_read_back_or_refused() {
    let choosing = |model: Option<&str>, effort| Draft {
        choice: ModelChoice {
            model: model.map(Into::into),
            effort,
            deep_research: false,
        },
        ..dispatch()
    };
    let bench = Bench::new(AppKind::Current);
    let (chat, intent) = bench
        .prepared(&choosing(Some("gpt-5.5"), Some(Effort::ExtraHigh)))
        .await;
    assert_eq!(
        intent.selected,
        choosing(Some("5.5"), Some(Effort::ExtraHigh)).choice
    );
    let picked = |seen: &Observation| seen.picked_model.as_deref() == Some("5.5 Extra High");
    assert!(within(seconds(1), &chat, picked).await.is_some());
    let high = chat
        .prepare(&choosing(None, Some(Effort::High)))
        .await
        .unwrap();
    assert_eq!(
        high.selected,
        choosing(Some("5.6 Sol"), Some(Effort::High)).choice
    );
    chat.close().await;
    // The user's own model and effort are restored.
    assert_eq!(bench.app.selection(), ("5.6 Sol", "Medium"));

    let partial = bench.refusal(&choosing(Some("5.6"), None)).await;
    assert!(
        partial.detail.contains("5.6 Sol, 5.6 Sol Mini, 5.5"),
        "{partial}"
    );
    let pro = bench.refusal(&choosing(None, Some(Effort::Pro))).await;
    bench.app.alter(|app| app.ignores_model = true);
    let ignored = bench.refusal(&choosing(Some("5.5"), None)).await;
    let classic = Bench::new(AppKind::Classic)
        .refusal(&choosing(Some("Thinking"), None))
        .await;
    assert_eq!(
        [partial, pro, ignored, classic].map(|problem| problem.reason),
        [Reason::ModelUnavailable; 4]
    );
}

#[tokio::test(start_paused = true)]
async fn a_model_that_cannot_be_put_back_holds_tasks_only_until_the_user_chooses_anew() {
    let bench = Bench::new(AppKind::Current);
    bench.app.select_model("5.1 Retired");
    let mut naming = dispatch();
    naming.choice.model = Some("5.5".into());
    bench.prepared(&naming).await.0.close().await;
    let problem = bench.refusal(&dispatch()).await;
    assert_eq!(problem.reason, Reason::ModelUnavailable);

    bench.app.select_model("5.6 Sol Mini");
    let (_chat, intent) = bench.prepared(&dispatch()).await;
    assert_eq!(intent.selected.model.as_deref(), Some("5.6 Sol Mini"));
}

#[tokio::test(start_paused = true)]
async fn only_our_own_turn_is_stopped() {
    for kind in BOTH {
        let bench = Bench::new(kind);
        bench.app.add_chat("Other", &["Hello", "Hi"]);
        bench.app.hold();
        let chat = bench.sent(&dispatch()).await;
        bench.app.switch_to(1);
        chat.stop().await;
        assert_eq!(bench.app.stops(), 0);
        bench.app.switch_to(0);
        chat.stop().await;
        chat.stop().await;
        assert_eq!((bench.app.stops(), bench.app.sends()), (1, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_reminder_that_repeats_an_earlier_one_has_its_own_turn() {
    let (bench, draft) = (Bench::new(AppKind::Current), dispatch());
    let chat = bench.sent(&draft).await;
    ended(&chat).await;
    bench.app.alter(|app| app.ignores_send = true);
    assert_eq!(
        chat.commit(&chat.prepare(&draft).await.unwrap()).await,
        Delivery::Unknown
    );
    bench.app.alter(|app| app.ignores_send = false);
    bench.app.reply_with("The second.");
    assert_eq!(
        chat.commit(&chat.prepare(&draft).await.unwrap()).await,
        Delivery::Sent
    );
    ended(&chat).await;
    assert_eq!(chat.read_reply().await.unwrap(), "The second.");
    assert_eq!(bench.app.chats().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn notices_become_reasons() {
    let notice = async |bench: Bench| match ended(&bench.sent(&dispatch()).await).await.turn {
        TurnState::Ended { notice, .. } => notice,
        _ => None,
    };
    let failing = Bench::new(AppKind::Current);
    failing.app.alter(|app| app.send_fails = true);
    assert_eq!(notice(failing).await, Some(Reason::TurnFailed));
    let refusing = Bench::new(AppKind::Current);
    refusing
        .app
        .reply_with("This call was blocked by OpenAI’s safety checks.");
    assert_eq!(notice(refusing).await, Some(Reason::SafetyBlock));

    let bench = Bench::new(AppKind::Current);
    for (words, reason) in [
        ("Too many requests", Reason::RateLimited),
        ("What's new", Reason::DialogInTheWay),
    ] {
        bench.app.alter(|app| app.dialog = Some(words.into()));
        assert_eq!(bench.refusal(&dispatch()).await.reason, reason);
    }
    bench
        .app
        .alter(|app| (app.dialog, app.logged_out) = (None, true));
    assert_eq!(
        bench.refusal(&dispatch()).await.reason,
        Reason::SessionNotReady
    );
    bench
        .app
        .alter(|app| (app.logged_out, app.approval_card) = (false, true));
    bench.app.hold();
    blocked(&bench.sent(&dispatch()).await, Reason::ApprovalNeeded).await;
    assert_eq!(bench.app.sends(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_new_daemon_finds_out_what_became_of_a_message() {
    for (kind, pressed) in BOTH
        .into_iter()
        .flat_map(|kind| [(kind, false), (kind, true)])
    {
        let (mut bench, draft) = (Bench::new(kind), question("?"));
        bench.app.add_chat("Other", &["Hello", "Hi"]);
        let (chat, mut intent) = bench.prepared(&draft).await;
        let place = chat.observe().borrow().place.clone();
        if pressed {
            chat.commit(&intent).await;
        }
        drop(chat);
        bench.app.switch_to(usize::from(pressed));
        bench.restart();

        let chat = bench.backend.reattach(&place).await.unwrap().unwrap();
        chat.follow(&intent).await;
        let delivery = chat.verify(&intent).await;
        assert_eq!(
            matches!(delivery, Delivery::NotSent(_)),
            !pressed,
            "{delivery:?}"
        );
        if !pressed {
            intent = chat.prepare(&draft).await.unwrap();
        }
        assert_eq!(chat.commit(&intent).await, Delivery::Sent);
        assert!(ended(&chat).await.place.url.is_some());
        assert_eq!(chat.read_reply().await.unwrap(), "A simulated reply.");
        assert_eq!((bench.app.sends(), bench.app.chats().len()), (1, 2));
    }
}
