//! The same tools on the API backend, which needs no opt-in.

use handoff_stand_in::Access;
use serde_json::json;

use super::{ASK, LIST, READ, call};
use crate::support::{Api, ApiReply, Era, Rig, Scene, assert_has};

#[tokio::test]
async fn a_chat_is_begun_listed_continued_and_read() {
    let rig = Rig::new();
    let api = Api::start(&rig).await;
    rig.set("chat.backend", "api");
    let ide = rig.mcp(Era::Discover).await;
    for (prompt, chat, answer) in [
        ("Name a colour", "", "Red."),
        ("Another?", "COLOUR", "Blue."),
    ] {
        api.script(ApiReply::text(answer));
        let asked = call(&ide, ASK, json!({ "prompt": prompt, "conversation": chat })).await;
        assert_eq!(asked.as_deref(), Ok(answer));
    }
    assert_eq!(api.request(2).await.said_by("assistant"), ["Red."]);
    assert_eq!(
        call(&ide, LIST, json!({})).await.as_deref(),
        Ok("1. Name a colour")
    );
    let read = call(&ide, READ, json!({ "conversation": "a colour" })).await;
    assert_eq!(
        read.unwrap(),
        "=== Name a colour ===\n\nUser:\nName a colour\n\nAssistant:\nRed.\n\nUser:\nAnother?\n\nAssistant:\nBlue."
    );

    api.script(ApiReply::error(400, "No such model"));
    let failed = call(&ide, ASK, json!({ "prompt": "Once more" })).await;
    assert_has(
        &failed.unwrap_err(),
        "is FAILED, with no answer. API_REFUSED",
    );
}

#[tokio::test]
async fn an_answer_from_the_fallback_says_so() {
    let scene = Scene::start(|page| page.access = Access::Guest).await;
    let api = Api::start(&scene).await;
    api.script(ApiReply::text("Yes."));
    scene.set("chat.fallback", "api");
    let ide = scene.mcp(Era::Discover).await;
    let note = format!(
        "[This answer is from the API ({}), not from ChatGPT.]",
        Api::MODEL
    );
    let asked = call(&ide, ASK, json!({ "prompt": "There?" })).await;
    assert_eq!(asked, Ok(format!("Yes.\n\n{note}")));

    api.hold();
    let submit = async {
        api.request(2).await;
        let id = &scene.json(&["list"]).await[0]["taskId"];
        api.script(ApiReply::tool(
            "handoff_submit_result",
            json!({ "taskId": id, "result": "Still." }),
        ));
        api.release();
    };
    let (asked, ()) = tokio::join!(call(&ide, ASK, json!({ "prompt": "And now?" })), submit);
    assert_eq!(asked, Ok(format!("Still.\n\n{note}")));
}
