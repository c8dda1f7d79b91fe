//! PEM, OpenSSH and PGP private keys: whole, cut at either end, or quoted line by line in code.

use super::{
    Finding,
    search::{Scan, Search, behind, span_of},
};

pub(super) static ARMOUR: Search = Search::new(
    &["private key", "static key"],
    concat!(
        r"(-{4,5} ?(?:BEGIN|END) ",
        r"(?:[A-Z0-9 ]{0,40}PRIVATE KEY(?: BLOCK)?|OpenVPN Static key V1) ?-{4,5})",
    ),
);
const DASHES: &str = "----";
/// Shorter than any format's full line, and longer than the names in code that parses keys.
const FULL_LINE: usize = 40;
/// Room between two lines of a key, for armour headers, quotes, indentation and comment marks.
const LONGEST_GAP: usize = 300;

pub(super) fn find(scan: &Scan) -> Vec<Finding> {
    let (text, mut findings, mut done) = (scan.text, Vec::new(), 0);
    for armour in scan.groups(&ARMOUR) {
        let span = match text[armour.clone()].contains("BEGIN") {
            _ if armour.start < done => continue,
            true => key_length(&text[armour.end..]).map(|key| armour.start..armour.end + key),
            false => key_start(&text[done..armour.start]).map(|key| done + key..armour.end),
        };
        done = span.as_ref().map_or(armour.end, |span| span.end);
        findings.extend(span.map(|span| Finding {
            kind: "private key",
            span,
        }));
    }
    findings
}

/// Where the lines before a footer start, when `tail` or a diff has cut off the header.
fn key_start(before_footer: &str) -> Option<usize> {
    let lines = behind(before_footer, before_footer.len(), 16 * 1024).rsplit('\n');
    let runs = lines.skip(1).map(|line| {
        let runs = line.split(|letter: char| !u8::try_from(letter).is_ok_and(is_base64));
        runs.max_by_key(|run| run.len()).unwrap_or(line)
    });
    // The last line may be short, and PGP adds a checksum.
    let lines = runs.enumerate();
    let key = lines.take_while(|(number, run)| *number < 2 || run.len() >= FULL_LINE);
    let (_, first) = key.filter(|(_, run)| is_key_line(run.as_bytes())).last()?;
    Some(span_of(before_footer, first).start + usize::from(first.starts_with('+')))
}

fn is_key_line(run: &[u8]) -> bool {
    let is_hex = run.len() == 32 && run.iter().all(u8::is_ascii_hexdigit);
    is_hex || run.len() >= FULL_LINE && run.iter().any(u8::is_ascii_uppercase)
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
        let is_line = is_key_line(run);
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
    let is_label = |letter: char| letter.is_ascii_alphanumeric() || letter == ' ';
    let after = label.trim_start_matches(is_label).trim_start_matches('-');
    Some(text.len() - after.len())
}
