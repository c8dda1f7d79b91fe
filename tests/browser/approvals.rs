//! An approval card in a background tab is shown to the user.

use handoff_protocol::{Reason, Status, TaskId};
use handoff_stand_in::{Behaviour, Stage};
use serde_json::Value;

use super::wiretap::{Wiretap, is_step};
use crate::support::{Scene, assert_has, eventually};

/// The tabs that have been brought to the front, once there are `count` of them.
async fn shown(wiretap: &Wiretap, count: usize) -> Vec<Value> {
    eventually("a tab to be shown", async || {
        let calls = wiretap.calls().into_iter();
        let tabs: Vec<_> = (calls.filter(|call| is_step(call, "Target.activateTarget")))
            .map(|call| call["params"]["targetId"].clone())
            .collect();
        (tabs.len() >= count).then_some(tabs)
    })
    .await
}

/// Returns the task, the id of its chat, and that of its tab.
async fn asking(scene: &Scene, prompt: &str) -> (TaskId, String, Value) {
    let id = scene.create(prompt).await;
    let task = scene
        .reports(&id, Status::WaitingApproval, Reason::ApprovalNeeded)
        .await;
    assert_has(&task.problem.unwrap().action, "chat.reuse workspace");
    let url = scene.chat_url(&id).await;
    let tab = scene.chrome.tabs(&url).await.remove(0);
    (id, url.rsplit('/').next().unwrap().into(), tab.into())
}

#[tokio::test]
async fn each_asking_tab_is_brought_forward_once_the_one_before_is_done() {
    let scene =
        Scene::start(|page| page.behaviour = Behaviour::AskApproval(Stage::BeforeFetch)).await;
    let wiretap = Wiretap::start(&scene.chrome.socket_url).await;
    scene.set("browser.endpoint", wiretap.url());
    scene.set("chat.workers", 2);
    let (_, first_chat, first_tab) = asking(&scene, "first").await;
    let (second, _, second_tab) = asking(&scene, "second").await;
    assert_eq!(shown(&wiretap, 1).await, std::slice::from_ref(&first_tab));

    scene.chatgpt.stop_turn(&first_chat);
    assert_eq!(shown(&wiretap, 2).await, [first_tab, second_tab]);
    scene.assert_sent(&second, 1);
}
