//! A range of a text file's lines, in the same little memory whatever the file's size.

use std::{
    io::{self, BufRead, BufReader, Read},
    time::{Duration, Instant},
};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use handoff_protocol::paging;

use super::targets::Lines;

/// Lines are not counted to the end of a larger file.
const COUNTED_BYTES: u64 = 32 * 1024 * 1024;
const LONGEST_SEEK: Duration = Duration::from_secs(20);

pub struct Part {
    /// Such as `lines 1-40 of 90`.
    pub range: String,
    /// Each starts with a line break.
    pub rows: String,
}

pub fn is_binary(start: &[u8]) -> bool {
    let controls = start
        .iter()
        .filter(|byte| byte.is_ascii_control() && !b"\t\n\r\x0c\x1b".contains(byte));
    Encoding::for_bom(start).is_none()
        && (start.contains(&0) || controls.count() * 10 > start.len() * 3)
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

pub fn part(
    file: impl Read,
    size: u64,
    lines: Lines,
    budget: usize,
    max_bytes: usize,
) -> io::Result<Part> {
    let file = Expiring(file, Instant::now() + LONGEST_SEEK);
    let decoded = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(file);
    let mut reader = BufReader::with_capacity(64 * 1024, decoded);
    let mut passed = 0;
    while passed + 1 < lines.first && reader.skip_until(b'\n')? > 0 {
        passed += 1;
    }

    let (mut rows, mut last) = (String::new(), passed);
    let (mut weight_left, mut bytes_left) = (budget, max_bytes);
    // Whether the reader is in the middle of a line.
    let mut in_line = false;
    while passed < lines.last {
        let mut line = Vec::new();
        let room = weight_left.min(bytes_left) as u64 + 2;
        if (&mut reader).take(room).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        passed += 1;
        in_line = !line.ends_with(b"\n") && !reader.fill_buf()?.is_empty();
        let text = String::from_utf8_lossy(&line);
        let text = text
            .strip_suffix('\n')
            .map_or(&*text, |text| text.strip_suffix('\r').unwrap_or(text));
        let row = format!("\n{passed}\t{text}");
        if in_line || paging::weight(&row) > weight_left || text.len() > bytes_left {
            if rows.is_empty() {
                let start =
                    paging::fitting(&text[..text.floor_char_boundary(bytes_left)], weight_left);
                rows =
                    format!("\n{passed}\t{start}\n[line {passed} is cut here, as it is too long]");
                last = passed;
            }
            break;
        }
        weight_left -= paging::weight(&row);
        bytes_left = bytes_left.saturating_sub(line.len());
        rows += &row;
        last = passed;
    }

    let mut total = None;
    if size <= COUNTED_BYTES || reader.fill_buf()?.is_empty() {
        if in_line {
            reader.skip_until(b'\n')?;
        }
        while reader.skip_until(b'\n')? > 0 {
            passed += 1;
        }
        total = Some(passed);
    }
    if total.is_none_or(|total| last < total) {
        rows += &format!("\n[continue from line {}]", last + 1);
    }
    let range = match total {
        Some(0) => "empty".into(),
        Some(total) if last < lines.first => format!("no line {}, as it has {total}", lines.first),
        Some(total) => format!("lines {}-{last} of {total}", lines.first),
        None => format!("lines {}-{last} of more", lines.first),
    };
    Ok(Part { range, rows })
}
