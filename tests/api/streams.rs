//! Replies in the forms that servers send, and who is said to have answered.

use serde_json::json;

use super::{on_api, outcome};
use crate::support::{Api, ApiReply, Era, assert_has, awkward_text};

#[tokio::test]
async fn an_answer_comes_back_exactly_with_its_model_and_tokens() {
    let (rig, api) = on_api().await;
    rig.set("chat.model", "A ChatGPT model");
    rig.write("a.rs", "fn needle() {}");
    let answer = awkward_text(5_000);
    api.script(ApiReply::text(&answer));
    let asked = rig.run(&["ask", "Why?", "-f", "a.rs"]).await.ok();
    assert_eq!(asked.stdout, answer);
    assert_has(
        &asked.stderr,
        "Answered by synthetic/model-1, api backend; tokens: 11 in, 7 out.",
    );

    let [request] = &api.requests()[..] else {
        panic!("not one request")
    };
    assert_eq!(request.authorization, None);
    assert_eq!(request.body["model"], Api::MODEL);
    assert_has(
        &request.said_by("user")[0],
        "Why?\n\n## File: a.rs\n\n```\n1\tfn needle() {}",
    );

    let id = &asked.stderr[asked.stderr.find("ho_").unwrap()..][..29];
    assert_has(&rig.run(&["show", id]).await.ok().stdout, "11 in, 7 out");
    let ide = rig.mcp(Era::Initialize).await;
    let result = ide
        .call("handoff_get_result", json!({ "taskId": id }))
        .await
        .unwrap();
    let usage = json!({ "inputTokens": 11, "outputTokens": 7 });
    assert_eq!(result["via"], "api");
    assert_eq!(
        result["answeredBy"],
        json!({ "backend": "api", "model": Api::MODEL, "replyModel": Api::MODEL, "usage": usage })
    );
}

#[tokio::test]
async fn odd_but_complete_replies_are_answers() {
    let (rig, api) = on_api().await;
    let text = ApiReply::chunk(json!({ "content": "Já 🙂" }), None);
    let stop = ApiReply::chunk(json!({}), Some("stop"));
    let crlf = format!(": hello\n\n{text}{stop}{stop}data: [DONE]\n\n").replace('\n', "\r\n");
    let plain =
        json!({ "choices": [{ "message": { "content": "Já 🙂" }, "finish_reason": "stop" }] });
    for reply in [
        ApiReply::raw(crlf.into_bytes().into_iter().map(|byte| vec![byte])).then_stall(),
        ApiReply::raw([text.clone(), stop.trim_end().into()]),
        ApiReply::raw([text, stop]).then_stall(),
        ApiReply::json(200, plain.clone()),
        ApiReply::raw([format!("\n  \n{plain:#}")]),
    ] {
        api.script(reply);
        assert_eq!(outcome(&rig, &["Why?"]).await["result"], "Já 🙂");
    }
    assert_eq!(api.requests().len(), 5);
}

#[tokio::test]
async fn a_task_s_own_model_and_effort_are_asked_for() {
    let (rig, api) = on_api().await;
    let task = outcome(&rig, &["Why?", "--model", "other/big", "--effort", "high"]).await;
    let body = api.request(1).await.body;
    assert_eq!(
        [&body["model"], &body["reasoning_effort"]],
        ["other/big", "high"]
    );
    let by = &task["answeredBy"];
    assert_eq!([&by["model"], &by["replyModel"]], ["other/big", Api::MODEL]);

    outcome(
        &rig,
        &["And?", "--follow-up", task["taskId"].as_str().unwrap()],
    )
    .await;
    assert_eq!(api.request(2).await.body["model"], "other/big");

    let pro = outcome(&rig, &["Dig", "--effort", "pro"]).await;
    super::assert_failed(&pro, "MODEL_UNAVAILABLE", "another effort");
    assert_eq!(api.requests().len(), 2);
}

#[tokio::test]
async fn an_answer_beside_a_tool_call_is_kept_and_thoughts_are_not() {
    use serde_json::json;
    let (rig, api) = on_api().await;
    let call = json!([{ "index": 0, "id": "a", "function": { "name": "handoff_get_task_status", "arguments": "{}" } }]);
    for aside in ["Hm.", "<think>Six sevens.</think>\nThe answer is 42."] {
        api.script(ApiReply::deltas(
            vec![json!({ "content": aside, "tool_calls": call })],
            "tool_calls",
        ));
    }
    api.script(ApiReply::text(
        "<think>That is all that there is to say.</think> Done.",
    ));
    assert_eq!(
        outcome(&rig, &["What?"]).await["result"],
        "The answer is 42.\n\nDone."
    );
}
