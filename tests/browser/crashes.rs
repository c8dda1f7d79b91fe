//! Something dies in the middle of a task.

use std::time::Duration;

use handoff_protocol::{Reason, Status, TaskId};
use handoff_stand_in::{Behaviour, Layout, Pause, Seed, Stage, Wait};
use serde_json::json;
use tokio::sync::oneshot;

use super::wiretap::{Fate, Wiretap, is_step};
use crate::support::{Scene, answer_to, signal, within};

/// The calls of one send, in order. The fence follows `readBack`.
const STEPS: [&str; 8] = [
    "begin",
    "Input.insertText",
    "readBack",
    "follow",
    "aimAtSend",
    "mousePressed",
    "mouseReleased",
    "withdraw",
];

/// Creates a task, and kills the daemon as it makes the call `step`.
async fn create_and_kill_at(
    scene: &Scene,
    tap: &Wiretap,
    step: &'static str,
    fate: Fate,
    prompt: &str,
) -> TaskId {
    scene.connect().await;
    let pid = scene.daemon().unwrap().pid;
    let (killed, was_killed) = oneshot::channel();
    let mut killed = Some(killed);
    tap.judge_with(move |call| match killed.take_if(|_| is_step(call, step)) {
        Some(killed) => {
            signal(pid as i32, libc::SIGKILL);
            killed.send(()).unwrap();
            fate
        }
        None => Fate::Pass,
    });
    let id = scene.ask(prompt).await.parse().unwrap();
    within(step, was_killed).await.unwrap();
    crate::support::eventually("the daemon to die", async || {
        scene
            .daemon()
            .is_none_or(|daemon| daemon.pid != pid)
            .then_some(())
    })
    .await;
    id
}

/// The messages that handed this task over, as against reminders.
fn dispatches(scene: &Scene, id: &TaskId) -> usize {
    let line = handoff_protocol::message::MessageKind::Dispatch.line(id);
    scene
        .chatgpt
        .record()
        .messages
        .iter()
        .filter(|message| message.text.contains(&line))
        .count()
}

async fn kill_at_each_step(layout: Layout, saved: bool) {
    // A fetch would cut the last step short, so the model is slow to begin.
    let scene = Scene::start(|page| {
        (page.layout, page.save_late) = (layout, Some(Wait::For(Duration::from_millis(300))))
    })
    .await
    .without_mention();
    let tap = Wiretap::start(&scene.chrome.socket_url).await;
    scene.set("browser.endpoint", tap.url());
    scene.set("timeouts.save", "1500ms");
    if saved {
        scene.pin(Seed::with_turns(2));
    }
    for step in STEPS {
        for fate in [Fate::Cut, Fate::PassAndCut] {
            let prompt = format!("{step} {fate:?}");
            println!("{prompt}");
            let id = create_and_kill_at(&scene, &tap, step, fate, &prompt).await;
            assert_eq!(scene.answer(&id).await, answer_to(&prompt));
            assert_eq!(dispatches(&scene, &id), 1);
        }
    }
    assert_eq!(scene.chatgpt.record().wrong_inputs, []);
}

#[tokio::test]
async fn the_daemon_is_killed_at_each_step_around_the_click_in_a_new_chat() {
    kill_at_each_step(Layout::Shell, false).await;
}

#[tokio::test]
async fn the_daemon_is_killed_at_each_step_around_the_click_in_a_saved_chat() {
    kill_at_each_step(Layout::Classic, true).await;
}

#[tokio::test]
async fn a_message_saved_late_after_a_crash_is_not_sent_again() {
    let mut scene = Scene::start(|page| {
        (page.optimistic_bubble, page.save_late) = (false, Some(Wait::UntilReleased))
    })
    .await
    .without_mention();
    scene.pin(Seed::with_turns(1));
    let id = scene.create("late").await;
    scene.sees(|record| record.is_paused(Pause::Save)).await;
    scene
        .reports(&id, Status::Dispatching, Reason::NoReceipt)
        .await;
    scene.kill_daemon().await;
    scene.chrome.kill().await;
    scene.chrome.start().await;
    scene.connect().await;
    // The chat is open again, and ends where it did before the send.
    scene
        .sees(|record| {
            record.page_loads == 2 && record.open_pages.values().any(|page| page.editor.is_some())
        })
        .await;
    scene.release().await;
    scene.completes(&id, "late").await;
}

#[tokio::test]
async fn a_chat_is_found_again_when_its_browser_or_tab_dies() {
    let mut scene = Scene::start(|_| {}).await.without_mention();
    for death in ["browser", "Page.close", "Page.crash"] {
        // Only a backend that sees this turn end can send the reminder.
        scene.chatgpt.script([Behaviour::Hold(Stage::BeforeSubmit)]);
        let id = scene.create(death).await;
        let url = scene.chat_url(&id).await;
        scene.sees(|record| !record.paused.is_empty()).await;
        if death == "browser" {
            scene.chrome.kill().await;
            scene
                .reports(&id, Status::Processing, Reason::BrowserUnreachable)
                .await;
            scene.chrome.start().await;
        } else {
            scene
                .chrome
                .call_tab(&scene.chrome.tabs(&url).await[0], death, json!({}))
                .await;
        }
        scene.chatgpt.set_connector(format!(
            "http://127.0.0.1:{}/wrong-secret/mcp",
            scene.connector_port.number
        ));
        scene.chatgpt.script([Behaviour::Hold(Stage::BeforeSubmit)]);
        scene.chatgpt.release();
        scene
            .sees(|record| record.messages_for(id.as_str()).len() == 2)
            .await;
        scene.chatgpt.set_connector(scene.connector().await.url);
        scene.release().await;
        assert_eq!(scene.answer(&id).await, answer_to(death));
        assert_eq!(dispatches(&scene, &id), 1);
    }
}

#[tokio::test]
async fn a_submit_that_found_the_daemon_dead_is_asked_for_again() {
    let scene = Scene::start(|_| {}).await.without_mention();
    scene.chatgpt.script([Behaviour::Hold(Stage::BeforeSubmit)]);
    let id = scene.create("while away").await;
    scene.sees(|record| !record.paused.is_empty()).await;
    scene.kill_daemon().await;
    scene.chatgpt.release();
    scene.sees(|record| record.ended_turns.len() == 1).await;
    assert_eq!(scene.answer(&id).await, answer_to("while away"));
    scene.assert_sent(&id, 2);
    // The dead daemon's spare tab is closed, not left behind.
    scene.run(&["stop"]).await.ok();
    scene
        .sees(|record| {
            record
                .open_pages
                .values()
                .all(|page| page.conversation_id.is_some())
        })
        .await;
}

/// Carries connections to the connector for as long as it runs.
async fn tunnel(public_port: u16, connector_port: u16) {
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", public_port))
        .await
        .unwrap();
    let mut connections = tokio::task::JoinSet::new();
    while let Ok((mut outside, _)) = listener.accept().await {
        let mut inside = tokio::net::TcpStream::connect(("127.0.0.1", connector_port))
            .await
            .unwrap();
        connections
            .spawn(async move { tokio::io::copy_bidirectional(&mut outside, &mut inside).await });
    }
}

#[tokio::test]
async fn a_dead_tunnel_holds_the_send_and_later_the_reminder() {
    let scene = Scene::start(|_| {}).await.without_mention();
    let public = crate::support::Port::reserve();
    let open_tunnel = || tokio::spawn(tunnel(public.number, scene.connector_port.number));
    scene.set(
        "connector.public_url",
        format!("http://127.0.0.1:{}", public.number),
    );
    scene.chatgpt.script([Behaviour::Hold(Stage::BeforeSubmit)]);
    let id = scene.create("through").await;
    scene.chatgpt.set_connector(
        scene
            .connect()
            .await
            .connector()
            .await
            .unwrap()
            .public
            .unwrap(),
    );
    scene.reports(&id, Status::Queued, Reason::TunnelDown).await;
    scene.assert_sent(&id, 0);

    let first = open_tunnel();
    scene.sees(|record| !record.paused.is_empty()).await;
    first.abort();
    let _ = first.await;
    scene.chatgpt.release();
    scene
        .reports(&id, Status::Processing, Reason::TunnelDown)
        .await;
    scene.assert_sent(&id, 1);
    let _second = open_tunnel();
    assert_eq!(scene.answer(&id).await, answer_to("through"));
    scene.assert_sent(&id, 2);
}

/// Makes every write of the daemon to a file fail, as on a full disk, or lets them work again.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn fill_disk(scene: &Scene, full: bool) {
    let limit = libc::rlimit {
        rlim_cur: if full { 0 } else { libc::RLIM_INFINITY },
        rlim_max: libc::RLIM_INFINITY,
    };
    // SAFETY: `limit` outlives the call, and the old limit is not asked for.
    let set = unsafe {
        libc::prlimit(
            scene.daemon().unwrap().pid as i32,
            libc::RLIMIT_FSIZE,
            &limit,
            std::ptr::null_mut(),
        )
    };
    assert_eq!(set, 0);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_sends_nothing_acknowledges_nothing_and_loses_nothing() {
    let scene = Scene::start(|page| page.editor_delay = Duration::from_secs(3600))
        .await
        .without_mention();
    scene.chatgpt.script([Behaviour::Hold(Stage::BeforeSubmit)]);
    let id = scene.create("kept").await;
    fill_disk(&scene, true);
    scene
        .run(&["ask", "--detach", "refused"])
        .await
        .fails(1, "disk has room");
    scene
        .chatgpt
        .configure(|page| page.editor_delay = Duration::ZERO);
    scene
        .reports(&id, Status::Queued, Reason::StorageFailed)
        .await;
    scene.assert_sent(&id, 0);

    fill_disk(&scene, false);
    scene.chat_url(&id).await;
    scene.sees(|record| !record.paused.is_empty()).await;
    fill_disk(&scene, true);
    scene.chatgpt.release();
    scene
        .reports(&id, Status::Processing, Reason::StorageFailed)
        .await;
    assert!(
        scene.chatgpt.record().submits_for(id.as_str())[0]
            .outcome
            .is_err()
    );
    fill_disk(&scene, false);
    assert_eq!(scene.answer(&id).await, answer_to("kept"));
    assert_eq!(dispatches(&scene, &id), 1);
    assert_eq!(
        scene
            .connect()
            .await
            .list(&Default::default())
            .await
            .unwrap()
            .len(),
        1
    );
}
