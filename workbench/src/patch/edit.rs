//! Applies chunks to one file's bytes. What they do not add or remove stays as it was.

use std::{borrow::Cow, cell::OnceCell};

use encoding_rs::{Encoding, UTF_8, UTF_16LE};

use super::grammar::{Chunk, Sign};

const PASSES: usize = 4;
/// Bounds the time that a file of like lines can take.
const MOST_COMPARISONS: usize = 100_000_000;
/// After so many readings of the file it is sorted, or each loose chunk would read it again.
const PLAIN_SCANS: usize = 4;
const MOST_LINES: usize = 2_000_000;

/// `shown` names the file in errors.
pub fn update(bytes: &[u8], chunks: &[Chunk], shown: &str) -> Result<Vec<u8>, String> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let (mark, body) = bytes.split_at(mark);
    if encoding == UTF_8 {
        return Ok([mark, &update_lines(body, chunks, shown)?].concat());
    }
    let text = encoding.decode_without_bom_handling_and_without_replacement(body);
    let text = text.ok_or_else(|| format!("{shown} is damaged UTF-16"))?;
    let edited = update_lines(text.as_bytes(), chunks, shown)?;
    let order = if encoding == UTF_16LE {
        u16::to_le_bytes
    } else {
        u16::to_be_bytes
    };
    Ok(mark
        .iter()
        .copied()
        .chain(
            String::from_utf8_lossy(&edited)
                .encode_utf16()
                .flat_map(order),
        )
        .collect())
}

fn without_ending(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\n")
        .map_or(line, |line| line.strip_suffix(b"\r").unwrap_or(line))
}

/// A line as each pass compares it, from exact to loose.
fn loosened(line: &[u8], pass: usize) -> Cow<'_, [u8]> {
    let Ok(text) = str::from_utf8(line) else {
        return line.into();
    };
    let plain = |letter| match letter {
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        '\u{a0}' | '\u{2002}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}' => ' ',
        other => other,
    };
    match pass {
        0 => line.into(),
        1 => text.trim_end().as_bytes().into(),
        _ if pass == 2 || text.is_ascii() => text.trim().as_bytes().into(),
        _ => text
            .trim()
            .chars()
            .map(plain)
            .collect::<String>()
            .into_bytes()
            .into(),
    }
}

struct Seeker<'a> {
    lines: &'a [&'a [u8]],
    forms: [OnceCell<Vec<Cow<'a, [u8]>>>; PASSES],
    /// The lines' numbers, in the order of their forms.
    sorted: [OnceCell<Vec<usize>>; PASSES],
    comparisons: usize,
}

impl Seeker<'_> {
    fn seek(&mut self, block: &[&str], from: usize, at_end: bool) -> Option<usize> {
        let last = self.lines.len().checked_sub(block.len())?;
        let first = if at_end { last.max(from) } else { from };
        (0..PASSES).find_map(|pass| {
            let forms = self.forms[pass].get_or_init(|| {
                self.lines
                    .iter()
                    .map(|line| loosened(without_ending(line), pass))
                    .collect()
            });
            let block: Vec<_> = block
                .iter()
                .map(|line| loosened(line.as_bytes(), pass))
                .collect();
            let scans = self.comparisons <= PLAIN_SCANS * forms.len() || block.is_empty();
            let fits = |start: &usize| {
                forms[*start..].iter().zip(&block).all(|(line, wanted)| {
                    self.comparisons += 1;
                    self.comparisons < MOST_COMPARISONS && line == wanted
                })
            };
            if scans {
                return (first..=last).find(fits);
            }
            let sorted = self.sorted[pass].get_or_init(|| {
                let mut numbers: Vec<_> = (0..forms.len()).collect();
                numbers.sort_by_key(|number| &forms[*number]);
                numbers
            });
            let places = block.iter().enumerate().map(|(offset, wanted)| {
                let [from, to] = [first, last + 1].map(|start| {
                    sorted.partition_point(|at| (&forms[*at], *at) < (wanted, start + offset))
                });
                (offset, sorted.get(from..to).unwrap_or_default())
            });
            let (offset, rarest) = places.min_by_key(|(_, places)| places.len())?;
            rarest.iter().map(|at| at - offset).find(fits)
        })
    }
}

struct Writer<'a> {
    bytes: Vec<u8>,
    ending: &'a [u8],
}

impl Writer<'_> {
    fn keep(&mut self, lines: &[&[u8]]) {
        lines
            .iter()
            .for_each(|line| self.bytes.extend_from_slice(line));
    }

    fn add(&mut self, line: &str) {
        if self.bytes.last().is_some_and(|last| *last != b'\n') {
            self.bytes.extend(self.ending);
        }
        self.keep(&[line.as_bytes(), self.ending]);
    }
}

fn update_lines(body: &[u8], chunks: &[Chunk], shown: &str) -> Result<Vec<u8>, String> {
    let lines: Vec<_> = body
        .split_inclusive(|byte| *byte == b'\n')
        .take(MOST_LINES + 1)
        .collect();
    if lines.len() > MOST_LINES {
        return Err(format!(
            "{shown} has over {MOST_LINES} lines; change it with a command"
        ));
    }
    let is_crlf = lines.first().is_some_and(|line| line.ends_with(b"\r\n"));
    let mut out = Writer {
        bytes: Vec::new(),
        ending: if is_crlf { b"\r\n" } else { b"\n" },
    };
    let mut seeker = Seeker {
        lines: &lines,
        forms: Default::default(),
        sorted: Default::default(),
        comparisons: 0,
    };
    let (mut cursor, mut appended) = (0, Vec::new());
    for chunk in chunks {
        let mut from = cursor;
        if let Some(anchor) = chunk.anchor {
            let found = seeker.seek(&[anchor], cursor, false);
            let hint = match anchor.starts_with('-') && anchor.ends_with("@@") {
                true => ". After @@ comes a line of the file, or nothing, but no line numbers",
                false => "",
            };
            from = 1 + found
                .ok_or_else(|| format!("Failed to find context '{anchor}' in {shown}{hint}"))?;
            // Models often repeat the anchor as the first line of context.
            let old = old_lines(&chunk.lines);
            if old
                .first()
                .is_some_and(|first| first.trim() == anchor.trim())
                && seeker.seek(&old, from, chunk.at_end).is_none()
            {
                from -= 1;
            }
        }
        let mut seek = |part: &[(Sign, &str)]| match old_lines(part) {
            old if !old.is_empty() => seeker.seek(&old, from, chunk.at_end),
            _ if chunk.anchor.is_some() && !chunk.at_end => Some(from),
            _ => None,
        };
        let mut part = &chunk.lines[..];
        let mut start = seek(part);
        // A blank line before the next header reads as context.
        let filled = part
            .iter()
            .rposition(|line| *line != (Sign::Keep, ""))
            .map_or(0, |last| last + 1);
        if start.is_none() && filled < part.len() {
            part = &part[..filled];
            start = seek(part);
        }
        match start {
            None if seeker.comparisons >= MOST_COMPARISONS => {
                return Err(format!(
                    "{shown} has too many like lines to search; use fewer chunks, with distinct context"
                ));
            }
            None if old_lines(part).is_empty() => {
                appended.extend(part.iter().map(|(_, line)| *line))
            }
            None => {
                return Err(format!(
                    "Failed to find expected lines in {shown}:\n{}",
                    old_lines(&chunk.lines).join("\n")
                ));
            }
            Some(start) => {
                out.keep(&lines[cursor..start]);
                cursor = start;
                for (sign, line) in part {
                    match sign {
                        Sign::Add => out.add(line),
                        Sign::Keep => out.keep(&lines[cursor..=cursor]),
                        Sign::Remove => {}
                    }
                    cursor += usize::from(*sign != Sign::Add);
                }
            }
        }
    }
    out.keep(&lines[cursor..]);
    appended.into_iter().for_each(|line| out.add(line));
    Ok(out.bytes)
}

fn old_lines<'a>(lines: &[(Sign, &'a str)]) -> Vec<&'a str> {
    let old = lines.iter().filter(|(sign, _)| *sign != Sign::Add);
    old.map(|(_, line)| *line).collect()
}
