//! Tests for the ways in which other tools have failed on these apps.

use super::*;
use crate::simulated::{Language, Shape};

#[tokio::test(start_paused = true)]
async fn m1_only_the_one_chat_composer_is_written_in() {
    let bench = Bench::new(AppKind::Current);
    bench.app.alter(|app| app.work_mode = true);
    assert_eq!(bench.refusal(&dispatch()).await.reason, Reason::WorkMode);
    bench.app.add_chat("Work", &["Do it", "Done"]);
    let url = &bench.backend.list_chats().await.unwrap().chats[0].url;
    let chat = bench.open(Some(url)).await.unwrap();
    assert_eq!(
        chat.prepare(&dispatch()).await.unwrap_err().reason,
        Reason::WorkMode
    );
    chat.close().await;
    bench
        .app
        .alter(|app| (app.work_mode, app.twin_composer) = (false, true));
    assert!(
        bench
            .refusal(&dispatch())
            .await
            .detail
            .contains("2 composers")
    );
    assert_eq!(bench.app.draft(), "");
}

#[tokio::test(start_paused = true)]
async fn m2_a_press_that_would_be_ignored_is_not_made_and_an_empty_tree_is_an_error() {
    let bench = Bench::new(AppKind::Current);
    let (chat, intent) = bench.prepared(&dispatch()).await;
    bench.app.alter(|app| app.sleeping = true);
    let delivery = chat.commit(&intent).await;
    assert!(
        matches!(&delivery, Delivery::NotSent(why) if why.detail.contains("switched off")),
        "{delivery:?}"
    );

    let bench = Bench::new(AppKind::Current);
    bench.app.alter(|app| app.shape = Shape::Blank);
    assert!(
        bench
            .refusal(&dispatch())
            .await
            .detail
            .contains("exposes no content")
    );
}

#[tokio::test(start_paused = true)]
async fn m2_a_row_that_ignores_its_press_is_not_taken_for_open() {
    for kind in BOTH {
        let bench = Bench::new(kind);
        bench.app.add_chat("Wanted", &["a", "b"]);
        bench.app.add_chat("Shown", &["c", "d"]);
        bench.app.switch_to(0);
        bench.app.alter(|app| app.ignores_rows = true);
        let url = &bench.backend.list_chats().await.unwrap().chats[1].url;
        assert_eq!(
            bench.backend.read_chat(url).await.unwrap_err().reason,
            Reason::ChatUnavailable
        );
    }
}

#[tokio::test(start_paused = true)]
async fn m3_a_window_on_another_space_is_raised_and_focus_goes_back() {
    let bench = Bench::new(AppKind::Current);
    bench.app.alter(|app| app.other_space = true);
    bench.app.hold();
    let chat = bench.sent(&question("?")).await;
    assert_eq!(bench.app.focus().0, EDITOR);
    assert_eq!(
        blocked(&chat, Reason::WindowNotVisible).await.turn,
        TurnState::Unseen
    );
    bench.app.release();
    let raises = bench.app.focus().1;
    stays_open(&chat).await;
    chat.refresh().await;
    ended(&chat).await;
    assert_eq!(chat.read_reply().await.unwrap(), "A simulated reply.");
    assert_eq!(bench.app.focus(), (EDITOR.into(), raises + 1));
}

#[tokio::test(start_paused = true)]
async fn m3_a_window_that_cannot_be_raised_is_reported_and_left_alone() {
    let bench = Bench::new(AppKind::Current);
    bench
        .app
        .alter(|app| (app.other_space, app.cannot_be_raised) = (true, true));
    assert_eq!(
        bench.refusal(&dispatch()).await.reason,
        Reason::WindowNotVisible
    );
    assert_eq!(bench.app.focus().1, 1);
}

#[tokio::test(start_paused = true)]
async fn m3_frozen_text_in_a_covered_window_is_no_finish() {
    let bench = Bench::new(AppKind::Current);
    bench.app.hold();
    let chat = bench.sent(&question("?")).await;
    bench.app.alter(|app| app.covered = true);
    bench.app.release();
    stays_open(&chat).await;
    assert!(within(seconds(130), &chat, has_ended).await.is_some());
    assert_eq!(chat.read_reply().await.unwrap(), "A simulated reply.");
    assert_eq!(bench.app.focus(), (EDITOR.into(), 1));
}

#[tokio::test(start_paused = true)]
async fn m4_an_instant_answer_is_not_missed_and_the_last_one_is_not_taken_for_it() {
    for kind in BOTH {
        let bench = Bench::new(kind);
        let (url, _) = bench.ask(None, "First?").await;
        bench.app.reply_with("The second.");
        bench.app.alter(|app| app.turn = seconds(20));
        assert_eq!(bench.ask(Some(&url), "Second?").await.1, "The second.");
    }
}

#[tokio::test(start_paused = true)]
async fn m5_neither_stable_text_nor_a_partial_read_nor_a_footer_alone_completes() {
    for kind in BOTH {
        let bench = Bench::new(kind);
        let reply = "word ".repeat(200).trim().to_owned();
        bench.app.reply_with(&reply);
        bench.app.hold();
        let chat = bench.sent(&question("?")).await;
        stays_open(&chat).await;
        assert_eq!(
            chat.read_reply().await.unwrap_err().reason,
            Reason::ReplyUnreadable
        );
        bench.app.alter(|app| app.flaky = true);
        stays_open(&chat).await;
        bench
            .app
            .alter(|app| (app.flaky, app.trickle) = (false, seconds(5)));
        bench.app.release();
        ended(&chat).await;
        assert_eq!(chat.read_reply().await.unwrap(), reply);
    }
}

#[tokio::test(start_paused = true)]
async fn m6_a_send_needs_its_turn_and_a_missing_control_is_named() {
    let bench = Bench::new(AppKind::Classic);
    bench.app.alter(|app| app.language = Language::Finnish);
    assert!(
        bench
            .refusal(&dispatch())
            .await
            .detail
            .contains("no `send` button")
    );

    // With no label for Stop either, the backend cannot tell whether the turn is running.
    bench.labels("send = 'Lähetä'");
    bench.app.hold();
    let chat = bench.sent(&dispatch()).await;
    stays_open(&chat).await;
    assert_eq!(chat.observe().borrow().turn, TurnState::Silent);
    bench.app.alter(|app| app.language = Language::Chinese);
    within(seconds(1), &chat, |seen| seen.turn == TurnState::Running)
        .await
        .unwrap();

    let bench = Bench::new(AppKind::Current);
    bench.app.alter(|app| app.ignores_send = true);
    let (chat, intent) = bench.prepared(&dispatch()).await;
    assert_eq!(chat.commit(&intent).await, Delivery::Unknown);
    assert_eq!(chat.verify(&intent).await, Delivery::Unknown);
    assert_eq!(bench.app.focus().0, EDITOR);
}

#[tokio::test(start_paused = true)]
async fn m7_a_dropped_newline_passes_and_a_real_difference_fails_unsent() {
    for kind in BOTH {
        let bench = Bench::new(kind);
        bench.ask(None, "Why?\n\n").await;
        bench.app.alter(|app| app.composer_limit = Some(200));
        assert_eq!(
            bench.refusal(&question(&"long ".repeat(100))).await.reason,
            Reason::SendFailed
        );
        assert_eq!(bench.app.draft(), "");
    }
}

#[tokio::test(start_paused = true)]
async fn m8_send_is_pressed_once_whatever_it_reports() {
    for kind in BOTH {
        let bench = Bench::new(kind);
        bench
            .app
            .alter(|app| (app.send_times_out, app.ignores_send) = (true, true));
        let (chat, intent) = bench.prepared(&dispatch()).await;
        assert_eq!(chat.commit(&intent).await, Delivery::Unknown);
        bench.app.alter(|app| app.ignores_send = false);
        assert_eq!(chat.commit(&intent).await, Delivery::Unknown);
        chat.close().await;
        assert_eq!(bench.app.sends(), 0);
        bench.sent(&dispatch()).await;
        assert_eq!(bench.app.sends(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn m9_an_app_that_is_launched_later_is_found() {
    for kind in BOTH {
        let bench = Bench::new(kind);
        bench.app.quit();
        assert!(
            bench
                .backend
                .list_chats()
                .await
                .unwrap_err()
                .detail
                .contains("not running")
        );
        bench.app.alter(|app| app.uninstalled = true);
        assert!(
            bench
                .refusal(&dispatch())
                .await
                .detail
                .contains("not installed")
        );
        bench.app.alter(|app| app.uninstalled = false);
        let (url, _) = bench.ask(None, "?").await;
        bench.app.quit();
        bench.ask(Some(&url), "And?").await;
        assert_eq!((bench.app.chats().len(), bench.app.focus().1), (1, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_missing_permission_names_the_programs_and_the_pane() {
    let bench = Bench::new(AppKind::Current);
    bench.app.alter(|app| app.untrusted = true);
    let problem = bench.backend.diagnose().await.problem.unwrap();
    assert_eq!(problem, bench.refusal(&dispatch()).await);
    assert_eq!(problem.reason, Reason::AccessibilityDenied);
    assert!(problem.action.contains(
        "Privacy & Security > Accessibility, allow /opt/tools/handoff and /Applications/Editor.app"
    ));
}

#[cfg(not(target_os = "macos"))]
#[tokio::test]
async fn another_system_is_told_that_it_needs_a_mac() {
    let folder = tempfile::tempdir().unwrap();
    let backend = MacosBackend::new(Home::new(folder.path()), settings());
    assert!(
        backend
            .diagnose()
            .await
            .problem
            .unwrap()
            .detail
            .contains("needs a Mac")
    );
}
