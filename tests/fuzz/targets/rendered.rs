//! What a reader sees of Markdown, by a parser that is not ours.

use pulldown_cmark::{Event, Options, Parser};

/// Text that turned into markup is missing from it, and markup that failed to parse is extra.
#[track_caller]
pub fn assert_shows(markdown: &str, text: &str, options: Options) {
    let options = options
        | Options::ENABLE_TABLES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TASKLISTS;
    let mut shown = String::new();
    for event in Parser::new_ext(markdown, options) {
        if let Event::Text(text) | Event::Code(text) = event {
            shown += &text;
        }
    }
    let letters = |text: &str| text.replace(char::is_whitespace, "");
    assert_eq!(letters(&shown), letters(text), "in {markdown:?}");
}

/// Parsers disagree on these, and no reply holds them.
pub fn is_unusual(letter: char) -> bool {
    letter.is_control() && !matches!(letter, '\n' | '\t') || letter == '\u{feff}'
}
