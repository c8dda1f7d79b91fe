//! All that differs between one IDE's hooks and another's.

use serde_json::Value;

pub struct ToolUse<'a> {
    /// With whatever prefix the host adds.
    pub name: &'a str,
    /// In whatever wrapping the host adds.
    pub result: &'a Value,
}

pub trait Dialect {
    /// `None` for another host's payload, as some IDEs run each other's hooks.
    fn conversation<'a>(&self, payload: &'a Value) -> Option<&'a str>;

    fn tool_use<'a>(&self, payload: &'a Value) -> Option<ToolUse<'a>>;

    /// The reply that shows the agent `text` after a tool call, if this event can.
    fn note(&self, payload: &Value, text: &str) -> Option<Value>;

    /// Whether the turn ended by itself, and not by the user's hand or an error.
    fn may_resume(&self, payload: &Value) -> bool;

    /// The reply that starts a new turn with `message`.
    fn resume(&self, message: &str) -> Value;
}
