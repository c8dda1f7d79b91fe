//! Searches a run of lines for a quote, whatever the blank space in either.

use std::ops::Range;

use crate::MaskedValues;

/// How far apart the parts of a quote with `...` may be, in bytes of tokens.
const LONGEST_GAP: usize = 16_000;
/// How many matches are tried on each side of the line that the model gave.
const MAX_TRIED: usize = 100;

/// Puts spaces around each word and each punctuation mark, so that `n > 1` is not found in `n >
/// 10`.
pub fn tokens(text: &str) -> String {
    let (mut tokens, mut in_word) = (String::with_capacity(text.len() * 2), false);
    for letter in text.chars() {
        let is_word = letter.is_alphanumeric() || letter == '_';
        if in_word != is_word {
            tokens.push(' ');
        }
        in_word = is_word;
        if is_word {
            tokens.push(letter);
        } else if !letter.is_whitespace() && letter != '\u{feff}' {
            tokens.extend([' ', letter, ' ']);
        }
    }
    if in_word {
        tokens.push(' ');
    }
    tokens
}

#[derive(Clone, Copy)]
pub struct Line {
    /// The line's number in the present file. A deleted line has the number of the place where it
    /// was.
    pub number: u32,
    /// The number that a deleted line had.
    pub deleted: Option<u32>,
}

/// Consecutive lines of a file or of a diff's hunk.
#[derive(Default)]
pub struct Source {
    tokens: String,
    /// Each line, after where its tokens start. Blank lines are left out.
    lines: Vec<(usize, Line)>,
}

/// Where a quote was found.
#[derive(Clone, Copy)]
pub struct Match {
    pub first: u32,
    pub last: u32,
    /// The old number of the first deleted line in it.
    pub deleted: Option<u32>,
}

impl Source {
    pub fn of_text(text: &str, first_line: u32) -> Self {
        let mut source = Self::default();
        for (index, text) in (0..).zip(text.lines()) {
            let (number, deleted) = (first_line.saturating_add(index), None);
            source.push(text, Line { number, deleted });
        }
        source
    }

    pub fn push(&mut self, text: &str, line: Line) {
        let tokens = tokens(text);
        if !tokens.is_empty() {
            self.lines.push((self.tokens.len(), line));
            self.tokens += &tokens;
        }
    }

    /// Where the tokens of the first line with at least this number start.
    fn offset_of(&self, number: u32) -> usize {
        let index = self.lines.partition_point(|(_, line)| line.number < number);
        (self.lines.get(index)).map_or(self.tokens.len(), |(start, _)| *start)
    }

    /// The matches that are nearest to line `near`. `parts` are [`tokens`], in order.
    pub fn find(&self, parts: &[String], near: u32) -> Vec<Match> {
        let Some((first, rest)) = parts.split_first() else {
            return Vec::new();
        };
        let (text, first, pivot) = (self.tokens.as_str(), first.as_str(), self.offset_of(near));
        let before =
            text[..text.floor_char_boundary(pivot + first.len() - 1)].rmatch_indices(first);
        let after = text[pivot..].match_indices(first);
        let starts = (after.map(|(start, _)| pivot + start).take(MAX_TRIED))
            .chain(before.map(|(start, _)| start).take(MAX_TRIED));
        let whole =
            |start: usize| Some(self.lines_of(start..follow(text, start + first.len(), rest)?));
        starts.filter_map(whole).collect()
    }

    fn lines_of(&self, span: Range<usize>) -> Match {
        let after = |offset: usize| self.lines.partition_point(|(start, _)| *start <= offset);
        let lines = &self.lines[after(span.start) - 1..after(span.end - 1)];
        Match {
            first: lines[0].1.number,
            last: lines[lines.len() - 1].1.number,
            deleted: lines.iter().find_map(|(_, line)| line.deleted),
        }
    }

    /// Whether these lines were masked, and equal the quote in all else. A model may write a value
    /// of its own for the marker.
    pub fn is_masked_form_of(&self, quote: &str, first: u32, last: u32) -> bool {
        let span = self.offset_of(first)..self.offset_of(last.max(first).saturating_add(1));
        let (text, marker) = (&self.tokens[span], tokens(MaskedValues::MARKER));
        let parts = text.split(marker.as_str()).filter(|part| !part.is_empty());
        let parts: Vec<String> = parts.map(String::from).collect();
        text.contains(marker.as_str()) && !parts.is_empty() && follow(quote, 0, &parts).is_some()
    }
}

/// Where the last of `parts` ends, if each comes soon after the one before.
fn follow(text: &str, from: usize, parts: &[String]) -> Option<usize> {
    parts.iter().try_fold(from, |from, part| {
        let window = &text[from..text.floor_char_boundary(from + LONGEST_GAP + part.len())];
        Some(from + window.find(part.as_str())? + part.len())
    })
}
