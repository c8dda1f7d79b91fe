//! Snapshots the files that a task's patterns select.

mod diff;
pub(crate) mod instructions;
mod pattern;
mod policy;
mod select;

use std::{
    cmp::Reverse,
    fmt, fs,
    io::{self, Read},
    path::Path,
};

use handoff_protocol::{Attachment, Error, ErrorCode, limits, text};
use serde::Serialize;
use sha2::{Digest, Sha256};

pub(crate) use self::diff::{DIFF_PATH, diff};
use self::{
    policy::Refusal,
    select::{Candidate, Selection},
};

/// A file that a folder, a glob or a diff would have brought along, and why it was left out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Skipped {
    pub path: String,
    pub why: String,
}

impl fmt::Display for Skipped {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.path, self.why)
    }
}

/// A file that is not UTF-8 and has no byte order mark, so its letters outside ASCII may be wrong.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Guessed {
    pub path: String,
    pub encoding: &'static str,
}

impl fmt::Display for Guessed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { path, encoding } = self;
        write!(formatter, "{path}: not UTF-8, so read as {encoding}")
    }
}

fn decode<'a>(bytes: &'a [u8], path: &str, guessed: &mut Vec<Guessed>) -> text::Decoded<'a> {
    let decoded = text::decode(bytes);
    guessed.extend(decoded.guess().map(|encoding| Guessed {
        path: path.into(),
        encoding,
    }));
    decoded
}

/// `root` is canonical. Both lists are in order of path.
pub(crate) fn collect(
    root: &Path,
    base: &Path,
    patterns: &[String],
    guessed: &mut Vec<Guessed>,
) -> Result<(Vec<Attachment>, Vec<Skipped>), Error> {
    if patterns.is_empty() {
        return Ok(Default::default());
    }
    check_patterns(patterns)?;
    let Selection {
        mut candidates,
        mut skipped,
    } = select::select(root, base, patterns)?;
    if check_limits(&candidates).is_err() {
        // A folder's images and build products will be skipped, so they must not count.
        candidates.retain(|file| {
            let start = || read_start(&file.real_path, text::SNIFFED_BYTES as u64);
            let binary = !file.named && start().is_ok_and(|start| text::is_binary(&start));
            skipped.extend(binary.then(|| Refusal::Binary.skip(&file.name)));
            !binary
        });
        check_limits(&candidates)?;
    }

    let mut files = Vec::new();
    for candidate in &candidates {
        match snapshot(candidate, guessed) {
            Ok(file) => files.push(file),
            Err(refusal) if candidate.named => return Err(refusal.error(&candidate.name)),
            Err(refusal) => skipped.push(refusal.skip(&candidate.name)),
        }
    }
    skipped.sort_by(|a, b| a.path.cmp(&b.path));
    skipped.dedup();
    if files.is_empty() {
        return Err(Error::invalid(match skipped.first() {
            Some(first) => {
                format!("every file that matches was skipped ({first}); attach text files, or none")
            }
            None => {
                "every file is excluded; add a path, folder or glob that the `!` patterns leave"
                    .into()
            }
        }));
    }
    Ok((files, skipped))
}

fn snapshot(file: &Candidate, guessed: &mut Vec<Guessed>) -> Result<Attachment, Refusal> {
    let bytes = read_start(&file.real_path, limits::FILE_BYTES + 1)?;
    if text::is_binary(&bytes) {
        return Err(Refusal::Binary);
    }
    let decoded = decode(&bytes, &file.name, guessed);
    // UTF-8 goes byte for byte, as its byte order mark may be what the question is about.
    let keeps_bom = decoded.has_bom && decoded.encoding.name() == "UTF-8";
    Ok(Attachment {
        relative_path: file.name.clone(),
        size: bytes.len() as u64,
        sha256: sha256(&bytes),
        content: [if keeps_bom { "\u{feff}" } else { "" }, &decoded.text].concat(),
        ..Attachment::default()
    })
}

/// Reads up to `limit` bytes of a regular file.
pub(crate) fn read_start(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut options = fs::OpenOptions::new();
    // Opening a FIFO would otherwise wait for a writer.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK);
    let file = options.read(true).open(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    let mut bytes = Vec::new();
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(crate) fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn check_patterns(patterns: &[String]) -> Result<(), Error> {
    if patterns.len() > limits::PATTERNS {
        let message = format!(
            "{} paths and patterns are given, and the limit is {}; name their folders, or quote a glob",
            patterns.len(),
            limits::PATTERNS
        );
        return Err(Error::new(ErrorCode::TooLarge, message));
    }
    (patterns.iter())
        .try_for_each(|text| limits::check_length("a path or pattern", text, limits::LONG_PATH))
}

fn check_limits(files: &[Candidate]) -> Result<(), Error> {
    let bytes = (files.iter()).fold(0, |sum: u64, file| sum.saturating_add(file.size));
    if files.len() <= limits::FILES && bytes <= limits::FILE_BYTES {
        return Ok(());
    }
    let plural = if files.len() == 1 { "" } else { "s" };
    let found = format!("{} file{plural} ({})", files.len(), size_text(bytes));
    Err(over_limits(&found, files))
}

fn over_limits<'a>(found: &str, files: impl IntoIterator<Item = &'a Candidate>) -> Error {
    let mut files: Vec<_> = files.into_iter().collect();
    files.sort_by_key(|file| (Reverse(file.size), &file.name));
    let largest: Vec<_> = (files.iter().take(5))
        .map(|file| format!("{} ({})", file.name, size_text(file.size)))
        .collect();
    let message = format!(
        "{found} would be attached, and the limit is {} files and {} MiB; narrow the patterns, or \
         exclude some with `!`. The largest: {}",
        limits::FILES,
        limits::FILE_BYTES >> 20,
        largest.join(", ")
    );
    Error::new(ErrorCode::TooLarge, message)
}

/// Rounds up, so that a size just over the limit does not read as the limit.
fn size_text(bytes: u64) -> String {
    match bytes {
        0..0x400 => format!("{bytes} B"),
        0x400..0x10_0000 => format!("{} KiB", bytes.div_ceil(1 << 10)),
        _ => {
            let tenths = bytes.saturating_mul(10).div_ceil(1 << 20);
            format!("{}.{} MiB", tenths / 10, tenths % 10)
        }
    }
}

#[cfg(test)]
mod tests;
