//! Reads findings as models really write them. What fits no field is kept in `detail`.

use std::ops::Range;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Finding, Severity};
use crate::{json, limits};

/// Findings that came as JSON inside an answer's text.
pub struct Block {
    pub findings: Vec<Finding>,
    /// Its bytes in the text, with any fence around it.
    pub span: Range<usize>,
    /// It holds nothing but these findings.
    pub is_pure: bool,
}

/// The findings in `given`, and whatever was not read: all of it if it is no list, or else the
/// entries past the limit.
pub fn read_list(given: Value) -> (Option<Vec<Finding>>, Option<Value>) {
    let mut entries = match given {
        Value::Array(entries) => entries,
        Value::Object(mut fields) if fields.len() == 1 && fields.contains_key("findings") => {
            return read_list(fields.remove("findings").unwrap_or_default());
        }
        one if is_finding(&one) => vec![one],
        Value::Null => return (None, None),
        other => return (None, Some(other)),
    };
    let rest = entries.split_off(entries.len().min(limits::FINDINGS));
    let findings = entries.into_iter().map(read_one).collect();
    (Some(findings), (!rest.is_empty()).then(|| rest.into()))
}

/// The last list of findings that starts a line. A fence is optional, as the Mac app may show none.
pub fn block_in(text: &str) -> Option<Block> {
    let (mut found, mut next, mut parsed_to) = (None, 0, 0);
    for line in text.split_inclusive('\n') {
        let start = next + line.len() - line.trim_start().len();
        next += line.len();
        if start < parsed_to || !line.trim_start().starts_with(['{', '[']) {
            continue;
        }
        let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Value>();
        let Some(Ok(mut value)) = values.next() else {
            continue;
        };
        parsed_to = start + values.byte_offset();
        let (list, is_alone) = match &mut value {
            Value::Object(fields) if fields.get("findings").is_some_and(Value::is_array) => {
                let list = fields.remove("findings").unwrap_or_default();
                (list, fields.is_empty())
            }
            Value::Array(entries) if entries.first().is_some_and(is_finding) => {
                (std::mem::take(entries).into(), true)
            }
            _ => continue,
        };
        found = Some((list, is_alone, start..parsed_to));
    }
    let (list, is_alone, span) = found?;
    let (findings, rest) = read_list(list);
    Some(Block {
        findings: findings?,
        span: with_fence(text, span),
        is_pure: is_alone && rest.is_none(),
    })
}

fn with_fence(text: &str, json: Range<usize>) -> Range<usize> {
    let before = text[..json.start].trim_end();
    let opening = before.rfind('\n').map_or(0, |end| end + 1);
    let after = text[json.end..].trim_start();
    let is_fence = |line: &str| ["```", "~~~"].iter().any(|it| line.trim().starts_with(it));
    match is_fence(&before[opening..]) && is_fence(after) {
        true => opening..text.len() - after.trim_start_matches(['`', '~']).len(),
        false => json,
    }
}

/// Other JSON in an answer may have file names too, but seldom together with these fields.
fn is_finding(value: &Value) -> bool {
    let has = |name: &&str| value.get(*name).is_some();
    ["file", "path"].iter().any(has) && ["severity", "quote"].iter().any(has)
}

fn read_one(entry: Value) -> Finding {
    let entry = match entry {
        Value::String(text) => match json::parse::<Map<String, Value>>(&text) {
            Ok(fields) => Value::Object(fields),
            Err(_) => Value::String(text),
        },
        other => other,
    };
    let Value::Object(fields) = entry else {
        return Finding {
            title: text_of(&entry),
            ..Finding::default()
        };
    };
    let (mut finding, mut strays) = (Finding::default(), Vec::new());
    for (name, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
        if !take(&mut finding, name, value) {
            strays.push(format!("{name}: {}", text_of(value)));
        }
    }
    if let Some((path, lines)) = split_location(&finding.file) {
        finding.file = path;
        if finding.line.is_none() {
            (finding.line, finding.end_line) = (Some(lines.0), Some(lines.1));
        }
    }
    let detail = Some(std::mem::take(&mut finding.detail)).filter(|text| !text.is_empty());
    finding.detail = Vec::from_iter(detail.into_iter().chain(strays)).join("\n");
    finding
}

/// Returns whether the value was stored in a field.
fn take(finding: &mut Finding, name: &str, value: &Value) -> bool {
    let text = text_of(value);
    let field = match name.replace(['_', '-'], "").to_lowercase().as_str() {
        "severity" | "priority" if finding.severity.is_none() => {
            finding.severity = severity(&text);
            return finding.severity.is_some();
        }
        "line" | "lines" | "startline" | "linestart" if finding.line.is_none() => {
            let Some((first, last)) = line_range(&text) else {
                return false;
            };
            finding.line = Some(first);
            finding.end_line.get_or_insert(last);
            return true;
        }
        "endline" | "lineend" => {
            let last = line_range(&text).map(|(_, last)| last);
            finding.end_line = last.or(finding.end_line);
            return last.is_some();
        }
        "title" | "summary" => &mut finding.title,
        "file" | "path" | "filepath" | "location" => &mut finding.file,
        "quote" | "code" | "snippet" => &mut finding.quote,
        "detail" | "details" | "body" | "description" => &mut finding.detail,
        "fix" | "recommendation" | "suggestion" => &mut finding.fix,
        _ => return false,
    };
    let is_free = field.is_empty();
    if is_free {
        *field = text;
    }
    is_free
}

fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(lines) => Vec::from_iter(lines.iter().map(text_of)).join("\n"),
        other => other.to_string(),
    }
}

fn severity(word: &str) -> Option<Severity> {
    match word.trim().to_lowercase().as_str() {
        "blocker" | "p0" => Some(Severity::Critical),
        "major" | "error" | "p1" => Some(Severity::High),
        "moderate" | "warning" | "p2" => Some(Severity::Medium),
        "minor" | "nit" | "info" | "p3" => Some(Severity::Low),
        other => Severity::deserialize(Value::from(other)).ok(),
    }
}

/// Reads `12`, `12.0`, `L12-L14` and the like.
fn line_range(text: &str) -> Option<(u32, u32)> {
    let numbers = text.split(|it: char| !it.is_ascii_digit());
    let mut numbers = numbers.filter(|it| !it.is_empty()).map(str::parse::<u32>);
    let first = numbers.next()?.ok().filter(|first| *first > 0)?;
    let last = numbers.next().and_then(Result::ok).unwrap_or(first);
    Some((first, last.max(first)))
}

/// Splits `a.rs:12-14` or `a.rs#L12`.
fn split_location(file: &str) -> Option<(String, (u32, u32))> {
    let (path, lines) = file.rsplit_once([':', '#'])?;
    let is_range = (lines.chars()).all(|it| it.is_ascii_digit() || "L-".contains(it));
    let lines = line_range(lines).filter(|_| is_range)?;
    Some((path.into(), lines))
}
