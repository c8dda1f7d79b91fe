//! Remembers the values that a mask has replaced, so that they are also masked where no rule
//! matches.

use std::{
    collections::{HashSet, VecDeque},
    sync::Arc,
};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use handoff_protocol::MaskedValues;

use super::{Finding, MARKER, encoded, words};

/// Past this the oldest values are forgotten.
const MAX_BYTES: usize = 256 * 1024;
const LENGTHS: std::ops::RangeInclusive<usize> = 5..=4096;
/// A line of a key is at least this long.
const KEY_LINE: usize = 32;

#[derive(Default)]
pub(super) struct Learned {
    oldest_first: VecDeque<Arc<str>>,
    values: HashSet<Arc<str>>,
    bytes: usize,
    /// Unset when the values have changed since it was built.
    searcher: Option<AhoCorasick>,
}

impl Learned {
    fn add(&mut self, value: &str) {
        if !LENGTHS.contains(&value.len()) || MARKER.contains(value) || self.values.contains(value)
        {
            return;
        }
        let value = Arc::<str>::from(value);
        self.bytes += value.len();
        self.values.insert(value.clone());
        self.oldest_first.push_back(value);
        self.searcher = None;
        while self.bytes > MAX_BYTES
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.bytes -= oldest.len();
            self.values.remove(&oldest);
        }
    }

    pub fn add_findings(&mut self, text: &str, findings: &[Finding]) {
        for finding in findings {
            let value = &text[finding.span.clone()];
            if value.contains('\n') || value.contains("\\n") {
                // A command may print any few lines of a key.
                let value = value.replace("\\n", "\n");
                let runs = value.split(|letter| !encoded::is_base64(letter));
                let lines = runs.map(|run| run.trim_start_matches('+'));
                (lines.filter(|line| line.len() >= KEY_LINE)).for_each(|line| self.add(line));
            }
            if !value.contains('\n') {
                self.add(value);
                // The decoded value of a Kubernetes Secret or a `Basic` header may also appear as
                // plain text.
                let plain = encoded::base64_text(value).unwrap_or_default();
                let password = plain.split_once(':').map_or(&*plain, |(_, rest)| rest);
                if !password.contains(char::is_whitespace) && words::is_mixed(password) {
                    self.add(password);
                }
            }
        }
    }

    pub fn add_values(&mut self, values: MaskedValues) {
        values.0.iter().for_each(|value| self.add(value));
    }

    pub fn values(&self) -> MaskedValues {
        MaskedValues(self.oldest_first.iter().map(|v| v.to_string()).collect())
    }

    pub fn searcher(&mut self) -> Option<AhoCorasick> {
        if self.searcher.is_none() && !self.values.is_empty() {
            let built = AhoCorasick::builder()
                .kind(Some(AhoCorasickKind::ContiguousNFA))
                .match_kind(MatchKind::LeftmostLongest)
                .build(self.oldest_first.iter().map(|value| value.as_bytes()));
            self.searcher = Some(built.expect("MAX_BYTES is far below its limits"));
        }
        self.searcher.clone()
    }

    /// The longest suffix of `text`, of four characters or more, that is the start of a learned
    /// value.
    pub fn begun_at_end_of(&self, text: &str) -> Option<Finding> {
        let begun = |value: &Arc<str>| {
            (4..value.len()).rfind(|length| value.get(..*length).is_some_and(|s| text.ends_with(s)))
        };
        let length = self.values.iter().filter_map(begun).max()?;
        Some(Finding {
            kind: "secret",
            span: text.len() - length..text.len(),
        })
    }
}

pub(super) fn find(searcher: &AhoCorasick, text: &str) -> Vec<Finding> {
    (searcher.find_iter(text))
        .filter(|found| {
            let (before, after) = (&text[..found.start()], &text[found.end()..]);
            stands_for_itself(before, &text[found.range()], after)
        })
        .map(|found| Finding {
            kind: "secret",
            span: found.range(),
        })
        .collect()
}

/// A password that is an ordinary word or number is also a part of ordinary text and code, so it
/// counts only as a whole string or setting.
fn stands_for_itself(before: &str, value: &str, after: &str) -> bool {
    let is_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    let is_word = !before.ends_with(is_name) && !after.starts_with(is_name);
    let is_quoted = ['"', '\'', '`']
        .iter()
        .any(|quote| before.ends_with(*quote) && after.starts_with([*quote, '\\']));
    let is_setting =
        (before.is_empty() || before.ends_with(['=', ':', '\n']) || before.ends_with(": "))
            && (after.is_empty() || after.starts_with(['\r', '\n', '@']));
    match (words::is_mixed(value), value.len()) {
        (true, 8..) => true,
        (true, _) | (false, 12..) => is_word,
        (false, _) => is_quoted || is_setting,
    }
}
