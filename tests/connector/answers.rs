//! Handing in an answer: the first never changes, and nothing that comes is lost.

use futures::future::join_all;
use handoff_protocol::{Answer, limits};
use serde_json::json;

use crate::support::{Era, Rig, assert_has, awkward_text, tool_text};

async fn stored(rig: &Rig, id: &str) -> Option<Answer> {
    let progress = rig.api().progress(&id.parse().unwrap()).await;
    progress.unwrap().answer
}

#[tokio::test]
async fn the_same_answer_again_is_accepted_and_adds_nothing() {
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
    assert_eq!(submit("answer", "second").await, Ok(repeated.clone()));
    assert_eq!(submit("answer\n", "third").await, Ok(repeated));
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
    let mut news = Vec::new();
    for (text, reply) in texts.into_iter().zip(replies) {
        let reply = reply.unwrap();
        if reply.get("idempotent").is_none() {
            news.push((text == kept, reply["addendum"] == true));
        }
    }
    news.sort();
    assert_eq!(news, [(false, true), (true, false)]);
}

#[tokio::test]
async fn a_second_answer_is_an_addendum_that_reaches_the_user_and_the_agent() {
    const CORRECTION: &str = "Correction: do not run X";
    let rig = Rig::new();
    let (chatgpt, ide) = (rig.connector().await, rig.mcp(Era::Discover).await);
    let id = rig.ask("question").await;
    rig.bind("agent", &id).await;
    chatgpt.answer(&id, "Run X").await;
    assert_eq!(ide.answer(&id).await, "Run X");
    let seen_before = rig.api().task(&id.parse().unwrap()).await.unwrap();
    assert_eq!(rig.stop_hook("agent").await, None);

    assert_eq!(
        chatgpt.submit(&id, CORRECTION).await.unwrap()["addendum"],
        true
    );
    // A reader of the first answer alone has not fetched the addendum.
    let stale = handoff_protocol::TaskView {
        fetched: false,
        ..seen_before
    };
    rig.api().mark_fetched(&stale).await;
    rig.kill_daemon().await;
    let announced = rig.stop_hook("agent").await.unwrap();
    assert!(
        announced.contains("addendum") && !announced.contains(CORRECTION),
        "{announced}"
    );

    let result = ide
        .call("handoff_get_result", json!({ "taskId": id }))
        .await
        .unwrap();
    assert_eq!(result["result"], "Run X");
    assert_eq!(
        result["addenda"],
        json!([{ "number": 1, "result": CORRECTION }])
    );
    assert_eq!(rig.stop_hook("agent").await, None);
    let call = json!({ "name": "get_chatgpt_response_tool", "arguments": { "taskId": id } });
    let mut texts = vec![tool_text(&ide.request("tools/call", call).await).unwrap()];
    for command in ["wait", "show"] {
        let said = rig.run(&[command, &id]).await.ok();
        assert_eq!(said.stdout == "Run X", command == "wait");
        texts.push(said.stdout + &said.stderr);
        let task = rig.json(&[command, &id]).await;
        assert_eq!(
            [&task["result"], &task["addenda"][0]["result"]],
            ["Run X", CORRECTION]
        );
    }
    for text in texts {
        let (first, second) = text.split_once("Addendum 1").unwrap();
        assert!(
            first.contains("Run X") && second.contains(CORRECTION),
            "{text}"
        );
    }
    assert_has(&rig.run(&["list"]).await.ok().stdout, "addendum");

    for number in 1..limits::ADDENDA {
        chatgpt.submit(&id, &number.to_string()).await.unwrap();
    }
    assert_has(
        &chatgpt.submit(&id, "more").await.unwrap_err(),
        "takes no more",
    );
}

#[tokio::test]
async fn an_addendum_that_comes_while_the_agent_reads_is_on_its_later_pages() {
    let rig = Rig::new();
    let (chatgpt, ide) = (rig.connector().await, rig.mcp(Era::Discover).await);
    let id = rig.ask("question").await;
    let (answer, addendum) = (awkward_text(8_000), awkward_text(12_000));
    chatgpt.answer(&id, &answer).await;
    let (mut page, mut read) = (json!(1), [String::new(), String::new()]);
    while !page.is_null() {
        let arguments = json!({ "taskId": id, "page": page });
        let reply = ide.call("handoff_get_result", arguments).await.unwrap();
        assert!(reply.to_string().len() < 12_000);
        read[0] += reply["result"].as_str().unwrap();
        for part in reply["addenda"].as_array().into_iter().flatten() {
            read[1] += part["result"].as_str().unwrap();
        }
        page = reply["nextPage"].clone();
        chatgpt.submit(&id, &addendum).await.unwrap();
    }
    assert!(read == [answer, addendum]);
}

#[tokio::test]
async fn a_correction_to_a_jobs_last_turn_or_a_report_after_its_end_is_on_the_job() {
    let rig = Rig::new();
    rig.approve(&["read", "write"]);
    for (name, reports) in [
        ("ends", &["Done.", "Not quite."][..]),
        ("cancelled", &["Not quite."]),
    ] {
        let job = rig.run(&["work", name, "--detach"]).await.ok().stdout;
        let (job, chat) = (job.trim(), rig.chat(name).await);
        let turn = rig.queued("Turn 1").await.task_id;
        chat.fetch(&turn).await;
        if name == "cancelled" {
            rig.run(&["sessions", "stop", job]).await.ok();
        }
        for report in reports {
            chat.submit(&turn, report).await;
        }
        let ended = rig.run(&["wait", job, "--json"]).await.json();
        assert_eq!(ended["addenda"][0]["result"], "Not quite.", "{ended}");
    }
}

#[tokio::test]
async fn a_cancelled_task_is_not_given_and_its_late_answer_is_kept_but_wakes_nobody() {
    let rig = Rig::new();
    let chatgpt = rig.connector().await;
    let id = rig.ask("question").await;
    rig.bind("agent", &id).await;
    chatgpt.fetch(&id).await;
    rig.run(&["cancel", &id]).await.ok();
    rig.run(&["wait", &id]).await.fails(1, "CANCELLED");
    assert_eq!(
        chatgpt.submit(&id, "too late").await.unwrap()["status"],
        "CANCELLED"
    );
    let fetched = chatgpt.call("handoff_get_task", json!({ "taskId": id }));
    assert_has(&fetched.await.unwrap_err(), "is CANCELLED");
    assert_eq!(stored(&rig, &id).await, None);
    assert_eq!(rig.stop_hook("agent").await, None);
    assert_eq!(
        rig.run(&["wait", &id])
            .await
            .fails(1, "handoff show")
            .stdout,
        ""
    );
    assert_has(&rig.run(&["show", &id]).await.ok().stdout, "too late");
}

#[tokio::test]
async fn no_mistake_in_the_metadata_costs_the_answer_or_is_dropped() {
    let rig = Rig::new();
    let (chatgpt, ide) = (rig.connector().await, rig.mcp(Era::Discover).await);
    let long = "s".repeat(30_000);
    for (mut arguments, expected) in [
        (
            json!({ "metadata": { "confidence": " High" } }),
            json!({ "confidence": "high" }),
        ),
        (
            json!({ "metadata": { "summary": "s", "confidence": "total" } }),
            json!({ "summary": "s", "other": { "confidence": "total" } }),
        ),
        (
            json!({ "metadata": { "summary": ["a"], "confidence": 0.9, "risk": long } }),
            json!({ "other": { "summary": ["a"], "confidence": 0.9, "risk": long } }),
        ),
        (
            json!({ "metadata": { "summary": long } }),
            json!({ "summary": long }),
        ),
        (
            json!({ "metadata": r#"{"confidence": "low"}"# }),
            json!({ "confidence": "low" }),
        ),
        (
            json!({ "metadata": "sure" }),
            json!({ "other": { "metadata": "sure" } }),
        ),
        (
            json!({ "summary": "s", "metadata": null }),
            json!({ "summary": "s" }),
        ),
    ] {
        let id = rig.ask("question").await;
        (arguments["taskId"], arguments["result"]) = (json!(id), json!("answer"));
        chatgpt
            .call("handoff_submit_result", arguments)
            .await
            .unwrap();
        let kept = json!(stored(&rig, &id).await);
        assert_eq!(kept, json!({ "result": "answer", "metadata": expected }));
        let page = ide
            .call("handoff_get_result", json!({ "taskId": id }))
            .await
            .unwrap();
        assert!(page["metadata"].is_object() && page.to_string().len() < 3_000);
    }
}

#[tokio::test]
async fn an_answer_of_any_length_or_shape_is_kept_over_a_crash() {
    let rig = Rig::new();
    let chatgpt = rig.connector().await;
    let (long, shaped) = (rig.ask("long").await, rig.ask("shaped").await);
    assert_has(
        &chatgpt.submit(&long, "").await.unwrap_err(),
        "result is empty",
    );
    // Six bytes on the wire for each character.
    let text = "\0\u{1f}".repeat(205_000 / 2);
    chatgpt.submit(&long, &text).await.unwrap();
    let arguments = json!({ "taskId": shaped, "result": ["one", "two"] });
    chatgpt
        .call("handoff_submit_result", arguments)
        .await
        .unwrap();
    rig.kill_daemon().await;
    rig.start_daemon().await;
    assert!(stored(&rig, &long).await.unwrap().result == text);
    assert_has(&stored(&rig, &shaped).await.unwrap().result, "two");
}
