//! Tests with synthetic chunks, in the shapes that servers are reported to send.

use super::*;

fn delta(delta: Value) -> Value {
    json!({ "choices": [{ "delta": delta, "finish_reason": null }] })
}

fn text(text: &str) -> Value {
    delta(json!({ "content": text }))
}

fn call(call: Value) -> Value {
    delta(json!({ "tool_calls": [call] }))
}

fn finish(reason: &str) -> Value {
    json!({ "choices": [{ "delta": {}, "finish_reason": reason }] })
}

fn read(chunks: &[Value]) -> Result<Reply, Failure> {
    let mut reply = Reply::default();
    for chunk in chunks {
        reply.take_in(chunk.to_string().as_bytes())?;
    }
    reply.check().map(|()| reply)
}

fn calls(chunks: &[Value]) -> Vec<String> {
    let calls = read(chunks).unwrap().calls.into_iter();
    calls
        .map(|call| format!("{} {} {}", call.id, call.name, call.arguments))
        .collect()
}

#[test]
fn an_unfinished_reply_is_never_taken_for_an_answer() {
    let cut_off = |reason: &str| Failure::CutOff(reason.into());
    let cases = [
        (vec![text("Half")], Failure::Broken),
        (vec![text("Half"), finish("")], Failure::Broken),
        (vec![text("A"), finish("stop"), text("B")], Failure::Broken),
        (vec![text("Half"), finish("length")], cut_off("length")),
        (
            vec![text("Half"), finish("length"), finish("stop")],
            cut_off("length"),
        ),
        (
            vec![text("Half"), finish("MAX_TOKENS")],
            cut_off("max_tokens"),
        ),
        (vec![text("Half"), finish("error")], cut_off("error")),
        (vec![text(" \n"), finish("stop")], Failure::Empty),
        (
            vec![delta(json!({ "reasoning": "Hm" })), finish("stop")],
            Failure::Empty,
        ),
        (
            vec![delta(json!({ "refusal": "No" })), finish("stop")],
            Failure::Declined,
        ),
        (vec![json!({ "status": "ok" })], Failure::Foreign),
        (vec![json!([1]), json!("x"), json!(null)], Failure::Foreign),
        (
            vec![text(&"x".repeat(LARGEST_REPLY)), text("x")],
            Failure::TooLarge,
        ),
    ];
    for (chunks, failure) in cases {
        assert_eq!(read(&chunks).err(), Some(failure));
    }
}

#[test]
fn a_garbled_event_fails_the_reply() {
    let mut reply = Reply::default();
    reply.take_in(text("A").to_string().as_bytes()).unwrap();
    assert_eq!(
        reply.take_in(br#"{"choices":[{"del"#),
        Err(Failure::Garbled)
    );
}

#[test]
fn interleaved_calls_survive_a_doubled_finish_that_says_stop() {
    let chunks = [
        call(
            json!({ "index": 0, "id": "a", "function": { "name": "one", "arguments": "{\"x\"" } }),
        ),
        call(json!({ "index": 1, "id": "b", "function": { "name": "two" } })),
        call(json!({ "index": 0, "id": "", "function": { "name": "one", "arguments": ":1}" } })),
        call(json!({ "index": 1, "function": { "arguments": "{}" } })),
        finish("stop"),
        finish("stop"),
    ];
    assert_eq!(calls(&chunks), [r#"a one {"x":1}"#, "b two {}"]);
}

#[test]
fn calls_with_no_index_or_the_same_one_are_told_apart_by_id() {
    for index in [json!(null), json!(0), json!(u64::MAX)] {
        let whole = |id| {
            call(
                json!({ "index": index, "id": id, "function": { "name": "f", "arguments": { "x": 1 } } }),
            )
        };
        let chunks = [whole("a"), whole("b"), finish("tool_calls")];
        assert_eq!(calls(&chunks), [r#"a f {"x":1}"#, r#"b f {"x":1}"#]);
    }
}

#[test]
fn endless_calls_are_refused() {
    let chunks: Vec<_> = (0..=MAX_CALLS)
        .map(|index| call(json!({ "index": index })))
        .collect();
    assert_eq!(read(&chunks).err(), Some(Failure::TooLarge));
}

#[test]
fn reasoning_goes_back_in_whole_blocks() {
    let detail = |detail: Value| delta(json!({ "reasoning_details": [detail] }));
    let sealed = json!({ "type": "reasoning.encrypted", "data": "AAAA", "index": 1 });
    let chunks = [
        detail(json!({ "type": "reasoning.text", "text": "Let me ", "index": 0, "format": "f" })),
        detail(json!({ "type": "reasoning.text", "text": "look.", "index": 0 })),
        detail(json!({ "type": "reasoning.text", "signature": "sig", "index": 0 })),
        detail(sealed.clone()),
        call(
            json!({ "index": 0, "id": "a", "function": { "name": "f", "arguments": "{oops" }, "extra_content": { "k": 1 } }),
        ),
        finish("tool_calls"),
    ];
    let block = json!({ "type": "reasoning.text", "text": "Let me look.", "index": 0, "format": "f", "signature": "sig" });
    let call = json!({ "id": "a", "type": "function", "function": { "name": "f", "arguments": "{}" }, "extra_content": { "k": 1 } });
    assert_eq!(
        read(&chunks).unwrap().message(),
        json!({ "role": "assistant", "content": null, "tool_calls": [call], "reasoning_details": [block, sealed] })
    );
}

#[test]
fn a_plain_completion_may_come_in_parts() {
    let content = json!([{ "type": "thinking", "text": "Hm" }, { "type": "text", "text": "Yes" }]);
    let reply =
        read(&[json!({ "error": null, "choices": [{ "message": { "content": content } }] })]);
    assert_eq!(reply.unwrap().text, "Yes");
}
