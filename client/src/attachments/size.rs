//! The limits on a task's attachments, with refusals that name the largest.

use std::cmp::Reverse;

use handoff_protocol::{Attachment, Error, ErrorCode, limits};

use super::select::Candidate;

pub(super) fn check_on_disk(files: &[Candidate]) -> Result<(), Error> {
    check(files.iter().map(|file| (&*file.name, file.size)).collect())
}

pub(super) fn check_collected(files: &[Attachment]) -> Result<(), Error> {
    let sizes = (files.iter()).map(|file| (&*file.relative_path, file.counted_bytes()));
    check(sizes.collect())?;
    limits::check_media_count(files)
}

fn check(files: Vec<(&str, u64)>) -> Result<(), Error> {
    let bytes = (files.iter()).fold(0, |sum: u64, (_, size)| sum.saturating_add(*size));
    if files.len() <= limits::FILES && bytes <= limits::FILE_BYTES {
        return Ok(());
    }
    let plural = if files.len() == 1 { "" } else { "s" };
    let found = format!("{} file{plural} ({})", files.len(), size_text(bytes));
    Err(over_limits(&found, files))
}

pub(super) fn over_limits(found: &str, mut files: Vec<(&str, u64)>) -> Error {
    files.sort_by_key(|(name, size)| (Reverse(*size), *name));
    let largest: Vec<_> = (files.iter().take(5))
        .map(|(name, size)| format!("{name} ({})", size_text(*size)))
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
