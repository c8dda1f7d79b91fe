//! A server that drops what does not fit its context, and says so only in its count of tokens.

use serde_json::{Value, json};

use super::{assert_failed, on_api, outcome};
use crate::support::{ApiReply, assert_has};

fn counted(message: Value, tokens: u64) -> ApiReply {
    let choices = json!([{ "message": message, "finish_reason": "stop" }]);
    let usage = json!({ "prompt_tokens": tokens });
    ApiReply::json(200, json!({ "choices": choices, "usage": usage }))
}

fn says(text: &str, tokens: u64) -> ApiReply {
    counted(json!({ "content": text }), tokens)
}

fn calls(name: &str, arguments: Value, tokens: u64) -> ApiReply {
    let call = json!({ "id": "a", "function": { "name": name, "arguments": arguments } });
    counted(json!({ "tool_calls": [call] }), tokens)
}

#[tokio::test]
async fn a_follow_up_whose_first_question_was_dropped_fails() {
    let (rig, api) = on_api().await;
    api.script(says("First.", 3_900));
    outcome(&rig, &[&"word ".repeat(3_000)]).await;
    let follow_up = ["And then?", "--follow-up", "last"];
    api.script(says("Second.", 3_950));
    assert_eq!(outcome(&rig, &follow_up).await["result"], "Second.");
    api.script(says("Then what?", 800));
    let task = outcome(&rig, &follow_up).await;
    assert_failed(&task, "API_FAILED", "OLLAMA_CONTEXT_LENGTH");
}

#[tokio::test]
async fn an_answer_submitted_after_a_tool_round_dropped_the_task_is_not_taken() {
    let (rig, api) = on_api().await;
    api.script(calls("handoff_get_task", json!({}), 2_900));
    let guess = json!({ "result": "A guess." });
    api.script(calls("handoff_submit_result", guess, 3_000));
    let task = outcome(&rig, &[&"word ".repeat(2_000)]).await;
    assert_failed(&task, "API_FAILED", "cut the task short");
}

#[tokio::test]
async fn a_cut_is_noticed_in_text_with_few_spaces() {
    let (rig, api) = on_api().await;
    for text in ["a.b(c,1);".repeat(1_500), "这是一把锁吗".repeat(3_000)] {
        api.script(says("What?", 4_096));
        assert_failed(&outcome(&rig, &[&text]).await, "API_FAILED", "read 4096");
    }
}

#[tokio::test]
async fn a_follow_up_says_that_a_refused_question_was_left_out() {
    let (rig, api) = on_api().await;
    api.script(ApiReply::error(400, "Over the context length"));
    outcome(&rig, &["A long question"]).await;
    let asked = rig.run(&["ask", "Well?", "--follow-up", "last"]).await.ok();
    assert_has(&asked.stderr, "did not see the question before this one");
}
