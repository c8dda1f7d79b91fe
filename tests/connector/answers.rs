//! Handing in an answer: once, however often ChatGPT calls.

use futures::future::join_all;
use handoff_protocol::{Answer, limits};
use serde_json::json;

use crate::support::{Rig, assert_has};

async fn stored(rig: &Rig, id: &str) -> Option<Answer> {
    let progress = rig.api().progress(&id.parse().unwrap()).await;
    progress.unwrap().answer
}

#[tokio::test]
async fn the_same_answer_again_is_accepted_and_another_is_not() {
    let rig = Rig::new();
    let chatgpt = rig.connector().await;
    let id = rig.ask("question").await;
    let submit = |result, summary| {
        let metadata = json!({ "summary": summary, "confidence": "high" });
        let arguments = json!({ "taskId": id, "result": result, "metadata": metadata });
        chatgpt.call("handoff_submit_result", arguments)
    };
    submit("answer", "first").await.unwrap();
    let repeated = json!({ "success": true, "status": "COMPLETED", "idempotent": true });
    assert_eq!(submit("answer", "second").await, Ok(repeated));
    let conflict = submit("answer\n", "third").await.unwrap_err();
    assert_has(&conflict, "idempotent conflict");
    assert_eq!(chatgpt.fetch(&id).await["status"], "COMPLETED");
    let expected =
        json!({ "result": "answer", "metadata": { "summary": "first", "confidence": "high" } });
    assert_eq!(json!(stored(&rig, &id).await), expected);
}

#[tokio::test]
async fn of_many_submits_at_once_one_is_first() {
    let rig = Rig::new();
    let chatgpt = rig.connector().await;
    let id = rig.ask("question").await;
    let texts = ["this", "that"].repeat(8);
    let replies = join_all(texts.iter().map(|text| chatgpt.submit(&id, text))).await;
    let kept = stored(&rig, &id).await.unwrap().result;
    let mut firsts = 0;
    for (text, reply) in texts.into_iter().zip(replies) {
        if text == kept {
            firsts += usize::from(reply.unwrap().get("idempotent").is_none());
        } else {
            assert_has(&reply.unwrap_err(), "idempotent conflict");
        }
    }
    assert_eq!(firsts, 1);
}

#[tokio::test]
async fn a_cancelled_task_is_neither_given_nor_answered() {
    let rig = Rig::new();
    let chatgpt = rig.connector().await;
    let id = rig.ask("question").await;
    chatgpt.fetch(&id).await;
    rig.run(&["cancel", &id]).await.ok();
    let refusal = "Cannot submit result for task in status CANCELLED";
    assert_eq!(chatgpt.submit(&id, "answer").await, Err(refusal.into()));
    let fetched = chatgpt.call("handoff_get_task", json!({ "taskId": id }));
    assert_has(&fetched.await.unwrap_err(), "is CANCELLED");
    assert_eq!(stored(&rig, &id).await, None);
}

#[tokio::test]
async fn a_refused_answer_can_be_mended_and_the_longest_outlives_a_crash() {
    let rig = Rig::new();
    let chatgpt = rig.connector().await;
    let id = rig.ask("question").await;
    // Six bytes on the wire for each character.
    let longest = "\0\u{1f}".repeat(limits::SUBMITTED_RESULT / 2);
    for (result, metadata, named) in [
        ("", json!(null), "result is empty"),
        (&format!("{longest}."), json!(null), "200000 or fewer"),
        ("answer", json!({ "confidence": "total" }), "confidence"),
        ("answer", json!({ "summary": longest }), "metadata.summary"),
    ] {
        let arguments = json!({ "taskId": id, "result": result, "metadata": metadata });
        let refused = chatgpt.call("handoff_submit_result", arguments).await;
        assert_has(&refused.unwrap_err(), named);
    }
    chatgpt.submit(&id, &longest).await.unwrap();
    rig.kill_daemon().await;
    rig.start_daemon().await;
    assert!(stored(&rig, &id).await.unwrap().result == longest);
}
