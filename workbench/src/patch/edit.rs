//! Applies a patch's chunks to one file. All other bytes stay as they were.

use std::{borrow::Cow, cell::OnceCell};

use handoff_protocol::text;
use handoff_secrets::masking::{MARKER, Mask};

use super::{
    grammar::{Chunk, Sign},
    masked,
};

const PASSES: usize = 4;
/// Limits the time spent on a file with many similar lines.
const MAX_COMPARISONS: usize = 100_000_000;
/// After this many linear scans, the lines are sorted into an index. Otherwise every inexact chunk
/// would scan the whole file again.
const PLAIN_SCANS: usize = 4;
const MAX_LINES: usize = 2_000_000;

/// Returns the new bytes, and the file's encoding if it was guessed. `shown` names the file in
/// errors.
pub fn update(
    bytes: &[u8],
    chunks: &[Chunk],
    shown: &str,
    mask: &Mask,
) -> Result<(Vec<u8>, Option<&'static str>), String> {
    let file = text::decode(bytes);
    let encoding = file.encoding.name();
    if !file.is_exact(bytes) {
        return Err(format!(
            "{shown} has bytes that are not valid {encoding}, which a patch would change; use a command"
        ));
    }
    let edited = update_lines(&file.text, chunks, shown, mask)?;
    let bytes = file.encode(&edited).ok_or_else(|| {
        let letter = file.unwritable_letter(&edited).unwrap_or_default();
        format!(
            "{shown} is not UTF-8, and its encoding is only guessed as {encoding}, so the bytes for {letter:?} are not known. \
             Use ASCII, an escape sequence or letters that the file already has, or ask the user to convert it to UTF-8"
        )
    })?;
    Ok((bytes, file.guess()))
}

fn without_ending(line: &str) -> &str {
    line.lines().next().unwrap_or_default()
}

/// Normalises a line for one pass of the search. Pass 0 is exact, and each later pass is more
/// lenient.
fn loosened(line: &str, pass: usize) -> Cow<'_, str> {
    let plain = |letter| match letter {
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        '\u{a0}' | '\u{2002}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}' => ' ',
        other => other,
    };
    match pass {
        0 => line.into(),
        1 => line.trim_end().into(),
        _ if pass == 2 || line.is_ascii() => line.trim().into(),
        _ => line.trim().chars().map(plain).collect(),
    }
}

struct Seeker<'a> {
    lines: &'a [&'a str],
    forms: [OnceCell<Vec<Cow<'a, str>>>; PASSES],
    /// For each pass, the line numbers sorted by normalised text.
    sorted: [OnceCell<Vec<usize>>; PASSES],
    comparisons: usize,
}

impl<'a> Seeker<'a> {
    fn new(lines: &'a [&'a str]) -> Self {
        Self {
            lines,
            forms: Default::default(),
            sorted: Default::default(),
            comparisons: 0,
        }
    }

    /// Finds `anchor` after line `outer`, stopping at the next line with `outer`'s indent and
    /// keyword. So a method missing from one class is not matched in the next class.
    fn seek_within(&self, outer: usize, anchor: &str) -> Option<usize> {
        let opening = self.lines[outer];
        let keyword = opening.split_whitespace().next()?;
        let start = &opening[..opening.len() - opening.trim_start().len() + keyword.len()];
        let wanted = loosened(anchor, PASSES - 1);
        let is_wanted = |at: &usize| loosened(self.lines[*at], PASSES - 1) == wanted;
        let is_sibling = |at: &usize| {
            let rest = self.lines[*at].strip_prefix(start);
            rest.is_some_and(|rest| rest.starts_with(' '))
        };
        (outer + 1..self.lines.len())
            .find(|at| is_wanted(at) || is_sibling(at))
            .filter(is_wanted)
    }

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
            let block: Vec<_> = block.iter().map(|line| loosened(line, pass)).collect();
            let scans = self.comparisons <= PLAIN_SCANS * forms.len() || block.is_empty();
            let fits = |start: &usize| {
                forms[*start..].iter().zip(&block).all(|(line, wanted)| {
                    self.comparisons += 1;
                    self.comparisons < MAX_COMPARISONS && line == wanted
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

/// Searches the real lines, or the masked lines if the text to find contains the mask's marker.
struct Seekers<'a> {
    plain: Seeker<'a>,
    masked: Seeker<'a>,
}

impl<'a> Seekers<'a> {
    fn of(&mut self, block: &[&str]) -> &mut Seeker<'a> {
        match block.iter().any(|line| line.contains(MARKER)) {
            true => &mut self.masked,
            false => &mut self.plain,
        }
    }

    fn seek(&mut self, block: &[&str], from: usize, at_end: bool) -> Option<usize> {
        self.of(block).seek(block, from, at_end)
    }

    /// Finds the line of each of a chunk's anchors. `earlier` holds the previous chunk's anchors,
    /// which models repeat for a second change in the same class.
    fn anchors<'c>(
        &mut self,
        chunk: &Chunk<'c>,
        earlier: &[(&str, usize)],
        cursor: usize,
    ) -> Result<Vec<(&'c str, usize)>, &'c str> {
        let mut found: Vec<(&str, usize)> = Vec::new();
        for (depth, anchor) in chunk.anchors.iter().copied().enumerate() {
            let line = match found.last() {
                Some((_, outer)) => self.of(&[anchor]).seek_within(*outer, anchor),
                None => self.seek(&[anchor], cursor, false),
            };
            let repeated = earlier.get(depth).filter(|(text, _)| *text == anchor);
            let line = match line {
                Some(line) if line >= cursor => Some(line),
                _ => repeated
                    .map(|(_, line)| *line)
                    .filter(|_| earlier.starts_with(&found)),
            };
            found.push((anchor, line.ok_or(anchor)?));
        }
        Ok(found)
    }
}

struct Writer<'a> {
    text: String,
    ending: &'a str,
}

impl Writer<'_> {
    fn keep(&mut self, lines: &[&str]) {
        self.text.extend(lines.iter().copied());
    }

    fn add(&mut self, line: &str) {
        if !self.text.is_empty() && !self.text.ends_with('\n') {
            self.text += self.ending;
        }
        self.keep(&[line, self.ending]);
    }
}

fn update_lines(body: &str, chunks: &[Chunk], shown: &str, mask: &Mask) -> Result<String, String> {
    let lines: Vec<_> = body.split_inclusive('\n').take(MAX_LINES + 1).collect();
    if lines.len() > MAX_LINES {
        return Err(format!(
            "{shown} has over {MAX_LINES} lines; change it with a command"
        ));
    }
    let is_crlf = lines.first().is_some_and(|line| line.ends_with("\r\n"));
    let mut out = Writer {
        text: String::new(),
        ending: if is_crlf { "\r\n" } else { "\n" },
    };
    let has_marker = |chunk: &Chunk| {
        let lines = chunk.lines.iter().map(|(_, line)| line);
        lines
            .chain(&chunk.anchors)
            .any(|line| line.contains(MARKER))
    };
    let masked = match chunks.iter().any(has_marker) {
        true => masked::lines(body, &mask.spans(body)),
        false => Vec::new(),
    };
    let as_seen: Vec<_> = masked.iter().map(|line| line.shown.as_str()).collect();
    let mut seeker = Seekers {
        plain: Seeker::new(&lines),
        masked: Seeker::new(&as_seen),
    };
    let (mut cursor, mut appended, mut anchors) = (0, Vec::new(), Vec::new());
    for chunk in chunks {
        anchors = seeker.anchors(chunk, &anchors, cursor).map_err(|anchor| {
            let hint = match anchor.starts_with('-') && anchor.ends_with("@@") {
                true => ". After @@ comes a line of the file, or nothing, but no line numbers",
                false => "",
            };
            format!("Failed to find context '{anchor}' in {shown}{hint}")
        })?;
        let mut from = cursor;
        // A repeated anchor lies before the cursor, so it cannot be the place to insert at.
        let anchor = anchors.last().filter(|(_, line)| *line >= cursor);
        if let Some((anchor, line)) = anchor {
            from = line + 1;
            // Models often repeat the anchor as the first line of context.
            let old = old_lines(&chunk.lines);
            if old
                .first()
                .is_some_and(|first| first.trim() == anchor.trim())
                && seeker.seek(&old, from, chunk.at_end).is_none()
            {
                from -= 1;
            }
        } else if let Some((anchor, _)) = anchors.last()
            && old_lines(&chunk.lines).is_empty()
        {
            return Err(format!("Failed to find context '{anchor}' in {shown}"));
        }
        let mut seek = |part: &[(Sign, &str)]| match old_lines(part) {
            old if !old.is_empty() => seeker.seek(&old, from, chunk.at_end),
            _ if anchor.is_some() && !chunk.at_end => Some(from),
            _ => None,
        };
        let mut part = &chunk.lines[..];
        let mut start = seek(part);
        // A blank line before the next header was parsed as context, so try again without trailing
        // blank lines.
        let filled = part
            .iter()
            .rposition(|line| *line != (Sign::Keep, ""))
            .map_or(0, |last| last + 1);
        if start.is_none() && filled < part.len() {
            part = &part[..filled];
            start = seek(part);
        }
        match start {
            None if seeker.plain.comparisons.max(seeker.masked.comparisons) >= MAX_COMPARISONS => {
                return Err(format!(
                    "{shown} has too many like lines to search; use fewer chunks, with distinct context"
                ));
            }
            None if old_lines(part).is_empty() => {
                for (_, line) in part {
                    appended.push(masked::restore(line, &[], shown)?);
                }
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
                let old = part.iter().filter(|(sign, _)| *sign != Sign::Add);
                let removed: Vec<_> = (old.zip(masked.iter().skip(start)))
                    .filter(|((sign, line), _)| *sign == Sign::Remove && line.contains(MARKER))
                    .map(|(_, line)| line)
                    .collect();
                for (sign, line) in part {
                    match sign {
                        Sign::Add => out.add(&masked::restore(line, &removed, shown)?),
                        Sign::Keep => out.keep(&lines[cursor..=cursor]),
                        Sign::Remove => {}
                    }
                    cursor += usize::from(*sign != Sign::Add);
                }
            }
        }
    }
    out.keep(&lines[cursor..]);
    appended.iter().for_each(|line| out.add(line));
    Ok(out.text)
}

fn old_lines<'a>(lines: &[(Sign, &'a str)]) -> Vec<&'a str> {
    let old = lines.iter().filter(|(sign, _)| *sign != Sign::Add);
    old.map(|(_, line)| *line).collect()
}
