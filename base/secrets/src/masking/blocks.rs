//! Credentials on the lines that are indented under a name, in YAML and JSON.

use super::{
    Finding, encoded,
    names::{self, Evidence},
    search::{Scan, Search, ahead, behind, line_before, span_of},
    values::{is_credential, quoted},
    words,
};

pub(super) static SECRET_DATA: Search = Search::new(
    &["data:", "data\":"],
    r#"(?m)(?:^[ +-]*|[,{])"?(data|stringData)"?: *(?:\{|#|\r?$)"#,
);
/// As `kubectl` writes it in an annotation.
const ONE_LINE_KIND: &str = r#""kind":"Secret""#;
/// How far a block is followed.
const LONGEST_BLOCK: usize = 32 * 1024;

/// The column of a line's first word. A list's dash and a diff's sign count as indentation.
fn depth(line: &str) -> usize {
    let rest = line.strip_prefix(['+', '-']).unwrap_or(line);
    let rest = rest.trim_start_matches([' ', '\t']);
    line.len() - rest.strip_prefix("- ").unwrap_or(rest).len()
}

fn is_blank(line: &str) -> bool {
    line[depth(line)..].trim().is_empty()
}

fn column(text: &str, name: &str) -> usize {
    let before = line_before(text, span_of(text, name).start);
    before.trim_end_matches(['"', '\'']).len()
}

/// The lines that are indented under `name`, a slice of `text`, without their indentation.
pub(super) fn under<'a>(text: &'a str, name: &str) -> Vec<&'a str> {
    let column = column(text, name);
    let lines = ahead(text, span_of(text, name).end, LONGEST_BLOCK).lines();
    (lines.skip(1).filter(|line| !is_blank(line)))
        .take_while(|line| depth(line) > column && *line != "---")
        .take(200)
        .map(|line| line[depth(line)..].trim_end())
        .collect()
}

/// A YAML block of text as one value, if each of its lines could be part of a credential.
pub(super) fn text_of<'a>(text: &'a str, lines: &[&'a str], needs: Evidence) -> Vec<&'a str> {
    let (Some(first), Some(last)) = (lines.first(), lines.last()) else {
        return Vec::new();
    };
    match is_credential(first, needs) && !lines.iter().any(|line| line.contains(' ')) {
        true => vec![&text[span_of(text, first).start..span_of(text, last).end]],
        false => Vec::new(),
    }
}

/// The name, if any, and the value of `name: value`, `"name" => "value",` or a list's `value`.
fn entry(line: &str) -> (&str, &str) {
    let line = line.trim().trim_end_matches(',');
    let split = ["\":", ": ", " => ", " = "]
        .iter()
        .find_map(|sign| line.split_once(sign));
    let (name, value) = split.unwrap_or(("", line));
    let bare = value.split(" #").next().unwrap_or(value).trim();
    (name, quoted(value.trim()).unwrap_or(bare))
}

/// Under a name such as `api_keys` or `auth`, which also holds other things.
pub(super) fn random_values<'a>(entries: &[&'a str]) -> Vec<&'a str> {
    (entries.iter().map(|line| entry(line)))
        .filter(|(name, value)| {
            is_credential(value, Evidence::Random) && !names::is_descriptor(name)
        })
        .map(|(_, value)| value)
        .collect()
}

/// Whether the object that has the field `name` also has `kind: Secret`. `None`: it shows no kind.
fn is_in_secret(text: &str, name: &str) -> Option<bool> {
    let (column, span) = (column(text, name), span_of(text, name));
    let says_so = |lines: &mut dyn Iterator<Item = &str>| {
        (lines.skip(1).filter(|line| !is_blank(line)))
            .take_while(|line| depth(line) >= column && line.trim_end() != "---")
            .filter(|line| depth(line) == column)
            .map(|line| entry(&line[column..]))
            .find(|(name, _)| name.trim_matches('"') == "kind")
            .map(|(_, kind)| kind == "Secret")
    };
    let line = [
        behind(text, span.end, LONGEST_BLOCK).lines().next_back(),
        ahead(text, span.end, LONGEST_BLOCK).lines().next(),
    ];
    if line.iter().flatten().any(|it| it.contains(ONE_LINE_KIND)) {
        return Some(true);
    }
    says_so(&mut behind(text, span.end, LONGEST_BLOCK).lines().rev())
        .or_else(|| says_so(&mut ahead(text, span.end, LONGEST_BLOCK).lines()))
}

/// The entries between braces on the line of `field`, or else those indented under it.
fn entries_of<'a>(text: &'a str, field: &str) -> Vec<&'a str> {
    let line = ahead(text, span_of(text, field).end, LONGEST_BLOCK)
        .lines()
        .next();
    match line.and_then(|line| line.split_once('{')?.1.split_once('}')) {
        Some((inline, _)) => inline.split(',').collect(),
        None => under(text, field),
    }
}

fn is_encoded_word(value: &str) -> bool {
    let is_word = |plain: String| plain.trim_end().bytes().all(|byte| byte.is_ascii_graphic());
    value.len() >= 8
        && value.len().is_multiple_of(4)
        && encoded::base64_text(value).is_some_and(is_word)
}

/// The values of a Kubernetes Secret, whatever their names.
pub(super) fn kubernetes_secrets(scan: &Scan) -> Vec<Finding> {
    let text = scan.text;
    let fields = scan
        .groups(&SECRET_DATA)
        .into_iter()
        .take(1000)
        .map(|span| &text[span]);
    let values = fields
        .map(|field| (field, is_in_secret(text, field)))
        .filter(|(_, is_secret)| *is_secret != Some(false))
        .flat_map(|(field, is_secret)| {
            let entries = entries_of(text, field).into_iter().map(entry);
            entries.filter(move |(name, value)| match field {
                // `grep` or a diff's hunk may have left out the kind.
                _ if is_secret.is_none() => field == "data" && is_encoded_word(value),
                "data" => {
                    value.len() >= 4
                        && value.chars().all(encoded::is_base64)
                        && !words::is_placeholder(value)
                }
                _ if name.is_empty() => is_credential(value, Evidence::Random),
                _ => !names::is_descriptor(name) && is_credential(value, Evidence::Mixed),
            })
        });
    let finding = |(_, value)| Finding {
        kind: "secret",
        span: span_of(text, value),
    };
    values.map(finding).collect()
}
