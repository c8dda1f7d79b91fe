//! The input is the size of each read, then the body of a chat completion.

#![no_main]

#[path = "../../../api-worker/src/events.rs"]
mod events;
#[path = "../../../api-worker/src/failure.rs"]
mod failure;
// rustfmt would look for its tests in the wrong folder.
#[rustfmt::skip]
#[path = "../../../api-worker/src/reply.rs"]
mod reply;
#[path = "../../../base/local-chat/src/thoughts.rs"]
mod thoughts;

use reply::Reply;
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((size, body)) = input.split_first() else {
        return;
    };
    let size = 1 + usize::from(*size % 16);
    let found = events(body, size);
    assert_eq!(found, events(body, usize::MAX), "the reads' sizes matter");
    can_go_back_to_the_model(&found);
    // Each line as a delta, which gets the fuzzer past the envelope.
    let text = String::from_utf8_lossy(body);
    let delta = |line| format!(r#"{{"choices":[{{"delta":{{{line}}}}}]}}"#).into_bytes();
    can_go_back_to_the_model(&text.lines().map(delta).collect::<Vec<_>>());
    arrives_whole(&text, size);
});

fn events(body: &[u8], size: usize) -> Vec<Vec<u8>> {
    let (mut events, mut found) = (events::Events::default(), Vec::new());
    for piece in body.chunks(size) {
        found.extend(events.feed(piece).expect("a small body"));
    }
    found.extend(events.finish());
    found
}

fn can_go_back_to_the_model(events: &[Vec<u8>]) {
    let mut reply = Reply::default();
    if events
        .iter()
        .try_for_each(|event| reply.take_in(event))
        .is_err()
    {
        return;
    }
    if reply.check().is_ok() {
        assert!(reply.has_finished());
        assert!(!reply.calls.is_empty() || !reply.answer().trim().is_empty());
    }
    for call in reply.message()["tool_calls"]
        .as_array()
        .into_iter()
        .flatten()
    {
        assert_ne!(call["id"], "");
        let arguments = call["function"]["arguments"].as_str().expect("a text");
        assert!(serde_json::from_str::<Value>(arguments).is_ok_and(|parsed| parsed.is_object()));
    }
}

/// And a stream that is cut short is never taken for an answer.
fn arrives_whole(text: &str, size: usize) {
    let event = |choice| format!("data: {}\r\n\r\n", json!({ "choices": [choice] }));
    let pieces = text.split_inclusive(' ');
    let body: String = pieces
        .map(|piece| event(json!({ "delta": { "content": piece } })))
        .collect();
    let mut reply = Reply::default();
    for event in events(body.as_bytes(), size) {
        reply.take_in(&event).expect("an honest event");
    }
    assert_eq!(reply.text, text);
    assert!(reply.check().is_err());
}
