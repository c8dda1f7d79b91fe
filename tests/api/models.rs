//! Models and servers that do not fit chat completions. The errors are worded as users reported them.

use serde_json::json;

use super::{assert_failed, on_api, outcome};
use crate::support::{ApiReply, Era, assert_has, tool_text};

#[tokio::test]
async fn only_the_answer_counts_as_the_answer() {
    let (rig, api) = on_api().await;
    api.script(ApiReply::text(
        "Perhaps no lock.\n</think>\n\nYes, use a lock.",
    ));
    assert_eq!(
        outcome(&rig, &["Lock?"]).await["result"],
        "Yes, use a lock."
    );

    let answer = "It ends with this line:\n</think>\nCut there.";
    let deltas = vec![json!({ "reasoning": "Hm." }), json!({ "content": answer })];
    api.script(ApiReply::deltas(deltas, "stop"));
    assert_eq!(outcome(&rig, &["Tag?"]).await["result"], answer);

    let call = json!({ "name": "handoff_get_task", "arguments": {} });
    for (text, words) in [
        ("<think>Perhaps no lock".into(), "only reasoning"),
        (
            format!("I will look.\n<tool_call>\n{call}\n</tool_call>"),
            "api.tools",
        ),
        (call.to_string(), "api.tools"),
    ] {
        api.script(ApiReply::text(&text));
        assert_failed(&outcome(&rig, &["Lock?"]).await, "API_FAILED", words);
    }
}

#[tokio::test]
async fn a_model_that_cannot_be_asked_this_way_gets_its_own_advice() {
    let (rig, api) = on_api().await;
    for (status, message, advice) in [
        (
            404,
            "This model is only supported in v1/responses and not in v1/chat/completions.",
            "OpenRouter",
        ),
        (
            404,
            "This is not a chat model and thus not supported in the v1/chat/completions endpoint.",
            "a chat model",
        ),
        (
            404,
            "model \"qwen\" not found, try pulling it first",
            "does not offer that model",
        ),
        (
            400,
            "Unsupported parameter: 'reasoning_effort' is not supported with this model.",
            "another effort",
        ),
    ] {
        api.script(ApiReply::error(status, message));
        let task = outcome(&rig, &["Why?", "--effort", "high"]).await;
        assert_failed(&task, "API_REFUSED", advice);
        assert!(!task["action"].to_string().contains("base_url"), "{task}");
    }
}

#[tokio::test]
async fn a_model_that_may_not_be_streamed_is_asked_for_a_whole_reply() {
    let (rig, api) = on_api().await;
    api.script(ApiReply::error(
        400,
        "Your organization must be verified to stream this model.",
    ));
    assert_eq!(outcome(&rig, &["Why?"]).await["status"], "COMPLETED");
    let body = api.request(2).await.body;
    assert_eq!(
        (&body["stream"], body.get("stream_options")),
        (&json!(false), None)
    );
}

#[tokio::test]
async fn a_loss_of_tools_is_said_wherever_the_answer_is_shown() {
    const WARNING: &str = "asked without tools";
    let (rig, api) = on_api().await;
    let refusal = || {
        ApiReply::error(
            400,
            "Function tools with reasoning_effort are not supported for this model in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
        )
    };
    api.script(refusal());
    let asked = rig.run(&["ask", "Why?"]).await.ok();
    assert_has(&asked.stderr, WARNING);
    assert_has(&asked.stderr, "Function tools with reasoning_effort");

    rig.kill_daemon().await;
    assert_has(&rig.run(&["show", "last"]).await.ok().stdout, WARNING);
    let ide = rig.mcp(Era::Discover).await;
    let task = json!({ "taskId": rig.json(&["show", "last"]).await["taskId"] });
    let result = ide.call("handoff_get_result", task).await.unwrap();
    assert_has(result["warning"].as_str().unwrap(), WARNING);

    api.script(refusal());
    let call = json!({ "name": "ask_chatgpt_tool", "arguments": { "prompt": "And?" } });
    assert_has(
        &tool_text(&ide.request("tools/call", call).await).unwrap(),
        WARNING,
    );
}

#[tokio::test]
async fn loosely_written_arguments_are_understood_and_go_back_as_strict_json() {
    let (rig, api) = on_api().await;
    let arguments = r#"{"result": "Sent \ud83d", "metadata": "{\"confidence\": \"high\"}"}"#;
    let function =
        json!({ "name": "handoff_submit_result", "arguments": json!(arguments).to_string() });
    let call = json!({ "content": "See below.", "tool_calls": [{ "index": 0, "id": "a", "function": function }] });
    api.script(ApiReply::deltas(vec![call], "tool_calls"));
    let task = outcome(&rig, &["Why?"]).await;
    assert_eq!(
        [&task["result"], &task["metadata"]["confidence"]],
        ["Sent \u{fffd}", "high"]
    );

    let half = ApiReply::chunk(json!({ "content": "Cut HALF" }), Some("stop"));
    api.script(ApiReply::raw([half.replace("HALF", r"\ud83d")]));
    let next = outcome(&rig, &["And?", "--follow-up", "last"]).await;
    assert_eq!(next["result"], "Cut \u{fffd}");
    let body = api.request(2).await.body;
    let recalled = body["messages"][1]["tool_calls"][0]["function"]["arguments"].as_str();
    assert!(
        serde_json::from_str::<serde_json::Value>(recalled.unwrap())
            .unwrap()
            .is_object()
    );

    let chat = [
        "chats",
        "read",
        "--backend",
        "api",
        next["chatUrl"].as_str().unwrap(),
    ];
    assert_has(&rig.run(&chat).await.ok().stdout, "See below.");
}
