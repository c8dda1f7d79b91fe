//! Reads a range of a text file's lines, masked, in a fixed amount of memory.

use std::{
    collections::VecDeque,
    io::{self, BufRead, BufReader, Read},
    time::{Duration, Instant},
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use handoff_protocol::{paging, text};
use handoff_secrets::masking::{MARKER, Mask};

use super::targets::Lines;

/// The total number of lines is not counted for a file larger than this.
const COUNTED_BYTES: u64 = 32 * 1024 * 1024;
const LONGEST_SEEK: Duration = Duration::from_secs(20);
/// The encoding of a file larger than this is guessed from its start.
const SAMPLED_BYTES: u64 = 2 * 1024 * 1024;
/// The mask sees this many bytes on each side of a range's start. A page is far shorter.
const CONTEXT_BYTES: usize = 128 * 1024;

pub struct Part {
    /// A description such as `lines 1-40 of 90`.
    pub range: String,
    /// The numbered lines, each preceded by a line break.
    pub rows: String,
}

struct Expiring<R>(R, Instant);

impl<R: Read> Read for Expiring<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match Instant::now() < self.1 {
            true => self.0.read(buffer),
            false => Err(io::ErrorKind::TimedOut.into()),
        }
    }
}

/// Skips up to `count` lines. Returns how many were skipped, and the end of their text.
fn skip(reader: &mut impl BufRead, count: u64) -> io::Result<(u64, Vec<u8>)> {
    let (mut passed, mut end) = (0, VecDeque::new());
    while passed < count {
        let bytes = reader.fill_buf()?;
        if bytes.is_empty() {
            passed += u64::from(end.back().is_some_and(|last| *last != b'\n'));
            break;
        }
        let (mut rest, length) = (bytes, bytes.len());
        while passed < count && rest.skip_until(b'\n')? > 0 {
            passed += u64::from(bytes[length - rest.len() - 1] == b'\n');
        }
        let used = length - rest.len();
        end.extend(&bytes[..used]);
        end.drain(..end.len().saturating_sub(CONTEXT_BYTES));
        reader.consume(used);
    }
    Ok((passed, end.into()))
}

pub fn part(
    mut file: impl Read,
    size: u64,
    lines: Lines,
    (budget, max_bytes): (usize, usize),
    mask: &Mask,
) -> io::Result<Part> {
    let mut start = Vec::new();
    (&mut file).take(SAMPLED_BYTES).read_to_end(&mut start)?;
    let is_sampled = size > SAMPLED_BYTES;
    // Cut the sample after an ASCII byte, because one that ends inside a character is not valid
    // UTF-8.
    let end = match start.iter().rposition(u8::is_ascii) {
        Some(last) if is_sampled => last + 1,
        _ => start.len(),
    };
    let sample = text::decode(&start[..end]);
    let (encoding, guess) = (sample.encoding, sample.guess());
    let file = Expiring(start.chain(file), Instant::now() + LONGEST_SEEK);
    let decoded = DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding))
        .build(file);
    let mut reader = BufReader::with_capacity(64 * 1024, decoded);

    let (passed, before) = skip(&mut reader, lines.first - 1)?;
    let mut window = Vec::new();
    (&mut reader)
        .take(CONTEXT_BYTES as u64)
        .read_to_end(&mut window)?;
    let is_cut = !reader.fill_buf()?.is_empty();
    // The text is already decoded, so only a character at a cut can be invalid.
    let [before, shown] = [&before, &window].map(|bytes| String::from_utf8_lossy(bytes));
    let all = [&*before, &*shown].concat();
    let shown = mask.part(&all, before.len()..all.len(), is_cut);

    let (mut rows, mut last) = (String::new(), passed);
    let (mut weight_left, mut bytes_left) = (budget, max_bytes);
    for (number, line) in (passed + 1..=lines.last).zip(shown.split_inclusive('\n')) {
        let text = line.lines().next().unwrap_or_default();
        let row = format!("\n{number}\t{text}");
        let goes_on = is_cut && !line.ends_with('\n');
        if goes_on || paging::weight(&row) > weight_left || text.len() > bytes_left {
            if rows.is_empty() {
                let start =
                    paging::fitting(&text[..text.floor_char_boundary(bytes_left)], weight_left);
                rows =
                    format!("\n{number}\t{start}\n[line {number} is cut here, as it is too long]");
                last = number;
            }
            break;
        }
        weight_left -= paging::weight(&row);
        bytes_left = bytes_left.saturating_sub(line.len());
        rows += &row;
        last = number;
    }

    let mut total = None;
    if size <= COUNTED_BYTES || !is_cut {
        total = Some(passed + skip(&mut window.chain(reader), u64::MAX)?.0);
    }
    let mut range = match total {
        Some(0) => "empty".into(),
        Some(total) if last < lines.first => format!("no line {}, as it has {total}", lines.first),
        Some(total) => format!("lines {}-{last} of {total}", lines.first),
        None => format!("lines {}-{last} of more", lines.first),
    };
    if let Some(name) = guess {
        range += &format!(", encoding guessed as {name}");
    } else if is_sampled && rows.contains('\u{fffd}') {
        range += &format!(", \u{fffd} for bytes that are not {}", encoding.name());
    }
    if rows.contains(MARKER) {
        range += &format!(", credentials shown as {MARKER}");
    }
    if total.is_none_or(|total| last < total) {
        rows += &format!("\n[continue from line {}]", last + 1);
    }
    Ok(Part { range, rows })
}
