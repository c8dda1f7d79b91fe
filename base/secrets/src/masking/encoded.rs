//! Credentials inside base64 or hex, and private keys without PEM lines.

use std::ops::Range;

use base64::{Engine, alphabet::STANDARD, engine};

use super::{Finding, KnownSecrets, find_as_written};

/// Base64 shorter than this is too short to recognise as a credential.
const SHORTEST: usize = 24;
/// Of a long run, such as an inline source map, only the start is searched.
const SEARCHED: usize = 64 * 1024;
const BASE64: engine::GeneralPurpose = engine::GeneralPurpose::new(
    &STANDARD,
    engine::GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(engine::DecodePaddingMode::Indifferent),
);

pub(super) fn is_base64(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '+' | '/' | '=')
}

fn as_text(bytes: &[u8]) -> Option<&str> {
    let text = bytes.utf8_chunks().next()?.valid();
    let has_control = text.contains(|letter: char| letter.is_control() && !letter.is_whitespace());
    // The end may have been cut in the middle of a character.
    (bytes.len() - text.len() < 4 && !has_control).then_some(text)
}

pub(super) fn base64_text(value: &str) -> Option<String> {
    String::from_utf8(BASE64.decode(value).ok()?)
        .ok()
        .filter(|text| as_text(text.as_bytes()).is_some())
}

/// Where the run of base64 digits that starts at `start` ends, padding included.
fn run_end(bytes: &[u8], start: usize) -> usize {
    let mut end = start;
    while end < bytes.len() && matches!(bytes[end], b'a'..=b'z' | b'A'..=b'Z' | b'/'..=b'9' | b'+')
    {
        end += 1;
    }
    while end > start && end < bytes.len() && bytes[end] == b'=' {
        end += 1;
    }
    end
}

/// The lines of a run that is wrapped, as `base64` and PEM wrap it, starting with `first`.
fn wrapped(text: &str, first: Range<usize>) -> Vec<Range<usize>> {
    let width = first.len();
    let mut lines = vec![first];
    while let Some(last) = lines
        .last()
        .filter(|last| last.len() == width && width >= 60)
    {
        let rest = &text[last.end..];
        let next = ["\r\n", "\n", "\\n"]
            .iter()
            .find_map(|end| rest.strip_prefix(end));
        let Some(next) = next else { break };
        let next = next
            .strip_prefix("+ ")
            .or(next.strip_prefix("- "))
            .unwrap_or(next);
        let start = text.len() - next.trim_start_matches([' ', '\t']).len();
        let line = start..run_end(text.as_bytes(), start);
        let is_alone = !text[line.end..].starts_with([' ', ':', '_', '-', '.', '(']);
        if line.is_empty() || line.len() > width || !is_alone || text[last.clone()].ends_with('=') {
            break;
        }
        lines.push(line);
    }
    lines
}

pub(super) fn find(text: &str, known: &KnownSecrets) -> Vec<Finding> {
    let (bytes, mut findings, mut start) = (text.as_bytes(), Vec::new(), 0);
    while start < bytes.len() {
        let mut end = run_end(bytes, start);
        if end - start >= SHORTEST {
            // The `n` of `\n`, or a diff's sign.
            let is_escape = start > 0 && bytes[start - 1] == b'\\';
            start += usize::from(is_escape || bytes[start] == b'+');
            let lines = wrapped(text, start..end);
            end = lines.last().map_or(end, |last| last.end);
            let digits = || lines.iter().flat_map(|line| &bytes[line.clone()]).copied();
            // Most runs are names or digests, and their first bytes are enough to rule them out.
            let is_promising = decoded(digits().take(SHORTEST).collect())
                .is_some_and(|start| is_private_key(&start) || as_text(&start).is_some());
            let whole = is_promising.then(|| decoded(digits().take(SEARCHED).collect()));
            let kind = whole.flatten().and_then(|bytes| kind_within(&bytes, known));
            findings.extend(kind.map(|kind| Finding {
                kind,
                span: start..end,
            }));
        }
        start = end.max(start + 1);
    }
    findings
}

fn decoded(mut digits: Vec<u8>) -> Option<Vec<u8>> {
    hex::decode(&digits).ok().or_else(|| {
        digits.retain(|digit| *digit != b'=');
        digits.truncate(digits.len() - usize::from(digits.len() % 4 == 1));
        BASE64.decode(digits).ok()
    })
}

fn kind_within(bytes: &[u8], known: &KnownSecrets) -> Option<&'static str> {
    if is_private_key(bytes) && bytes.len() >= 40 {
        return Some("private key");
    }
    let text = as_text(bytes)?;
    // The recursion ends: each level is a quarter shorter, and `SEARCHED` bounds the first.
    find_as_written(text, known)
        .first()
        .map(|finding| finding.kind)
}

/// Recognises a private key by its first bytes: OpenSSH, a Java keystore, or the DER of PKCS #1,
/// #8, #12 or SEC 1. Each DER form is a sequence that starts with a version number, which no
/// certificate or public key does.
fn is_private_key(bytes: &[u8]) -> bool {
    let contents = match bytes {
        [0x30, 0x82, _, _, rest @ ..]
        | [0x30, 0x81, _, rest @ ..]
        | [0x30, 0..=0x7f, rest @ ..] => rest,
        _ => return bytes.starts_with(b"openssh-key-v1") || bytes.starts_with(b"\xfe\xed\xfe\xed"),
    };
    matches!(
        contents,
        [2, 1, 0, 2, 0x41 | 0x81 | 0x82, ..]
            | [2, 1, 0 | 1, 0x30, _, 6, ..]
            | [2, 1, 1, 4, ..]
            | [2, 1, 3, 0x30, 0x80..=0x82, ..]
    )
}
