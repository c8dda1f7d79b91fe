//! The converter on markup that other projects captured from chatgpt.com.

#[path = "../../../../tests/support/skip.rs"]
mod skip;

use std::{
    fs,
    path::{Path, PathBuf},
};

use scraper::{Html, Selector};

use super::super::convert;

/// The HTML files in one folder of the captures; none, and a word of that, where they are missing.
fn captured(folder: &str) -> Vec<(PathBuf, String)> {
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data/chatgpt-markup");
    let Ok(entries) = fs::read_dir(data.join(folder)) else {
        skip::say_skipped("../shared/data/chatgpt-markup is not there");
        return Vec::new();
    };
    let files: Vec<_> = (entries.map(|entry| entry.unwrap().path()))
        .filter(|path| {
            path.extension()
                .is_some_and(|extension| extension == "html")
        })
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect();
    assert!(!files.is_empty());
    files
}

/// Every word of the markup's text is in the Markdown, in order.
fn assert_no_word_is_lost(html: &str, markdown: &str) {
    let mut rest = markdown;
    let document = Html::parse_fragment(html);
    let is_count = |text: &&str| {
        text.strip_prefix('+')
            .is_some_and(|count| count.parse::<u8>().is_ok())
    };
    let texts = document
        .root_element()
        .text()
        .filter(|text| !is_count(text));
    for word in texts.flat_map(|text| text.split(|letter: char| !letter.is_alphanumeric())) {
        let found = rest.find(word);
        rest = &rest
            [found.unwrap_or_else(|| panic!("`{word}` is lost from:\n{markdown}")) + word.len()..];
    }
}

#[test]
fn each_reply_reads_as_recorded_or_says_what_is_left_out() {
    for (path, html) in captured("replies") {
        let converted = convert(&html).unwrap();
        match fs::read_to_string(path.with_extension("md")) {
            Ok(right) => {
                assert_eq!(converted.markdown, right.trim_end(), "{path:?}");
                assert!(converted.is_whole, "{path:?}");
            }
            Err(_) => {
                assert_no_word_is_lost(&html, &converted.markdown);
                assert_eq!(converted.is_whole, !html.contains("mermaid"), "{path:?}");
                assert_eq!(
                    converted.is_whole,
                    !converted.markdown.contains("[Left out: a diagram")
                );
            }
        }
    }
}

#[test]
fn no_word_of_a_pages_messages_is_lost() {
    let messages = Selector::parse("[data-message-author-role]").unwrap();
    for (path, html) in captured("pages") {
        assert!(convert(&html).unwrap().is_whole, "{path:?}");
        for message in Html::parse_document(&html).select(&messages) {
            let converted = convert(&message.html()).unwrap();
            assert_no_word_is_lost(&message.html(), &converted.markdown);
        }
    }
}
