//! Splits text into the tokens of the search index, and finds a search's words in a text.
//!
//! A token has no letter case and no accents. In a script without spaces each character is a token,
//! so that a word of any length can be found as a phrase.

use handoff_protocol::Error;
use unicode_normalization::char::{decompose_compatible, is_combining_mark};

const MAX_WORDS: usize = 16;
const MAX_CHARACTERS: usize = 1_000;
/// A shorter word must match whole, as it would begin too many others.
const SHORTEST_PREFIX: usize = 3;
const EXCERPT_CHARACTERS: usize = 160;
const CHARACTERS_BEFORE_MATCH: usize = 30;

/// Accents, optional vowel points and invisible characters. Other marks, such as the vowels of
/// Hindi and Thai, are part of the spelling.
fn is_ignored(character: char) -> bool {
    matches!(u32::from(character),
        0xAD | 0x300..=0x36F | 0x591..=0x5BD | 0x5BF | 0x5C1 | 0x5C2 | 0x5C7 | 0x640
        | 0x64B..=0x65F | 0x670 | 0x1AB0..=0x1AFF | 0x1DC0..=0x1DFF | 0x200C | 0x200D
        | 0x20D0..=0x20FF | 0xFE00..=0xFE0F | 0xFE20..=0xFE2F | 0xE0100..=0xE01EF)
}

/// Thai, Lao, Tibetan, Burmese, Khmer, kana, Han, and the first letter of a Hangul syllable.
fn is_unspaced(character: char) -> bool {
    matches!(u32::from(character),
        0xE00..=0x109F | 0x1100..=0x115F | 0x1780..=0x17FF | 0x3005..=0x9FFF | 0x20000..=0x3FFFF)
}

fn is_emoji(character: char) -> bool {
    matches!(u32::from(character), 0x2600..=0x27BF | 0x1F300..=0x1FAFF)
}

/// Whether the character belongs to the one before it: a mark, or the rest of a Hangul syllable.
fn is_attached(character: char) -> bool {
    is_combining_mark(character) || matches!(u32::from(character), 0x1160..=0x11FF)
}

#[derive(Default, Clone, Copy, PartialEq)]
enum Position {
    #[default]
    BetweenTokens,
    InWord,
    AfterUnspaced,
}

#[derive(Default)]
struct Tokens {
    /// Each token, after a space.
    text: String,
    /// For each token, where its space is in `text` and where it begins in the source.
    starts: Vec<(usize, usize)>,
    position: Position,
}

impl Tokens {
    fn of(source: &str) -> Self {
        let mut tokens = Self::default();
        for (offset, character) in source.char_indices() {
            if character.is_ascii_alphanumeric() {
                tokens.push(character.to_ascii_lowercase(), offset, Position::InWord);
            } else if character.is_ascii() {
                tokens.position = Position::BetweenTokens;
            } else {
                decompose_compatible(character, |part| tokens.fold(part, offset));
            }
        }
        tokens
    }

    fn fold(&mut self, character: char, offset: usize) {
        if is_ignored(character) {
            return;
        }
        if is_attached(character) && self.position != Position::BetweenTokens {
            self.text.push(character);
        } else if is_emoji(character) || character.is_alphanumeric() && is_unspaced(character) {
            self.push(character, offset, Position::AfterUnspaced);
        } else if character.is_alphanumeric() {
            // Going through upper case joins ß with ss, and ς with σ.
            let upper = character.to_lowercase().flat_map(char::to_uppercase);
            for letter in upper.flat_map(char::to_lowercase) {
                // Unicode does not decompose a stroke or these ligatures.
                let (plain, second) = match letter {
                    'đ' => ('d', None),
                    'ħ' => ('h', None),
                    'ł' => ('l', None),
                    'ø' => ('o', None),
                    'æ' => ('a', Some('e')),
                    'œ' => ('o', Some('e')),
                    other => (other, None),
                };
                self.push(plain, offset, Position::InWord);
                self.text.extend(second);
            }
        } else {
            self.position = Position::BetweenTokens;
        }
    }

    fn push(&mut self, character: char, offset: usize, position: Position) {
        if (self.position, position) != (Position::InWord, Position::InWord) {
            self.starts.push((self.text.len(), offset));
            self.text.push(' ');
        }
        self.text.push(character);
        self.position = position;
    }
}

/// The text as the index takes it: its tokens, with spaces between.
pub fn indexed(text: &str) -> String {
    Tokens::of(text).text
}

/// One word of a search. `a.rs` and `日本` are each a phrase of two tokens.
struct Phrase {
    tokens: String,
    is_prefix: bool,
}

/// The words of a search, all of which must be found.
pub struct Words(Vec<Phrase>);

impl Words {
    /// `None` if `typed` is blank.
    pub fn parse(typed: &str) -> Result<Option<Self>, Error> {
        if typed.split_whitespace().count() > MAX_WORDS || typed.chars().count() > MAX_CHARACTERS {
            return Err(Error::invalid(format!(
                "Search for {MAX_WORDS} words at most, of {MAX_CHARACTERS} characters in all."
            )));
        }
        let phrase = |word: &str| {
            let tokens = Tokens::of(word);
            let (last, _) = *tokens.starts.last()?;
            let is_long = tokens.text[last + 1..].chars().count() >= SHORTEST_PREFIX;
            Some(Phrase {
                is_prefix: is_long && tokens.position == Position::InWord,
                tokens: tokens.text,
            })
        };
        let phrases = typed.split_whitespace().filter_map(phrase).collect();
        Ok((!typed.trim().is_empty()).then_some(Self(phrases)))
    }

    /// The FTS5 query. A token holds no ASCII punctuation, so none can end its quotes. `None` if
    /// only punctuation was typed.
    pub fn query(&self) -> Option<String> {
        let quoted = |phrase: &Phrase| {
            let star = if phrase.is_prefix { " *" } else { "" };
            format!("\"{}\"{star}", phrase.tokens)
        };
        let phrases: Vec<_> = self.0.iter().map(quoted).collect();
        (!phrases.is_empty()).then(|| phrases.join(" AND "))
    }

    /// One line from the first of `texts` that has the most words, around the earliest of them.
    pub fn excerpt(&self, texts: &[String]) -> String {
        let texts = texts.iter().filter(|text| !text.trim().is_empty());
        let matched = texts.map(|text| (text, self.offsets_in(text)));
        let best = matched.min_by_key(|(_, offsets)| std::cmp::Reverse(offsets.len()));
        best.map_or_else(String::new, |(text, offsets)| {
            around(text, offsets.into_iter().min().unwrap_or(0))
        })
    }

    fn offsets_in(&self, text: &str) -> Vec<usize> {
        let mut tokens = Tokens::of(text);
        tokens.text.push(' ');
        let find = |phrase: &Phrase| {
            let end = if phrase.is_prefix { "" } else { " " };
            let found = tokens.text.find(&format!("{}{end}", phrase.tokens))?;
            let number = tokens.starts.partition_point(|(start, _)| *start < found);
            Some(tokens.starts.get(number)?.1)
        };
        self.0.iter().filter_map(find).collect()
    }
}

fn around(text: &str, offset: usize) -> String {
    let is_gap = |character: char| character.is_whitespace() || character.is_control();
    let mut before = text[..offset].char_indices();
    let start = match before.nth_back(CHARACTERS_BEFORE_MATCH) {
        // Begin at a word, if the script has spaces.
        Some((start, _)) => start + text[start..offset].find(is_gap).unwrap_or(0),
        None => 0,
    };
    let rest = &text[start..];
    let end = rest.char_indices().nth(EXCERPT_CHARACTERS);
    let shown = &rest[..end.map_or(rest.len(), |(end, _)| end)];
    let words = Vec::from_iter(shown.split(is_gap).filter(|word| !word.is_empty()));
    let ellipsis = |is_cut: bool| if is_cut { "…" } else { "" };
    let (head, tail) = (ellipsis(start > 0), ellipsis(end.is_some()));
    format!("{head}{}{tail}", words.join(" "))
}
