//! What is repeated, what is final, and what is never taken for an answer.

use std::iter::{once, repeat_n};

use axum::body::Bytes;
use serde_json::json;

use super::{assert_failed, on_api, outcome};
use crate::support::{Api, ApiReply, Port, assert_has};

fn half() -> String {
    ApiReply::chunk(json!({ "content": "Half" }), None)
}

fn busy(status: u16) -> ApiReply {
    ApiReply::error(status, "Slow down").header("retry-after", "0")
}

#[tokio::test]
async fn a_final_error_or_an_unfinished_reply_fails_after_one_request() {
    let (rig, api) = on_api().await;
    let late_error = json!({ "error": { "code": 502, "message": "Provider died" }, "choices": [{ "delta": {}, "finish_reason": "error" }] });
    let in_a_200 = json!({ "error": { "code": "invalid_prompt", "message": "Bad prompt" } });
    let cases = [
        (
            ApiReply::error(400, "No such model"),
            "API_REFUSED",
            "No such model",
        ),
        (
            ApiReply::error(400, "Maximum context length is 8"),
            "API_REFUSED",
            "fewer files",
        ),
        (ApiReply::error(402, "Empty"), "API_REFUSED", "Add credit"),
        (ApiReply::error(403, "Flagged"), "API_REFUSED", "Flagged"),
        (ApiReply::error(504, "Timeout"), "API_FAILED", "HTTP 504"),
        (
            ApiReply::error(429, "Daily limit").header("retry-after", "7200"),
            "API_FAILED",
            "Wait 2h",
        ),
        (ApiReply::json(200, in_a_200), "API_FAILED", "Bad prompt"),
        (
            ApiReply::raw([half(), format!("data: {late_error}\n\n")]),
            "API_FAILED",
            "Provider died",
        ),
        (
            ApiReply::raw([half()]),
            "API_FAILED",
            "ended before the reply did",
        ),
        (
            ApiReply::deltas(vec![json!({ "content": "Half" })], "length"),
            "API_FAILED",
            "cut off",
        ),
        (
            ApiReply::deltas(vec![], "content_filter"),
            "API_REFUSED",
            "declined",
        ),
        (ApiReply::text(""), "API_FAILED", "empty"),
        (
            ApiReply::raw(["<html>Welcome</html>"]),
            "API_FAILED",
            "api.base_url",
        ),
    ];
    for (earlier, (reply, reason, words)) in cases.into_iter().enumerate() {
        api.script(reply);
        assert_failed(&outcome(&rig, &["Why?"]).await, reason, words);
        assert_eq!(api.requests().len(), earlier + 1, "{words}");
    }
}

#[tokio::test]
async fn a_request_that_was_turned_away_is_repeated_a_few_times() {
    let (rig, api) = on_api().await;
    [408, 429, 500, 502, 503]
        .into_iter()
        .for_each(|status| api.script(busy(status)));
    assert_eq!(outcome(&rig, &["Why?"]).await["status"], "COMPLETED");
    let requests = api.requests();
    assert_eq!(requests.len(), 6);
    assert_eq!(requests[0].body, requests[5].body);

    (0..6).for_each(|_| api.script(busy(429)));
    assert_failed(
        &outcome(&rig, &["Why?"]).await,
        "API_FAILED",
        "asked 6 times",
    );
    assert_eq!(api.requests().len(), 12);

    api.script(ApiReply::json(
        200,
        json!({ "error": { "code": "503", "message": "Busy" } }),
    ));
    assert_eq!(outcome(&rig, &["Why?"]).await["status"], "COMPLETED");
}

#[tokio::test]
async fn retry_after_is_waited_out_with_a_reason_until_a_cancel() {
    let (rig, api) = on_api().await;
    api.script(ApiReply::error(429, "Slow down").header("retry-after", "500"));
    let mut asking = rig.spawn(&["ask", "Why?"]);
    assert_has(&asking.says("Slow down").await, "API_BUSY");
    rig.run(&["cancel", &asking.task_id().await]).await.ok();
    asking.finish().await.fails(1, "CANCELLED");
    assert_eq!(api.requests().len(), 1);
}

#[tokio::test]
async fn a_task_waits_unsent_for_a_server_that_is_down() {
    let (rig, _other) = on_api().await;
    let port = Port::reserve();
    rig.set(
        "api.base_url",
        format!("http://127.0.0.1:{}/v1", port.number),
    );
    let mut asking = rig.spawn(&["ask", "Why?"]);
    asking.says("API_UNREACHABLE").await;
    let api = Api::listen(port.number).await;
    assert_has(&asking.finish().await.ok().stdout, "Why?");
    let [request] = &api.requests()[..] else {
        panic!("not one request")
    };
    assert_eq!(request.said_by("user").len(), 1);
}

#[tokio::test]
async fn a_cancel_hangs_up_before_and_after_the_headers() {
    let (rig, api) = on_api().await;
    api.script(ApiReply::raw([half()]).then_stall());
    for number in [1, 2] {
        let id = rig.ask("Why?").await;
        api.request(number).await;
        rig.run(&["cancel", &id]).await.ok();
        api.ended(number).await;
        api.hold();
    }
}

#[tokio::test]
async fn a_stall_ends_the_task_before_and_after_the_headers() {
    let (rig, api) = on_api().await;
    rig.set("api.stall", "1s");
    api.script(ApiReply::raw([half()]).then_stall());
    for number in [1, 2] {
        assert_failed(
            &outcome(&rig, &["Why?"]).await,
            "API_FAILED",
            "sent nothing for 1s",
        );
        api.ended(number).await;
        api.hold();
    }
    assert_eq!(api.requests().len(), 2);
}

#[tokio::test]
async fn a_reply_that_outlasts_the_answer_timeout_is_hung_up_on() {
    let (rig, api) = on_api().await;
    rig.set("timeouts.answer", "1s");
    api.script(ApiReply::raw([": working\n\n"]).then_stall());
    assert_ne!(outcome(&rig, &["Why?"]).await["status"], "COMPLETED");
    api.ended(1).await;
}

#[tokio::test]
async fn a_100_mb_reply_is_refused_in_bounded_memory() {
    let (rig, api) = on_api().await;
    let filler = "x".repeat(100_000);
    let delta = ApiReply::chunk(json!({ "content": filler }), None);
    let plain = r#"{"choices":[{"message":{"content":""#;
    for (start, piece) in [("", delta), ("data: ", filler.clone()), (plain, filler)] {
        api.script(ApiReply::raw(
            once(Bytes::from(start)).chain(repeat_n(Bytes::from(piece), 1_000)),
        ));
        assert_failed(&outcome(&rig, &["Why?"]).await, "API_FAILED", "too large");
    }
    if cfg!(target_os = "linux") {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", rig.daemon().unwrap().pid)).unwrap();
        let peak = status
            .split_once("VmHWM:")
            .unwrap()
            .1
            .split_whitespace()
            .next();
        let kilobytes: u64 = peak.unwrap().parse().unwrap();
        assert!(kilobytes < 100_000, "the daemon grew to {kilobytes} KB");
    }
}

#[tokio::test]
async fn a_daemon_killed_mid_stream_does_not_ask_again() {
    let (rig, api) = on_api().await;
    api.script(ApiReply::raw([half()]).then_stall());
    let id = rig.ask("Why?").await;
    api.request(1).await;
    rig.kill_daemon().await;
    let task = rig.run(&["wait", "--json", &id]).await.json();
    assert_failed(&task, "API_FAILED", "may have been billed");
    assert_eq!(api.requests().len(), 1);
}

#[tokio::test]
async fn an_answer_to_a_task_that_the_server_cut_short_is_only_kept_in_the_chat() {
    let (rig, api) = on_api().await;
    let choices =
        json!([{ "message": { "content": "What was the question?" }, "finish_reason": "stop" }]);
    let reply = || {
        ApiReply::json(
            200,
            json!({ "choices": choices, "usage": { "prompt_tokens": 2048 } }),
        )
    };
    api.script(reply());
    assert_eq!(
        outcome(&rig, &[&"word ".repeat(2_000)]).await["status"],
        "COMPLETED"
    );
    api.script(reply());
    let task = outcome(&rig, &[&"word ".repeat(2_400)]).await;
    assert_failed(&task, "API_FAILED", "cut the task short");

    let advice = task["action"].as_str().unwrap().rsplit('`').nth(1).unwrap();
    let command: Vec<_> = advice.split(' ').skip(1).collect();
    assert_has(
        &rig.run(&command).await.ok().stdout,
        "What was the question?",
    );
}

#[tokio::test]
async fn a_long_wait_is_named_and_a_stop_within_it_is_not_said_to_be_billed() {
    let (rig, api) = on_api().await;
    api.script(ApiReply::error(429, "Later").header("retry-after", "500"));
    let mut asking = rig.spawn(&["ask", "Now?"]);
    asking.says("asks again after 8m 20s").await;
    drop(asking);
    rig.run(&["stop"]).await.ok();
    let task = rig.run(&["wait", "last", "--json"]).await.json();
    assert_failed(&task, "API_FAILED", "turned the request away");
}
