//! Finds the rules' keywords in one pass over a text, so that a rule runs only if its keyword
//! occurs.

use std::{
    collections::HashSet,
    ops::Range,
    sync::{LazyLock, OnceLock},
};

use aho_corasick::AhoCorasick;
use regex::bytes::{Regex, RegexBuilder};

use super::{blocks, names, private_keys, shapes};

/// An ASCII regex that is compiled only once a text may match it.
pub(super) struct Search {
    /// Every match holds one of these, in some letter case.
    hints: &'static [&'static str],
    pattern: &'static str,
    compiled: OnceLock<Regex>,
}

impl Search {
    pub const fn new(hints: &'static [&'static str], pattern: &'static str) -> Self {
        Self {
            hints,
            pattern,
            compiled: OnceLock::new(),
        }
    }

    pub fn regex(&self) -> &Regex {
        self.compiled.get_or_init(|| {
            let built = RegexBuilder::new(self.pattern).unicode(false).build();
            built.expect("the patterns are constants, and tests run each one")
        })
    }
}

/// The keywords of names come first.
static HINTS: LazyLock<(Vec<&str>, AhoCorasick)> = LazyLock::new(|| {
    let searches = shapes::searches().chain([&private_keys::ARMOUR, &blocks::SECRET_DATA]);
    let hints = searches.flat_map(|search| search.hints);
    let words: Vec<_> = names::KEYWORDS.iter().chain(hints).copied().collect();
    let automaton = (AhoCorasick::builder().ascii_case_insensitive(true)).build(&words);
    (words, automaton.expect("the hints are few and short"))
});

pub(super) struct Scan<'a> {
    pub text: &'a str,
    /// Where each of [`names::KEYWORDS`] starts.
    pub keywords: Vec<usize>,
    hints: HashSet<&'static str>,
}

impl<'a> Scan<'a> {
    pub fn of(text: &'a str) -> Self {
        let (words, automaton) = &*HINTS;
        let (mut keywords, mut seen) = (Vec::new(), vec![false; words.len()]);
        for found in automaton.find_overlapping_iter(text) {
            seen[found.pattern().as_usize()] = true;
            if found.pattern().as_usize() < names::KEYWORDS.len() {
                keywords.push(found.start());
            }
        }
        let hints = (words.iter().zip(seen)).filter_map(|(word, seen)| seen.then_some(*word));
        Self {
            text,
            keywords,
            hints: hints.collect(),
        }
    }

    /// For each match, the first group that took part in it.
    pub fn groups(&self, search: &Search) -> Vec<Range<usize>> {
        if !search.hints.iter().any(|hint| self.hints.contains(hint)) {
            return Vec::new();
        }
        (search.regex().captures_iter(self.text.as_bytes()))
            .filter_map(|groups| Some(groups.iter().skip(1).flatten().next()?.range()))
            .filter(|span| self.text.get(span.clone()).is_some())
            .collect()
    }
}

/// At most `length` bytes from `start`. Rules look no further, which keeps their work linear.
pub(super) fn ahead(text: &str, start: usize, length: usize) -> &str {
    &text[start..text.floor_char_boundary(start + length)]
}

pub(super) fn behind(text: &str, end: usize, length: usize) -> &str {
    &text[text.ceil_char_boundary(end.saturating_sub(length))..end]
}

/// What stands before `end` on its line.
pub(super) fn line_before(text: &str, end: usize) -> &str {
    let before = behind(text, end, 200);
    before.rsplit('\n').next().unwrap_or(before)
}

/// Where `part`, which is a slice of `text`, lies in it.
pub(super) fn span_of(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}
