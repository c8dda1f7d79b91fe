//! Reads the one JSON value that a host writes to a hook.

use std::{
    io::{self, BufRead, Read},
    sync::mpsc,
    thread,
    time::Duration,
};

use handoff_protocol::{Error, limits::HOOK_PAYLOAD_BYTES};
use serde::Deserialize;
use serde_json::Value;

const DEADLINE: Duration = Duration::from_secs(3);
/// Cursor on Windows starts with one.
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Some hosts never close stdin, so this stops at the value's end, or at the deadline.
pub fn from_stdin() -> Result<Value, Error> {
    let unreadable = |cause: &dyn std::fmt::Display| {
        Error::invalid(format!(
            "Cannot read the hook's payload ({cause}); the IDE must write one JSON object to stdin"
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

pub fn first_value(mut input: impl BufRead) -> io::Result<Value> {
    if input.fill_buf()?.first() == BYTE_ORDER_MARK.first() {
        Read::read_exact(&mut input, &mut [0; BYTE_ORDER_MARK.len()])?;
    }
    let mut input = input.take(HOOK_PAYLOAD_BYTES);
    match Value::deserialize(&mut serde_json::Deserializer::from_reader(&mut input)) {
        Err(_) if input.limit() == 0 => Err(io::Error::other(format!(
            "it is over {} MiB",
            HOOK_PAYLOAD_BYTES >> 20
        ))),
        value => Ok(value?),
    }
}
