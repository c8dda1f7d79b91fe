//! Text from stdin or a file.

use std::{
    fs::File,
    io::{self, IsTerminal, Read},
    path::Path,
};

use anyhow::{Context, ensure};
use handoff_protocol::text;
use handoff_terminal as terminal;

/// UTF-8 takes at most three bytes for a UTF-16 unit, in which the limits are counted.
const BYTES_PER_UNIT: usize = 3;

pub fn from_stdin(what: &str, limit: usize) -> anyhow::Result<String> {
    if io::stdin().is_terminal() {
        terminal::note(format_args!(
            "Enter the {what}, then press Ctrl-D on a new line."
        ));
    }
    read(io::stdin().lock(), limit).with_context(|| format!("Cannot read the {what} from stdin"))
}

pub fn from_file(path: &Path, limit: usize) -> anyhow::Result<String> {
    let shown = path.display();
    let file = File::open(path).with_context(|| {
        format!("Cannot read {shown}; pass a file, or the text itself on stdin")
    })?;
    read(file, limit).with_context(|| format!("Cannot read {shown}"))
}

/// Bounded, so that an endless pipe is an error and does not fill the memory.
fn read(source: impl Read, limit: usize) -> anyhow::Result<String> {
    let most = limit * BYTES_PER_UNIT;
    let mut bytes = Vec::new();
    source.take(most as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() <= most,
        "it is too long; shorten it to {limit} characters or fewer"
    );
    let decoded = text::decode(&bytes);
    ensure!(
        decoded.guess().is_none() && decoded.is_exact(&bytes),
        "it is not UTF-8 text; convert it first"
    );
    Ok(decoded.text.into())
}
