//! Converts stored messages, which are in the chat completions format, to Codex's. Pure.

use serde_json::{Value, json};

enum Part<'a> {
    Text(&'a str),
    /// A `data:` URL.
    Image(&'a str),
}

fn parts(message: &Value) -> Vec<Part<'_>> {
    let content = &message["content"];
    let listed = content.as_array().into_iter().flatten().filter_map(|part| {
        let image = part["image_url"]["url"].as_str().map(Part::Image);
        image.or(part["text"].as_str().map(Part::Text))
    });
    (content.as_str().map(Part::Text).into_iter())
        .chain(listed)
        .collect()
}

pub fn has_image(message: &Value) -> bool {
    (parts(message).iter()).any(|part| matches!(part, Part::Image(_)))
}

/// The `input` of `turn/start`.
pub fn input(message: &Value) -> Vec<Value> {
    let convert = |part| match part {
        Part::Text(text) => json!({ "type": "text", "text": text }),
        Part::Image(url) => json!({ "type": "image", "url": url }),
    };
    parts(message).into_iter().map(convert).collect()
}

/// The `contentItems` of the response to a tool call.
pub fn tool_output(message: &Value) -> Vec<Value> {
    let convert = |part| match part {
        Part::Text(text) => json!({ "type": "inputText", "text": text }),
        Part::Image(url) => json!({ "type": "inputImage", "imageUrl": url }),
    };
    parts(message).into_iter().map(convert).collect()
}

/// Items of the Responses API, for `thread/inject_items`.
pub fn history(message: &Value) -> Vec<Value> {
    let role = &message["role"];
    let convert = |part| match part {
        Part::Text(text) if role == "assistant" => json!({ "type": "output_text", "text": text }),
        Part::Text(text) => json!({ "type": "input_text", "text": text }),
        Part::Image(url) => json!({ "type": "input_image", "image_url": url }),
    };
    let content = Vec::from_iter(parts(message).into_iter().map(convert));
    if role == "tool" {
        let id = &message["tool_call_id"];
        return vec![json!({ "type": "function_call_output", "call_id": id, "output": content })];
    }
    let said = (!content.is_empty())
        .then(|| json!({ "type": "message", "role": role, "content": content }));
    let calls = message["tool_calls"].as_array().into_iter().flatten().map(|call| {
        let function = &call["function"];
        json!({ "type": "function_call", "call_id": call["id"], "name": function["name"], "arguments": function["arguments"] })
    });
    said.into_iter().chain(calls).collect()
}
