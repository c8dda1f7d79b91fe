//! Cuts text into pages that hosts will not truncate.

/// With a reply's fixed fields, this stays under 28 KB on the wire.
pub const PAGE_WEIGHT: usize = 24_000;

/// What a character weighs against a page's budget: its bytes on the wire, where a tool result is
/// JSON inside a JSON string, and half as much again outside ASCII, where a byte takes more tokens.
fn wire_weight(character: char) -> usize {
    match character {
        '"' | '\\' => 4,
        '\n' | '\r' | '\t' => 3,
        '\0'..='\u{1f}' => 7,
        _ if character.is_ascii() => 1,
        _ => character.len_utf8() * 3 / 2,
    }
}

/// As [`wire_weight`], in a result that is plain text, and so is escaped only once.
fn plain_wire_weight(character: char) -> usize {
    match character {
        '"' | '\\' | '\n' | '\r' | '\t' => 2,
        '\0'..='\u{1f}' => 6,
        _ => wire_weight(character),
    }
}

pub fn plain_weight(text: &str) -> usize {
    text.chars().map(plain_wire_weight).sum()
}

pub fn weight(text: &str) -> usize {
    text.chars().map(wire_weight).sum()
}

/// The longest start of `text` that weighs at most `budget`, but at least one character.
pub fn fitting(text: &str, budget: usize) -> &str {
    fitting_by(text, budget, wire_weight)
}

/// As [`fitting`], by [`plain_weight`].
pub fn plain_fitting(text: &str, budget: usize) -> &str {
    fitting_by(text, budget, plain_wire_weight)
}

fn fitting_by(text: &str, budget: usize, weight: impl Fn(char) -> usize) -> &str {
    let mut used = 0;
    for (index, character) in text.char_indices() {
        used += weight(character);
        if used > budget && index > 0 {
            return &text[..index];
        }
    }
    text
}

/// The longest end of `text` that weighs at most `budget`.
pub fn fitting_end(text: &str, budget: usize) -> &str {
    let mut used = 0;
    for (index, character) in text.char_indices().rev() {
        used += wire_weight(character);
        if used > budget {
            return &text[index + character.len_utf8()..];
        }
    }
    text
}

/// `text`, or as much of it as fits and an ellipsis.
pub fn shortened(text: &str, budget: usize) -> String {
    match fitting(text, budget) {
        start if start.len() < text.len() => format!("{start}…"),
        _ => text.into(),
    }
}

/// Pages that, joined, are exactly `text`.
pub fn split(mut text: &str, budget: usize) -> Vec<&str> {
    let mut pages = Vec::new();
    while !text.is_empty() {
        let page = fitting(text, budget);
        text = &text[page.len()..];
        pages.push(page);
    }
    pages
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn pages_join_exactly_and_fit_on_the_wire(text in "(?s).{0,300}", budget in 7..60usize) {
            let pages = split(&text, budget);
            prop_assert_eq!(pages.concat(), text.as_str());
            let on_wire = |text: &str| serde_json::json!(serde_json::json!(text).to_string()).to_string().len();
            for page in pages {
                prop_assert!(on_wire(page) - on_wire("") <= budget);
            }
        }
    }
}
