//! The status routes, called as the old stop hook calls them.

use handoff_protocol::{Reason, Status};
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::support::{Era, Mcp, Rig, Scene, http};

fn get(rig: &Rig, path: &str) -> RequestBuilder {
    http().get(rig.api_address().0 + path)
}

fn post(rig: &Rig, path: &str, body: Value) -> RequestBuilder {
    http().post(rig.api_address().0 + path).json(&body)
}

async fn reply(request: RequestBuilder, status: u16) -> Value {
    let response = request.send().await.unwrap();
    assert_eq!(response.status(), status);
    response.json().await.unwrap()
}

async fn of_conversation(rig: &Rig, route: &str, field: &str) -> Value {
    let path = format!("/conversations/{route}?conversationId=chat%201");
    reply(get(rig, &path), 200).await[field].take()
}

async fn claims(rig: &Rig, id: &str, kind: &str) -> bool {
    let ack = post(
        rig,
        "/tasks/ack-followup",
        json!({ "taskId": id, "kind": kind }),
    );
    reply(ack, 200).await["claimed"].as_bool().unwrap()
}

#[tokio::test]
async fn the_old_hook_is_told_of_each_outcome_once() {
    let rig = Rig::new();
    rig.set("timeouts.answer", "50ms");
    let id = rig.ask("Question").await;
    rig.api()
        .bind(&handoff_protocol::api::Bind {
            conversation: "chat 1".into(),
            task_id: id.parse().unwrap(),
        })
        .await
        .unwrap();
    let task = |status| json!({ "id": id, "status": status });
    assert_eq!(
        of_conversation(&rig, "pending", "pending").await,
        task("QUEUED")
    );
    assert!(!claims(&rig, &id, "terminal").await);
    assert!(claims(&rig, &id, "wait_timeout").await && !claims(&rig, &id, "wait_timeout").await);
    assert_eq!(
        of_conversation(&rig, "pending", "pending").await,
        Value::Null
    );

    let connector = rig.connector().await;
    let wait = get(
        &rig,
        &format!("/tasks/{id}/wait?timeoutSeconds=960&tickMs=250"),
    );
    let (waited, _) = tokio::join!(reply(wait, 200), connector.fetch(&id));
    assert_eq!(waited, json!({ "status": "TIMED_OUT", "timedOut": false }));
    for status in ["TIMED_OUT", "COMPLETED"] {
        assert_eq!(
            of_conversation(&rig, "unresumed-terminal", "task").await,
            task(status)
        );
        assert!(claims(&rig, &id, "terminal").await && !claims(&rig, &id, "terminal").await);
        assert_eq!(
            of_conversation(&rig, "unresumed-terminal", "task").await,
            Value::Null
        );
        connector.submit(&id, "Late").await.unwrap();
    }
    let idle = post(&rig, "/tasks/mark-idle", json!({ "taskId": id }));
    assert_eq!(reply(idle, 200).await, json!({ "ok": true }));
    assert_eq!(
        of_conversation(&rig, "completed", "completed").await,
        task("COMPLETED")
    );
    assert_eq!(
        reply(get(&rig, &format!("/tasks/{id}")), 200).await,
        json!({ "status": "COMPLETED" })
    );
}

#[tokio::test]
async fn text_needs_the_token_and_web_pages_get_nothing() {
    let rig = Rig::new();
    let id = rig.ask("Private question").await;
    let (connector, (_, token)) = (rig.connector().await, rig.api_address());
    connector.fetch(&id).await;
    let worker =
        json!({ "status": "BUSY", "activeTask": true, "workerId": "default", "errorCode": null });
    assert_eq!(reply(get(&rig, "/worker"), 200).await, worker);
    connector.submit(&id, "Private answer").await.unwrap();

    assert_eq!(reply(get(&rig, "/health"), 200).await["ok"], true);
    assert_eq!(
        reply(get(&rig, "/tasks"), 200).await["tasks"],
        json!([{ "id": id, "status": "COMPLETED" }])
    );
    let (detail, content) = (
        format!("/tasks/{id}/detail"),
        format!("/tasks/{id}/content"),
    );
    assert_eq!(reply(get(&rig, &detail), 200).await.get("type"), None);
    assert_eq!(
        reply(get(&rig, &detail).bearer_auth(&token), 200).await["hasResult"],
        true
    );
    reply(get(&rig, &content).bearer_auth("wrong"), 403).await;
    assert_eq!(
        reply(get(&rig, &content).bearer_auth(&token), 200).await["result"],
        "Private answer"
    );

    for (header, value) in [
        ("Host", "rebound.example"),
        ("Origin", "https://page.example"),
    ] {
        reply(get(&rig, "/tasks").header(header, value), 403).await;
        let ack = post(&rig, "/tasks/ack-followup", json!({ "taskId": id }));
        reply(ack.header(header, value), 403).await;
    }
    for (request, status) in [
        (get(&rig, "/tasks/ho_ABSENT"), 404),
        (get(&rig, "/tasks/nonsense/wait"), 404),
        (get(&rig, "/conversations/pending"), 400),
        (post(&rig, "/tasks/ack-followup", json!({})), 400),
    ] {
        assert!(reply(request, status).await["error"].is_string());
    }
}

#[tokio::test]
async fn a_wait_for_the_send_gap_is_no_error_to_an_old_script_or_agent() {
    let scene = Scene::start(|_| {}).await;
    scene.set("chat.min_send_gap", "1h");
    scene.hand_off("one").await;
    let id = scene.create("two").await;
    scene
        .reports(&id, Status::Dispatching, Reason::SendGap)
        .await;

    let request = get(&scene, "/tasks").bearer_auth(scene.api_address().1);
    let listed = reply(request, 200).await;
    let tasks = listed["tasks"].as_array().unwrap().iter();
    let codes: Vec<_> = tasks.map(|task| task.get("errorCode")).collect();
    assert_eq!(codes, [Some(&Value::Null); 2]);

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
