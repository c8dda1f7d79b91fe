//! Trees and apps that would hang or exhaust a naive reader.

use handoff_protocol::backend::Readiness;

use super::*;
use crate::simulated::Shape;

#[tokio::test(start_paused = true)]
async fn a_cyclic_or_endless_tree_is_a_clear_error() {
    for (shape, words) in [
        (Shape::Cyclic, "contains itself"),
        (Shape::EndlessDeep, "200 deep"),
        (Shape::EndlessWide, "50,000 elements"),
    ] {
        let bench = Bench::new(AppKind::Classic);
        bench.app.alter(|app| app.shape = shape);
        let problem = bench.backend.list_chats().await.unwrap_err();
        assert!(problem.detail.contains(words), "{problem}");
        assert!(bench.app.reads() <= 2 * 50_001);
        if shape != Shape::EndlessWide {
            assert_eq!(bench.refusal(&dispatch()).await, problem);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_reply_of_100_mb_fails_its_turn() {
    let bench = Bench::new(AppKind::Classic);
    bench.app.alter(|app| app.turn = seconds(4));
    bench.app.reply_with(&"x".repeat(100 << 20));
    let chat = bench.sent(&question("?")).await;
    assert_eq!(
        ended(&chat).await.turn,
        TurnState::Ended {
            size: 0,
            notice: Some(Reason::ReplyUnreadable)
        }
    );
    assert!(
        chat.read_reply()
            .await
            .unwrap_err()
            .detail
            .contains("more than 8 MiB")
    );
}

#[tokio::test(start_paused = true)]
async fn a_passing_stall_or_flaw_does_not_cost_the_answer() {
    let bench = Bench::new(AppKind::Current);
    bench.app.alter(|app| app.stall_after_send = seconds(8));
    bench.app.hold();
    let chat = bench.sent(&question("?")).await;
    bench.app.alter(|app| app.shape = Shape::Cyclic);
    stays_open(&chat).await;
    bench
        .app
        .alter(|app| (app.shape, app.unreadable_words) = (Shape::Normal, true));
    bench.app.release();
    stays_open(&chat).await;
    bench.app.alter(|app| app.unreadable_words = false);
    ended(&chat).await;
    assert_eq!(chat.read_reply().await.unwrap(), "A simulated reply.");
}

#[tokio::test(start_paused = true)]
async fn a_locked_screen_is_waited_out_and_named() {
    for kind in BOTH {
        let bench = Bench::new(kind);
        let lock = |locked| {
            let shape = if locked {
                Shape::EndlessDeep
            } else {
                Shape::Normal
            };
            (bench.app).alter(|app| (app.screen_locked, app.shape) = (locked, shape));
        };
        lock(true);
        let problem = bench.refusal(&dispatch()).await;
        assert_eq!(problem.reason, Reason::WindowNotVisible);
        assert!(problem.detail.contains("screen is locked"), "{problem}");

        lock(false);
        bench.app.hold();
        let chat = bench.sent(&question("?")).await;
        lock(true);
        bench.app.release();
        assert_eq!(within(seconds(180), &chat, has_ended).await, None);
        let readiness = chat.observe().borrow().readiness.clone();
        assert_eq!(readiness, Readiness::Blocked(problem));
        lock(false);
        ended(&chat).await;
        assert_eq!(chat.read_reply().await.unwrap(), "A simulated reply.");
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_has_its_receipt_in_a_tree_that_keeps_changing() {
    let bench = Bench::new(AppKind::Classic);
    bench.app.hold();
    bench.app.alter(|app| app.flaky = true);
    assert!(bench.sent(&dispatch()).await.observe().borrow().receipt);
}

#[tokio::test(start_paused = true)]
async fn an_app_that_hangs_or_dies_is_reported() {
    let bench = Bench::new(AppKind::Current);
    bench.app.hold();
    let chat = bench.sent(&question("?")).await;
    bench.app.alter(|app| app.hung = true);
    let seen = blocked(&chat, Reason::DesktopAppUnreachable).await;
    assert_eq!(seen.turn, TurnState::Unseen);
    assert!(
        bench
            .backend
            .list_chats()
            .await
            .unwrap_err()
            .detail
            .contains("does not answer")
    );
    bench.app.quit();
    within(seconds(1), &chat, |seen| seen.readiness == Readiness::Gone)
        .await
        .unwrap();
    chat.close().await;
    assert_eq!(
        bench
            .backend
            .reattach(&seen.place)
            .await
            .err()
            .unwrap()
            .reason,
        Reason::DesktopAppUnreachable
    );
}

#[tokio::test(start_paused = true)]
async fn a_tree_of_5000_nodes_takes_one_call_for_each() {
    let app = SimulatedApp::new(AppKind::Current);
    app.add_chat("Long", &["?", &"Some **bold** words.\n\n".repeat(1000)]);
    app.switch_to(0);
    let (nodes, parsed) = app.time_parsing(1).await;
    assert!(nodes > 5000 && parsed.len() == 1);
    // The extra read is of the application element.
    assert_eq!(app.reads(), nodes + 1);
}
