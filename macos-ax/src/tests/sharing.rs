//! Tests of sharing the screen with a person: giving back the focus, and windows that are out of
//! sight.

use handoff_protocol::backend::Readiness;

use super::*;

async fn becomes_ready(chat: &Arc<dyn Chat>, limit: Duration) -> bool {
    within(limit, chat, |seen| seen.readiness == Readiness::Ready)
        .await
        .is_some()
}

#[tokio::test(start_paused = true)]
async fn focus_goes_back_to_an_editor_that_macos_does_not_name() {
    let bench = Bench::new(AppKind::Current);
    bench
        .app
        .alter(|app| (app.other_space, app.electron_editor) = (true, true));
    bench.sent(&dispatch()).await;
    let (front, raises) = bench.app.focus();
    assert!(front == EDITOR && raises > 0, "{front} after {raises}");
}

#[tokio::test(start_paused = true)]
async fn a_draft_on_another_space_is_waited_for_without_raising_the_window() {
    let bench = Bench::new(AppKind::Current);
    bench.app.type_draft("mine");
    bench.app.alter(|app| app.other_space = true);
    let chat = bench.open(None).await.unwrap();
    bench.app.type_draft("");
    assert!(!becomes_ready(&chat, seconds(60)).await);
    assert_eq!(bench.app.focus(), (EDITOR.into(), 1));
    chat.refresh().await;
    assert!(becomes_ready(&chat, seconds(1)).await);
    assert_eq!(bench.app.focus(), (EDITOR.into(), 2));
}

#[tokio::test(start_paused = true)]
async fn a_covered_window_that_froze_while_busy_does_not_hold_the_next_task_for_ever() {
    let bench = Bench::new(AppKind::Current);
    bench.app.hold();
    bench.sent(&dispatch()).await.close().await;
    bench.app.alter(|app| app.covered = true);
    bench.app.release();
    let chat = bench.open(None).await.unwrap();
    blocked(&chat, Reason::ChatBusy).await;
    assert!(becomes_ready(&chat, seconds(130)).await);
}

#[tokio::test(start_paused = true)]
async fn a_hidden_sidebar_is_not_taken_for_a_lost_chat() {
    let mut bench = Bench::new(AppKind::Current);
    let (url, _) = bench.ask(None, "?").await;
    bench.app.add_chat("Another", &["a", "b"]);
    bench.app.switch_to(0);
    bench.app.alter(|app| app.sidebar_hidden = true);
    bench.restart();
    let place = ChatPlace {
        url: Some(url),
        handle: None,
    };
    let problem = bench.backend.reattach(&place).await.err().unwrap();
    assert!(problem.action.contains("sidebar"), "{problem}");
    assert_eq!(bench.app.focus().1, 0);
    bench.app.alter(|app| app.sidebar_hidden = false);
    assert!(bench.backend.reattach(&place).await.unwrap().is_some());
}

#[tokio::test(start_paused = true)]
async fn classic_may_rest_without_a_send_button() {
    let bench = Bench::new(AppKind::Classic);
    bench.app.alter(|app| app.rests_without_send = true);
    assert_eq!(bench.ask(None, "?").await.1, "A simulated reply.");
}
