//! PEM, OpenSSH and PGP private keys: whole, cut short, or quoted line by line in source code.

use super::{Finding, Search};

static HEADER: Search = Search::new(
    &["private key"],
    r"-{4,5} ?BEGIN [A-Z0-9 ]{0,40}PRIVATE KEY(?: BLOCK)? ?-{4,5}",
);
const DASHES: &str = "----";
/// Shorter than any format's full line, and longer than the names in code that parses keys.
const FULL_LINE: usize = 40;
/// Room between two lines of a key, for armour headers, quotes, indentation and comment marks.
const LONGEST_GAP: usize = 300;

pub(super) fn find(text: &str, lowercase: &str) -> Vec<Finding> {
    let headers = HEADER.regex_for(lowercase).into_iter();
    headers
        .flat_map(|regex| regex.find_iter(text.as_bytes()))
        .filter_map(|header| {
            Some(Finding {
                kind: "private key",
                span: header.start()..header.end() + key_length(&text[header.end()..])?,
            })
        })
        .collect()
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}

/// How much of what follows a header is the key. `None`: the header is only being mentioned.
fn key_length(after_header: &str) -> Option<usize> {
    // The next header has dashes too, so no byte is looked at for two keys.
    let (body, after_body) =
        after_header.split_at(after_header.find(DASHES).unwrap_or(after_header.len()));
    let footer = footer_length(after_body).map(|footer| body.len() + footer);
    let bare = (body.bytes()).all(|byte| is_base64(byte) || b"\r\n\t\\".contains(&byte));
    if bare && body.len() >= 16 && footer.is_some() {
        return footer;
    }

    let mut end = 0;
    let mut offset = 0;
    for run in body.as_bytes().split(|byte| !is_base64(*byte)) {
        if offset - end > LONGEST_GAP {
            return (end > 0).then_some(end);
        }
        let is_line = run.len() >= FULL_LINE && run.iter().any(u8::is_ascii_uppercase);
        let is_last_line = end > 0 && offset - end <= 2 && run.len() >= 16;
        if is_line || is_last_line {
            end = offset + run.len();
        }
        offset += run.len() + 1;
    }
    (end > 0).then(|| footer.unwrap_or(end))
}

fn footer_length(text: &str) -> Option<usize> {
    let label = text.trim_start_matches(['-', ' ']).strip_prefix("END ")?;
    let is_label = |letter| matches!(letter, 'A'..='Z' | '0'..='9' | ' ');
    let after = label.trim_start_matches(is_label).trim_start_matches('-');
    Some(text.len() - after.len())
}
