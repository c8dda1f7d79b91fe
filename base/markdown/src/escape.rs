//! Escapes text that would otherwise parse as markup, with as few backslashes as possible.

use std::ops::Range;

use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Paragraph,
    Heading,
    Cell,
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Syntax,
    Text,
    /// Text between a link's or an image's brackets.
    Label,
}

/// Unescaped Markdown that remembers which of its bytes are text.
#[derive(Default)]
pub struct Draft {
    source: String,
    origins: Vec<Origin>,
    open_labels: usize,
}

impl Draft {
    pub fn syntax(&mut self, syntax: &str) {
        self.push(syntax, Origin::Syntax);
    }

    pub fn text(&mut self, text: &str) {
        self.push(
            text,
            if self.in_label() {
                Origin::Label
            } else {
                Origin::Text
            },
        );
    }

    pub fn in_label(&self) -> bool {
        self.open_labels > 0
    }

    pub fn open_label(&mut self, syntax: &str) {
        self.syntax(syntax);
        self.open_labels += 1;
    }

    pub fn close_label(&mut self, syntax: &str) {
        self.syntax(syntax);
        self.open_labels -= 1;
    }

    pub fn finish(self, place: Place) -> String {
        let mut escaped = vec![false; self.source.len()];
        self.flag_single_characters(&mut escaped);
        for delimiter in ['*', '_', '~', '$'] {
            self.flag_delimiters(delimiter, &mut escaped);
        }
        match place {
            Place::Paragraph => self.flag_line_starts(&mut escaped),
            Place::Heading => self.flag_closing_hashes(&mut escaped),
            Place::Cell => {}
        }
        let mut out = String::with_capacity(self.source.len());
        for (at, c) in self.source.char_indices() {
            if escaped[at] && self.is_text(at) {
                out.push('\\');
            }
            out.push(c);
        }
        out
    }

    fn push(&mut self, piece: &str, origin: Origin) {
        self.source.push_str(piece);
        self.origins.resize(self.source.len(), origin);
    }

    fn is_text(&self, at: usize) -> bool {
        self.origins
            .get(at)
            .is_some_and(|origin| *origin != Origin::Syntax)
    }

    fn flag_single_characters(&self, escaped: &mut [bool]) {
        // In a quote, some parsers take the next line's `>` as the end of a tag.
        let last_angle = self.source.rfind(['>', '\n']);
        let may_hold_email = self.source.contains('@');
        for (at, c) in self.source.char_indices() {
            let rest = &self.source[at + c.len_utf8()..];
            escaped[at] = match c {
                '`' => true,
                '\\' => rest.starts_with(|next: char| next.is_ascii_punctuation() || next == '\n'),
                '&' => starts_entity(&self.source[at..]),
                '<' => {
                    last_angle > Some(at)
                        && (starts_tag(rest) || may_hold_email && !rest.starts_with(' '))
                }
                // The output never defines a link reference, so `a[0]` is safe outside a label.
                '[' | ']' if self.origins[at] == Origin::Label => true,
                ']' => rest.starts_with('('),
                '!' => rest.starts_with('[') && !self.is_text(at + 1),
                _ => false,
            };
        }
    }

    /// Escapes a delimiter only if it could pair with another, so `*.rs`, `_private` and `$5 or $6`
    /// stay as they are.
    fn flag_delimiters(&self, delimiter: char, escaped: &mut [bool]) {
        let mut candidates = Vec::new();
        let mut opened = false;
        let mut paired = self
            .source
            .match_indices(delimiter)
            .any(|(at, _)| !self.is_text(at));
        for run in self.text_runs(delimiter) {
            let before = self.source[..run.start].chars().next_back().unwrap_or(' ');
            let after = self.source[run.end..].chars().next().unwrap_or(' ');
            let whole_words = delimiter == '_';
            let opens = !(after.is_whitespace() || whole_words && is_word(before));
            let closes = !(before.is_whitespace() || whole_words && is_word(after));
            // Display maths ignores the spaces around its `$$`.
            let display = delimiter == '$' && run.len() > 1;
            paired |= opened && closes || display;
            opened |= opens;
            if opens || closes || delimiter == '$' {
                candidates.push(run);
            }
        }
        if paired {
            candidates
                .into_iter()
                .for_each(|run| escaped[run].fill(true));
        }
    }

    fn text_runs(&self, delimiter: char) -> Vec<Range<usize>> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        for (at, _) in self
            .source
            .match_indices(delimiter)
            .filter(|(at, _)| self.is_text(*at))
        {
            match runs.last_mut() {
                Some(run) if run.end == at => run.end += 1,
                _ => runs.push(at..at + 1),
            }
        }
        runs
    }

    fn flag_line_starts(&self, escaped: &mut [bool]) {
        let mut start = 0;
        for line in self.source.split('\n') {
            if let Some(marker) = opens_block(line) {
                escaped[start + marker.start..start + marker.end].fill(true);
            }
            start += line.len() + 1;
        }
        let checkbox = ["[ ]", "[x]", "[X]"]
            .iter()
            .any(|mark| self.source.starts_with(mark));
        let definition = self.source.starts_with('[') && self.source.contains("]:");
        if checkbox || definition {
            escaped[0] = true;
        }
    }

    fn flag_closing_hashes(&self, escaped: &mut [bool]) {
        let rest = self.source.trim_end_matches('#');
        if rest.len() < self.source.len() && (rest.is_empty() || rest.ends_with(' ')) {
            escaped[rest.len()] = true;
        }
    }
}

/// The bytes that would make this line start a block or underline one.
pub fn opens_block(line: &str) -> Option<Range<usize>> {
    let first = line.chars().next()?;
    let run = line.len() - line.trim_start_matches(first).len();
    let ends_at = |at: usize| line[at..].is_empty() || line[at..].starts_with([' ', '\t']);
    let made_of = |allowed: &str| line.chars().all(|c| allowed.contains(c));
    let marker = match first {
        '>' => 0..1,
        '<' if starts_tag(&line[1..]) => 0..1,
        '#' if run <= 6 && ends_at(run) => 0..1,
        '-' | '+' | '*' if ends_at(1) => 0..1,
        '-' | '|' | ':' if made_of("-|: ") && line.contains('-') => 0..1,
        // After a bullet, this line would read as the rule under a table's header.
        '|' if made_of("|: ") => 0..1,
        '=' if made_of("= ") => 0..1,
        // Escape the whole run, or its remainder could pair with another.
        '*' if made_of("* ") => 0..run,
        '_' if made_of("_ ") => 0..run,
        '~' | '`' if run >= 3 => 0..run,
        '0'..='9' => {
            let digits = line.find(|c: char| !c.is_ascii_digit())?;
            let numbered = line[digits..].starts_with(['.', ')']) && ends_at(digits + 1);
            return numbered.then_some(digits..digits + 1);
        }
        _ => return None,
    };
    Some(marker)
}

fn starts_tag(after_angle: &str) -> bool {
    after_angle.starts_with(|c: char| c.is_ascii_alphabetic() || "/!?".contains(c))
}

pub fn starts_entity(text: &str) -> bool {
    text.strip_prefix('&').is_some_and(|name| {
        let rest = name.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '#');
        rest.len() < name.len() && rest.starts_with(';')
    })
}

pub fn longest_backtick_run(text: &str) -> usize {
    text.split(|c| c != '`')
        .map(str::len)
        .max()
        .unwrap_or_default()
}

/// Whether `c` is punctuation as CommonMark defines it, which includes symbols.
pub fn is_punctuation(c: char) -> bool {
    use GeneralCategoryGroup::{Punctuation, Symbol};
    matches!(c.general_category_group(), Punctuation | Symbol)
}

pub fn is_word(c: char) -> bool {
    !c.is_whitespace() && !is_punctuation(c)
}
