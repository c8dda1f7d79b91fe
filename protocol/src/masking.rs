//! Replaces credentials in text, and leaves everything else byte for byte.

mod assigned;
mod known;
mod private_keys;
mod shapes;
mod words;

use std::{cmp::Reverse, ops::Range, sync::OnceLock};

use regex::bytes::{Regex, RegexBuilder};
use serde_json::Value;

pub use self::known::remember;

const REDACTED: &str = "[REDACTED]";

struct Finding {
    kind: &'static str,
    span: Range<usize>,
}

/// An ASCII regex that is compiled only once a text may match it, as most texts cannot.
struct Search {
    /// Every match holds one of these, in some letter case.
    hints: &'static [&'static str],
    pattern: &'static str,
    compiled: OnceLock<Regex>,
}

impl Search {
    const fn new(hints: &'static [&'static str], pattern: &'static str) -> Self {
        Self {
            hints,
            pattern,
            compiled: OnceLock::new(),
        }
    }

    fn regex_for(&self, lowercase: &str) -> Option<&Regex> {
        let hinted = self.hints.iter().any(|hint| lowercase.contains(hint));
        hinted.then(|| {
            self.compiled.get_or_init(|| {
                let built = RegexBuilder::new(self.pattern).unicode(false).build();
                built.expect("the patterns are constants, and tests run each one")
            })
        })
    }
}

/// Returns how many credentials of each kind were masked, in order of first appearance.
pub fn mask(text: &mut String) -> Vec<(&'static str, usize)> {
    let lowercase = text.to_ascii_lowercase();
    let mut findings = private_keys::find(text, &lowercase);
    findings.extend(shapes::find(text, &lowercase));
    findings.extend(assigned::find(text, &lowercase));
    findings.extend(known::find(text));
    if findings.is_empty() {
        return Vec::new();
    }
    // The sort is stable: of two findings with one span, the more specific names the kind.
    findings.sort_by_key(|finding| (finding.span.start, Reverse(finding.span.end)));

    let mut counts: Vec<(&str, usize)> = Vec::new();
    let mut masked = String::with_capacity(text.len());
    let mut done = 0;
    for Finding { kind, span } in findings {
        if span.start >= done {
            masked.push_str(&text[done..span.start]);
            masked.push_str(REDACTED);
            match counts.iter_mut().find(|(counted, _)| *counted == kind) {
                Some((_, count)) => *count += 1,
                None => counts.push((kind, 1)),
            }
        }
        done = done.max(span.end);
    }
    masked.push_str(&text[done..]);
    *text = masked;
    counts
}

/// Masks each string by itself, as a credential that is escaped for JSON may not look like one.
pub fn mask_json(value: &mut Value) {
    match value {
        Value::String(text) => drop(mask(text)),
        Value::Array(items) => items.iter_mut().for_each(mask_json),
        Value::Object(fields) => fields.values_mut().for_each(mask_json),
        _ => {}
    }
}

#[cfg(test)]
mod tests;
