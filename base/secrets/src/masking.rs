//! Replaces credentials in text, and leaves everything else byte for byte. Line breaks are never
//! replaced, so a masked text has the lines of the original.

mod assigned;
mod blocks;
mod encoded;
mod known;
mod learned;
mod names;
mod places;
mod private_keys;
mod providers;
mod search;
mod shapes;
mod values;
mod views;
mod words;

use std::{
    cmp::Reverse,
    ops::Range,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use handoff_protocol::MaskedValues;
use serde_json::Value;

pub use self::known::KnownSecrets;
use self::{learned::Learned, search::Scan};

/// What stands in for a credential, once for each line of it.
pub const MARKER: &str = handoff_protocol::MaskedValues::MARKER;
/// Appended to a text that is still being written, so that a rule matches a credential at its end.
const CONTINUATION: &str = "Q7LM2VX9RB4TZ8KCq7Lm2Vx9Rb4Tz8Kc1Wd5Hn3Jf6Gs0Pq7Lm2Vx9Rb4Tz8Kc1W";

/// How many credentials of each kind were masked, in order of first appearance.
pub type Counts = Vec<(&'static str, usize)>;

struct Finding {
    kind: &'static str,
    span: Range<usize>,
}

/// Masks what the rules find, and every value that it has masked before. Clones share those values.
#[derive(Clone, Default)]
pub struct Mask {
    learned: Arc<Mutex<Learned>>,
    known: KnownSecrets,
}

impl Mask {
    fn learned(&self) -> MutexGuard<'_, Learned> {
        self.learned.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn find_and_learn(&self, text: &str) -> Vec<Finding> {
        let findings = find(text, &self.known);
        self.learned().add_findings(text, &findings);
        findings
    }

    /// Adds the learned values to `findings`, and merges those that overlap.
    fn complete(&self, text: &str, mut findings: Vec<Finding>) -> Vec<Finding> {
        let searcher = self.learned().searcher();
        findings.extend(searcher.iter().flat_map(|all| learned::find(all, text)));
        // The sort is stable: of two findings with one span, the more specific names the kind.
        findings.sort_by_key(|finding| (finding.span.start, Reverse(finding.span.end)));
        findings.dedup_by(|next, kept| {
            let overlaps = next.span.start < kept.span.end;
            if overlaps {
                kept.span.end = kept.span.end.max(next.span.end);
            }
            overlaps
        });
        findings
    }

    fn replace(&self, text: &mut String, findings: Vec<Finding>) -> Counts {
        let findings = self.complete(text, findings);
        let mut counts = Counts::new();
        for Finding { kind, .. } in &findings {
            match counts.iter_mut().find(|(counted, _)| counted == kind) {
                Some((_, count)) => *count += 1,
                None => counts.push((kind, 1)),
            }
        }
        if !findings.is_empty() {
            *text = with_markers(text, 0..text.len(), &by_line(text, &findings));
        }
        counts
    }

    pub fn apply(&self, text: &mut String) -> Counts {
        let findings = self.find_and_learn(text);
        self.replace(text, findings)
    }

    /// A value that is found in any of the texts is masked in all, whatever their order.
    pub fn apply_to_all(&self, texts: Vec<&mut String>) -> Vec<Counts> {
        let findings: Vec<_> = texts.iter().map(|text| self.find_and_learn(text)).collect();
        (texts.into_iter().zip(findings))
            .map(|(text, findings)| self.replace(text, findings))
            .collect()
    }

    /// For text that is put together from masked parts, whose layout would mislead the rules.
    pub fn apply_learned(&self, text: &mut String) {
        self.replace(text, Vec::new());
    }

    /// Masks each string by itself, as a credential that is escaped for JSON may not look like one.
    pub fn apply_to_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => drop(self.apply(text)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.apply_to_json(item)),
            Value::Object(fields) => {
                (fields.values_mut()).for_each(|item| self.apply_to_json(item))
            }
            _ => {}
        }
    }

    /// What each marker would replace, in order.
    pub fn spans(&self, text: &str) -> Vec<Range<usize>> {
        by_line(text, &self.complete(text, self.find_and_learn(text)))
    }

    /// `text[part]`, masked as it is within the whole. If `more_follows`, what could be the start
    /// of a credential at the text's end is masked too.
    pub fn part(&self, text: &str, part: Range<usize>, more_follows: bool) -> String {
        let mut findings = self.find_and_learn(text);
        if more_follows && !text.ends_with('\n') {
            findings.extend(self.learned().begun_at_end_of(text));
            let last = search::behind(text, text.len(), 16 * 1024);
            let start = text.len() - last.len();
            for ending in [[CONTINUATION, "\"'</"], [CONTINUATION, "@host"], ["/", ""]] {
                let finished = find(&[last, &ending.concat()].concat(), &self.known).into_iter();
                findings.extend(finished.filter(|found| found.span.start < last.len()).map(
                    |Finding { kind, span }| Finding {
                        kind,
                        span: start + span.start..start + span.end.min(last.len()),
                    },
                ));
            }
        }
        with_markers(text, part, &by_line(text, &self.complete(text, findings)))
    }

    pub fn learn_from(&self, text: &str) {
        self.find_and_learn(text);
    }

    /// The values that this mask has learned, to pass to another process's mask.
    pub fn values(&self) -> MaskedValues {
        self.learned().values()
    }

    pub fn learn(&self, values: MaskedValues) {
        self.learned().add_values(values);
    }
}

fn find(text: &str, known: &KnownSecrets) -> Vec<Finding> {
    views::find(text, &|text| find_as_written(text, known))
}

fn find_as_written(text: &str, known: &KnownSecrets) -> Vec<Finding> {
    let scan = Scan::of(text);
    let mut findings = private_keys::find(&scan);
    findings.extend(shapes::find(&scan));
    findings.extend(assigned::find(&scan));
    findings.extend(blocks::kubernetes_secrets(&scan));
    findings.extend(known.find(text));
    findings.extend(encoded::find(text, known));
    findings
}

/// Splits findings at line breaks, and leaves each later line's indentation and diff sign unmasked.
fn by_line(text: &str, findings: &[Finding]) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    for Finding { span, .. } in findings {
        let mut start = span.start;
        for line in text[span.clone()].split('\n') {
            let is_armour = line.starts_with("----") && !line.starts_with("------");
            let kept = match start == span.start || is_armour {
                true => line,
                false => line.strip_prefix(['+', '-']).unwrap_or(line).trim_start(),
            };
            let from = start + line.len() - kept.len();
            spans.push(from..from + kept.trim_end_matches('\r').len());
            start += line.len() + 1;
        }
    }
    spans.retain(|span| !span.is_empty());
    spans
}

/// `text[part]` with a marker for each of the ordered `spans` that reaches into it.
pub fn with_markers(text: &str, part: Range<usize>, spans: &[Range<usize>]) -> String {
    let (mut masked, mut done) = (String::with_capacity(part.len()), part.start);
    for span in spans {
        if span.start.max(part.start) < span.end.min(part.end) {
            masked.push_str(&text[done..span.start.max(done)]);
            masked.push_str(MARKER);
            done = span.end.min(part.end);
        }
    }
    masked + &text[done..part.end]
}

#[cfg(test)]
mod tests;
