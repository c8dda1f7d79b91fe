//! Assembles one reply of the model from a stream's chunks or a plain completion. This module does
//! no I/O.

use handoff_protocol::{Usage, json, limits, tools};
use serde_json::{Map, Value, json};

use crate::{
    failure::{Complaint, Failure},
    thoughts,
};

/// The limit for text, reasoning and tool arguments together. Any text within it is short enough to
/// be an answer.
pub const LARGEST_REPLY: usize = limits::COPIED_RESULT;
const MAX_CALLS: usize = 128;
/// The finish reasons that mean the model itself chose to stop.
const NATURAL_ENDS: [&str; 7] = [
    "stop",
    "tool_calls",
    "function_call",
    "end_turn",
    "stop_sequence",
    "eos",
    "eos_token",
];

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Call {
    index: Option<u64>,
    pub id: String,
    pub name: String,
    pub arguments: String,
    /// Holds a signature that Gemini requires to be sent back.
    extra_content: Option<Value>,
}

impl Call {
    pub fn arguments(&self) -> serde_json::Result<Map<String, Value>> {
        tools::parse_arguments(&self.arguments)
    }

    fn to_json(&self) -> Value {
        // Always send valid JSON, because servers refuse a history with arguments that they cannot
        // parse.
        let arguments = Value::Object(self.arguments().unwrap_or_default()).to_string();
        let function = json!({ "name": self.name, "arguments": arguments });
        let mut call = json!({ "id": self.id, "type": "function", "function": function });
        if let Some(extra) = &self.extra_content {
            call["extra_content"] = extra.clone();
        }
        call
    }
}

#[derive(Debug, Default)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<Call>,
    pub model: Option<String>,
    /// The provider to which a router such as OpenRouter passed the request.
    pub provider: Option<String>,
    pub usage: Option<Usage>,
    /// The server has said that nothing follows.
    pub done: bool,
    refusal: String,
    reasoning_content: String,
    reasoning_details: Vec<Value>,
    /// The server sent reasoning in a separate field, so it has already handled the closing tag.
    reasoned_apart: bool,
    finish: Option<String>,
    heard: bool,
    size: usize,
}

fn words(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

impl Reply {
    pub fn answer(&self) -> &str {
        match self.reasoned_apart {
            true => thoughts::after_blocks(&self.text),
            false => thoughts::without_thoughts(&self.text),
        }
    }

    /// The reply's text, followed by any refusal.
    pub fn all_words(&self) -> String {
        [&*self.text, &self.refusal].concat()
    }

    /// Whether the model has started work, so that a retry could be billed twice.
    pub fn has_begun(&self) -> bool {
        self.size > 0 || self.usage.is_some_and(|usage| usage != Usage::default())
    }

    /// Whether the reply is complete, except perhaps for its usage.
    pub fn has_finished(&self) -> bool {
        self.done || self.finish.is_some()
    }

    pub fn take_in(&mut self, event: &[u8]) -> Result<(), Failure> {
        if event.trim_ascii() == b"[DONE]" {
            self.done = true;
            return Ok(());
        }
        // Fail on a bad event, because skipping it would silently lose part of the answer.
        let chunk: Value = json::parse(event).map_err(|_| {
            if self.heard {
                Failure::Garbled
            } else {
                Failure::Foreign
            }
        })?;
        if let Some(model) = words(&chunk["model"]) {
            self.model = Some(model.into());
        }
        if let Some(provider) = words(&chunk["provider"]) {
            self.provider = Some(provider.into());
        }
        let count = |name: &str| chunk["usage"][name].as_u64();
        if let Some(input_tokens) = count("prompt_tokens") {
            // `prompt_tokens` usually includes cached tokens. If there are more cached tokens than
            // that, it cannot, so add them.
            let cached = chunk["usage"]["prompt_tokens_details"]["cached_tokens"].as_u64();
            let uncounted = cached.filter(|cached| *cached > input_tokens);
            self.usage = Some(Usage {
                input_tokens: input_tokens.saturating_add(uncounted.unwrap_or(0)),
                output_tokens: count("completion_tokens").unwrap_or(0),
            });
        }
        let choice = &chunk["choices"][0];
        self.heard |= choice.is_object();
        let whole = choice["message"].is_object() && !choice["delta"].is_object();
        let size_before = self.size;
        self.add(&choice[if whole { "message" } else { "delta" }], whole)?;
        self.done |= whole;
        // A second finish chunk must not overwrite an abnormal finish reason.
        if self
            .finish
            .as_deref()
            .is_none_or(|known| NATURAL_ENDS.contains(&known))
        {
            match words(&choice["finish_reason"]) {
                Some(reason) => self.finish = Some(reason.to_ascii_lowercase()),
                None if self.size > size_before => self.finish = None,
                None => {}
            }
        }
        match Complaint::within(&chunk).or_else(|| Complaint::within(choice)) {
            Some(complaint) => Err(Failure::Complaint(complaint)),
            None => Ok(()),
        }
    }

    fn add(&mut self, delta: &Value, whole: bool) -> Result<(), Failure> {
        let parts = items(&delta["content"]).filter(|part| part["type"] == "text");
        let texts = parts.map(|part| &part["text"]).chain([&delta["content"]]);
        for text in texts.filter_map(words) {
            self.grow(text.len())?;
            self.text += text;
        }
        let [refusal, reasoning_content, reasoning] = ["refusal", "reasoning_content", "reasoning"]
            .map(|name| words(&delta[name]).unwrap_or_default());
        self.grow(refusal.len() + reasoning_content.len().max(reasoning.len()))?;
        self.reasoned_apart |=
            !(reasoning_content.trim().is_empty() && reasoning.trim().is_empty());
        self.refusal += refusal;
        self.reasoning_content += reasoning_content;
        for detail in items(&delta["reasoning_details"]) {
            self.add_detail(detail, whole)?;
        }
        items(&delta["tool_calls"]).try_for_each(|part| self.add_call(part, whole))
    }

    fn grow(&mut self, bytes: usize) -> Result<(), Failure> {
        self.size += bytes;
        match self.size > LARGEST_REPLY {
            true => Err(Failure::TooLarge),
            false => Ok(()),
        }
    }

    /// Adds a piece of reasoning. A stream splits a block into pieces, which must be joined because
    /// the final signature covers the whole block.
    fn add_detail(&mut self, detail: &Value, whole: bool) -> Result<(), Failure> {
        let field = match detail["type"].as_str() {
            Some("reasoning.text") => Some("text"),
            Some("reasoning.summary") => Some("summary"),
            _ => None,
        };
        let block = self.reasoning_details.last_mut().filter(|last| {
            !whole
                && last["type"] == detail["type"]
                && last["index"] == detail["index"]
                && words(&last["signature"]).is_none()
        });
        let (Some(field), Some(block)) = (field, block) else {
            self.reasoning_details.push(detail.clone());
            return self.grow(detail.to_string().len());
        };
        let [more, signature] =
            [field, "signature"].map(|name| words(&detail[name]).unwrap_or_default());
        match &mut block[field] {
            Value::String(text) => *text += more,
            unset => *unset = more.into(),
        }
        if !signature.is_empty() {
            block["signature"] = signature.into();
        }
        self.grow(more.len() + signature.len())
    }

    /// Adds a piece of a tool call. Calls are also matched by id, because some servers omit the
    /// index or give every call the same one.
    fn add_call(&mut self, part: &Value, whole: bool) -> Result<(), Failure> {
        let (index, id) = (part["index"].as_u64(), words(&part["id"]));
        let name = words(&part["function"]["name"]);
        let known = self.calls.iter().rposition(|call| {
            !whole
                && (index.is_none() || call.index == index)
                && id.is_none_or(|id| id == call.id || name.is_none())
        });
        let position = known.unwrap_or(self.calls.len());
        if position == MAX_CALLS {
            return Err(Failure::TooLarge);
        }
        let arguments = match &part["function"]["arguments"] {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            parsed => parsed.to_string(),
        };
        let extra = part.get("extra_content");
        let labels = [id, name]
            .into_iter()
            .flatten()
            .map(str::len)
            .sum::<usize>();
        self.grow(arguments.len() + labels + extra.map_or(0, |extra| extra.to_string().len()))?;
        if known.is_none() {
            self.calls.push(Call {
                index,
                id: id.map_or_else(|| format!("call_{}", ulid::Ulid::new()), String::from),
                ..Call::default()
            });
        }
        let call = &mut self.calls[position];
        if let Some(name) = name.filter(|name| *name != call.name) {
            call.name += name;
        }
        call.arguments += &arguments;
        call.extra_content = extra.cloned().or(call.extra_content.take());
        Ok(())
    }

    /// Fails unless the reply is complete and has content. Tool calls are accepted with any natural
    /// finish reason.
    pub fn check(&self) -> Result<(), Failure> {
        match self.finish.as_deref() {
            _ if !self.heard && !self.done => Err(Failure::Foreign),
            Some(reason) if !NATURAL_ENDS.contains(&reason) => Err(Failure::CutOff(reason.into())),
            None if !self.done => Err(Failure::Broken),
            _ if !self.refusal.is_empty() => Err(Failure::Declined),
            _ if self.calls.is_empty() && self.answer().trim().is_empty() => Err(Failure::Empty),
            _ => Ok(()),
        }
    }

    /// The reply as a message for later requests.
    pub fn message(&self) -> Value {
        let mut message = json!({ "role": "assistant", "content": self.text });
        if !self.calls.is_empty() {
            message["tool_calls"] = self.calls.iter().map(Call::to_json).collect();
            if self.text.is_empty() {
                message["content"] = Value::Null;
            }
            if !self.reasoning_content.is_empty() {
                message["reasoning_content"] = self.reasoning_content.as_str().into();
            }
        }
        if !self.reasoning_details.is_empty() {
            message["reasoning_details"] = self.reasoning_details.as_slice().into();
        }
        message
    }
}

#[cfg(test)]
mod tests;
