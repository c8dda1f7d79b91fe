//! The names of chatgpt-mcp's commands and tools that still work.

use handoff_protocol::{Reason, Status};
use serde_json::json;

use crate::support::{Era, Mcp, Rig, Scene};

#[tokio::test]
async fn worker_and_remote_mcp_are_other_names_for_serve() {
    for name in ["worker", "remote-mcp"] {
        let rig = Rig::new();
        let mut serving = rig.spawn(&[name]);
        serving.says("is serving").await;
        assert!(rig.daemon().is_some());
        rig.run(&["stop"]).await.ok();
        serving.finish().await.ok();
        assert_eq!(rig.daemon(), None);
    }
}

#[tokio::test]
async fn the_old_status_routes_need_the_token_like_any_other_path() {
    let rig = Rig::new();
    rig.start_daemon().await;
    for path in ["/health", "/tasks", "/worker"] {
        let request = crate::support::http().get(rig.api_address().0 + path);
        assert_eq!(request.send().await.unwrap().status(), 401, "{path}");
    }
}

#[tokio::test]
async fn a_wait_for_the_send_gap_is_no_error_to_an_agent() {
    let scene = Scene::start(|_| {}).await;
    scene.set("chat.min_send_gap", "1h");
    scene.hand_off("one").await;
    let id = scene.create("two").await;
    scene
        .reports(&id, Status::Dispatching, Reason::SendGap)
        .await;

    let ide = Mcp::start(&mut scene.command(&["mcp"]), Era::Initialize).await;
    let arguments = json!({ "taskId": id, "waitSeconds": 0 });
    let pending = ide
        .call("get_chatgpt_response_tool", arguments)
        .await
        .unwrap();
    assert_eq!(pending["reason"], "SEND_GAP");
    let hint = pending["agentHint"].as_str().unwrap();
    assert!(hint.starts_with("There is no answer yet"), "{hint}");
}
