//! The tool loop.

use serde_json::{Value, json};

use super::{assert_failed, on_api, outcome};
use crate::support::{ApiReply, ApiRequest, Rig, assert_has, eventually};

fn last_result(request: &ApiRequest) -> Value {
    serde_json::from_str(&request.said_by("tool").pop().unwrap()).unwrap()
}

fn write_large_file(rig: &Rig) {
    rig.write("large.txt", "A line with a needle.\n".repeat(20_000));
}

#[tokio::test]
async fn a_submitted_answer_ends_the_loop_with_all_tokens_counted() {
    let (rig, api) = on_api().await;
    let thought = json!([{ "type": "reasoning.encrypted", "data": "AAAA", "index": 0 }]);
    let call = json!({ "index": 0, "id": "c7", "function": { "name": "handoff_get_task", "arguments": "{}" } });
    api.script(ApiReply::deltas(
        vec![
            json!({ "reasoning_details": thought }),
            json!({ "tool_calls": [call] }),
        ],
        "stop",
    ));
    api.script(ApiReply::tool(
        "handoff_submit_result",
        json!({ "result": "Because.", "metadata": { "confidence": "high" } }),
    ));
    let task = outcome(&rig, &["Why?"]).await;
    assert_eq!(
        [&task["result"], &task["metadata"]["confidence"]],
        ["Because.", "high"]
    );

    let second = api.request(2).await;
    let offered: Vec<_> = second.body["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| &tool["function"]["name"])
        .collect();
    assert_eq!(
        offered,
        [
            "handoff_get_task",
            "handoff_read_file",
            "handoff_submit_result",
            "handoff_get_task_status"
        ]
    );
    assert_eq!(second.body["messages"][1]["reasoning_details"], thought);
    assert_eq!(second.body["messages"][2]["tool_call_id"], "c7");
    assert_eq!(last_result(&second)["prompt"], "Why?");

    let id = task["taskId"].as_str().unwrap();
    let both = json!({ "inputTokens": 22, "outputTokens": 14 });
    let counted =
        async || (rig.json(&["show", id]).await["answeredBy"]["usage"] == both).then_some(());
    eventually("the tokens of both requests", counted).await;
    outcome(&rig, &["And?", "--follow-up", id]).await;
    assert_eq!(api.requests().len(), 3);
    assert_eq!(
        api.request(3).await.body["messages"][1]["reasoning_details"],
        thought
    );
}

#[tokio::test]
async fn a_large_task_is_fetched_through_the_tools() {
    let (rig, api) = on_api().await;
    write_large_file(&rig);
    api.hold();
    let asking = rig.spawn(&["ask", "Where?", "-f", "large.txt"]);
    let line = api.request(1).await.said_by("user").remove(0);
    assert!(line.starts_with("TASK_ID=") && line.len() < 200, "{line}");
    let id = &line["TASK_ID=".len()..][..29];
    let file = &rig.json(&["show", id]).await["files"][0]["fileId"];
    api.script(ApiReply::tool(
        "handoff_submit_result",
        json!({ "result": "A guess." }),
    ));
    api.script(ApiReply::tool("handoff_get_task", json!({ "taskId": id })));
    api.script(ApiReply::tool(
        "handoff_read_file",
        json!({ "taskId": id, "fileId": file }),
    ));
    api.script(ApiReply::text("Everywhere."));
    api.release();
    let asked = asking.finish().await.ok();
    assert_eq!(asked.stdout, "Everywhere.");
    assert_has(&asked.stderr, "fetched 0 of 1 file, and part of 1 more");
    assert_has(
        &api.request(3).await.said_by("tool").pop().unwrap(),
        "\n2\tA line with a needle.\n",
    );
    assert_has(
        last_result(&api.request(4).await)["content"]
            .as_str()
            .unwrap(),
        "needle",
    );

    api.script(ApiReply::text("I cannot use tools."));
    assert_failed(
        &outcome(&rig, &["Where?", "-f", "large.txt"]).await,
        "API_FAILED",
        "without fetching it",
    );
}

#[tokio::test]
async fn a_model_without_tools_gets_the_whole_task() {
    let (rig, api) = on_api().await;
    write_large_file(&rig);
    api.script(ApiReply::error(422, "Unknown field: stream_options"));
    api.script(ApiReply::error(
        404,
        "No endpoints found that support tool use",
    ));
    api.script(ApiReply::text("Everywhere."));
    let task = outcome(&rig, &["Where?", "-f", "large.txt"]).await;
    assert_eq!(task["result"], "Everywhere.");
    assert_eq!(task.get("coverage"), None);
    let last = api.request(3).await;
    assert_eq!(
        (last.body.get("tools"), last.body.get("stream_options")),
        (None, None)
    );
    assert_eq!(last.said_by("user")[0].matches("needle").count(), 20_000);
}

#[tokio::test]
async fn the_model_reaches_no_other_task() {
    let (rig, api) = on_api().await;
    let other = rig
        .json(&["ask", "--detach", "--backend", "manual", "A private matter"])
        .await;
    let other = other["taskId"].as_str().unwrap();
    let tools = [
        "handoff_get_task",
        "handoff_get_task_status",
        "handoff_read_file",
        "handoff_submit_result",
    ];
    for tool in tools {
        api.script(ApiReply::tool(
            tool,
            json!({ "taskId": other, "fileId": "f_1", "result": "Forged" }),
        ));
    }
    api.script(ApiReply::tool("handoff_list_tasks", json!({})));
    api.script(ApiReply::tool("handoff_get_task", json!("no object")));
    assert_eq!(outcome(&rig, &["Why?"]).await["status"], "COMPLETED");
    let results = api.request(7).await.said_by("tool");
    results[..4]
        .iter()
        .for_each(|result| assert_has(result, "not your task"));
    assert_has(&results[4], "Unknown tool");
    assert_has(&results[5], "not a JSON object");
    assert_eq!(rig.json(&["show", other]).await["status"], "QUEUED");
}

#[tokio::test]
async fn the_loop_is_bounded() {
    let (rig, api) = on_api().await;
    rig.set("api.max_tool_rounds", 2);
    (0..9).for_each(|_| api.script(ApiReply::tool("handoff_get_task", json!({}))));
    let task = outcome(&rig, &["Why?"]).await;
    assert_failed(&task, "API_FAILED", "api.max_tool_rounds");
    assert_eq!(api.requests().len(), 3);
    assert_eq!(task["answeredBy"]["usage"]["inputTokens"], 33);
}
