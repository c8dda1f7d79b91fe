//! Detects that a server gave its model less than was sent.
//!
//! Ollama drops the earliest messages that do not fit its context, then shortens the last, and
//! reports no error. Only its token count shows the truncation.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::thoughts::without_thoughts;

/// No context is smaller than this many tokens.
const SMALLEST_CONTEXT: u64 = 1_000;

/// One request's size in tokens, as estimated here and as the server counted it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Count {
    /// The model, its provider and the tools. Counts are comparable only where this is equal.
    pub setup: String,
    /// A lower bound on the tokens in the messages sent.
    pub sent: u64,
    pub read: u64,
}

impl Count {
    /// Returns `None` if `read` is too small to be a real count, because a server always keeps what
    /// fits of the last message.
    pub fn new(setup: String, messages: &[Value], read: u64) -> Option<Self> {
        let last = fewest_tokens(messages.last()?);
        (read > 0 && read >= last.min(SMALLEST_CONTEXT)).then(|| Self {
            setup,
            sent: messages.iter().map(fewest_tokens).sum(),
            read,
        })
    }

    /// If the server read too few tokens, returns the least that it should have read. An `earlier`
    /// count for the same chat tightens the bound, because it includes the tools and the chat
    /// template.
    pub fn shortfall(&self, earlier: Option<&Self>) -> Option<u64> {
        let grown = earlier
            .filter(|earlier| earlier.setup == self.setup)
            .and_then(|earlier| {
                let added = self.sent.checked_sub(earlier.sent)?;
                Some(with_margin(earlier.read).saturating_add(added))
            });
        let expected = self.sent.max(grown.unwrap_or(0));
        (expected > self.read.max(SMALLEST_CONTEXT)).then_some(expected)
    }
}

fn with_margin(tokens: u64) -> u64 {
    tokens - tokens / 10
}

/// A lower bound on a message's tokens. Earlier reasoning is not counted, because chat templates
/// leave it out.
fn fewest_tokens(message: &Value) -> u64 {
    // A message with images has its text in its first part.
    let content = message["content"]
        .as_str()
        .or(message["content"][0]["text"].as_str());
    let content = content.unwrap_or_default();
    let content = match message["role"] == "assistant" {
        true => without_thoughts(content),
        false => content,
    };
    with_margin(pieces(content))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Space,
    Letter,
    /// A letter of a script that has no spaces between words.
    Unspaced,
    Digit,
    Symbol,
}

fn class(character: char) -> Class {
    match character {
        _ if character.is_whitespace() => Class::Space,
        '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{9fff}' => Class::Unspaced,
        '0'..='9' => Class::Digit,
        '\'' => Class::Letter,
        _ if character.is_ascii_punctuation() => Class::Symbol,
        _ => Class::Letter,
    }
}

/// Counts words, numbers and runs of symbols. Tokenizers split text into these first, so no token
/// spans two of them.
fn pieces(text: &str) -> u64 {
    let (mut classes, mut count) = (text.chars().map(class).peekable(), 0);
    while let Some(class) = classes.next() {
        let length = 1 + std::iter::from_fn(|| classes.next_if_eq(&class)).count() as u64;
        count += match (class, classes.peek()) {
            (Class::Space, _) => 0,
            // A single symbol can join the word after it, as in `.len` or `_id`.
            (Class::Symbol, Some(Class::Letter | Class::Unspaced)) if length == 1 => 0,
            (Class::Letter | Class::Symbol, _) => 1,
            (Class::Digit | Class::Unspaced, _) => length.div_ceil(3),
        };
    }
    count
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn count(contents: &[&str], read: u64) -> Option<Count> {
        let message = |content| json!({ "role": "user", "content": content });
        let messages: Vec<_> = contents.iter().map(message).collect();
        Count::new(String::new(), &messages, read)
    }

    #[test]
    fn text_without_spaces_is_counted_too() {
        let texts = ["It's a lock.", "a.b(c_d);", "[1,22,4444]", "这是一把锁吗"];
        assert_eq!(texts.map(pieces), [4, 5, 8, 2]);
    }

    #[test]
    fn a_dropped_message_shows_however_little_was_read() {
        let long = "word ".repeat(5_000);
        let shortfall = |read| count(&[&long, "Why?"], read).unwrap().shortfall(None);
        assert_eq!([40, 4_096].map(shortfall), [Some(4_502); 2]);
        assert_eq!(shortfall(5_010), None);
    }

    #[test]
    fn an_earlier_count_shows_a_cut_that_the_tools_would_hide() {
        let (task, result) = ("word ".repeat(900), "word ".repeat(900));
        let first = count(&[&task], 3_400).unwrap();
        let shortfall = |read, earlier| count(&[&task, &result], read).unwrap().shortfall(earlier);
        assert_eq!(shortfall(3_450, None), None);
        assert_eq!(shortfall(3_450, Some(&first)), Some(3_870));
        assert_eq!(shortfall(4_350, Some(&first)), None);
        let elsewhere = Count {
            setup: "another provider".into(),
            ..first.clone()
        };
        assert_eq!(shortfall(3_450, Some(&elsewhere)), None);
    }

    #[test]
    fn a_count_that_cannot_be_real_proves_nothing() {
        assert!(count(&["word ".repeat(5_000).as_str()], 11).is_none());
        assert!(count(&[""], 0).is_none());
    }
}
