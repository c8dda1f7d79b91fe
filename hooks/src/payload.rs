//! Reads the one JSON value that a host writes to a hook.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, Read},
    sync::mpsc,
    thread,
    time::Duration,
};

use handoff_protocol::{Error, json, limits::HOOK_PAYLOAD_BYTES};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, value::RawValue};

const DEADLINE: Duration = Duration::from_secs(3);
/// Cursor on Windows starts its payload with one or two byte order marks.
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Some hosts never close stdin, so this stops at the value's end, or at the deadline.
pub fn from_stdin() -> Result<Value, Error> {
    let unreadable = |cause: &dyn std::fmt::Display| {
        Error::invalid(format!(
            "Cannot read the hook's payload ({cause}); the coding agent must write one JSON object to stdin"
        ))
    };
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new()
        .spawn(move || sender.send(first_value(io::stdin().lock())))
        .map_err(|error| unreadable(&error))?;
    receiver
        .recv_timeout(DEADLINE)
        .map_err(|_| unreadable(&format_args!("none within {} s", DEADLINE.as_secs())))?
        .map_err(|error| unreadable(&error))
}

/// Parses the first JSON object of `input`. A field that cannot be parsed, such as one nested too
/// deeply, is dropped, and the others are kept.
pub fn first_value(input: impl BufRead) -> io::Result<Value> {
    let fields: BTreeMap<String, Box<RawValue>> = json::parse(first_value_bytes(input)?)?;
    let readable = fields
        .into_iter()
        .filter_map(|(name, raw)| Some((name, serde_json::from_str::<Value>(raw.get()).ok()?)));
    Ok(readable.collect())
}

/// The bytes of the first JSON value. Its syntax is checked, but not the encoding of its strings.
fn first_value_bytes(input: impl BufRead) -> io::Result<Vec<u8>> {
    let mut input = input.take(HOOK_PAYLOAD_BYTES);
    let is_padding = |byte: &u8| BYTE_ORDER_MARK.contains(byte) || byte.is_ascii_whitespace();
    while input.fill_buf()?.first().is_some_and(is_padding) {
        input.consume(1);
    }
    let mut recorder = Recorder {
        input,
        bytes: Vec::new(),
    };
    match IgnoredAny::deserialize(&mut serde_json::Deserializer::from_reader(&mut recorder)) {
        Ok(_) => Ok(recorder.bytes),
        Err(_) if recorder.input.limit() == 0 => Err(io::Error::other(format!(
            "it is over {} MiB",
            HOOK_PAYLOAD_BYTES >> 20
        ))),
        Err(error) => Err(error.into()),
    }
}

/// Keeps a copy of what is read through it.
struct Recorder<Input> {
    input: Input,
    bytes: Vec<u8>,
}

impl<Input: Read> Read for Recorder<Input> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        self.bytes.extend_from_slice(&buffer[..count]);
        Ok(count)
    }
}
